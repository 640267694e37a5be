/** Keeps the next frames of the queue, and their pictures, loaded. */
import { RETRY_MS, describe, get } from "../../lib/api.js";
import { pause } from "../../lib/dom.js";
import { TAB } from "../../lib/leases.js";
import { DRAW_FIRST_MS, outbox } from "../../lib/outbox.js";

const ASKED = new URLSearchParams(location.search);
/** The grid's filter for the labels to review, if that is the work. */
export const REVIEW = ASKED.get("review");
const ORDER = (REVIEW === null && ["imported", "shuffled"].find((order) => order === ASKED.get("order"))) || "teaching";
// The teaching order and a review have no place to go on from, so the server is told what to skip.
const RECENT = 20; // frames whose saves may be on their way
const MOST_PASSED = 500; // after which the pass goes on in the shuffled order
const AHEAD = 12;
const AHEAD_PIXELS = 30_000_000;

const isSkipped = (/** @type {FrameDetail} */ card) => ORDER === "teaching" || card.aside;

export class Supply {
  /** @type {FrameDetail[]} */
  #ahead = [];
  /** The last frame fetched, and the last handed out. */
  #fetched = 0;
  #taken = 0;
  #ended = false;
  #pass = 0;
  #filling = false;
  /** Frames that the server may still think unlabelled, or that this pass has had out of turn. @type {Set<number>} */
  #had = new Set();
  #order = ORDER;
  /** The latest frames handed out. @type {number[]} */
  #recent = [];
  /** Frames of `#had` that the server has offered again. @type {number[]} */
  #passed = [];
  trouble = "";

  /** @param {string} dataset @param {import("../../canvas/picture.js").Pictures} pictures @param {() => void} onChange */
  constructor(dataset, pictures, onChange) {
    this.dataset = dataset;
    this.pictures = pictures;
    this.onChange = onChange;
  }

  get exhausted() {
    return this.#ended && !this.#ahead.length;
  }

  /** From the top of the queue: skipped frames come round again. */
  restart() {
    [this.#taken, this.#order, this.#recent, this.#passed] = [0, ORDER, [], []];
    this.#had = new Set(outbox.waiting().flatMap((save) => (save.eyes || save.send_back ? [save.frame] : [])));
    this.refresh();
  }

  /** Fetches the frames ahead again, for a new model's proposals. */
  refresh() {
    this.#pass++;
    [this.#ahead, this.#fetched, this.#ended] = [[], ORDER === "teaching" ? 0 : this.#taken, false];
    this.#fill();
  }

  /** @param {number} frameId */
  leaveOut(frameId) {
    this.#had.add(frameId);
    this.#ahead = this.#ahead.filter((card) => card.id !== frameId);
  }

  get held() {
    return this.#ahead.map((card) => card.id);
  }

  take() {
    const card = this.#ahead.shift();
    if (card && !card.aside) this.#taken = card.id;
    if (card && isSkipped(card)) {
      this.#had.add(card.id);
      this.#recent = [...this.#recent.slice(-RECENT), card.id];
    }
    setTimeout(() => this.#fill(), this.#ahead.length > 2 ? DRAW_FIRST_MS : 0);
    return card;
  }

  async #fill() {
    this.#loadPictures();
    if (this.#filling) return;
    this.#filling = true;
    while (!this.#ended && this.#ahead.length <= AHEAD - 4) {
      const [pass, count] = [this.#pass, this.#taken ? AHEAD - this.#ahead.length : 4];
      try {
        /** @type {{ frames: FrameDetail[] }} */
        const { frames } = await get(this.#address(count));
        this.trouble = "";
        if (pass !== this.#pass) continue;
        this.#ended = frames.length < count;
        this.#fetched = frames.findLast((card) => !card.aside)?.id ?? this.#fetched;
        for (const card of frames) {
          if (!this.#had.has(card.id)) this.#ahead.push(card);
          else if (this.#order === "teaching" || card.aside) this.#passed.push(card.id);
        }
        if (this.#passed.length > MOST_PASSED + AHEAD) this.#ended = true;
        else if (REVIEW === null && this.#order === "teaching" && this.#passed.length > MOST_PASSED) {
          [this.#order, this.#passed] = ["shuffled", []];
          this.refresh();
        }
      } catch (error) {
        this.trouble = describe(error);
      }
      this.onChange();
      this.#loadPictures();
      if (this.trouble) await pause(RETRY_MS);
    }
    this.#filling = false;
  }

  /** @param {number} count */
  #address(count) {
    const skip = [...this.#recent, ...this.#passed.slice(-MOST_PASSED - AHEAD), ...this.#ahead.filter(isSkipped).map((card) => card.id)];
    const which = REVIEW === null ? `queue?order=${this.#order}&after=${this.#fetched}` : `review?filter=${encodeURIComponent(REVIEW)}`;
    return `/api/datasets/${this.dataset}/${which}&count=${count}&tab=${TAB}&skip=${skip}`;
  }

  #loadPictures() {
    let pixels = 0;
    for (const card of this.#ahead) {
      if (pixels > AHEAD_PIXELS) break;
      pixels += card.width * card.height;
      this.pictures.load(card.id).catch(() => {}); // Tried again, and reported, when its turn comes.
    }
  }
}
