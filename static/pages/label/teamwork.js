/** What colleagues do to this tab's frames: taking them, sending them back, and saving them first. */
import { isDialogOpen } from "../../lib/dialogs.js";
import { counted } from "../../lib/dom.js";
import { keepLeases } from "../../lib/leases.js";
import { notify, showSaveOutcomes } from "../../lib/notices.js";
import { outbox } from "../../lib/outbox.js";
import { IS_REVIEW } from "./mode.js";

const MOST_LISTED = 100; // by the server. While its list is full, a frame may join it that has waited all along.

export class Teamwork {
  sentBackCount = 0;
  /** The frames that are known to wait at the front of this user's queue. @type {Set<number>} */
  #sentBack = new Set();
  /** Those that are known to be assigned to the user. @type {Set<number>} */
  #assigned = new Set();
  #wereAllAssignedListed = true;

  /** @param {import("./session.js").LabellingSession} session @param {import("../../tools/editor.js").Editor} editor */
  constructor(session, editor) {
    this.session = session;
    this.editor = editor;
  }

  watch() {
    const { session } = this;
    showSaveOutcomes((frameId) => this.#showTheirs(frameId), (frameId, resent) => this.#settle(frameId, resent));
    // A frame that was returned may be sent back again before any check has seen it gone.
    outbox.watchOutcomes((items) => items.forEach(({ save }) => save.eyes && this.#sentBack.delete(save.frame)));
    keepLeases(() => session.heldIds, (changes, unsentIds) => this.#follow(changes, unsentIds), IS_REVIEW);
  }

  /** Bring what is in hand and ahead into line with the server's queue.
   * @param {QueueChanges} changes @param {Set<number>} unsentIds */
  #follow({ lost, sent_back, assigned }, unsentIds) {
    const { session } = this;
    const withdrawn = this.#withdrawn(sent_back).filter((id) => !unsentIds.has(id));
    for (const id of new Set([...lost, ...withdrawn])) this.#lose(id);
    const isBeingReturned = (/** @type {number} */ id) => unsentIds.has(id) && session.known.get(id)?.isDue === false;
    const waiting = sent_back.filter((id) => !isBeingReturned(id));
    const news = [...this.#newlySentBack(waiting), ...this.#newlyAssigned(assigned)];
    const others = news.filter((id) => id !== session.history.current?.id);
    if (others.length) session.prefetcher.bringForward(others);
    if (lost.length || withdrawn.length || !session.frame) session.onChange(); // Mostly there is nothing new to draw.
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

  /** List the frames that were sent back, and no longer are although nothing was done to them here.
   * @param {number[]} sentBackIds */
  #withdrawn(sentBackIds) {
    const gone = sentBackIds.length < MOST_LISTED ? [...this.#sentBack].filter((id) => !sentBackIds.includes(id)) : [];
    return gone.filter((id) => this.session.known.get(id)?.state.isRequeued);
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

  /** @param {number} frameId */
  async #showTheirs(frameId) {
    this.session.known.get(frameId)?.discardEdits();
    const frame = await this.session.reload(frameId);
    if (frame) this.session.visit(frame);
  }

  /** Learn a frame's label after a conflict. @param {number} frameId @param {Save} [resent] the save that prevails */
  async #settle(frameId, resent) {
    const { session } = this;
    const known = session.known.get(frameId);
    if (known) known.generation++;
    if (resent) known?.follow(resent);
    else known?.discardEdits();
    const frame = await session.reload(frameId);
    if (frame && resent) session.changes.addResent(frame, resent);
  }
}
