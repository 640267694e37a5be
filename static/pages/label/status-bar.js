/** The words around the frame: progress, what is saved, whose shape is shown, and what to do next. */
import { DATASET, DATASET_API, get } from "../../lib/api.js";
import { byId, counted, create, joined, percent, setText, sleep } from "../../lib/dom.js";
import { notify } from "../../lib/notices.js";
import { outbox } from "../../lib/outbox.js";
import { IS_REVIEW } from "./prefetcher.js";
/** @import { Frame } from "./frame.js" */

const POLL_MS = 2000;

export class StatusBar {
  /** @type {DatasetStatus | null} */
  #status = null;
  #labelledByOthers = 0; // the server's count, less this session's own

  /** @param {import("./session.js").LabellingSession} session @param {import("../../tools/editor.js").Editor} editor */
  constructor(session, editor) {
    this.session = session;
    this.editor = editor;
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
    this.#showProgress();
    this.showSaving();
  }

  showSaving() {
    const { frame, editedFrames } = this.session;
    const elsewhere = editedFrames.filter((edited) => edited !== frame);
    let here = frame?.edited ? "Changed, not saved yet" : "";
    if (this.editor.pendingFit) here = "Fitting…";
    const returned = outbox.returned().length;
    const text = joined(outbox.summary(), here, returned && `${counted(returned, "label")} to look at again`);
    setText("saving", text || (elsewhere.length ? "" : "✓ All saved"), Boolean(outbox.error || here || returned));
    const button = byId("left-behind");
    button.hidden = !elsewhere.length;
    setText(button, `${counted(elsewhere.length, "frame")} changed but not saved`, true);
    button.onclick = () => {
      button.blur();
      this.session.returnTo(elsewhere[0]);
    };
  }

  async #poll() {
    const { session } = this;
    const { labelledCount } = session;
    const wasAllSent = !outbox.size();
    const status = /** @type {DatasetStatus} */ (await get(DATASET_API));
    // While saves are on their way the server's count lags, and the session's own carries on.
    const isCurrent = wasAllSent && labelledCount === session.labelledCount;
    if (isCurrent || !this.#status) this.#labelledByOthers = status.labelled - labelledCount;
    if (this.#status && this.#status.model.id !== status.model.id) {
      notify(`A new model has taken over: ${status.model.title}.`);
      session.prefetcher.refresh();
    }
    this.#status = status;
    this.#showProgress();
  }

  #showProgress() {
    if (!this.#status) return this.#showPhase(0);
    const { frames, pace, model, training } = this.#status;
    const done = Math.min(this.#labelledByOthers + this.session.labelledCount, frames);
    Object.assign(byId("progress"), { max: frames, value: done });
    setText("count", `${done.toLocaleString("en")} done, ${(frames - done).toLocaleString("en")} left`);
    const speed = pace?.seconds ? `${pace.seconds.toFixed(1)} s a label` : "";
    setText("pace", pace ? joined(speed, `${percent(pace.accepted)} accepted as proposed`) : "");
    setText("model", `Model: ${model.title}${training ? " (retraining)" : ""}`);
    this.#showPhase(frames - done);
  }

  /** @param {Frame} frame */
  #showFrame(frame) {
    const { eye, tool, onFace } = this.editor;
    const { path, index, time, subject, flags, doubt, other } = frame.detail;
    const inFile = time === null ? index && `page ${index}` : `frame ${index}, ${time.toFixed(3)} s`;
    setText("address", joined(path, inFile, subject && `subject ${subject}`));
    byId("address").setAttribute("href", `?frame=${frame.id}`);
    byId("history")?.setAttribute("href", `/datasets/${DATASET}/frames/${frame.id}/history`);
    setText("origin", originOf(frame, eye));
    setText("flags", flags.map(({ by, comment }) => `⚑ ${by}${comment ? ": " : ""}${comment}`).join("  "), true);
    const alternative = frame.alternative?.[eye];
    const whose = other ? `${other.by}'s label` : "the model's answer";
    const rings = alternative ? `The rings are ${whose}: ${alternative.state ?? "no state"}. / takes that.` : "";
    const isEyeMissing = onFace && Object.values(frame.drafts).some(({ pupil }) => !pupil.centre);
    const hint = isEyeMissing ? "Click each missing eye on the whole face." : tool.hint;
    setText("hint", doubt ? `Suspect: ${doubt}. ${rings}` : rings || hint, Boolean(doubt));
  }

  /** @param {number} unlabelled */
  #showPhase(unlabelled) {
    const message = create("p", {}, ...phaseMessage(this.session, unlabelled));
    byId("phase").hidden = this.session.phase === "working";
    if (byId("phase").textContent !== message.textContent) byId("phase").replaceChildren(message);
  }
}

/** Say where the shape on screen comes from. @param {Frame} frame @param {Eye} eye */
function originOf(frame, eye) {
  const [label, proposal] = [frame.detail.labels[eye], frame.detail.proposal.eyes[eye]];
  const { pupil } = frame.drafts[eye];
  if (frame.edited) return "Your change";
  const by = label?.labeller ? ` by ${label.labeller}` : "";
  if (label?.pupil === pupil) return `${label.reviewed ? "Approved" : "Labelled"}: ${label.source}${by}`;
  if (frame.saved) return "Your label";
  if (proposal) return proposal.confidence === null ? "Proposal" : `Proposal, ${percent(proposal.confidence)} sure`;
  return frame.detail.blind ? "Without a proposal, on purpose" : "No proposal";
}

/** Say why there is no frame to show. @param {StatusBar["session"]} session @param {number} unlabelled */
function phaseMessage({ phase, error }, unlabelled) {
  const link = (/** @type {string} */ href, /** @type {string} */ text) => create("a", { href }, text);
  if (phase === "working") return [];
  if (phase === "loading") return [error ? `${error} Trying again; nothing is lost.` : "Loading…"];
  if (phase === "failed") return [`This frame cannot be shown. ${error} Skip it (S) to go on.`];
  const quality = link(`/datasets/${DATASET}/quality`, "Back to the page Quality");
  if (IS_REVIEW) return ["That was the last label to review. ", quality, "."];
  const rest = `${counted(unlabelled, "frame")} still without a label, skipped or with others`;
  if (unlabelled) return [`That was the last frame for you. ${rest}: Accept (Enter) looks again.`];
  const exporting = link(`/export?dataset=${DATASET}`, "Export the labels");
  return ["Every frame has a label. ", exporting, ", or ", link("/upload", "upload more frames"), "."];
}
