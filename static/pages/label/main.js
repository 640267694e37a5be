/** The labelling screen. */
import { byId } from "../../lib/dom.js";
import { keepLeases } from "../../lib/leases.js";
import { notify, notifyOnError, showReturnedSaves } from "../../lib/notices.js";
import { outbox } from "../../lib/outbox.js";
import { Editor } from "../../tools/editor.js";
import { buildPanel } from "./panel.js";
import { LabellingSession } from "./session.js";
import { Stage } from "./stage.js";
import { StatusBar } from "./status-bar.js";

const isFace = byId("stage").dataset.kind === "face";
const session = new LabellingSession(isFace ? ["right", "left"] : ["only"], onFrame, redraw);
const editor = new Editor(session);
const stage = new Stage(session, editor);
const statusBar = new StatusBar(session, editor);
const refreshPanel = buildPanel(stage);
let isRedrawDue = false;

/** Draw once, however many things one key or click has changed. */
function redraw() {
  if (isRedrawDue) return;
  isRedrawDue = true;
  queueMicrotask(() => {
    isRedrawDue = false;
    stage.draw();
    statusBar.show();
    refreshPanel();
  });
}

function onFrame() {
  editor.chooseEye(session.eyes[0]);
  editor.chooseTool();
  stage.reset();
  redraw();
  const query = new URLSearchParams(location.search);
  if (session.frame) query.set("frame", String(session.frame.id));
  else query.delete("frame");
  try {
    if (session.phase !== "loading") history.replaceState({ queued: session.frame?.queued }, "", `?${query}`);
  } catch {
    // Browsers limit how often the address may change.
  }
}

/** Give up the frames that went to somebody else while this tab was away. @param {number[]} frameIds */
function onLeasesLost(frameIds) {
  const { frame, prefetcher } = session;
  for (const id of frameIds) prefetcher.leaveOut(id);
  const isInHand = frame?.queued && !frame.saved && frameIds.includes(frame.id);
  if (isInHand) notify("Somebody else has this frame now. Skip it with S.");
}

const comment = /** @type {HTMLInputElement} */ (byId("comment"));
byId("flag").addEventListener("submit", (event) => {
  const text = comment.value.replaceAll("\0", "").toWellFormed().trim();
  if (event.submitter?.id === "send-flag") notifyOnError(() => session.flag(text));
});
byId("flag").addEventListener("close", () => (comment.value = ""));
addEventListener("beforeunload", (event) => session.editedFrames.length && event.preventDefault());

outbox.watch(() => statusBar.showSaving());
showReturnedSaves((frameId) => session.open(frameId), (frameId) => session.reload(frameId));
// A reload goes on with the queue if the frame in the address has been labelled since; a link shows it regardless.
session.start(Number(new URLSearchParams(location.search).get("frame")), Boolean(history.state?.queued));
keepLeases(() => [...(session.frame?.queued ? [session.frame.id] : []), ...session.prefetcher.heldIds()], onLeasesLost);
statusBar.keepPolling();
redraw();
