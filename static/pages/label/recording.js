/** Stepping through a frame's neighbours in time, and marking a range of them as closed. */
import { DATASET_API, get, messageOf } from "../../lib/api.js";
import { counted } from "../../lib/dom.js";
import { notify } from "../../lib/notices.js";

/** @param {import("./session.js").LabellingSession} session @returns {Command[]} */
export function recordingCommands(session) {
  let rangeStartId = 0;
  let isBusy = false;

  /** Ask about the frame in hand, and use the answer if it still is.
   * @param {string} what @param {(answer: any) => void} use */
  async function ask(what, use) {
    const { frame } = session;
    if (!frame || isBusy) return;
    isBusy = true;
    try {
      const answer = await get(`${DATASET_API}/frames/${frame.id}/${what}`);
      if (session.frame === frame) use(answer);
    } catch (error) {
      notify(messageOf(error));
    }
    isBusy = false;
  }

  /** The first call marks where the range begins, the second where it ends. */
  function closeRange() {
    if (!rangeStartId) {
      rangeStartId = session.frame?.id ?? 0;
      return notify("Step to the last closed frame with [ and ], then press ; again. Esc drops it.");
    }
    ask(`range?to=${rangeStartId}`, ({ frames }) => {
      session.closeAll(frames);
      notify(`${counted(frames.length, "frame")} saved as closed. Undo takes them all back.`);
    });
    rangeStartId = 0;
  }

  const step = (/** @type {string} */ way) => ask(`neighbour?way=${way}`, (detail) => session.visit(detail));
  return [
    { name: "Earlier frame", text: "‹", keys: ["["], repeats: true, run: () => step("previous") },
    { name: "Later frame", text: "›", keys: ["]"], repeats: true, run: () => step("next") },
    { name: "Range closed", text: "Blink", keys: [";"], run: closeRange, isOn: () => rangeStartId > 0 },
    { name: "Drop the range", text: "✕", keys: ["Escape"], run: () => (rangeStartId = 0) },
  ];
}
