/** A range of a recording's frames that is being marked as closed. */
import { choose } from "../../lib/dialogs.js";
import { counted } from "../../lib/dom.js";
import { notify, notifyFailure } from "../../lib/notices.js";
import { withState } from "../../tools/drafts.js";
import { IS_FACE } from "./mode.js";
/** @import { Frame } from "./frame.js" */

/** @param {Frame} frame */
const closedDrafts = (frame) => frame.mapDrafts((draft) => withState(draft, "closed", IS_FACE));
/** Tell whether closing it would replace a label. @param {Frame} frame */
const hasOtherLabel = (frame) => Object.values(frame.state.labels).some((pupil) => pupil.state !== "closed");
/** @param {Frame} frame */
const isClosed = (frame) => frame.saved !== null && !hasOtherLabel(frame);

/** Name a frame by its place, since one that is not listed has no id to keep.
 * @param {{ path: string, index: number }} place */
const keyOf = ({ path, index }) => `${index} ${path}`;

export class ClosedRange {
  /** The frame at which it began, or null if there is no range. @type {Frame | null} */
  start = null;
  /** The frames that have been in view since then. @type {Set<string>} */
  #seen = new Set();
  /** How far each frame that was reached by stepping lies after the start. @type {Map<number, number>} */
  #offsets = new Map();

  /** @param {import("./session.js").LabellingSession} session */
  constructor(session) {
    this.session = session;
  }

  /** How many frames it has if it ends at the one in hand, or 0 if that is not known. */
  get length() {
    const [first, last] = [this.start?.detail, this.session.frame?.detail];
    if (!first || !last) return 0;
    const offset = this.#offsets.get(last.id) ?? (first.path === last.path ? last.index - first.index : null);
    return offset === null ? 0 : Math.abs(offset) + 1;
  }

  /** Note that a frame has been seen. @param {{ path: string, index: number } | undefined} place */
  see(place = this.session.frame?.detail) {
    if (this.start && place) this.#seen.add(keyOf(place));
  }

  /** Note how far the frame in hand lies after the one stepped from. @param {number} by */
  countStep(by) {
    const { frame, steppedFrom } = this.session;
    const from = this.#offsets.get(steppedFrom?.id ?? 0);
    if (this.start && frame && from !== undefined) this.#offsets.set(frame.id, from + by);
  }

  /** Begin the range at the frame in hand, or end it there. @returns {Outcome} */
  mark() {
    const { frame } = this.session;
    if (!frame) return false;
    if (this.start) return this.#close(this.start, frame).catch(notifyFailure);
    this.start = frame;
    this.#seen = new Set([keyOf(frame.detail)]);
    this.#offsets = new Map([[frame.id, 0]]);
    return true;
  }

  drop() {
    this.start = null;
  }

  /** @param {Frame} start @param {Frame} end */
  async #close(start, end) {
    const [from, to] = [await this.session.idOf(end), await this.session.idOf(start)];
    const all = await this.session.known.fetch(`frames/${from}/range?to=${to}`);
    const chosen = await this.#confirmed(all);
    if (!chosen) return false;
    if (chosen.length) this.session.changes.saveAll(end, chosen, closedDrafts);
    this.drop();
    const kept = all.length - chosen.length;
    const rest = kept ? `, ${kept.toLocaleString("en")} left unchanged` : "";
    notify(`${counted(chosen.length, "frame")} saved as closed${rest}.${chosen.length ? " Z takes that back." : ""}`);
    return true;
  }

  /** Return the frames to close, after asking if some were not seen or have a label; null if the person cancels.
   * @param {Frame[]} all */
  async #confirmed(all) {
    const toClose = all.filter((frame) => !isClosed(frame));
    const labelled = toClose.filter(hasOtherLabel);
    const unlabelled = toClose.filter((frame) => !hasOtherLabel(frame));
    const unseen = toClose.filter((frame) => !this.#seen.has(keyOf(frame.detail)));
    if (!labelled.length && !unseen.length) return toClose;
    const reviewed = labelled.filter((frame) => frame.protection).length;
    const lines = [`The range has ${counted(all.length, "frame")}, from ${all[0].name} to ${all.at(-1)?.name}.`];
    if (unseen.length) lines.push(`You have not looked at ${unseen.length.toLocaleString("en")} of them.`);
    if (labelled.length) lines.push(`Closing all replaces ${counted(labelled.length, "label")}.`);
    if (reviewed) lines.push(`That returns ${counted(reviewed, "approved or disputed label")} to review.`);
    const choices = /** @type {Record<string, string>} */ ({ Y: "Close all" });
    if (labelled.length && unlabelled.length) choices.U = "Close only those without a label";
    const key = await choose(lines.join("\n"), choices);
    if (!key) return null;
    return key === "Y" ? toClose : unlabelled;
  }
}
