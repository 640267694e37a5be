/** The tiles of the sheet in view, with the keys and clicks that mark them. */
import { notifyOnError } from "../../lib/notices.js";
import { setMark } from "./marks.js";
/** @import { Tile } from "./tile.js" */

const ROWS = 5;

export class TileGrid {
  tiles = /** @type {Tile[]} */ ([]);
  #currentIndex = 0;
  #linesHidden = false;

  /** @param {HTMLElement} element @param {() => void} onClick */
  constructor(element, onClick) {
    this.element = element;
    this.columns = element.dataset.kind === "face" ? 5 : 10;
    this.size = ROWS * this.columns;
    element.addEventListener("click", ({ target }) => {
      this.#toggle(this.tiles.findIndex((tile) => target instanceof Node && tile.element.contains(target)));
      onClick();
    });
    new ResizeObserver(() => this.#draw()).observe(element);
  }

  /** Return its commands, with the page's own among them. @param {Command[]} others @returns {Command[]} */
  commands(others) {
    const moves = { Left: -1, Up: -this.columns, Down: this.columns, Right: 1 };
    return [
      { name: "Wrong", keys: ["X"], run: () => this.#toggle() },
      ...Object.entries(moves).map(([name, by]) => (
        { name, text: "", keys: [`Arrow${name}`], repeats: true, run: () => this.#move(by) }
      )),
      ...others,
      { name: "Hide lines", keys: ["Space"], run: () => this.#draw(true), release: () => this.#draw(false) },
    ];
  }

  /** @param {Tile[]} tiles */
  show(tiles) {
    this.tiles = tiles;
    this.#currentIndex = 0;
    this.element.replaceChildren(...tiles.map((tile) => tile.element));
    this.#draw();
  }

  showMarks() {
    this.tiles.forEach(({ element, isWrong, isLost }, i) => {
      element.ariaDisabled = String(isLost);
      element.ariaChecked = String(isWrong);
      element.classList.toggle("current", i === this.#currentIndex);
    });
  }

  #draw(hideLines = this.#linesHidden) {
    this.#linesHidden = hideLines;
    const box = this.element.querySelector("canvas")?.getBoundingClientRect();
    if (box) for (const tile of this.tiles) tile.draw(box, hideLines);
  }

  #toggle(index = this.#currentIndex) {
    const tile = this.tiles[index];
    if (!tile) return;
    this.#currentIndex = index;
    if (!tile.isLost) notifyOnError(() => setMark(tile.mark, !tile.isWrong));
  }

  /** @param {number} by */
  #move(by) {
    if (this.tiles[this.#currentIndex + by]) this.#currentIndex += by;
    this.tiles[this.#currentIndex]?.element.focus();
  }
}
