/** A person's way through the frames: which one is in hand, saving it, going back, undo and redo. */
import { PictureCache } from "../../canvas/picture.js";
import { messageOf, withRetries } from "../../lib/api.js";
import { counted, sleep } from "../../lib/dom.js";
import { notify, notifyFailure, notifyOnError } from "../../lib/notices.js";
import { outbox } from "../../lib/outbox.js";
import { proposed, replaced } from "../../tools/drafts.js";
import { Changes, isCurrent } from "./changes.js";
import { confirm, faultIn, isDoubtful } from "./checks.js";
import { FrameHistory } from "./history.js";
import { KnownFrames } from "./known-frames.js";
import { IS_REVIEW } from "./mode.js";
import { FramePrefetcher } from "./prefetcher.js";
/** @import { Step } from "./changes.js" */
/** @import { Frame } from "./frame.js" */

const AWAY_SECONDS = 120; // Longer on one frame is a break, not work.
const PAUSE_MS = 700; // before a frame that nobody asked for, so that a key meant for what it replaces misses it
const QUICKEST_LOOK_MS = 500; // A key or a click this soon after a proposal has changed was meant for the old one.

export class LabellingSession {
  /** Set only while the frame's picture is there to be seen. @type {Frame | null} */
  frame = null;
  /** The frame that was in hand before this one, if stepping led from it to this. @type {Frame | null} */
  steppedFrom = null;
  /** @type {"loading" | "working" | "failed" | "finished"} */
  phase = "loading";
  error = "";
  pictures = new PictureCache();
  history = new FrameHistory();
  changes = new Changes();
  /** Frames that were in hand, and neither saved nor skipped. They come before the queue's next. @type {Frame[]} */
  #unfinished = [];
  #isQueuePaused = true; // at first, until it is known whether the address names a frame
  #shownAt = 0;
  #renewedAt = -Infinity;

  /** @param {Eye[]} eyes
   * @param {() => void} onFrame when another is in hand @param {() => void} onChange for anything else that shows */
  constructor(eyes, onFrame, onChange) {
    this.eyes = eyes;
    this.onFrame = onFrame;
    this.onChange = onChange;
    this.known = new KnownFrames(eyes);
    this.prefetcher = new FramePrefetcher(this.known, this.pictures, () => {
      if (this.phase === "loading" && !this.history.current) this.#showCurrent();
      else if (this.phase === "finished" && this.prefetcher.ahead.length) this.#pause();
    });
  }

  get picture() {
    return this.frame ? this.pictures.ready(this.frame.id) : null;
  }

  get halfDoneFrames() {
    return this.history.frames.filter((frame) => frame.isHalfDone);
  }

  /** The frames of the queue that this tab has still to do. */
  get heldIds() {
    const begun = [this.history.current, ...this.#unfinished].filter((frame) => frame?.queued);
    return [...new Set([...begun, ...this.prefetcher.ahead])].flatMap((frame) => (frame?.isDue ? frame.id : []));
  }

  /** Begin a pass through the queue, with this frame if one is given. @param {boolean} isFromQueue */
  async start(frameId = 0, isFromQueue = false) {
    this.#isQueuePaused = true;
    this.#showCurrent();
    await outbox.flush();
    this.prefetcher.restart();
    const frame = frameId ? await this.reload(frameId) : null;
    this.#isQueuePaused = false;
    if (frame && (!isFromQueue || frame.isDue)) {
      frame.queued ||= isFromQueue;
      this.history.add(frame);
    }
    this.#showCurrent();
  }

  /** Return the id under which the server knows a frame. On a video's page it may have none yet.
   * @param {Frame} frame */
  async idOf(frame) {
    return frame.id;
  }

  /** Bring a frame up to date with the server, even if it is in view, and return it. @param {number} frameId */
  async reload(frameId) {
    await outbox.flush();
    try {
      const [frame] = await withRetries(() => this.known.fetch(`frames/${frameId}`, () => true), () => !this.frame);
      if (frame === this.frame) this.onFrame();
      return frame;
    } catch (error) {
      notify(messageOf(error));
      return null;
    }
  }

  /** Show the proposal that has replaced the one in view. */
  showRenewed() {
    this.#renewedAt = performance.now();
    this.onFrame();
  }

  /** Tell whether a key or a click comes too soon after the proposal has changed, and if so say it. */
  refusesSlip() {
    const isSlip = performance.now() - this.#renewedAt < QUICKEST_LOOK_MS;
    if (isSlip) notify("The proposal has just changed, so nothing was done. Look, then try again.");
    return isSlip;
  }

  /** Show a frame out of order. If the one in hand is unfinished, it comes next. @param {Frame} frame */
  visit(frame, isStep = false) {
    const left = this.history.current;
    const wasPassedThrough = left && !left.queued && !left.isHalfDone && !left.saved;
    if (wasPassedThrough) this.history.remove(left);
    else this.#keepInHandUnfinished();
    this.history.add(frame);
    this.#showCurrent();
    if (isStep) this.steppedFrom = left ?? null;
  }

  /** Be done with the frame in hand for this pass, and show the next. */
  forward() {
    const left = this.history.current;
    if (!left) return;
    this.#unfinished = this.#unfinished.filter((frame) => frame !== left);
    this.prefetcher.leaveOut(left);
    this.history.forward();
    this.#showCurrent();
  }

  back() {
    this.#keepInHandUnfinished();
    if (this.history.back()) this.#showCurrent();
  }

  /** Give up a frame that is no longer this tab's to do, and move on if it is in hand and unchanged.
   * @param {Frame} frame @param {boolean} isErased so that a change is no reason to stay */
  giveUp(frame, isErased = false) {
    const movesOn = frame === this.history.current && (isErased || (frame.queued && !frame.isHalfDone));
    frame.queued = false;
    this.prefetcher.forget(frame.id);
    this.#unfinished = this.#unfinished.filter((other) => other !== frame);
    if (movesOn || isErased) this.history.remove(frame);
    if (movesOn) this.#pause();
  }

  /** @param {Drafts} drafts @param {boolean} continuing part of the same gesture as the last change */
  edit(drafts, continuing = false) {
    if (!this.frame) return;
    this.changes.edit(this.frame, drafts, continuing);
    this.onChange();
  }

  /** Save what is on screen, or these drafts in its place, and move on. @returns {Outcome} */
  accept(drafts = this.frame?.drafts) {
    const { frame } = this;
    if (!frame || !drafts) return false;
    if (!frame.changedEyes(drafts).length && !frame.state.needsConfirming) {
      if (frame.edited) this.edit(drafts);
      return this.forward();
    }
    const fault = faultIn(frame, drafts);
    if (fault) return notifyFailure(fault);
    return isDoubtful(frame, drafts) ? this.#confirmAndSave(frame, drafts) : this.#save(frame, drafts);
  }

  /** @returns {Outcome} */
  takeAlternative() {
    const pupils = this.frame?.alternative;
    if (!pupils) return notify("There is no other answer for this frame.");
    return this.accept(this.frame?.mapDrafts((draft, eye) => (
      pupils[eye] ? replaced(draft, proposed(pupils[eye])) : draft
    )));
  }

  /** Flag the frame or send it back, and move on; or answer, and stay. Throws if there is no room.
   * @param {string} flag the comment */
  comment(flag) {
    const { frame } = this;
    if (!frame) return;
    const movesOn = !frame.isSentBack;
    const decision = IS_REVIEW && { send_back: true, last_comment: frame.lastCommentId };
    this.changes.comment(frame, { flag, ...decision }, movesOn);
    if (movesOn) this.forward();
    else this.onChange();
  }

  /** Throws if there is no room. @returns {Outcome} */
  undo() {
    const step = this.changes.undo();
    if (!step) return notify("There is nothing to undo.");
    if (!this.#returnTo(step, "undone")) return false;
    this.#keepUnfinished(step.changes.map(({ frame }) => frame).filter((frame) => frame.queued));
    return step.replacesUnknown ? this.reload(step.frame.id).then(Boolean) : true;
  }

  /** Throws if there is no room. */
  redo() {
    const step = this.changes.redo();
    if (!step) notify("There is nothing to redo.");
    else if (this.#returnTo(step, "redone") && step.movesOn) this.forward();
  }

  /** Show the frame of a step that was undone or redone, and return whether any of it was.
   * @param {Step} step @param {"undone" | "redone"} verb */
  #returnTo({ frame, changes }, verb) {
    const stale = changes.filter((change) => !isCurrent(change));
    const which = stale.length === 1 ? `${stale[0].frame.name} has` : `${counted(stale.length, "frame")} have`;
    if (stale.length) notify(`Not ${verb}: ${which} been changed by somebody else since.`);
    if (stale.length === changes.length) return false;
    if (frame === this.frame) this.onChange();
    else if (!this.history.frames.includes(frame)) this.visit(frame);
    else {
      this.#keepInHandUnfinished();
      this.history.goTo(frame);
      this.#showCurrent();
    }
    return true;
  }

  /** @param {Frame} frame @param {Drafts} drafts */
  async #confirmAndSave(frame, drafts) {
    const answer = await confirm(frame, drafts);
    if (frame !== this.frame || answer === "cancel") return false;
    if (answer === "save") return this.#save(frame, drafts);
    this.edit({ left: drafts.right, right: drafts.left });
    this.onFrame();
    return false;
  }

  /** @param {Frame} frame @param {Drafts} drafts */
  #save(frame, drafts) {
    this.#countTime();
    return notifyOnError(() => {
      this.changes.save(frame, drafts);
      this.forward();
    });
  }

  /** @param {Frame[]} frames */
  #keepUnfinished(frames) {
    this.#unfinished = [...new Set([...frames, ...this.#unfinished])].filter((each) => each.isDue || each.isHalfDone);
  }

  #keepInHandUnfinished() {
    const frame = this.history.current;
    if (frame && (frame.queued || frame.isHalfDone)) this.#keepUnfinished([frame]);
  }

  #countTime() {
    const now = performance.now();
    if (this.frame) this.frame.seconds += Math.min((now - this.#shownAt) / 1000, AWAY_SECONDS);
    this.#shownAt = now;
  }

  async #pause() {
    this.#isQueuePaused = true;
    this.#show(null, "loading");
    await sleep(PAUSE_MS);
    this.#isQueuePaused = false;
    if (!this.frame) this.#showCurrent();
  }

  /** Show the history's frame or, past its end, the next one to do. */
  #showCurrent() {
    if (!this.history.current && this.#isQueuePaused) return this.#show(null, "loading");
    if (!this.history.current) this.#takeNext();
    const frame = this.history.current;
    this.known.pinnedId = this.pictures.pinnedId = frame?.id ?? 0;
    if (!frame) return this.#show(null, this.prefetcher.exhausted ? "finished" : "loading", this.prefetcher.error);
    if (this.pictures.ready(frame.id)) return this.#show(frame, "working");
    this.#show(null, "loading");
    const isWanted = () => this.history.current === frame && !this.frame;
    const onFailure = (/** @type {string} */ message) => {
      if (isWanted()) this.#show(null, "loading", message);
      return isWanted();
    };
    withRetries(() => this.pictures.load(frame.id), onFailure).then(
      () => isWanted() && this.#showCurrent(),
      (error) => isWanted() && this.#show(null, "failed", `${frame.detail.path}: ${messageOf(error)}`),
    );
  }

  #takeNext() {
    this.#keepUnfinished([]);
    const next = this.#unfinished.shift() ?? this.prefetcher.take();
    if (next) this.history.add(next);
  }

  /** @param {Frame | null} frame @param {LabellingSession["phase"]} phase */
  #show(frame, phase, error = "") {
    this.#countTime();
    Object.assign(this, { frame, phase, error, steppedFrom: null });
    this.#renewedAt = -Infinity;
    this.onFrame();
  }
}
