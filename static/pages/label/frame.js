/** A frame in a labeller's hands: what is stored for it, and what is on screen. */
import { joined } from "../../lib/dom.js";
import { NO_PUPIL, isSamePupil, pupilsOf } from "../../shapes/pupil.js";
import { proposed, stored } from "../../tools/drafts.js";
import { IS_REVIEW } from "./mode.js";

const USER = document.body.dataset.user ?? "";

/** Everything that an edit or a save changes. It is replaced, never altered, so undo can put the old one back.
 * @typedef {object} FrameState
 * @property {Drafts} drafts what is on screen
 * @property {Drafts} unedited the drafts as they were opened or last saved
 * @property {ByEye<Pupil>} labels what the server has, once the outbox is empty
 * @property {FrameDetail["labels"]} fetched the labels as the server last gave them, with their makers
 * @property {Proposal} proposal
 * @property {FrameDetail["comments"]} comments of which those written on this page have the id 0
 * @property {Eye[]} approvedEyes
 * @property {boolean} isDisputed
 * @property {boolean} isRequeued sent back, or sent to the queue
 * @property {boolean} needsConfirming It needs a save even unchanged: an approval, or word that it was looked at. */

export class Frame {
  seconds = 0; // on screen since it was last saved
  queued = false; // It has come from the queue, not only by its address or by stepping.
  /** Rises when it is no longer as this page left it, which ends the undoing of what was done before. */
  generation = 0;
  /** The frame before it in its recording, once stepping has shown which that is. */
  previousId = 0;
  /** @type {string | undefined} */
  #lastSaveId;

  /** @param {FrameDetail} detail @param {Eye[]} eyes
   * @param {Save[]} unsent its saves that the server may not have had when it described the frame */
  constructor(detail, eyes, unsent) {
    this.id = detail.id;
    this.detail = detail;
    this.eyes = eyes;
    this.state = stateOf(detail, eyes);
    const undone = new Set(unsent.map((save) => save.undoes));
    for (const save of unsent) {
      if (!undone.has(save.id)) this.state = this.stateAfter(save);
      this.follow(save);
    }
  }

  get name() {
    const { path, index, time } = this.detail;
    return joined(path, time === null ? index && `page ${index}` : `frame ${index}`);
  }

  get drafts() {
    return this.state.drafts;
  }

  /** The drafts that its label was made from, if it has one. */
  get saved() {
    return this.eyes.every((eye) => this.state.labels[eye]) ? this.state.unedited : null;
  }

  get edited() {
    const { drafts, unedited } = this.state;
    return this.eyes.some((eye) => !isSamePupil(drafts[eye].pupil, unedited[eye].pupil));
  }

  /** Whether there is still something to do on it. */
  get isDue() {
    return IS_REVIEW ? this.state.needsConfirming : !this.saved || this.state.needsConfirming;
  }

  /** Whether its label waits for this labeller to look at it again. */
  get isSentBack() {
    return !IS_REVIEW && this.state.isRequeued && this.saved !== null;
  }

  /** Whether it has an answer that the reviewer cannot read until the frame is returned. */
  get isAnswered() {
    const open = this.state.comments.filter((comment) => comment.is_open);
    const last = open.at(-1);
    return this.isSentBack && last?.by === USER && (open.length > 1 || !last.id);
  }

  /** Whether work on it would be lost or stuck if the person stopped now. */
  get isHalfDone() {
    return this.edited || this.isAnswered;
  }

  /** The newest comment that the server has shown. A save resolves none that came later. */
  get lastCommentId() {
    return Math.max(0, ...this.state.comments.map((comment) => comment.id));
  }

  /** Why a labeller should think twice before changing it, or "". */
  get protection() {
    const { approvedEyes, isDisputed, isRequeued } = this.state;
    if (IS_REVIEW || isRequeued) return "";
    if (isDisputed) return "disputed";
    return approvedEyes.length ? "approved" : "";
  }

  /** What a reviewer can take in place of the label: a second opinion, or else the model's. */
  get alternative() {
    const { other, labels } = this.detail;
    const { proposal } = this.state;
    if (!IS_REVIEW || !Object.keys(labels).length) return null;
    return other?.eyes ?? (Object.keys(proposal.eyes).length ? pupilsOf(proposal.eyes) : null);
  }

  /** @param {(draft: Draft, eye: Eye) => Draft} change @returns {Drafts} */
  mapDrafts(change) {
    return Object.fromEntries(this.eyes.map((eye) => [eye, change(this.drafts[eye], eye)]));
  }

  /** List the eyes whose labels these drafts would add or replace. @param {Drafts} drafts */
  changedEyes = (drafts) => this.eyes.filter((eye) => !isSamePupil(drafts[eye].pupil, this.state.labels[eye]));

  /** Return what a save must say to make these drafts its label. @param {Drafts} drafts @returns {SaveContent} */
  contentOf(drafts) {
    // A face's other eye keeps the label that it has, under its maker's name.
    const eyes = Object.fromEntries(this.changedEyes(drafts).map((eye) => [eye, drafts[eye].pupil]));
    const content = { eyes, proposal: this.state.proposal, last_comment: this.lastCommentId };
    if (IS_REVIEW) return { ...content, approve: true };
    if (this.detail.second) return { ...content, second: true };
    return this.state.needsConfirming ? { ...content, checked: true } : content;
  }

  /** Return its state as a save would leave it. @param {SaveContent} content @returns {FrameState} */
  stateAfter({ eyes, flag, send_back, approve }, drafts = this.#draftsWith(eyes)) {
    const { state } = this;
    // A reviewer's decision resolves every comment, and returning a frame the reviewer's.
    const resolves = (/** @type {string} */ by) => approve || send_back || (eyes && state.isRequeued && by !== USER);
    const comments = state.comments.map((comment) => (resolves(comment.by) ? { ...comment, is_open: false } : comment));
    if (typeof flag === "string") comments.push({ id: 0, by: USER, comment: flag, is_open: true });
    if (send_back) return { ...state, comments, approvedEyes: [], isRequeued: true, needsConfirming: false };
    if (!eyes) return { ...state, comments };
    const approvedEyes = approve ? this.eyes : state.approvedEyes.filter((eye) => !eyes[eye]);
    const settled = { approvedEyes, isDisputed: false, isRequeued: false, needsConfirming: false };
    return { ...state, ...settled, drafts, unedited: drafts, labels: { ...state.labels, ...eyes }, comments };
  }

  /** Say which label a save goes on from, so that the server can tell a conflict. */
  get position() {
    return { frame: this.id, base: this.detail.version, follows: this.#lastSaveId };
  }

  /** Make later saves go on from this one. @param {Save} save */
  follow(save) {
    if (save.eyes || save.undoes || save.send_back) this.#lastSaveId = save.id;
  }

  /** Have its save count as a second opinion, if a colleague has labelled it since it came without a label. */
  awaitOpinion() {
    if (!this.saved) this.detail = { ...this.detail, second: true };
  }

  discardEdits() {
    this.state = { ...this.state, drafts: this.state.unedited };
  }

  /** Take in what the server says now, having had all of this frame's saves. Unsaved edits stay.
   * @param {FrameDetail} detail */
  update(detail) {
    const [old, fresh] = [this.state, stateOf(detail, this.eyes)];
    if (this.detail.second && this.saved && !fresh.isRequeued) return; // An opinion is kept beside the frame's label.
    const isSameLabel = this.eyes.every((eye) => isSamePupil(old.labels[eye], fresh.labels[eye]));
    if (this.edited && !isSameLabel) return; // Saving the edits must meet the conflict.
    const isSameReview = old.approvedEyes.join() === fresh.approvedEyes.join() && old.isRequeued === fresh.isRequeued;
    const isAsLeft = isSameLabel && isSameReview && detail.second === this.detail.second;
    const { drafts, unedited, proposal, needsConfirming } = old;
    const keepsDrafts = this.edited || (isSameLabel && this.saved);
    this.state = { ...fresh, ...(keepsDrafts && { drafts, unedited, proposal }), ...(isAsLeft && { needsConfirming }) };
    this.detail = detail;
    if (!isAsLeft) this.generation++;
  }

  /** @param {ByEye<Pupil>} pupils */
  #draftsWith(pupils = {}) {
    return this.mapDrafts((draft, eye) => (pupils[eye] ? stored(pupils[eye]) : draft));
  }
}

/** @param {FrameDetail} detail @param {Eye[]} eyes @returns {FrameState} */
function stateOf({ labels, proposal, judged, comments, errand }, eyes) {
  const draftOf = (/** @type {Eye} */ eye) => {
    const label = labels[eye];
    const isByHand = label && label.source !== "accepted" && label.source !== "bulk";
    return isByHand ? stored(label.pupil) : proposed((label ?? proposal.eyes[eye])?.pupil ?? NO_PUPIL);
  };
  const drafts = Object.fromEntries(eyes.map((eye) => [eye, draftOf(eye)]));
  const isRequeued = errand === "again";
  return {
    drafts,
    unedited: drafts,
    labels: pupilsOf(labels),
    fetched: labels,
    proposal: (IS_REVIEW && judged) || proposal,
    comments,
    approvedEyes: eyes.filter((eye) => labels[eye]?.reviewed),
    isDisputed: errand === "disputed",
    isRequeued,
    needsConfirming: IS_REVIEW || isRequeued,
  };
}
