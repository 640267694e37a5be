/** Keeps the next frames of the queue, and their pictures, loaded. */
import { RETRY_MS, messageOf } from "../../lib/api.js";
import { sleep } from "../../lib/dom.js";
import { TAB } from "../../lib/leases.js";
import { DRAW_FIRST_MS } from "../../lib/outbox.js";
import { IS_REVIEW, ORDER, REVIEW_FILTER } from "./mode.js";
/** @import { Frame } from "./frame.js" */

const RECENT = 20; // frames whose saves may be on their way
const MAX_REPEATED = 500; // after which the pass goes on in the shuffled order
const AHEAD = 12;
const FEWEST_FETCHED = 4;
const AHEAD_PIXELS = 30_000_000;

/** Active learning and a review have no position to go on from, so the server is told what to skip.
 * @param {Frame} frame */
const needsSkipping = (frame) => ORDER === "teaching" || frame.detail.aside;

export class FramePrefetcher {
  error = "";
  ahead = /** @type {Frame[]} */ ([]);
  #order = ORDER;
  #lastFetchedId = 0;
  #lastTakenId = 0;
  #ended = false;
  #generation = 0;
  #filling = false;
  /** The frames that this pass has had, in its order or out of it. @type {Set<number>} */
  #seen = new Set();
  #recent = /** @type {number[]} */ ([]); // the latest frames taken
  #repeated = /** @type {number[]} */ ([]); // frames seen or done that the server has offered again

  /** @param {import("./known-frames.js").KnownFrames} known
   * @param {import("../../canvas/picture.js").PictureCache} pictures @param {() => void} onChange */
  constructor(known, pictures, onChange) {
    this.known = known;
    this.pictures = pictures;
    this.onChange = onChange;
  }

  get exhausted() {
    return this.#ended && !this.ahead.length;
  }

  /** Start from the top of the queue, so that skipped frames come round again. */
  restart() {
    this.#lastTakenId = 0;
    this.#order = ORDER;
    [this.#recent, this.#repeated] = [[], []];
    this.#seen = new Set();
    this.refresh();
  }

  /** Fetch the frames ahead again, for a new model's proposals or a new front of the queue. */
  refresh() {
    this.#generation++;
    this.ahead = [];
    this.#lastFetchedId = ORDER === "teaching" ? 0 : this.#lastTakenId;
    this.#ended = false;
    this.#fill();
  }

  /** Have frames that now head the server's queue come next, even if this pass has had them. @param {number[]} ids */
  bringForward(ids) {
    for (const id of ids) this.forget(id);
    this.refresh();
  }

  /** Keep a frame out of the rest of this pass. @param {Frame} frame */
  leaveOut(frame) {
    this.#seen.add(frame.id);
    this.ahead = this.ahead.filter((other) => other !== frame);
  }

  /** Drop a frame as if it had never come, so that it does if the server offers it again. @param {number} frameId */
  forget(frameId) {
    this.#seen.delete(frameId);
    this.#recent = this.#recent.filter((id) => id !== frameId);
    this.#repeated = this.#repeated.filter((id) => id !== frameId);
    this.ahead = this.ahead.filter((frame) => frame.id !== frameId);
  }

  /** Return the next frame that has not been done out of order meanwhile, if one is there yet. */
  take() {
    this.ahead = this.ahead.filter((frame) => frame.isDue);
    const frame = this.ahead.shift();
    setTimeout(() => this.#fill(), this.ahead.length > 2 ? DRAW_FIRST_MS : 0);
    if (!frame) return undefined;
    if (!this.ahead.length) this.#ended = false; // Colleagues may have added to the queue since its end was seen.
    frame.queued = true;
    this.#seen.add(frame.id);
    if (!frame.detail.aside) this.#lastTakenId = frame.id;
    if (needsSkipping(frame)) this.#recent = [...this.#recent.slice(-RECENT), frame.id];
    return frame;
  }

  async #fill() {
    this.#loadPictures();
    if (this.#filling) return;
    this.#filling = true;
    while (!this.#ended && this.ahead.length <= AHEAD - FEWEST_FETCHED) {
      this.error = await this.#fetch().then(() => "", messageOf);
      this.onChange();
      this.#loadPictures();
      if (this.error) await sleep(RETRY_MS);
    }
    this.#filling = false;
  }

  async #fetch() {
    const generation = this.#generation;
    const count = this.#lastTakenId ? AHEAD - this.ahead.length : FEWEST_FETCHED;
    const ahead = this.ahead.filter(needsSkipping).map((frame) => frame.id);
    const skip = [...this.#recent, ...this.#repeated.slice(-MAX_REPEATED - AHEAD), ...ahead];
    const queue = `queue?order=${this.#order}&after=${this.#lastFetchedId}`;
    const source = IS_REVIEW ? `review?filter=${encodeURIComponent(REVIEW_FILTER)}` : queue;
    const frames = await this.known.fetch(`${source}&count=${count}&tab=${TAB}&skip=${skip}`);
    if (generation !== this.#generation) return;
    this.#lastFetchedId = frames.findLast((frame) => !frame.detail.aside)?.id ?? this.#lastFetchedId;
    for (const frame of frames) this.#add(frame);
    this.#ended = frames.length < count || this.#repeated.length > MAX_REPEATED + AHEAD;
    if (!IS_REVIEW && this.#order === "teaching" && this.#repeated.length > MAX_REPEATED) {
      this.#order = "shuffled";
      this.#repeated = [];
      this.refresh();
    }
  }

  /** @param {Frame} frame */
  #add(frame) {
    if (!this.#seen.has(frame.id) && frame.isDue && !this.ahead.includes(frame)) this.ahead.push(frame);
    else if (this.#order === "teaching" || frame.detail.aside) this.#repeated.push(frame.id);
  }

  #loadPictures() {
    let pixels = 0;
    for (const { detail: { id, width, height } } of this.ahead) {
      if (pixels > AHEAD_PIXELS) break;
      pixels += width * height;
      this.pictures.load(id).catch(() => {}); // It is tried again, and reported, when the frame is reached.
    }
  }
}
