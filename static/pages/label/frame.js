/** A frame in a labeller's hands: what is stored for it, and what is on screen. */
import { newSaveId, outbox } from "../../lib/outbox.js";
import { NO_PUPIL, pupilsOf } from "../../shapes/pupil.js";
import { proposed, stored } from "../../tools/drafts.js";
import { IS_REVIEW } from "./prefetcher.js";

export class Frame {
  seconds = 0; // on screen since it was last saved
  queued = true; // It came from the queue, rather than by its address.
  /** @type {Drafts} */
  drafts = {};
  #lastSaveId;

  /** @param {FrameDetail} detail @param {Eye[]} eyes
   * @param {Save[]} waiting what the server had not got when it described the frame */
  constructor(detail, eyes, waiting = []) {
    this.detail = detail;
    this.id = detail.id;
    const saves = waiting.filter((save) => save.frame === detail.id && (save.eyes || save.undoes));
    this.#lastSaveId = saves.at(-1)?.id;
    /** @type {ByEye<Pupil>} */
    const unsent = saves.at(-1)?.undoes ? {} : Object.assign({}, ...saves.map((save) => save.eyes));
    for (const eye of eyes) {
      const label = detail.labels[eye];
      if (unsent[eye]) this.drafts[eye] = stored(unsent[eye]);
      else if (label && label.source !== "accepted" && label.source !== "bulk") this.drafts[eye] = stored(label.pupil);
      else this.drafts[eye] = proposed((label ?? detail.proposal.eyes[eye])?.pupil ?? NO_PUPIL);
    }
    this.opened = this.drafts;
    /** The drafts that its label was made from, if it has one. */
    this.saved = eyes.every((eye) => unsent[eye] ?? detail.labels[eye]) ? this.drafts : null;
    /** Whether it needs a save even if nothing is changed: an approval, or word that it has been looked at again. */
    this.needsConfirming = IS_REVIEW || detail.errand === "again";
  }

  get edited() {
    return this.drafts !== (this.saved ?? this.opened);
  }

  /** What a reviewer can take in place of the label: a second opinion, or else the model's. */
  get alternative() {
    const { other, proposal, labels } = this.detail;
    if (!IS_REVIEW || !Object.keys(labels).length) return null;
    return other?.eyes ?? (Object.keys(proposal.eyes).length ? pupilsOf(proposal.eyes) : null);
  }

  /** @param {(draft: Draft, eye: Eye) => Draft} change @returns {Drafts} */
  mapDrafts(change) {
    const entries = /** @type {[Eye, Draft][]} */ (Object.entries(this.drafts));
    return Object.fromEntries(entries.map(([eye, draft]) => [eye, change(draft, eye)]));
  }

  /** Put a save in the outbox and return its id. Throws if there is no room. @param {Partial<Save>} content */
  send(content) {
    const id = newSaveId();
    outbox.add([{ id, frame: this.id, base: this.detail.version, follows: this.#lastSaveId, ...content }]);
    if (content.eyes || content.undoes) this.#lastSaveId = id;
    return id;
  }

  /** Make these drafts its label, and return the save's id. @param {Drafts} drafts @param {boolean} isTimed */
  save(drafts, isTimed) {
    const { labels, proposal, second } = this.detail;
    // A face's other eye keeps the label that it has, under its maker's name.
    const before = /** @type {Record<string, Pupil>} */ (pupilsOf(this.saved ?? labels));
    const changed = Object.entries(pupilsOf(drafts)).filter(([eye, pupil]) => pupil !== before[eye]);
    const content = /** @type {Partial<Save>} */ ({ eyes: Object.fromEntries(changed), proposal });
    if (IS_REVIEW) content.approve = true;
    else if (second) content.second = true;
    else if (this.needsConfirming) content.checked = true;
    if (isTimed) content.seconds = Number(this.seconds.toFixed(3)) || undefined;
    const id = this.send(content);
    Object.assign(this, { drafts, saved: drafts, seconds: 0, needsConfirming: false });
    return id;
  }
}
