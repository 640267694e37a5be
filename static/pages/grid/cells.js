/** Keeps only the cells in sight in the page, so that a grid of any length scrolls alike. */
import { DATASET_API, get } from "../../lib/api.js";
import { byId } from "../../lib/dom.js";
import { createCell } from "./cell.js";

const [WIDTH, HEIGHT] = [170, 218]; // CSS pixels, with the gaps
const GAP = 10;
const PAGE = 100;
const KEPT_PAGES = 60;
const SETTLE_MS = 60; // Nothing is fetched for the rows that a fast scroll only passes.

export class Cells {
  viewport = byId("window");
  grid = byId("grid");
  /** Null until it is known. @type {number | null} */
  count = null;
  /** By index. @type {Map<number, ReturnType<typeof createCell>>} */
  shown = new Map();
  /** Null while it loads. @type {Map<number, FrameSummary[] | null>} */
  #pages = new Map();
  #query = "";
  #timer = 0;

  /** @param {() => void} onChange @param {(error: unknown) => void} onError */
  constructor(onChange, onError) {
    this.onChange = onChange;
    this.onError = onError;
    this.viewport.addEventListener("scroll", () => this.#layOut(), { passive: true });
    new ResizeObserver(() => this.#layOut()).observe(this.viewport);
  }

  /** @param {string} query */
  async load(query) {
    if (query !== this.#query) {
      this.viewport.scrollTop = 0;
      this.count = null;
    }
    const pages = new Map();
    this.#pages = pages;
    this.#query = query;
    this.shown.clear();
    this.grid.replaceChildren();
    this.#fetch();
    try {
      const { count } = await get(`${DATASET_API}/count?${query}`);
      if (pages === this.#pages) this.count = count;
      this.#layOut();
    } catch (error) {
      this.onError(error);
    }
  }

  /** Fetch the ids from one index to another, both included. @param {number} from @param {number} to */
  async idsBetween(from, to) {
    const stop = Math.max(from, to) + 1;
    const frames = [];
    for (let start = Math.min(from, to); start < stop; start += 2 * PAGE) {
      frames.push(...(await this.#frames(start, Math.min(2 * PAGE, stop - start))));
    }
    return frames.map((frame) => frame.id);
  }

  /** @param {number} start @param {number} count @returns {Promise<FrameSummary[]>} */
  async #frames(start, count) {
    return (await get(`${DATASET_API}/frames?${this.#query}&start=${start}&count=${count}`)).frames;
  }

  get #inSight() {
    const { scrollTop, clientHeight, clientWidth } = this.viewport;
    const columns = Math.max(1, Math.floor((clientWidth + GAP) / WIDTH));
    const first = Math.max(0, Math.floor(scrollTop / HEIGHT) - 1) * columns;
    const stop = (Math.ceil((scrollTop + clientHeight) / HEIGHT) + 2) * columns;
    return { columns, first, stop: Math.min(stop, this.count ?? PAGE) };
  }

  #layOut() {
    const { columns, first, stop } = this.#inSight;
    this.grid.style.height = `${Math.ceil((this.count ?? 0) / columns) * HEIGHT}px`;
    for (const [index, cell] of this.shown) {
      if (index >= first && index < stop) continue;
      cell.element.remove();
      this.shown.delete(index);
    }
    for (let index = first; index < stop; index++) {
      const frame = this.#pages.get(Math.floor(index / PAGE))?.[index % PAGE];
      if (frame && !this.shown.has(index)) {
        const cell = createCell(frame);
        cell.element.dataset.index = String(index);
        this.shown.set(index, cell);
        const next = [...this.grid.children].find((other) => Number(other.getAttribute("data-index")) > index);
        this.grid.insertBefore(cell.element, next ?? null); // in reading order, so that Tab follows it
      }
      const [x, y] = [(index % columns) * WIDTH, Math.floor(index / columns) * HEIGHT];
      this.shown.get(index)?.element.style.setProperty("translate", `${x}px ${y}px`);
    }
    this.onChange();
    if (!this.#timer) this.#timer = setTimeout(() => this.#fetch(), SETTLE_MS);
  }

  #fetch() {
    const { first, stop } = this.#inSight;
    const pages = this.#pages;
    this.#timer = 0;
    for (const cell of this.shown.values()) cell.loadImage();
    // With the page after, so that a steady scroll never waits.
    for (let page = Math.floor(first / PAGE); page * PAGE < Math.min(stop + PAGE / 2, this.count ?? 1); page++) {
      if (pages.has(page)) continue;
      if (pages.size > KEPT_PAGES) pages.delete(pages.keys().next().value ?? 0);
      pages.set(page, null);
      this.#frames(page * PAGE, PAGE).then((frames) => {
        pages.set(page, frames);
        this.#layOut();
        for (const cell of this.shown.values()) cell.loadImage();
      }, (error) => {
        pages.delete(page);
        this.onError(error);
      });
    }
  }
}
