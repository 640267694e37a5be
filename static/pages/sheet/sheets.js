/** The run of sheets: the one in view, the next one loaded behind it, accepting and taking back. */
import { describe, get, persistently } from "../../lib/api.js";
import { TAB } from "../../lib/leases.js";
import { notify } from "../../lib/notices.js";
import { newSaveId, outbox } from "../../lib/outbox.js";
import { Tile } from "./tile.js";

const UNDOABLE = 5;
const GLANCE_MS = 800; // A second Enter sooner than this is a slip.
const AWAY_SECONDS = 600;

/** @typedef {{ tiles: Tile[], last: number }} Sheet `last` is the frame after which the next sheet begins */

export class Sheets {
  /** Null while the next is loading. @type {Sheet | null} */
  current = null;
  trouble = "";
  accepted = 0;
  /** @type {Promise<Sheet>[]} */
  #coming = [];
  /** @type {{ sheet: Sheet, saves: Save[] }[]} */
  #done = [];
  #turn = 0;
  #shownAt = 0;

  /** @param {string} dataset @param {string} state @param {number} size @param {() => void} onChange */
  constructor(dataset, state, size, onChange) {
    this.dataset = dataset;
    this.state = state;
    this.size = size;
    this.onChange = onChange;
  }

  /** The frames of the last sheets loaded: the one in view, and the next. @type {number[]} */
  held = [];

  restart() {
    this.#coming = [this.#load(0)];
    this.#advance();
  }

  skip() {
    if (this.current?.tiles.length) this.#settle(this.current, this.current.tiles.filter((tile) => tile.wrong));
  }

  accept() {
    const sheet = this.current;
    if (!sheet) return;
    if (!sheet.tiles.length) return this.restart();
    if (performance.now() - this.#shownAt < GLANCE_MS) throw new Error("That was too quick for a look at this sheet. Look, then press Enter again.");
    this.#settle(sheet, sheet.tiles);
  }

  /** @param {Sheet} sheet @param {Tile[]} judged */
  #settle(sheet, judged) {
    const seconds = Math.min((performance.now() - this.#shownAt) / 1000, AWAY_SECONDS) / sheet.tiles.length;
    const saves = judged.map(({ card, wrong }) => {
      const eyes = Object.fromEntries(Object.entries(card.proposal.eyes).map(([eye, { pupil }]) => [eye, pupil]));
      const verdict = wrong ? { doubted: true } : { eyes, proposal: card.proposal, bulk: true, seconds };
      return { id: newSaveId(), frame: card.id, base: card.version, ...verdict };
    });
    outbox.add(this.dataset, saves);
    this.accepted += saves.filter((save) => "bulk" in save).length;
    this.#done = [...this.#done.slice(1 - UNDOABLE), { sheet, saves }];
    this.#advance();
  }

  undo() {
    const last = this.#done.at(-1);
    if (!last) throw new Error("There is no sheet to take back.");
    outbox.add(this.dataset, last.saves.map(({ id, frame, base, bulk }) => (
      { id: newSaveId(), frame, base, ...(bulk ? { undoes: id } : { doubted: false }) }
    )));
    this.#done.pop();
    this.accepted -= last.saves.filter((save) => save.bulk).length;
    if (this.current) this.#coming.unshift(Promise.resolve(this.current));
    this.#turn++;
    this.#show(last.sheet);
  }

  async #advance() {
    const turn = ++this.#turn;
    this.#show(null);
    const sheet = await this.#coming[0];
    if (turn !== this.#turn) return;
    this.#coming.shift();
    if (!this.#coming.length) this.#coming.push(sheet.tiles.length ? this.#load(sheet.last) : Promise.resolve(sheet));
    this.#show(sheet);
  }

  /** @param {Sheet | null} sheet */
  #show(sheet) {
    this.current = sheet;
    this.#shownAt = performance.now();
    this.onChange();
  }

  /** @param {number} after @returns {Promise<Sheet>} */
  async #load(after) {
    const report = (/** @type {string} */ message) => {
      this.trouble = message;
      if (!this.current) this.onChange();
      return true;
    };
    const unsent = new Set(outbox.waiting().map((save) => save.frame));
    const untouched = (/** @type {FrameDetail} */ card) => !unsent.has(card.id) && !Object.keys(card.labels).length;
    const address = `/api/datasets/${this.dataset}/sheet?state=${this.state}&count=${this.size}&after=${after}&tab=${TAB}`;
    /** @type {{ frames: FrameDetail[] }} */
    const { frames } = await persistently(() => get(address), report).catch((error) => {
      notify(describe(error));
      return { frames: [] };
    });
    this.held = [...this.held, ...frames.map((card) => card.id)].slice(-2 * this.size);
    // A frame that cannot be shown must not be accepted unseen. It stays in the queue.
    const loads = frames.filter(untouched).map((card) => persistently(() => Tile.load(card), report));
    const tiles = (await Promise.allSettled(loads)).flatMap((load) => (load.status === "fulfilled" ? [load.value] : []));
    const last = frames.at(-1)?.id ?? after;
    this.trouble = "";
    return frames.length && !tiles.length ? this.#load(last) : { tiles, last };
  }
}
