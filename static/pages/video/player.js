/** Which frame is in view: playing, seeking, and taking the frame in hand once the picture stands still.
 *
 * A preview comes quickly, and carries its own shapes, so none can be drawn on another frame. */
import { Picture } from "../../canvas/picture.js";
import { messageOf, withRetries } from "../../lib/api.js";
import { sleep } from "../../lib/dom.js";
import { notify, notifyFailure } from "../../lib/notices.js";
import { outbox } from "../../lib/outbox.js";
import { clamp } from "../../shapes/geometry.js";
import { looksOther } from "../label/renewal.js";
import { getVideo, oneAtATime } from "./requests.js";

/** @typedef {SentPicture & { picture: Picture | null }} Preview */
/** @typedef {{ index: number, step?: number } | { time: number }} Place */

const SPEEDS = [1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8, 16, 32, 64];
const PICTURES_A_SECOND = 29.5; // at least, if the video has so many. With 30, one at 59.94 Hz would skip none.
const BATCH = { first: 4, usual: 15 };
const LONGEST_GAP_MS = 1000; // between two pictures; a hole in the video is not sat out
const MOST_LATE_MS = 100; // After a longer wait, playing goes on from where it is rather than hurry.
const SETTLE_MS = 120;

export class Player {
  /** Where it is. It has no time until a frame has come. @type {{ index: number, time?: number }} */
  at = { index: 0 };
  /** What is shown while no frame is in hand. @type {Preview | null} */
  preview = null;
  speed = 1;
  rate = 30; // the video's frames a second
  isPlaying = false;
  /** Whether the picture in view is about to be replaced, so that a key must not save it. */
  isTravelling = false;
  error = "";
  #move = 0; // rises with each, which ends what was begun for the last
  /** @type {{ place: Place, move: number } | null} */
  #wanted = null;
  /** @type {{ move: number, done: Promise<boolean> } | null} */
  #settling = null;

  /** @param {import("./session.js").WatchingSession} session @param {() => void} onMove */
  constructor(session, onMove) {
    this.session = session;
    this.onMove = onMove;
  }

  /** Show a frame, and return once it is in view. Of many seeks in a row, those that would be late are dropped.
   * @param {Place} place */
  async seek(place) {
    this.#wanted = { place, move: this.#begin() };
    this.isTravelling = true;
    await this.#showWanted();
  }

  /** Go where a request says, if anywhere. @param {() => Promise<Place | null>} find */
  async travel(find) {
    const move = this.#begin();
    this.isTravelling = true;
    const place = await find().catch((error) => void notifyFailure(error));
    if (move !== this.#move) return;
    if (place) await this.seek(place);
    else this.#arrive();
  }

  /** @param {1 | -1} by */
  async step(by) {
    await this.#showWanted();
    if (this.at.index + by >= 0) await this.seek({ index: this.at.index + by, step: by });
  }

  /** Follow the session to a frame that it has come to by itself, as after an undo. */
  follow() {
    const detail = this.session.frame?.detail;
    if (!detail || (detail.index === this.at.index && !this.isPlaying)) return;
    this.#begin();
    this.at = { index: detail.index, time: detail.time ?? 0 };
    this.onMove();
  }

  toggle() {
    if (this.isPlaying) this.pause();
    else this.#play();
  }

  pause() {
    if (!this.isPlaying) return;
    this.#begin();
    this.#arrive();
  }

  /** @param {1 | -1} by */
  changeSpeed(by) {
    this.speed = SPEEDS[clamp(SPEEDS.indexOf(this.speed) + by, 0, SPEEDS.length - 1)];
    if (this.isPlaying) this.#play();
  }

  /** Take the frame in view in hand, and return whether it is. */
  async settle() {
    this.pause();
    await this.#showWanted();
    if (this.session.frame) return true;
    if (this.#settling?.move !== this.#move) this.#settling = { move: this.#move, done: this.#takeInHand() };
    return this.#settling.done;
  }

  #begin() {
    this.isPlaying = this.isTravelling = false;
    return ++this.#move;
  }

  #arrive() {
    const move = this.#move;
    this.isTravelling = false;
    setTimeout(() => move === this.#move && this.settle(), SETTLE_MS);
    this.session.onChange();
  }

  async #takeInHand() {
    const move = this.#move;
    const isWanted = () => move === this.#move;
    const { preview, session } = this;
    const seen = preview?.index === this.at.index ? preview : null;
    if (!preview || seen?.picture === null) return false;
    const frame = await session.fetch(this.at.index, isWanted).catch((error) => void notifyFailure(error));
    if (!frame || !isWanted()) return false;
    session.visit(frame);
    // The track may be older than the frame's own proposal, and a key for the one must not accept the other.
    if (seen && frame.eyes.some((eye) => looksOther(seen.eyes[eye], frame.drafts[eye].pupil))) session.showRenewed();
    return session.frame === frame;
  }

  #showWanted = oneAtATime(async () => {
    if (!this.#wanted) return;
    const { place, move } = this.#wanted;
    this.#wanted = null;
    const [found] = await this.#fetch(place, move);
    if (move !== this.#move && !this.#wanted) return; // While the pointer is dragged, a late picture is of use.
    if (found) this.#show(await decoded(found));
    else if (!this.preview && !this.error) this.#wanted = { place: { time: Number.MAX_SAFE_INTEGER }, move };
    if (this.#wanted?.move === move) this.#showWanted(); // The address named a frame beyond the end.
    else if (move === this.#move) this.#arrive();
  });

  /** Return pictures, or none if there are no more or they cannot be had.
   * @param {Place & { count?: number }} query @param {number} move @returns {Promise<SentPicture[]>} */
  async #fetch(query, move) {
    const keepTrying = (/** @type {string} */ message) => {
      notify(`${message} Trying again; nothing is lost.`);
      return move === this.#move;
    };
    try {
      await outbox.flush(); // so that a label is on its picture
      const { pictures } = await withRetries(() => getVideo("/pictures", query), keepTrying);
      this.error = "";
      return pictures;
    } catch (error) {
      notify((this.error = messageOf(error)));
      return [];
    }
  }

  /** @param {Preview} preview */
  #show(preview) {
    this.preview?.picture?.close();
    this.preview = preview;
    this.at = { index: preview.index, time: preview.time };
    this.session.letGo();
    this.onMove();
  }

  async #play() {
    const move = this.#begin();
    const step = Math.max(1, Math.floor((this.speed * this.rate) / PICTURES_A_SECOND));
    this.isPlaying = true;
    this.session.letGo();
    let batch = await this.#fetch({ index: this.at.index + 1, step, count: BATCH.first }, move);
    if (!batch.length && !this.error) batch = await this.#fetch({ index: 0, step, count: BATCH.first }, move);
    let [due, time] = [performance.now(), batch[0]?.time];
    while (batch.length && move === this.#move) {
      const count = Math.min(2 * batch.length, BATCH.usual);
      const next = this.#fetch({ index: batch[batch.length - 1].index + step, step, count }, move);
      for (const sent of batch) {
        const preview = await decoded(sent);
        const gap = clamp((1000 * (sent.time - time)) / this.speed, 0, LONGEST_GAP_MS);
        [due, time] = [Math.max(due + gap, performance.now() - MOST_LATE_MS), sent.time];
        await sleep(due - performance.now());
        await new Promise(requestAnimationFrame); // so that each is seen, and a hidden tab stands still
        if (move !== this.#move) return;
        this.#show(preview);
      }
      batch = await next;
    }
    if (move === this.#move) this.pause();
  }
}

/** @param {SentPicture} sent @returns {Promise<Preview>} */
async function decoded(sent) {
  if (!sent.jpeg) return { ...sent, picture: null };
  const text = atob(sent.jpeg);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = text.charCodeAt(i);
  return { ...sent, picture: new Picture(await createImageBitmap(new Blob([bytes], { type: "image/jpeg" })), false) };
}
