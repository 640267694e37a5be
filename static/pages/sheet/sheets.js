/** The run of sheets: the one in view, the next one loaded behind it, accepting and taking back. */
import { DATASET_API, get, messageOf, withRetries } from "../../lib/api.js";
import { TAB } from "../../lib/leases.js";
import { notify } from "../../lib/notices.js";
import { newSaveId, outbox } from "../../lib/outbox.js";
import { pupilsOf } from "../../shapes/pupil.js";
import { Tile } from "./tile.js";

const UNDOABLE = 5;
const QUICKEST_LOOK_MS = 800; // A second Enter sooner than this is a slip.
const AWAY_SECONDS = 600;

/** @typedef {{ tiles: Tile[], lastId: number }} Sheet the next begins after the frame `lastId` */

export class Sheets {
  /** Null while the next is loading. @type {Sheet | null} */
  current = null;
  error = "";
  acceptedCount = 0;
  heldIds = /** @type {number[]} */ ([]); // the frames of the sheet in view and of the next
  #coming = /** @type {Promise<Sheet>[]} */ ([]);
  #done = /** @type {{ sheet: Sheet, saves: Save[] }[]} */ ([]);
  #showings = 0;
  #shownAt = 0;

  /** @param {string} state @param {number} size @param {() => void} onChange */
  constructor(state, size, onChange) {
    this.state = state;
    this.size = size;
    this.onChange = onChange;
  }

  restart() {
    this.#coming = [this.#load(0)];
    this.#advance();
  }

  skip() {
    if (this.current?.tiles.length) this.#save(this.current, this.current.tiles.filter((tile) => tile.isWrong));
  }

  accept() {
    if (!this.current) return;
    if (!this.current.tiles.length) return this.restart();
    const isSlip = performance.now() - this.#shownAt < QUICKEST_LOOK_MS;
    if (isSlip) return notify("That was too quick for a look at this sheet. Look, then press Enter again.");
    this.#save(this.current, this.current.tiles);
  }

  undo() {
    const last = this.#done.at(-1);
    if (!last) return notify("There is no sheet to take back.");
    outbox.add(last.saves.map(({ id, frame, base, bulk }) => (
      { id: newSaveId(), frame, base, ...(bulk ? { undoes: id } : { doubted: false }) }
    )));
    this.#done.pop();
    this.acceptedCount -= last.saves.filter((save) => save.bulk).length;
    if (this.current) this.#coming.unshift(Promise.resolve(this.current));
    this.#show(last.sheet);
  }

  /** @param {Sheet} sheet @param {Tile[]} judged */
  #save(sheet, judged) {
    const seconds = Math.min((performance.now() - this.#shownAt) / 1000, AWAY_SECONDS) / sheet.tiles.length;
    const saves = judged.map(({ detail: { id, version, proposal }, isWrong }) => {
      const verdict = isWrong ? { doubted: true } : { eyes: pupilsOf(proposal.eyes), proposal, bulk: true, seconds };
      return { id: newSaveId(), frame: id, base: version, ...verdict };
    });
    outbox.add(saves);
    this.acceptedCount += judged.filter((tile) => !tile.isWrong).length;
    this.#done = [...this.#done, { sheet, saves }].slice(-UNDOABLE);
    this.#advance();
  }

  async #advance() {
    this.#show(null);
    const showing = this.#showings;
    const sheet = await this.#coming[0];
    if (showing !== this.#showings) return; // An undo has brought another back meanwhile.
    this.#coming.shift();
    if (!this.#coming.length) this.#coming.push(sheet.tiles.length ? this.#load(sheet.lastId) : Promise.resolve(sheet));
    this.#show(sheet);
  }

  /** @param {Sheet | null} sheet */
  #show(sheet) {
    this.current = sheet;
    this.#showings++;
    this.#shownAt = performance.now();
    this.onChange();
  }

  /** @param {number} afterId @returns {Promise<Sheet>} */
  async #load(afterId) {
    const onFailure = (/** @type {string} */ message) => {
      this.error = message;
      if (!this.current) this.onChange();
      return true;
    };
    const unsent = new Set(outbox.waiting().map((save) => save.frame));
    const address = `${DATASET_API}/sheet?state=${this.state}&count=${this.size}&after=${afterId}&tab=${TAB}`;
    const answer = await withRetries(() => get(address), onFailure).catch((error) => notify(messageOf(error)));
    const frames = /** @type {FrameDetail[]} */ (answer?.frames ?? []);
    this.heldIds = [...this.heldIds, ...frames.map((detail) => detail.id)].slice(-2 * this.size);
    const untouched = frames.filter((detail) => !unsent.has(detail.id) && !Object.keys(detail.labels).length);
    // A frame that cannot be shown must not be accepted unseen. It stays in the queue.
    const loads = untouched.map((detail) => withRetries(() => Tile.load(detail), onFailure).catch(() => null));
    const tiles = (await Promise.all(loads)).filter((tile) => tile !== null);
    const lastId = frames.at(-1)?.id ?? afterId;
    this.error = "";
    return frames.length && !tiles.length ? this.#load(lastId) : { tiles, lastId };
  }
}
