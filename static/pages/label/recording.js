/** Stepping through a frame's neighbours in time, and marking a stretch of them as closed. */
import { describe, get } from "../../lib/api.js";
import { counted } from "../../lib/dom.js";
import { notify } from "../../lib/notices.js";

export class Recording {
  /** Where the stretch begins. @type {number | null} */
  start = null;
  #busy = false;

  /** @param {import("./session.js").Sitting} sitting */
  constructor(sitting) {
    this.sitting = sitting;
  }

  /** @param {"next" | "previous"} way */
  step(way) {
    return this.#ask(`neighbour?way=${way}`, (card) => this.sitting.visit(card));
  }

  /** The first call marks where the stretch begins, the second where it ends. */
  closeRange() {
    const { start } = this;
    this.start = start ? null : (this.sitting.frame?.id ?? null);
    if (!start) return notify("Step to the last closed frame with [ and ], then press ; again. Esc drops it.");
    return this.#ask(`range?to=${start}`, ({ frames }) => {
      if (this.sitting.closeAll(frames)) notify(`${counted(frames.length, "frame")} saved as closed. Undo takes them all back.`);
    });
  }

  /** @param {string} what @param {(answer: any) => void} use */
  async #ask(what, use) {
    const { frame, dataset } = this.sitting;
    if (!frame || this.#busy) return;
    this.#busy = true;
    try {
      const answer = await get(`/api/datasets/${dataset}/frames/${frame.id}/${what}`);
      if (this.sitting.frame === frame) use(answer);
    } catch (error) {
      notify(describe(error));
    }
    this.#busy = false;
  }
}
