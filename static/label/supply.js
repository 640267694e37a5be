/** Keeps the next frames of the queue, and their pictures, loaded. */
import { RETRY_MS, describe, get } from "../api.js";
import { pause } from "../dom.js";
import { DRAW_FIRST_MS, outbox } from "../outbox.js";

const ORDER = ["imported", "shuffled"].find((order) => order === new URLSearchParams(location.search).get("order")) ?? "teaching";
// The teaching order has no place to go on from, so the server is told what to skip.
const RECENT = 20; // frames whose saves may be on their way
const MOST_PASSED = 500; // after which the pass goes on in the shuffled order
const AHEAD = 12;
const AHEAD_PIXELS = 30_000_000;

export class Supply {
  /** @type {Card[]} */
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

  /** @param {string} dataset @param {import("./picture.js").Pictures} pictures @param {() => void} onChange */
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
    this.#had = new Set(outbox.waiting().flatMap((save) => (save.eyes ? [save.frame] : [])));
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

  take() {
    const card = this.#ahead.shift();
    if (card) this.#taken = card.id;
    if (card && ORDER === "teaching") {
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
        /** @type {{ frames: Card[] }} */
        const { frames } = await get(`/api/datasets/${this.dataset}/queue?count=${count}&order=${this.#order}${this.#place()}`);
        this.trouble = "";
        if (pass !== this.#pass) continue;
        this.#ended = frames.length < count;
        this.#fetched = frames.at(-1)?.id ?? this.#fetched;
        for (const card of frames) {
          if (this.#had.has(card.id)) this.#passed.push(card.id);
          else this.#ahead.push(card);
        }
        if (this.#order === "teaching" && this.#passed.length > MOST_PASSED) {
          this.#order = "shuffled";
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

  #place() {
    if (this.#order !== "teaching") return `&after=${this.#fetched}`;
    return [...this.#recent, ...this.#passed, ...this.#ahead.map((card) => card.id)].map((id) => `&skip=${id}`).join("");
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
