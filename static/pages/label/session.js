/** A person's way through the frames: which one is in hand, saving it, going back, undo and redo. */
import { describe, get, persistently } from "../../lib/api.js";
import { outbox } from "../../lib/outbox.js";
import { objection, proposed, withState } from "../../tools/drafts.js";
import { Frame } from "./frame.js";
import { distance } from "../../canvas/geometry.js";
import { REVIEW, Supply } from "./prefetcher.js";

/** @typedef {import("./frame.js").Drafts} Drafts */
/** A change of a frame's drafts, or the saving of them, or both at one key.
 * @typedef {{ frame: Frame, before: Drafts, after: Drafts, save?: { id: string, replaced: Drafts | null },
 *   isJoined?: boolean }} Step `isJoined` if it is undone with the one before */

const REMEMBERED = 100; // frames to go back to, and steps to undo
const AWAY_SECONDS = 120; // Longer on one frame is a break, not work.

/** Events: "frame" when another is in hand, "change" for anything else that shows. */
export class Sitting extends EventTarget {
  /** Set only while the frame's picture is there to be seen. @type {Frame | null} */
  frame = null;
  /** @type {import("../../canvas/picture.js").Picture | null} */
  picture = null;
  /** @type {"loading" | "working" | "failed" | "finished"} */
  phase = "loading";
  trouble = "";
  /** Frames labelled in this sitting, less those taken back. */
  gained = 0;
  /** @type {Frame[]} */
  #trail = [];
  #place = 0;
  /** @type {Step[]} */
  #past = [];
  /** @type {Step[]} */
  #future = [];
  #shownAt = 0;

  /** @param {string} dataset @param {Eye[]} eyes @param {import("../../canvas/picture.js").Pictures} pictures */
  constructor(dataset, eyes, pictures) {
    super();
    this.dataset = dataset;
    this.eyes = eyes;
    this.pictures = pictures;
    this.supply = new Supply(dataset, pictures, () => {
      if (this.phase === "loading" && this.#place === this.#trail.length) this.#go(this.#place);
    });
  }

  /** @param {number | null} frameId to begin with @param {boolean} unlessLabelled */
  async start(frameId, unlessLabelled) {
    this.#place = -1; // The queue's first frame waits until it is known whether another comes first.
    this.supply.restart();
    if (!frameId || !(await this.open(frameId, unlessLabelled))) this.#go(0);
  }

  /** Takes a frame in hand out of turn, fresh from the server. @param {number} frameId @param {boolean} [unlessLabelled] */
  async open(frameId, unlessLabelled = false) {
    const frame = await this.reload(frameId);
    if (!frame || (unlessLabelled && frame.saved)) return false;
    frame.queued = unlessLabelled;
    this.supply.leaveOut(frameId);
    this.returnTo(frame);
    return true;
  }

  /** Shows a frame out of turn, leaving the one in hand as the next to come. @param {FrameDetail} card */
  visit(card) {
    const frame = this.#known(card);
    // A frame that was only passed through does not come again.
    if (this.frame && !this.frame.queued && !this.frame.edited && this.frame !== frame) this.#trail.splice(this.#place, 1);
    if (!this.#trail.includes(frame)) this.#trail.splice(this.#place, 0, frame);
    this.#go(this.#trail.lastIndexOf(frame));
  }

  /** Saves these frames as closed. Returns whether there was room for them all. @param {FrameDetail[]} cards */
  closeAll(cards) {
    let count = 0;
    this.#attempt(() => {
      for (const frame of cards.map((card) => this.#known(card))) {
        const after = Object.fromEntries(this.eyes.map((eye) => [eye, withState(frame.drafts[eye], "closed", false)]));
        this.#remember({ ...this.#save({ frame, before: frame.drafts, after }, true), isJoined: count++ > 0 });
        this.supply.leaveOut(frame.id);
      }
    });
    return count === cards.length;
  }

  /** As this sitting has it, if it does. @param {FrameDetail} card */
  #known(card) {
    const frames = [...this.#trail, ...this.#past.map((step) => step.frame)];
    return frames.find((frame) => frame.id === card.id) ?? Object.assign(new Frame(card, this.eyes, outbox.waiting()), { queued: false });
  }

  /** Replaces what this sitting remembers of a frame with what the server has. @param {number} frameId */
  async reload(frameId) {
    const waiting = outbox.waiting();
    try {
      const card = await persistently(() => get(`/api/datasets/${this.dataset}/frames/${frameId}`), () => !this.frame);
      const frame = new Frame(card, this.eyes, waiting);
      const elsewhere = (/** @type {Step} */ step) => step.frame.id !== frameId;
      [this.#past, this.#future] = [this.#past.filter(elsewhere), this.#future.filter(elsewhere)];
      this.#trail = this.#trail.map((old) => (old.id === frameId ? frame : old));
      if (this.frame?.id === frameId) this.#go(this.#place);
      return frame;
    } catch (error) {
      this.#notify(describe(error));
      return null;
    }
  }

  /** Whether any frame that can still be gone back to has changes that were not saved. */
  get editedFrames() {
    return [...new Set(this.#trail)].filter((frame) => frame.edited);
  }

  /** The drafts of the nearest earlier frame that has a label. */
  get previousLabel() {
    return this.#trail.slice(0, this.#place).findLast((frame) => frame.saved)?.saved;
  }

  /** @param {Drafts} drafts @param {boolean} [continuing] part of the same gesture as the last change */
  edit(drafts, continuing = false) {
    const { frame } = this;
    if (!frame) return;
    const last = this.#past.at(-1);
    if (continuing && last?.frame === frame && !last.save) last.after = drafts;
    else this.#remember({ frame, before: frame.drafts, after: drafts });
    frame.drafts = drafts;
    this.#changed();
  }

  /** Saves what is on screen, or these drafts in its place, and moves on. @param {Drafts} [drafts] */
  accept(drafts) {
    const { frame } = this;
    if (!frame) return;
    const step = { frame, before: frame.drafts, after: drafts ?? frame.drafts };
    if (step.after === frame.saved && !frame.awaitsWord) return this.forward();
    const [first, second] = this.eyes.map((eye) => step.after[eye].pupil.centre);
    if (first && second && distance(first, second) < 4) return this.#notify("Both eyes are in the same place.");
    for (const eye of this.eyes) {
      const problem = objection(step.after[eye].pupil, frame.card);
      if (problem) return this.#notify(eye === "only" ? problem : `The ${eye} eye: ${problem}`);
    }
    this.#attempt(() => {
      this.#remember(this.#save(step));
      this.forward();
    });
  }

  takeAlternative() {
    const { frame } = this;
    const pupils = frame?.alternative;
    if (!pupils) return this.#notify("There is no other answer for this frame.");
    this.accept(Object.fromEntries(this.eyes.map((eye) => [eye, pupils[eye] ? proposed(pupils[eye]) : frame.drafts[eye]])));
  }

  /** @param {number[]} lost frames that have gone to somebody else while this tab was away */
  giveUp(lost) {
    for (const id of lost) this.supply.leaveOut(id);
    if (this.frame?.queued && !this.frame.saved && lost.includes(this.frame.id)) this.#notify("Somebody else has this frame now. Skip it with S.");
  }

  /** @param {string} comment */
  flag(comment) {
    const { frame } = this;
    if (!frame) return;
    this.#attempt(() => {
      frame.send(this.dataset, { flag: comment, ...(REVIEW === null ? {} : { send_back: true }) });
      frame.card.flags.push({ by: document.body.dataset.user ?? "", comment });
      this.forward();
    });
  }

  forward() {
    if (this.#place >= 0 && this.#place < this.#trail.length) this.#go(this.#place + 1);
  }

  back() {
    if (this.#place > 0) this.#go(this.#place - 1);
  }

  /** @param {Frame} frame */
  returnTo(frame) {
    if (!this.#trail.includes(frame)) this.#trail.splice(Math.max(this.#place, 0), 0, frame);
    if (frame !== this.frame) this.#go(this.#trail.lastIndexOf(frame));
  }

  again() {
    this.supply.restart();
    this.#go(this.#trail.length);
  }

  undo() {
    const step = this.#past.at(-1);
    if (!step) return this.#notify("There is nothing to undo.");
    const { frame, save } = step;
    this.#attempt(() => {
      if (save) {
        frame.send(this.dataset, { undoes: save.id });
        frame.saved = save.replaced;
        if (!save.replaced && !frame.card.second) this.gained--;
        frame.awaitsWord = REVIEW !== null;
      }
      this.#future.push(...this.#past.splice(-1));
      frame.drafts = step.before;
      if (step.isJoined) this.undo();
      else this.returnTo(frame);
    });
  }

  redo() {
    const step = this.#future.at(-1);
    if (!step) return this.#notify("There is nothing to redo.");
    this.#attempt(() => {
      this.#past.push(step.save ? this.#save(step) : step);
      this.#future.pop();
      step.frame.drafts = step.after;
      if (this.#future.at(-1)?.isJoined) return this.redo();
      this.returnTo(step.frame);
      if (step.save) this.forward();
    });
  }

  /** @param {Step} step @param {boolean} [isOfRange] and so says nothing of the pace @returns {Step} */
  #save(step, isOfRange) {
    const { frame, after } = step;
    // A face's other eye keeps the label that it has, under its maker's name.
    const changed = this.eyes.filter((eye) => after[eye].pupil !== (frame.saved?.[eye] ?? frame.card.labels[eye])?.pupil);
    const eyes = Object.fromEntries(changed.map((eye) => [eye, after[eye].pupil]));
    const word = REVIEW !== null ? { approve: true } : frame.card.second ? { second: true } : frame.awaitsWord ? { checked: true } : {};
    this.#clock();
    const seconds = (!isOfRange && Number(frame.seconds.toFixed(3))) || undefined;
    const id = frame.send(this.dataset, { eyes, ...word, proposal: frame.card.proposal, seconds });
    const replaced = frame.saved;
    if (!replaced && !frame.card.second) this.gained++;
    Object.assign(frame, { drafts: after, saved: after, seconds: 0, awaitsWord: false });
    return { ...step, save: { id, replaced } };
  }

  /** @param {Step} step */
  #remember(step) {
    const oldest = this.#past.findLastIndex((old, place) => !old.isJoined && place <= this.#past.length - REMEMBERED);
    this.#past = [...this.#past.slice(Math.max(oldest, 0)), step];
    this.#future = [];
  }

  #clock() {
    const now = performance.now();
    if (this.frame) this.frame.seconds += Math.min((now - this.#shownAt) / 1000, AWAY_SECONDS);
    this.#shownAt = now;
  }

  /** @param {number} place */
  #go(place) {
    this.#clock();
    const card = place === this.#trail.length && this.supply.take();
    // A frame that comes round again is the same frame, with any change that was left on it.
    if (card) this.#trail.push(this.#trail.find((frame) => frame.id === card.id && !frame.saved) ?? new Frame(card, this.eyes));
    // A frame with unsaved changes is not forgotten.
    const oldest = this.#trail.findIndex((frame) => !frame.edited);
    if (card && place > REMEMBERED && oldest < place) place -= this.#trail.splice(oldest, 1).length;
    this.#place = place;

    const frame = this.#trail.at(place);
    if (!frame) return this.#hold(null, this.supply.exhausted ? "finished" : "loading", this.supply.trouble);
    this.pictures.pinned = frame.id;
    if (this.pictures.ready(frame.id)) return this.#hold(frame, "working");
    this.#hold(null, "loading");
    const wanted = () => this.#trail[this.#place] === frame && !this.frame;
    const stillWanted = (/** @type {string} */ message) => {
      if (wanted()) this.#hold(null, "loading", message);
      return wanted();
    };
    persistently(() => this.pictures.load(frame.id), stillWanted).then(
      () => wanted() && this.#go(this.#place),
      (error) => wanted() && this.#hold(null, "failed", `${frame.card.path}: ${describe(error)}`),
    );
  }

  /** @param {Frame | null} frame @param {Sitting["phase"]} phase @param {string} [trouble] */
  #hold(frame, phase, trouble = "") {
    Object.assign(this, { frame, phase, trouble, picture: (frame && this.pictures.ready(frame.id)) ?? null });
    this.dispatchEvent(new Event("frame"));
  }

  /** @param {() => void} action which throws if the outbox has no room */
  #attempt(action) {
    try {
      action();
    } catch (error) {
      this.#notify(describe(error));
    }
    this.#changed();
  }

  /** @param {string} message */
  #notify(message) {
    this.dispatchEvent(new CustomEvent("notice", { detail: message }));
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}
