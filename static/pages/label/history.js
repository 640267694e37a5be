/** The frames that have been shown, each once and in order, and the place among them of the one in hand. */
/** @import { Frame } from "./frame.js" */

const REMEMBERED = 100;

export class FrameHistory {
  /** @type {Frame[]} */
  frames = [];
  #index = 0; // It is past the last frame while none is in hand.

  /** @returns {Frame | undefined} */
  get current() {
    return this.frames[this.#index];
  }

  get earlier() {
    return this.frames.slice(0, this.#index);
  }

  /** Make a frame the last one, and the one in hand. @param {Frame} frame */
  add(frame) {
    this.remove(frame);
    const oldest = this.frames.find((old) => !old.isHalfDone);
    if (oldest && this.frames.length > REMEMBERED) this.remove(oldest);
    this.#index = this.frames.push(frame) - 1;
  }

  /** Go to a frame in its place, or add it. @param {Frame} frame */
  goTo(frame) {
    if (this.frames.includes(frame)) this.#index = this.frames.indexOf(frame);
    else this.add(frame);
  }

  /** Forget a frame. If it is in hand, the next one takes its place. @param {Frame} frame */
  remove(frame) {
    if (this.earlier.includes(frame)) this.#index--;
    this.frames = this.frames.filter((other) => other !== frame);
  }

  forward() {
    this.#index = Math.min(this.#index + 1, this.frames.length);
  }

  /** Return whether there was a frame to go back to. */
  back() {
    if (!this.#index) return false;
    this.#index--;
    return true;
  }
}
