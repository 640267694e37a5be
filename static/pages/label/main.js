/** The labelling screen. */
import { bindKeys } from "../../lib/commands.js";
import { byId } from "../../lib/dom.js";
import { keepHolding } from "../../lib/leases.js";
import { notify, showReturnedSaves } from "../../lib/notices.js";
import { outbox } from "../../lib/outbox.js";
import { actions } from "./actions.js";
import { Editor } from "../../tools/editor.js";
import { buildPanel } from "./panel.js";
import { Pictures } from "../../canvas/picture.js";
import { Readout } from "./status-bar.js";
import { Sitting } from "./session.js";
import { Stage } from "./stage.js";

const { dataset = "", kind } = byId("stage").dataset;
/** @type {Sitting} */
const sitting = new Sitting(dataset, kind === "face" ? ["right", "left"] : ["only"], new Pictures(() => stage.levels));
const editor = new Editor(sitting, (message) => {
  notify(message);
  redraw();
});
const stage = new Stage(sitting, editor, redraw);
const readout = new Readout(sitting, editor);
const { groups, unlisted } = actions(stage);
const refreshPanel = buildPanel(groups, stage, redraw);

let due = false;

/** Once, however many things one key or click has changed. */
function redraw() {
  if (due) return;
  due = true;
  queueMicrotask(() => {
    due = false;
    stage.draw();
    readout.show();
    refreshPanel();
  });
}

function showAddress() {
  const { frame, phase } = sitting;
  const query = new URLSearchParams(location.search);
  if (frame) query.set("frame", String(frame.id));
  else query.delete("frame");
  try {
    if (phase !== "loading") history.replaceState({ queued: frame?.queued }, "", `?${query}`);
  } catch {
    // Browsers limit how often the address may change.
  }
}

sitting.addEventListener("frame", () => {
  editor.chooseEye(sitting.eyes[0]);
  editor.reset();
  stage.reset();
  redraw();
  showAddress();
});
sitting.addEventListener("change", redraw);
sitting.addEventListener("notice", (event) => notify(/** @type {CustomEvent<string>} */ (event).detail));
outbox.addEventListener("change", () => readout.showSaving());
addEventListener("beforeunload", (event) => sitting.editedFrames.length && event.preventDefault());

const comment = /** @type {HTMLInputElement} */ (byId("comment"));
byId("flag").addEventListener("submit", (event) => {
  if (event.submitter?.id === "send-flag") sitting.flag(comment.value.replaceAll("\0", "").toWellFormed().trim());
});
byId("flag").addEventListener("close", () => (comment.value = ""));

bindKeys([...groups.flatMap((group) => group.commands), ...unlisted], redraw);
showReturnedSaves(dataset, (frameId) => sitting.open(frameId), (frameId) => sitting.reload(frameId));
// A reload goes on with the queue if the frame in the address has been labelled since; a link shows it regardless.
sitting.start(Number(new URLSearchParams(location.search).get("frame")), Boolean(history.state?.queued));
keepHolding(dataset, () => [...(sitting.frame?.queued ? [sitting.frame.id] : []), ...sitting.supply.held], (lost) => sitting.giveUp(lost));
readout.keepCounting();
redraw();
