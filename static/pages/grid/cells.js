/** Keeps only the cells in sight in the page, so that a grid of any length scrolls alike. */
import { get } from "../../lib/api.js";
import { makeCell } from "./cell.js";

const [WIDTH, HEIGHT] = [170, 218]; // CSS pixels, with the gaps
const PAGE = 100;
const KEPT_PAGES = 60;
const SETTLE_MS = 60; // Nothing is fetched for the rows that a fast scroll only passes.

export class Cells {
  /** Null until it is known. @type {number | null} */
  count = null;
  /** By place. @type {Map<number, ReturnType<typeof makeCell>>} */
  shown = new Map();
  /** Null while it loads. @type {Map<number, FrameSummary[] | null>} */
  #pages = new Map();
  #query = "";
  #timer = 0;

  /** @param {HTMLElement} window @param {HTMLElement} grid @param {() => void} onChange @param {(error: unknown) => void} onError */
  constructor(window, grid, onChange, onError) {
    this.window = window;
    this.grid = grid;
    this.onChange = onChange;
    this.onError = onError;
    this.address = `/api/datasets/${window.dataset.dataset}`;
    window.addEventListener("scroll", () => this.#lay(), { passive: true });
    new ResizeObserver(() => this.#lay()).observe(window);
  }

  /** @param {string} query */
  async load(query) {
    if (query !== this.#query) [this.window.scrollTop, this.count] = [0, null];
    const pages = (this.#pages = new Map());
    this.#query = query;
    this.shown.clear();
    this.grid.replaceChildren();
    this.#fetch();
    try {
      const { count } = await get(`${this.address}/count?${query}`);
      if (pages === this.#pages) this.count = count;
      this.#lay();
    } catch (error) {
      this.onError(error);
    }
  }

  /** The ids from one place to another, both included. @param {number} from @param {number} to */
  async between(from, to) {
    const ids = [];
    for (let start = Math.min(from, to); start <= Math.max(from, to); start += 2 * PAGE) {
      ids.push(...(await this.#frames(start, Math.min(2 * PAGE, Math.max(from, to) + 1 - start))).map((frame) => frame.id));
    }
    return ids;
  }

  /** @param {number} start @param {number} count @returns {Promise<FrameSummary[]>} */
  async #frames(start, count) {
    return (await get(`${this.address}/frames?${this.#query}&start=${start}&count=${count}`)).frames;
  }

  get #sight() {
    const { scrollTop, clientHeight, clientWidth } = this.window;
    const columns = Math.max(1, Math.floor((clientWidth + 10) / WIDTH));
    const first = Math.max(0, Math.floor(scrollTop / HEIGHT) - 1) * columns;
    return { columns, first, stop: Math.min((Math.ceil((scrollTop + clientHeight) / HEIGHT) + 2) * columns, this.count ?? PAGE) };
  }

  #lay() {
    const { columns, first, stop } = this.#sight;
    this.grid.style.height = `${Math.ceil((this.count ?? 0) / columns) * HEIGHT}px`;
    for (const [place, cell] of this.shown) {
      if (place >= first && place < stop) continue;
      cell.element.remove();
      this.shown.delete(place);
    }
    for (let place = first; place < stop; place++) {
      const frame = this.#pages.get(Math.floor(place / PAGE))?.[place % PAGE];
      if (frame && !this.shown.has(place)) {
        const cell = makeCell(this.window.dataset.dataset ?? "", frame);
        cell.element.dataset.place = String(place);
        this.shown.set(place, cell);
        // In the order of the eye, so that Tab follows it.
        this.grid.insertBefore(cell.element, [...this.grid.children].find((other) => Number(other.getAttribute("data-place")) > place) ?? null);
      }
      this.shown.get(place)?.element.style.setProperty("translate", `${(place % columns) * WIDTH}px ${Math.floor(place / columns) * HEIGHT}px`);
    }
    this.onChange();
    if (!this.#timer) this.#timer = setTimeout(() => this.#fetch(), SETTLE_MS);
  }

  #fetch() {
    const [{ first, stop }, pages] = [this.#sight, this.#pages];
    this.#timer = 0;
    for (const cell of this.shown.values()) cell.load();
    // With the page after, so that a steady scroll never waits.
    for (let page = Math.floor(first / PAGE); page * PAGE < Math.min(stop + PAGE / 2, this.count ?? 1); page++) {
      if (pages.has(page)) continue;
      if (pages.size > KEPT_PAGES) pages.delete(pages.keys().next().value ?? 0);
      pages.set(page, null);
      this.#frames(page * PAGE, PAGE).then((frames) => {
        pages.set(page, frames);
        this.#lay();
        for (const cell of this.shown.values()) cell.load();
      }, (error) => {
        pages.delete(page);
        this.onError(error);
      });
    }
  }
}
