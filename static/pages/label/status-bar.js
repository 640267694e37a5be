/** The words around the frame: progress, what is saved, whose shape is shown, and what to do next. */
import { DATASET, DATASET_API, get } from "../../lib/api.js";
import { byId, counted, create, joined, percent, setText, sleep } from "../../lib/dom.js";
import { notify } from "../../lib/notices.js";
import { outbox } from "../../lib/outbox.js";
import { isSamePupil } from "../../shapes/pupil.js";
import { fitsIn } from "../../shapes/regions.js";
import { missingEyes } from "../../tools/eye-placer.js";
import { WARNINGS } from "./checks.js";
import { IS_REVIEW } from "./mode.js";
/** @import { Frame } from "./frame.js" */

const POLL_MS = 2000;

export class StatusBar {
  /** @type {DatasetStatus | null} */
  #status = null;
  #labelledByOthers = 0; // the server's count, less this session's own

  /** @param {import("../../tools/editor.js").Editor} editor @param {import("./range.js").ClosedRange} range
   * @param {import("./teamwork.js").Teamwork} teamwork */
  constructor(editor, range, teamwork) {
    this.session = editor.session;
    this.editor = editor;
    this.range = range;
    this.teamwork = teamwork;
  }

  async keepPolling() {
    for (;;) {
      if (!document.hidden) await this.#poll().catch(() => {}); // The outbox and the session report errors.
      await sleep(POLL_MS);
    }
  }

  show() {
    byId("about").hidden = !this.session.frame;
    if (this.session.frame) this.#showFrame(this.session.frame);
    setText("range", rangeMessage(this.range));
    setText("warning", this.session.frame ? warningOn(this.session.frame) : "");
    this.#showProgress();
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

  async #poll() {
    const { session } = this;
    const { labelledCount } = session.changes;
    const wasAllSent = !outbox.size();
    const status = /** @type {DatasetStatus} */ (await get(DATASET_API));
    // While saves are on their way the server's count lags, and the session's own carries on.
    const isCurrent = wasAllSent && labelledCount === session.changes.labelledCount;
    if (isCurrent || !this.#status) this.#labelledByOthers = status.labelled - labelledCount;
    if (this.#status && this.#status.model.id !== status.model.id) {
      notify(`A new model has taken over: ${status.model.title}.`);
      session.prefetcher.refresh();
    }
    if (this.#status && status.set_aside && status.set_aside.id !== this.#status.set_aside?.id) {
      notify(`The retrained model (${status.set_aside.title}) was set aside: it did no better than the one in use.`);
    }
    this.#status = status;
    this.#showProgress();
  }

  #showProgress() {
    if (!this.#status) return this.#showPhase(null);
    const { frames, pace, model, training, set_aside } = this.#status;
    const done = Math.min(this.#labelledByOthers + this.session.changes.labelledCount, frames);
    Object.assign(byId("progress"), { max: frames, value: done });
    setText("count", `${done.toLocaleString("en")} done, ${(frames - done).toLocaleString("en")} left`);
    const speed = pace?.seconds ? `${pace.seconds.toFixed(1)} s a label` : "";
    setText("pace", pace ? joined(speed, `${percent(pace.accepted)} accepted as proposed`) : "");
    const inUse = `Model: ${model.title}${training ? " (retraining)" : ""}`;
    setText("model", joined(inUse, set_aside && "a newer one was set aside"));
    this.#showPhase(frames - done);
  }

  /** @param {Frame} frame */
  #showFrame(frame) {
    const { eye, tool, onFace, placer } = this.editor;
    const { path, index, time, subject, doubt, other } = frame.detail;
    const inFile = time === null ? index && `page ${index}` : `frame ${index}, ${time.toFixed(3)} s`;
    setText("address", joined(path, inFile, subject && `subject ${subject}`));
    byId("address").setAttribute("href", `?frame=${frame.id}`);
    byId("history")?.setAttribute("href", `/datasets/${DATASET}/frames/${frame.id}/history`);
    byId("region")?.setAttribute("href", `/datasets/${DATASET}/regions?frame=${frame.id}`);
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

  /** @param {number | null} unlabelled null until it is known */
  #showPhase(unlabelled) {
    const message = create("p", {}, ...phaseMessage(this.session, unlabelled, this.teamwork));
    byId("phase").hidden = this.session.phase === "working";
    if (byId("phase").textContent !== message.textContent) byId("phase").replaceChildren(message);
  }
}

/** @param {StatusBar["range"]} range */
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

/** Say why there is no frame to show.
 * @param {StatusBar["session"]} session @param {number | null} unlabelled
 * @param {StatusBar["teamwork"]} teamwork */
function phaseMessage({ phase, error }, unlabelled, { sentBackCount: sentBack, awaitsOpinions }) {
  const link = (/** @type {string} */ href, /** @type {string} */ text) => create("a", { href }, text);
  if (phase === "working") return [];
  if (phase === "loading") return [error ? `${error} Trying again; nothing is lost.` : "Loading…"];
  if (phase === "failed") return [`This frame cannot be shown. ${error} Skip it (S) to go on.`];
  const quality = link(`/datasets/${DATASET}/quality`, "Back to the page Quality");
  if (IS_REVIEW) return ["That was the last label to review. Approve (Enter) looks again. ", quality, "."];
  if (sentBack) return [`Sent back, and still waiting: ${counted(sentBack, "frame")}. Accept (Enter) goes there.`];
  if (awaitsOpinions) return ["More frames are waiting for you. Accept (Enter) goes there."];
  if (unlabelled === null) return ["That was the last frame for you."];
  const rest = `${counted(unlabelled, "frame")} still without a label, skipped or with others`;
  if (unlabelled) return [`That was the last frame for you. ${rest}: Accept (Enter) looks again.`];
  const exporting = link(`/export?dataset=${DATASET}`, "Export the labels");
  return ["Every frame has a label. ", exporting, ", or ", link("/upload", "upload more frames"), "."];
}
