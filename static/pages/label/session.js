/** A person's way through the frames: which one is in hand, saving it, going back, undo and redo. */
import { PictureCache } from "../../canvas/picture.js";
import { DATASET_API, get, messageOf, withRetries } from "../../lib/api.js";
import { notify, notifyOnError } from "../../lib/notices.js";
import { outbox } from "../../lib/outbox.js";
import { UndoStack } from "../../lib/undo.js";
import { distance } from "../../shapes/geometry.js";
import { faultOf } from "../../shapes/pupil.js";
import { proposed, replaced, withState } from "../../tools/drafts.js";
import { Frame } from "./frame.js";
import { FramePrefetcher, IS_REVIEW } from "./prefetcher.js";

/** A change of a frame's drafts, or the saving of them, or both at one key.
 * @typedef {{ frame: Frame, before: Drafts, after: Drafts, isJoined?: boolean,
 *   save?: { id: string, savedBefore: Drafts | null } }} Step */

const REMEMBERED = 100; // frames to go back to, and steps to undo
const AWAY_SECONDS = 120; // Longer on one frame is a break, not work.
const NEAREST_EYES = 4; // pixels

export class LabellingSession {
  /** Set only while the frame's picture is there to be seen. @type {Frame | null} */
  frame = null;
  /** @type {"loading" | "working" | "failed" | "finished"} */
  phase = "loading";
  error = "";
  labelledCount = 0; // frames labelled in this session, less those taken back
  pictures = new PictureCache();
  /** The frames that have been shown, in order. @type {Frame[]} */
  #visited = [];
  #index = -1; // The queue's first frame waits until it is known whether another comes first.
  /** @type {UndoStack<Step>} */
  #steps = new UndoStack(REMEMBERED);
  #shownAt = 0;

  /** @param {Eye[]} eyes
   * @param {() => void} onFrame when another is in hand @param {() => void} onChange for anything else that shows */
  constructor(eyes, onFrame, onChange) {
    this.eyes = eyes;
    this.onFrame = onFrame;
    this.onChange = onChange;
    this.prefetcher = new FramePrefetcher(this.pictures, () => {
      if (this.phase === "loading" && this.#index === this.#visited.length) this.#go(this.#index);
    });
  }

  get picture() {
    return this.frame ? this.pictures.ready(this.frame.id) : null;
  }

  /** The frames that can still be gone back to and have unsaved changes. */
  get editedFrames() {
    return [...new Set(this.#visited)].filter((frame) => frame.edited);
  }

  /** The drafts of the nearest earlier frame that has a label. */
  get previousLabel() {
    return this.#visited.slice(0, this.#index).findLast((frame) => frame.saved)?.saved;
  }

  /** Begin a pass through the queue, with this frame if one is given. */
  async start(frameId = 0, unlessLabelled = false) {
    this.prefetcher.restart();
    if (!frameId || !(await this.open(frameId, unlessLabelled))) this.#go(this.#visited.length);
  }

  /** Show a frame out of order, fresh from the server. Return whether it is shown. @param {number} frameId */
  async open(frameId, unlessLabelled = false) {
    const frame = await this.reload(frameId);
    if (!frame || (unlessLabelled && frame.saved)) return false;
    frame.queued = unlessLabelled;
    this.prefetcher.leaveOut(frameId);
    this.returnTo(frame);
    return true;
  }

  /** Replace what this session remembers of a frame with what the server has. @param {number} frameId */
  async reload(frameId) {
    const waiting = outbox.waiting();
    const address = `${DATASET_API}/frames/${frameId}`;
    const detail = await withRetries(() => get(address), () => !this.frame).catch((error) => notify(messageOf(error)));
    if (!detail) return null;
    const frame = new Frame(detail, this.eyes, waiting);
    this.#steps.keepOnly((step) => step.frame.id !== frameId);
    this.#visited = this.#visited.map((old) => (old.id === frameId ? frame : old));
    if (this.frame?.id === frameId) this.#go(this.#index);
    return frame;
  }

  /** Show a frame out of order, leaving the one in hand as the next to come. @param {FrameDetail} detail */
  visit(detail) {
    const [left, frame] = [this.frame, this.#frameFor(detail)];
    // A frame that was only passed through does not come again.
    if (left && left !== frame && !left.queued && !left.edited) this.#visited.splice(this.#index, 1);
    this.returnTo(frame);
  }

  /** @param {Frame} frame */
  returnTo(frame) {
    if (!this.#visited.includes(frame)) this.#visited.splice(Math.max(this.#index, 0), 0, frame);
    if (frame !== this.frame) this.#go(this.#visited.lastIndexOf(frame));
  }

  forward() {
    if (this.#index >= 0 && this.#index < this.#visited.length) this.#go(this.#index + 1);
  }

  back() {
    if (this.#index > 0) this.#go(this.#index - 1);
  }

  /** @param {Drafts} drafts @param {boolean} continuing part of the same gesture as the last change */
  edit(drafts, continuing = false) {
    const { frame } = this;
    if (!frame) return;
    const last = this.#steps.done.at(-1);
    if (continuing && last?.frame === frame && !last.save) last.after = drafts;
    else this.#steps.push({ frame, before: frame.drafts, after: drafts });
    frame.drafts = drafts;
    this.onChange();
  }

  /** Save what is on screen, or these drafts in its place, and move on. */
  accept(drafts = this.frame?.drafts) {
    const { frame } = this;
    if (!frame || !drafts) return;
    if (drafts === frame.saved && !frame.needsConfirming) return this.forward();
    const [first, second] = this.eyes.map((eye) => drafts[eye].pupil.centre);
    if (first && second && distance(first, second) < NEAREST_EYES) return notify("Both eyes are in the same place.");
    for (const eye of this.eyes) {
      const fault = faultOf(drafts[eye].pupil, frame.detail);
      if (fault) return notify(eye === "only" ? fault : `The ${eye} eye: ${fault}`);
    }
    notifyOnError(() => {
      this.#steps.push(this.#save({ frame, before: frame.drafts, after: drafts }));
      this.forward();
    });
  }

  takeAlternative() {
    const pupils = this.frame?.alternative;
    if (!pupils) return notify("There is no other answer for this frame.");
    this.accept(this.frame?.mapDrafts((draft, eye) => (pupils[eye] ? replaced(draft, proposed(pupils[eye])) : draft)));
  }

  /** Save these frames as closed, to be undone together. Throws if there is no room. @param {FrameDetail[]} details */
  closeAll(details) {
    for (const [i, detail] of details.entries()) {
      const frame = this.#frameFor(detail);
      const after = frame.mapDrafts((draft) => withState(draft, "closed", false));
      // A range says nothing of the pace, so it is not timed.
      this.#steps.push(this.#save({ frame, before: frame.drafts, after, isJoined: i > 0 }, false));
      this.prefetcher.leaveOut(frame.id);
      this.onChange();
    }
  }

  /** Flag the frame, or in a review send it back, and move on. Throws if there is no room. @param {string} comment */
  flag(comment) {
    if (!this.frame) return;
    this.frame.send(IS_REVIEW ? { flag: comment, send_back: true } : { flag: comment });
    this.frame.detail.flags.push({ by: document.body.dataset.user ?? "", comment });
    this.forward();
  }

  /** Throws if there is no room. */
  undo() {
    const step = this.#steps.undo(({ frame, before, save }) => {
      if (save) {
        frame.send({ undoes: save.id });
        Object.assign(frame, { saved: save.savedBefore, needsConfirming: IS_REVIEW });
        if (!save.savedBefore && !frame.detail.second) this.labelledCount--;
      }
      frame.drafts = before;
    });
    if (step) this.returnTo(step.frame);
    else notify("There is nothing to undo.");
  }

  /** Throws if there is no room. */
  redo() {
    const step = this.#steps.redo((undone) => {
      if (undone.save) return this.#save(undone);
      undone.frame.drafts = undone.after;
      return undone;
    });
    if (!step) return notify("There is nothing to redo.");
    this.returnTo(step.frame);
    if (step.save) this.forward();
  }

  /** Return the frame as this session has it, if it does. @param {FrameDetail} detail */
  #frameFor(detail) {
    const known = [...this.#visited, ...this.#steps.done.map((step) => step.frame)].find(({ id }) => id === detail.id);
    return known ?? Object.assign(new Frame(detail, this.eyes, outbox.waiting()), { queued: false });
  }

  /** @param {Step} step @returns {Step} */
  #save(step, isTimed = true) {
    const savedBefore = step.frame.saved;
    this.#countTime();
    const id = step.frame.save(step.after, isTimed);
    if (!savedBefore && !step.frame.detail.second) this.labelledCount++;
    return { ...step, save: { id, savedBefore } };
  }

  #countTime() {
    const now = performance.now();
    if (this.frame) this.frame.seconds += Math.min((now - this.#shownAt) / 1000, AWAY_SECONDS);
    this.#shownAt = now;
  }

  /** Add the queue's next frame to those visited, if it is there yet. */
  #takeNext() {
    const detail = this.prefetcher.take();
    if (!detail) return;
    // A frame that comes round again is the same frame, with any change that was left on it.
    const skipped = this.#visited.find((frame) => frame.id === detail.id && !frame.saved);
    const oldest = this.#visited.findIndex((frame) => !frame.edited); // One with unsaved changes is not forgotten.
    if (this.#visited.length > REMEMBERED && oldest >= 0) this.#visited.splice(oldest, 1);
    this.#index = this.#visited.length;
    this.#visited.push(skipped ?? new Frame(detail, this.eyes));
  }

  /** Go to one of the frames visited, or after the last of them to the queue's next. @param {number} index */
  #go(index) {
    this.#countTime();
    this.#index = index;
    if (index === this.#visited.length) this.#takeNext();
    const frame = this.#visited.at(this.#index);
    if (!frame) return this.#show(null, this.prefetcher.exhausted ? "finished" : "loading", this.prefetcher.error);
    this.pictures.pinnedId = frame.id;
    if (this.pictures.ready(frame.id)) return this.#show(frame, "working");
    this.#show(null, "loading");
    const isWanted = () => this.#visited[this.#index] === frame && !this.frame;
    const onFailure = (/** @type {string} */ message) => {
      if (isWanted()) this.#show(null, "loading", message);
      return isWanted();
    };
    withRetries(() => this.pictures.load(frame.id), onFailure).then(
      () => isWanted() && this.#go(this.#index),
      (error) => isWanted() && this.#show(null, "failed", `${frame.detail.path}: ${messageOf(error)}`),
    );
  }

  /** @param {Frame | null} frame @param {LabellingSession["phase"]} phase */
  #show(frame, phase, error = "") {
    Object.assign(this, { frame, phase, error });
    this.onFrame();
  }
}
