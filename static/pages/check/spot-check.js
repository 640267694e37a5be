/** A spot check as the server has it, and the tiles of its next sheets. */
import { Picture } from "../../canvas/picture.js";
import { DATASET_API, get, post, withRetries } from "../../lib/api.js";
import { notify } from "../../lib/notices.js";
import { setMark } from "../sheet/marks.js";
import { Tile, refusesSlip } from "../sheet/tile.js";

/** @typedef {CheckStatus["sheets"][number]["draws"][number]} Draw */

export class SpotCheck {
  /** @type {CheckStatus | null} */
  status = null;
  /** The tiles in view, by their draws' numbers. @type {Map<number, Tile>} */
  tiles = new Map();
  error = "";
  isBusy = false;
  /** @type {Map<string, Promise<Tile | null>>} */
  #loads = new Map();
  #shownAt = 0;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.onChange = onChange;
  }

  refresh = () => this.#update(() => get(addressOf("")));

  start = () => this.#update(() => post(addressOf("/start"), { replaces: this.status?.id ?? null }));

  async confirm() {
    const [{ status }, tiles] = [this, [...this.tiles]];
    if (!status?.sheets.length || refusesSlip(this.#shownAt)) return false;
    const [{ start, stop }] = status.sheets;
    const [right, wrong] = [false, true].map((kind) => tiles.flatMap(([n, tile]) => (tile.isWrong === kind ? n : [])));
    return this.#update(async () => {
      const answer = await post(addressOf("/confirm"), { check: status.id, start, stop, right, wrong });
      for (const [, tile] of tiles) setMark(tile.mark, false);
      return answer;
    });
  }

  undo() {
    const last = this.status?.last_sheet;
    if (!last) return notify("There is no sheet of yours to take back.");
    for (const number of last.wrong) setMark(this.#markOf(number), true);
    return this.#update(() => post(addressOf("/undo"), { check: this.status?.id, start: last.start }));
  }

  /** Queue the marked frames, and return their ids. @returns {Promise<number[]>} */
  queueCorrections = async () => (await post(addressOf("/corrections"), {})).frames;

  /** @param {number} number */
  #markOf = (number) => `check/${this.status?.id}/${number}`;

  /** Send a request, which is safe to repeat, and show the sheet that it leads to.
   * @param {() => Promise<CheckStatus>} send */
  async #update(send) {
    this.isBusy = true;
    this.onChange();
    try {
      const status = (this.status = await withRetries(send, this.#onFailure));
      const [next = [], later = []] = status.sheets.map((sheet) => sheet.draws);
      const tiles = await Promise.all(next.map((draw) => this.#load(draw)));
      this.tiles = new Map(tiles.flatMap((tile, i) => (tile ? [[next[i].number, tile]] : [])));
      if (this.tiles.size < next.length) notify("Some frames cannot be shown. They count as wrong.");
      this.#loads = new Map([...next, ...later].map((draw) => [this.#markOf(draw.number), this.#load(draw)]));
      this.#shownAt = performance.now();
      return true;
    } finally {
      Object.assign(this, { isBusy: false, error: "" }).onChange();
    }
  }

  /** @param {string} message */
  #onFailure = (message) => {
    this.error = message;
    this.onChange();
    return true;
  };

  /** @param {Draw} draw */
  #load({ number, frame }) {
    const { id, path, index } = frame;
    const mark = this.#markOf(number);
    const image = `${DATASET_API}/video/image?${new URLSearchParams({ path, index: String(index) })}`;
    const named = { ...frame, path: id && !index ? path : `${path}, frame ${index}` };
    const picture = () => (id ? Picture.load(id) : Picture.fetch(image));
    const load = async () => new Tile(mark, named, frame.eyes, await picture(), captionOf(frame));
    return this.#loads.get(mark) ?? withRetries(load, this.#onFailure).catch(() => null);
  }
}

/** Name each eye's state, unless all are open and measured. @param {Draw["frame"]} frame */
function captionOf({ eyes, not_valid: notValid }) {
  const states = /** @type {const} */ (["only", "right", "left"]).filter((eye) => eyes[eye]).map((eye) => {
    const state = eyes[eye]?.state ?? "open";
    return state === "open" && notValid?.includes(eye) ? "not valid" : state;
  });
  return states.every((state) => state === "open") ? "" : states.join(" · ");
}

/** The page's own query names the video and the bound. @param {string} action */
const addressOf = (action) => `${DATASET_API}/check${action}${location.search}`;
