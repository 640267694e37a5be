/** The words around the frame: progress, what is saved, whose shape is shown, and what to do next. */
import { get } from "../../lib/api.js";
import { byId, counted, make, pause, say } from "../../lib/dom.js";
import { notify } from "../../lib/notices.js";
import { outbox } from "../../lib/outbox.js";
import { REVIEW } from "./prefetcher.js";

const POLL_MS = 2000;
const HINTS = {
  ellipse: "Click in the pupil to fit it. Drag the shape or its handles, or across the pupil for a new circle.",
  edge: "Click the visible edge: three points fit a circle, five an ellipse.",
  contour: "Drag a point, or click to add one. Clear lays a new contour.",
  centre: "Click or drag to place the centre by itself.",
  pan: "Drag to move the view. The right and middle buttons do so with any tool.",
};

export class Readout {
  /** @type {DatasetStatus | null} */
  #status = null;
  /** The sitting's `gained` when the status was counted. */
  #gainedThen = 0;

  /** @param {import("./session.js").Sitting} sitting @param {import("../../tools/editor.js").Editor} editor */
  constructor(sitting, editor) {
    this.sitting = sitting;
    this.editor = editor;
  }

  async keepCounting() {
    for (;;) {
      if (!document.hidden) await this.#count().catch(() => {}); // The outbox and the stage report trouble.
      await pause(POLL_MS);
    }
  }

  show() {
    this.#showProgress();
    this.#showFrame();
    this.#showPhase();
    this.showSaving();
  }

  showSaving() {
    const edited = this.sitting.editedFrames;
    const elsewhere = edited.filter((frame) => frame !== this.sitting.frame);
    const here = this.editor.asking ? "Fitting…" : edited.length > elsewhere.length ? "Changed, not saved yet" : "";
    const returned = outbox.returned().length;
    const text = [outbox.summary(), here, returned ? `${counted(returned, "label")} to look at again` : ""].filter(Boolean).join(" · ");
    say(byId("saving"), text || (elsewhere.length ? "" : "✓ All saved"), Boolean(outbox.trouble || here || returned));
    const button = byId("left-behind");
    button.hidden = !elsewhere.length;
    say(button, `${counted(elsewhere.length, "frame")} changed but not saved`, true);
    button.onclick = () => {
      button.blur();
      this.sitting.returnTo(elsewhere[0]);
    };
  }

  async #count() {
    const { sitting } = this;
    const [gained, settled, old] = [sitting.gained, !outbox.size, this.#status];
    /** @type {DatasetStatus} */
    const status = await get(`/api/datasets/${sitting.dataset}`);
    // While saves are on their way the server's count lags, and the sitting's own carries on.
    if (!old || (settled && gained === sitting.gained)) this.#gainedThen = gained;
    else status.labelled = old.labelled;
    this.#status = status;
    if (old && old.model.id !== status.model.id) {
      notify(`A new model has taken over: ${status.model.title}.`);
      sitting.supply.refresh();
    }
    this.#showProgress();
    this.#showPhase();
  }

  get #done() {
    return (this.#status?.labelled ?? 0) + this.sitting.gained - this.#gainedThen;
  }

  #showProgress() {
    if (!this.#status) return;
    const { frames, pace, model, training } = this.#status;
    const done = Math.min(this.#done, frames);
    Object.assign(byId("progress"), { max: frames, value: done });
    say(byId("count"), `${done.toLocaleString("en")} done, ${(frames - done).toLocaleString("en")} left`);
    const timed = pace?.seconds ? `${pace.seconds.toFixed(1)} s a label · ` : "";
    say(byId("pace"), pace ? `${timed}${Math.round(100 * pace.accepted)}% accepted as proposed` : "");
    say(byId("model"), `Model: ${model.title}${training ? " (retraining)" : ""}`);
  }

  #showFrame() {
    const { frame } = this.sitting;
    const { eye, tool, onFace, draft } = this.editor;
    byId("about").hidden = !frame;
    if (!frame) return;
    const { path, index, time, subject, labels, proposal, flags, blind, doubt, other } = frame.card;
    const address = /** @type {HTMLAnchorElement} */ (byId("address"));
    address.href = `?frame=${frame.id}`;
    say(address, [path, time === null ? index && `page ${index}` : `frame ${index}, ${time.toFixed(3)} s`, subject && `subject ${subject}`].filter(Boolean).join(" · "));

    const [label, proposed] = [labels[eye], proposal.eyes[eye]];
    let origin = blind ? "Without a proposal, on purpose" : "No proposal";
    if (frame.edited) origin = "Your change";
    else if (label && draft.pupil === label.pupil) origin = `${label.reviewed ? "Approved" : "Labelled"}: ${label.source}${label.labeller ? ` by ${label.labeller}` : ""}`;
    else if (frame.saved) origin = "Your label";
    else if (proposed) origin = `Proposal${proposed.confidence === null ? "" : `, ${Math.round(100 * proposed.confidence)}% sure`}`;
    say(byId("origin"), origin);
    say(byId("flags"), flags.map(({ by, comment }) => `⚑ ${by}${comment && `: ${comment}`}`).join("  "), true);
    byId("history")?.setAttribute("href", `/datasets/${this.sitting.dataset}/frames/${frame.id}/history`);
    const rival = frame.alternative?.[eye];
    const beside = rival ? `The rings are ${other ? `${other.by}'s label` : "the model's answer"}: ${rival.state ?? "no state"}. / takes that.` : "";
    if (beside || doubt) return say(byId("hint"), `${doubt ? `Suspect: ${doubt}. ` : ""}${beside}`, Boolean(doubt));
    say(byId("hint"), onFace && Object.values(frame.pupils).some((pupil) => !pupil.centre) ? "Click each missing eye on the whole face." : HINTS[tool]);
  }

  #showPhase() {
    const { phase, trouble } = this.sitting;
    const message = byId("phase");
    const left = this.#status ? this.#status.frames - this.#done : null;
    message.hidden = phase === "working";
    if (message.dataset.shown === (message.dataset.shown = `${phase} ${trouble} ${phase === "finished" && left}`)) return;
    const link = (/** @type {string} */ href, /** @type {string} */ text) => make("a", { href }, text);
    const exportLink = link(`/export?dataset=${this.sitting.dataset}`, "Export the labels");
    /** @type {Record<typeof phase, (Node | string)[]>} */
    const words = {
      working: [],
      loading: [trouble ? `${trouble} Trying again; nothing is lost.` : "Loading…"],
      failed: [`This frame cannot be shown. ${trouble} Skip it (S) to go on.`],
      finished: REVIEW !== null
        ? ["That was the last label to review. ", link(`/datasets/${this.sitting.dataset}/quality`, "Back to the page Quality"), "."]
        : left && left > 0
        ? [`That was the last frame for you. ${counted(left, "frame")} still without a label, skipped or with others: Accept (Enter) looks again.`]
        : ["Every frame has a label. ", exportLink, ", or ", link("/upload", "upload more frames"), "."],
    };
    message.replaceChildren(make("p", {}, ...words[phase]));
  }
}
