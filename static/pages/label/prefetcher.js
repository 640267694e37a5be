/** Keeps the next frames of the queue, and their pictures, loaded. */
import { DATASET_API, RETRY_MS, get, messageOf } from "../../lib/api.js";
import { sleep } from "../../lib/dom.js";
import { TAB } from "../../lib/leases.js";
import { DRAW_FIRST_MS, outbox } from "../../lib/outbox.js";

const { review: REVIEW_FILTER, order } = Object.fromEntries(new URLSearchParams(location.search));
export const IS_REVIEW = REVIEW_FILTER !== undefined;
const ORDER = !IS_REVIEW && ["imported", "shuffled"].includes(order) ? order : "teaching";
const RECENT = 20; // frames whose saves may be on their way
const MAX_REPEATED = 500; // after which the pass goes on in the shuffled order
const AHEAD = 12;
const FEWEST_FETCHED = 4;
const AHEAD_PIXELS = 30_000_000;

/** Active learning and a review have no position to go on from, so the server is told what to skip.
 * @param {FrameDetail} detail */
const needsSkipping = (detail) => ORDER === "teaching" || detail.aside;

export class FramePrefetcher {
  error = "";
  #ahead = /** @type {FrameDetail[]} */ ([]);
  #order = ORDER;
  #lastFetchedId = 0;
  #lastTakenId = 0;
  #ended = false;
  #generation = 0;
  #filling = false;
  /** Frames that the server may still think unlabelled, or that this pass has had out of order. @type {Set<number>} */
  #seen = new Set();
  #recent = /** @type {number[]} */ ([]); // the latest frames taken
  #repeated = /** @type {number[]} */ ([]); // frames seen that the server has offered again

  /** @param {import("../../canvas/picture.js").PictureCache} pictures @param {() => void} onChange */
  constructor(pictures, onChange) {
    this.pictures = pictures;
    this.onChange = onChange;
  }

  get exhausted() {
    return this.#ended && !this.#ahead.length;
  }

  heldIds = () => this.#ahead.map((detail) => detail.id);

  /** Start from the top of the queue, so that skipped frames come round again. */
  restart() {
    this.#lastTakenId = 0;
    this.#order = ORDER;
    [this.#recent, this.#repeated] = [[], []];
    this.#seen = new Set(outbox.waiting().filter((save) => save.eyes || save.send_back).map((save) => save.frame));
    this.refresh();
  }

  /** Fetch the frames ahead again, for a new model's proposals. */
  refresh() {
    this.#generation++;
    this.#ahead = [];
    this.#lastFetchedId = ORDER === "teaching" ? 0 : this.#lastTakenId;
    this.#ended = false;
    this.#fill();
  }

  /** @param {number} frameId */
  leaveOut(frameId) {
    this.#seen.add(frameId);
    this.#ahead = this.#ahead.filter((detail) => detail.id !== frameId);
  }

  take() {
    const detail = this.#ahead.shift();
    if (detail && !detail.aside) this.#lastTakenId = detail.id;
    if (detail && needsSkipping(detail)) {
      this.#seen.add(detail.id);
      this.#recent = [...this.#recent.slice(-RECENT), detail.id];
    }
    setTimeout(() => this.#fill(), this.#ahead.length > 2 ? DRAW_FIRST_MS : 0);
    return detail;
  }

  async #fill() {
    this.#loadPictures();
    if (this.#filling) return;
    this.#filling = true;
    while (!this.#ended && this.#ahead.length <= AHEAD - FEWEST_FETCHED) {
      this.error = await this.#fetch().then(() => "", messageOf);
      this.onChange();
      this.#loadPictures();
      if (this.error) await sleep(RETRY_MS);
    }
    this.#filling = false;
  }

  async #fetch() {
    const generation = this.#generation;
    const count = this.#lastTakenId ? AHEAD - this.#ahead.length : FEWEST_FETCHED;
    const ahead = this.#ahead.filter(needsSkipping).map((detail) => detail.id);
    const skip = [...this.#recent, ...this.#repeated.slice(-MAX_REPEATED - AHEAD), ...ahead];
    const queue = `queue?order=${this.#order}&after=${this.#lastFetchedId}`;
    const source = IS_REVIEW ? `review?filter=${encodeURIComponent(REVIEW_FILTER)}` : queue;
    /** @type {{ frames: FrameDetail[] }} */
    const { frames } = await get(`${DATASET_API}/${source}&count=${count}&tab=${TAB}&skip=${skip}`);
    if (generation !== this.#generation) return;
    this.#lastFetchedId = frames.findLast((detail) => !detail.aside)?.id ?? this.#lastFetchedId;
    for (const detail of frames) {
      if (!this.#seen.has(detail.id)) this.#ahead.push(detail);
      else if (this.#order === "teaching" || detail.aside) this.#repeated.push(detail.id);
    }
    this.#ended = frames.length < count || this.#repeated.length > MAX_REPEATED + AHEAD;
    if (!IS_REVIEW && this.#order === "teaching" && this.#repeated.length > MAX_REPEATED) {
      this.#order = "shuffled";
      this.#repeated = [];
      this.refresh();
    }
  }

  #loadPictures() {
    let pixels = 0;
    for (const { id, width, height } of this.#ahead) {
      if (pixels > AHEAD_PIXELS) break;
      pixels += width * height;
      this.pictures.load(id).catch(() => {}); // It is tried again, and reported, when the frame is reached.
    }
  }
}
