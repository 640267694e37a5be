/** A frame in a labeller's hands: what is stored for it, and what is on screen. */
import { newSaveId, outbox } from "../../lib/outbox.js";
import { NO_PUPIL, proposed, stored } from "../../tools/drafts.js";
import { REVIEW } from "./prefetcher.js";

/** @typedef {Record<string, Draft>} Drafts by eye */

export class Frame {
  seconds = 0;
  /** Whether it came from the queue, rather than by its address. */
  queued = true;
  /** @type {string | undefined} */
  #lastSave;

  /** @param {FrameDetail} card @param {Eye[]} eyes @param {Save[]} [waiting] what the server had not got when it made the card */
  constructor(card, eyes, waiting = []) {
    this.card = card;
    this.id = card.id;
    const last = waiting.findLast((save) => save.frame === card.id && (save.eyes || save.undoes));
    /** @type {ByEye<Pupil>} */
    const unsent = last?.undoes ? {} : Object.assign({}, ...waiting.map((save) => save.frame === card.id && save.eyes));
    this.#lastSave = last?.id;
    const labelled = eyes.every((eye) => unsent[eye] ?? card.labels[eye]);
    /** @type {Drafts} */
    this.drafts = {};
    for (const eye of eyes) {
      const label = card.labels[eye];
      const pupil = unsent[eye] ?? label?.pupil;
      const untouched = !pupil || (!unsent[eye] && (label?.source === "accepted" || label?.source === "bulk"));
      this.drafts[eye] = untouched ? proposed(pupil ?? card.proposal.eyes[eye]?.pupil ?? NO_PUPIL) : stored(pupil);
    }
    this.opened = this.drafts;
    /** Whether it needs a save even if nothing is changed: an approval, or word that it has been looked at again. */
    this.awaitsWord = REVIEW !== null || card.errand === "again";
    /** The drafts that its label was made from, if it has one. @type {Drafts | null} */
    this.saved = labelled ? this.drafts : null;
  }

  /** Returns the save's id. Throws if the outbox has no room.
   * @param {string} dataset @param {Partial<Save>} content */
  send(dataset, content) {
    const id = newSaveId();
    outbox.add(dataset, [{ id, frame: this.id, base: this.card.version, follows: this.#lastSave, ...content }]);
    if (content.eyes || content.undoes) this.#lastSave = id;
    return id;
  }

  /** What a reviewer can take in place of the label: a second opinion, or else the model's. @returns {ByEye<Pupil> | null} */
  get alternative() {
    const { other, proposal, labels } = this.card;
    const proposals = Object.entries(proposal.eyes).map(([eye, { pupil }]) => [eye, pupil]);
    if (REVIEW === null || !Object.keys(labels).length) return null;
    return other?.eyes ?? (proposals.length ? Object.fromEntries(proposals) : null);
  }

  get edited() {
    return this.drafts !== (this.saved ?? this.opened);
  }

  /** @returns {ByEye<Pupil>} */
  get pupils() {
    return Object.fromEntries(Object.entries(this.drafts).map(([eye, draft]) => [eye, draft.pupil]));
  }
}
