/** The run of sheets: the one in view, the tiles loaded behind it, accepting and taking back. */
import { Picture } from "../../canvas/picture.js";
import { DATASET_API, get, messageOf, withRetries } from "../../lib/api.js";
import { TAB } from "../../lib/leases.js";
import { notify } from "../../lib/notices.js";
import { newSaveId, outbox } from "../../lib/outbox.js";
import { pupilsOf } from "../../shapes/pupil.js";
import { setMark } from "./marks.js";
import { Tile, refusesSlip } from "./tile.js";

const UNDOABLE = 5;
const AWAY_SECONDS = 600;

class FrameTile extends Tile {
  /** @param {FrameDetail} detail */
  static load = async (detail) => new FrameTile(detail, await Picture.load(detail.id));

  /** @param {FrameDetail} detail @param {Picture} picture */
  constructor(detail, picture) {
    super(detail.id, detail, pupilsOf(detail.proposal.eyes), picture);
    this.id = detail.id;
    this.detail = detail;
  }
}

/** One way through the frames, in which each comes once.
 * @typedef {{ lastId: number, seen: Set<number>, isLoading: boolean, hasEnded: boolean }} Pass */
/** @returns {Pass} */
const newPass = () => ({ lastId: 0, seen: new Set(), isLoading: false, hasEnded: false });

export class Sheets {
  /** The sheet in view: null while it is loading, and empty after the last. @type {FrameTile[] | null} */
  current = null;
  error = "";
  acceptedCount = 0;
  #ahead = /** @type {FrameTile[]} */ ([]);
  #pass = newPass();
  #done = /** @type {{ tiles: FrameTile[], saves: Save[] }[]} */ ([]);
  #shownAt = 0;

  /** @param {string} state @param {number} size @param {() => void} onChange */
  constructor(state, size, onChange) {
    this.state = state;
    this.size = size;
    this.onChange = onChange;
  }

  /** The tiles in view that are still this tab's to judge. */
  get tiles() {
    return this.current?.filter((tile) => !tile.isLost) ?? [];
  }

  get heldIds() {
    return [...this.tiles, ...this.#ahead].map((tile) => tile.id);
  }

  restart() {
    this.#pass = newPass();
    this.#ahead = [];
    this.#advance();
  }

  skip() {
    if (this.current?.length) this.#save(this.tiles.filter((tile) => tile.isWrong));
  }

  accept() {
    if (!this.current) return;
    if (!this.current.length) return this.restart();
    if (!refusesSlip(this.#shownAt)) this.#save(this.tiles);
  }

  undo() {
    const last = this.#done.at(-1);
    if (!last) return notify("There is no sheet to take back.");
    outbox.add(last.saves.map(({ id, frame, base, bulk }) => (
      { id: newSaveId(), frame, base, ...(bulk ? { undoes: id } : { doubted: false }) }
    )));
    this.#done.pop();
    this.acceptedCount -= last.saves.filter((save) => save.bulk).length;
    // A sheet that was skipped in an earlier pass may have been loaded again since.
    const restored = new Set(last.tiles.map((tile) => tile.id));
    this.#ahead = [...this.tiles, ...this.#ahead].filter((tile) => !restored.has(tile.id));
    for (const id of restored) this.#pass.seen.add(id);
    this.#show(last.tiles);
    for (const { frame, doubted } of last.saves) setMark(frame, Boolean(doubted));
  }

  /** Give up frames that are no longer this tab's, and return how many of them are in view. Those keep their places,
   * so that no other tile moves under a click. @param {number[]} frameIds */
  giveUp(frameIds) {
    const inView = this.tiles.filter((tile) => frameIds.includes(tile.id));
    for (const tile of inView) tile.isLost = true;
    this.#ahead = this.#ahead.filter((tile) => !frameIds.includes(tile.id));
    for (const id of frameIds) setMark(id, false);
    return inView.length;
  }

  /** @param {FrameTile[]} judged */
  #save(judged) {
    const { tiles } = this;
    const seconds = Math.min((performance.now() - this.#shownAt) / 1000, AWAY_SECONDS) / tiles.length;
    const saves = judged.map(({ detail: { id, version, proposal }, isWrong }) => {
      const label = { eyes: pupilsOf(proposal.eyes), proposal, bulk: true, seconds };
      const verdict = isWrong ? { doubted: true } : { ...label, last_comment: 0 }; // A sheet shows no comments.
      return { id: newSaveId(), frame: id, base: version, ...verdict };
    });
    outbox.add(saves);
    this.acceptedCount += judged.filter((tile) => !tile.isWrong).length;
    for (const tile of judged) setMark(tile.id, false);
    if (tiles.length) this.#done = [...this.#done, { tiles, saves }].slice(-UNDOABLE);
    this.#advance();
  }

  /** Show the next sheet, as soon as it is full or the last. */
  #advance() {
    const isReady = this.#ahead.length >= this.size || this.#pass.hasEnded;
    this.#show(isReady ? this.#ahead.splice(0, this.size) : null);
    this.#fill(this.#pass);
  }

  /** @param {FrameTile[] | null} tiles */
  #show(tiles) {
    this.current = tiles;
    this.#shownAt = performance.now();
    this.onChange();
  }

  /** @param {Pass} pass */
  async #fill(pass) {
    if (pass.isLoading || pass.hasEnded || this.#ahead.length >= this.size) return;
    pass.isLoading = true;
    const tiles = await this.#load(pass, this.size - this.#ahead.length);
    pass.isLoading = false;
    if (pass !== this.#pass) return;
    this.error = "";
    this.#ahead.push(...tiles.filter((tile) => !pass.seen.has(tile.id)));
    for (const tile of tiles) pass.seen.add(tile.id);
    if (this.current) this.#fill(pass);
    else this.#advance();
  }

  /** @param {Pass} pass @param {number} count @returns {Promise<FrameTile[]>} */
  async #load(pass, count) {
    const onFailure = (/** @type {string} */ message) => {
      this.error = message;
      if (!this.current) this.onChange();
      return true;
    };
    if (!pass.lastId) await outbox.flush();
    const address = `${DATASET_API}/sheet?state=${this.state}&count=${count}&after=${pass.lastId}&tab=${TAB}`;
    const fetchFrames = () => withRetries(() => get(address), onFailure).catch((error) => notify(messageOf(error)));
    const { answer, unsent } = await outbox.racing(fetchFrames);
    const frames = /** @type {FrameDetail[]} */ (answer?.frames ?? []);
    const saved = new Set(unsent.map((save) => save.frame));
    const untouched = frames.filter((detail) => !saved.has(detail.id) && !Object.keys(detail.labels).length);
    // A frame that cannot be shown must not be accepted unseen. It stays in the queue.
    const loads = untouched.map((detail) => withRetries(() => FrameTile.load(detail), onFailure).catch(() => null));
    const tiles = (await Promise.all(loads)).filter((tile) => tile !== null);
    pass.lastId = frames.at(-1)?.id ?? pass.lastId;
    pass.hasEnded = frames.length < count;
    return tiles;
  }
}
