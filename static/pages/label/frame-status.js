/** The words about the frame in hand: whose shape is shown, what to do next, and what is saved. */
import { byId, counted, joined, percent, setText } from "../../lib/dom.js";
import { outbox } from "../../lib/outbox.js";
import { isSamePupil } from "../../shapes/pupil.js";
import { fitsIn } from "../../shapes/regions.js";
import { missingEyes } from "../../tools/eye-placer.js";
import { WARNINGS } from "./checks.js";
import { IS_REVIEW } from "./mode.js";
/** @import { Frame } from "./frame.js" */

export class FrameStatus {
  /** @param {import("../../tools/editor.js").Editor} editor @param {import("./range.js").ClosedRange} range */
  constructor(editor, range) {
    this.session = editor.session;
    this.editor = editor;
    this.range = range;
  }

  show() {
    if (this.session.frame) this.#showFrame(this.session.frame);
    setText("range", rangeMessage(this.range));
    setText("warning", this.session.frame ? warningOn(this.session.frame) : "");
    this.showSaving();
  }

  showSaving() {
    const { frame, halfDoneFrames } = this.session;
    const elsewhere = halfDoneFrames.filter((other) => other !== frame);
    let here = frame?.isAnswered ? "Answered, not returned yet" : "";
    if (frame?.edited) here = "Changed, not saved yet";
    if (this.editor.pendingFit) here = "Fitting…";
    const returned = outbox.returned().length;
    const text = joined(outbox.summary(), here, returned && `${counted(returned, "label")} to look at again`);
    setText("saving", text || (elsewhere.length ? "" : "✓ All saved"), Boolean(outbox.error || here || returned));
    const button = byId("left-behind");
    button.hidden = !elsewhere.length;
    const what = elsewhere.some((other) => other.edited) ? "changed but not saved" : "answered but not returned";
    setText(button, `${counted(elsewhere.length, "frame")} ${what}`, true);
    button.onclick = () => {
      button.blur();
      this.session.visit(elsewhere[0]);
    };
  }

  /** @param {Frame} frame */
  #showFrame(frame) {
    const { eye, tool, onFace, placer } = this.editor;
    const { path, index, time, subject, doubt, other } = frame.detail;
    const inFile = time === null ? index && `page ${index}` : `frame ${index}, ${time.toFixed(3)} s`;
    setText("address", joined(path, inFile, subject && `subject ${subject}`));
    setText("origin", originOf(frame, eye));
    const alternative = frame.alternative?.[eye];
    const whose = other ? `${other.by}'s label` : "the model's answer";
    const rings = alternative ? `The rings are ${whose}: ${alternative.state ?? "no state"}. / takes that.` : "";
    const missing = onFace ? missingEyes(frame.drafts) : [];
    const toPlace = placer.chosen ?? (missing.length === 1 ? missing[0] : null);
    const which = toPlace ? `the subject's ${toPlace} eye` : "each eye";
    const hint = missing.length ? `Click ${which} on the whole face.` : tool.hint;
    setText("hint", doubt ? `Suspect: ${doubt}. ${rings}` : rings || hint, Boolean(doubt));
  }
}

/** @param {FrameStatus["range"]} range */
function rangeMessage({ start, length }) {
  if (!start) return "";
  const extent = `Range from ${start.name} to here${length ? `: ${counted(length, "frame")}` : ""}.`;
  return `${extent} Step with [ and ], then ; saves them as closed. Esc drops the range.`;
}

/** Say what a labeller must know before saving the frame, if anything. @param {Frame} frame */
function warningOn(frame) {
  if (frame.isAnswered) return "The reviewer gets your answer when you return the frame with Enter.";
  if (frame.isSentBack) return "Sent back to you. Correct it or answer (F), then return it with Enter.";
  const { width, height, regions } = frame.detail;
  const outside = Object.values(regions).find((region) => !fitsIn(region, frame.detail));
  if (outside && !frame.saved) {
    return `No proposal: the region ${outside} reaches outside this frame of ${width} x ${height} pixels. An owner can `
      + "give its recording another.";
  }
  return WARNINGS[frame.protection] ?? "";
}

/** Say where the shape on screen comes from. @param {Frame} frame @param {Eye} eye */
function originOf(frame, eye) {
  const [label, proposal] = [frame.state.fetched[eye], frame.state.proposal.eyes[eye]];
  const { pupil } = frame.drafts[eye];
  if (frame.edited) return "Your change";
  const by = label?.labeller ? ` by ${label.labeller}` : "";
  const verb = frame.state.approvedEyes.includes(eye) ? "Approved" : "Labelled";
  if (label && isSamePupil(label.pupil, pupil)) return `${verb}: ${label.source}${by}`;
  const { other } = frame.detail;
  if (other && IS_REVIEW && isSamePupil(pupil, other.eyes[eye])) return `${verb}: ${other.by}'s label`;
  if (frame.saved) return "Your label";
  if (proposal) return proposal.confidence === null ? "Proposal" : `Proposal, ${percent(proposal.confidence)} sure`;
  return frame.detail.blind ? "Without a proposal, on purpose" : "No proposal";
}
