/** The words around the frame: those about itself, its links, the progress, and why there is none to show. */
import { DATASET, DATASET_API, get } from "../../lib/api.js";
import { byId, counted, create, joined, percent, setText, sleep } from "../../lib/dom.js";
import { notify } from "../../lib/notices.js";
import { outbox } from "../../lib/outbox.js";
import { FrameStatus } from "./frame-status.js";
import { IS_REVIEW } from "./mode.js";
/** @import { Frame } from "./frame.js" */

const POLL_MS = 2000;

export class StatusBar extends FrameStatus {
  /** @type {DatasetStatus | null} */
  #status = null;
  #labelledByOthers = 0; // the server's count, less this session's own

  /** @param {import("../../tools/editor.js").Editor} editor @param {import("./range.js").ClosedRange} range
   * @param {import("./teamwork.js").Teamwork} teamwork */
  constructor(editor, range, teamwork) {
    super(editor, range);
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
    if (this.session.frame) showLinks(this.session.frame);
    super.show();
    this.#showProgress();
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

  /** @param {number | null} unlabelled null until it is known */
  #showPhase(unlabelled) {
    const message = create("p", {}, ...phaseMessage(this.session, unlabelled, this.teamwork));
    byId("phase").hidden = this.session.phase === "working";
    if (byId("phase").textContent !== message.textContent) byId("phase").replaceChildren(message);
  }
}

/** @param {Frame} frame */
function showLinks(frame) {
  byId("address").setAttribute("href", `?frame=${frame.id}`);
  byId("history")?.setAttribute("href", `/datasets/${DATASET}/frames/${frame.id}/history`);
  byId("region")?.setAttribute("href", `/datasets/${DATASET}/regions?frame=${frame.id}`);
  const { path, index, time } = frame.detail;
  const href = `/datasets/${DATASET}/video?${new URLSearchParams({ path, index: String(index) })}`;
  Object.assign(byId("recording"), { href, hidden: time === null });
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
