/** What colleagues do to this tab's frames: taking them, sending them back, and saving them first. */
import { isDialogOpen } from "../../lib/dialogs.js";
import { counted } from "../../lib/dom.js";
import { keepLeases } from "../../lib/leases.js";
import { notify } from "../../lib/notices.js";
import { outbox } from "../../lib/outbox.js";
import { watchConflicts } from "./conflicts.js";
import { IS_REVIEW } from "./mode.js";

const MOST_LISTED = 100; // by the server. While its list is full, a frame may join it that has waited all along.

export class Teamwork {
  sentBackCount = 0;
  awaitsOpinions = false; // from this user
  /** The frames that are known to wait at the front of this user's queue. @type {Set<number>} */
  #sentBack = new Set();
  /** Those that are known to be assigned to the user. @type {Set<number>} */
  #assigned = new Set();
  #wereAllAssignedListed = true;

  /** @param {import("./session.js").LabellingSession} session @param {import("../../tools/editor.js").Editor} editor
   * @param {import("./renewal.js").ProposalRenewal} renewal */
  constructor(session, editor, renewal) {
    this.renewal = renewal;
    this.session = session;
    this.editor = editor;
  }

  watch() {
    const { session } = this;
    watchConflicts(session);
    outbox.watchOutcomes((items) => items.forEach(({ save }) => {
      if (save.eyes) this.#sentBack.delete(save.frame); // It may be sent back again before any check has seen it gone.
      if (save.send_back) session.prefetcher.forget(save.frame); // Once it is answered, it comes again in this pass.
    }));
    keepLeases(() => session.heldIds, (changes, unsentIds) => this.#follow(changes, unsentIds), IS_REVIEW);
  }

  /** Bring what is in hand and ahead into line with the server's queue.
   * @param {QueueChanges} changes @param {Set<number>} unsentIds */
  #follow({ lost, erased, sent_back, assigned, second, proposal_keys }, unsentIds) {
    const { session } = this;
    for (const id of erased) this.#dropErased(id);
    for (const id of lost) this.#lose(id);
    for (const id of second) session.known.get(id)?.awaitOpinion();
    this.awaitsOpinions = second.length > 0;
    const isBeingReturned = (/** @type {number} */ id) => unsentIds.has(id) && session.known.get(id)?.isDue === false;
    const waiting = sent_back.filter((id) => !isBeingReturned(id));
    const news = [...this.#newlySentBack(waiting), ...this.#newlyAssigned(assigned)];
    const others = news.filter((id) => id !== session.history.current?.id);
    if (others.length) session.prefetcher.bringForward(others);
    this.renewal.follow(proposal_keys);
    if (lost.length || !session.frame) session.onChange(); // Mostly there is nothing new to draw.
  }

  /** @param {number} frameId */
  #lose(frameId) {
    const { session, editor } = this;
    const frame = session.known.get(frameId);
    if (!frame) return;
    this.#assigned.delete(frameId);
    const isInHand = frame === session.history.current && frame.queued;
    if (isInHand && (isDialogOpen() || editor.isBusy)) return; // The next check says so again.
    const next = frame.isHalfDone ? "Your change is still here: save it, or skip it with S." : "Moving on.";
    if (isInHand) notify(`${frame.name} is no longer yours to do. ${next}`);
    session.giveUp(frame);
  }

  /** Take an erased frame off the screen, with any change to it, which could not be saved. @param {number} frameId */
  #dropErased(frameId) {
    const { session } = this;
    const frame = session.known.get(frameId);
    if (!frame) return;
    if (frame === session.history.current) notify("The frame that was in view has been erased. Moving on.");
    session.giveUp(frame, true);
  }

  /** Announce the frames that have been sent back since the last check, and return them. @param {number[]} frameIds */
  #newlySentBack(frameIds) {
    const { session } = this;
    const isNews = (/** @type {number} */ id) => (
      !this.#sentBack.has(id) && (this.sentBackCount < MOST_LISTED || session.known.get(id)?.isDue === false)
    );
    const news = frameIds.filter(isNews);
    this.#sentBack = new Set(frameIds);
    this.sentBackCount = frameIds.length;
    const inHand = session.history.current;
    if (inHand && news.includes(inHand.id) && !inHand.state.isRequeued) session.reload(inHand.id);
    const count = `${counted(frameIds.length, "frame")}${frameIds.length < MOST_LISTED ? "" : " or more"}`;
    if (news.some((id) => id !== inHand?.id)) notify(`Sent back, and next in your queue: ${count}.`);
    return news;
  }

  /** Return the frames that have been assigned to the user since the last check. @param {number[]} frameIds */
  #newlyAssigned(frameIds) {
    const news = this.#wereAllAssignedListed ? frameIds.filter((id) => !this.#assigned.has(id)) : [];
    for (const id of frameIds) this.#assigned.add(id);
    this.#wereAllAssignedListed = frameIds.length < MOST_LISTED;
    return news;
  }
}
