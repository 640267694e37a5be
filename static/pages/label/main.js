/** The labelling screen. */
import { coalesced } from "../../lib/dom.js";
import { outbox } from "../../lib/outbox.js";
import { Editor } from "../../tools/editor.js";
import { commandGroups, shiftedCommands } from "./commands.js";
import { Comments } from "./comments.js";
import { EYES, IS_FACE } from "./mode.js";
import { buildPanel } from "./panel.js";
import { ClosedRange } from "./range.js";
import { ProposalRenewal } from "./renewal.js";
import { LabellingSession } from "./session.js";
import { Stage } from "./stage.js";
import { StatusBar } from "./status-bar.js";
import { Teamwork } from "./teamwork.js";

const redraw = coalesced(() => {
  stage.draw();
  statusBar.show();
  comments.show();
  refreshPanel();
});
const session = new LabellingSession(EYES, onFrame, redraw);
const editor = new Editor(session, IS_FACE);
const stage = new Stage(session, editor);
const range = new ClosedRange(session);
const comments = new Comments(session);
const teamwork = new Teamwork(session, editor, new ProposalRenewal(stage));
const statusBar = new StatusBar(editor, range, teamwork);
const refreshPanel = buildPanel(session, commandGroups(stage, range, comments), shiftedCommands(stage));

function onFrame() {
  editor.reset();
  range.see();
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

addEventListener("beforeunload", (event) => session.halfDoneFrames.length && event.preventDefault());

outbox.watch(() => statusBar.showSaving());
// A reload goes on with the queue if the frame in the address has been labelled since; a link shows it regardless.
session.start(Number(new URLSearchParams(location.search).get("frame")), Boolean(history.state?.queued));
teamwork.watch();
statusBar.keepPolling();
redraw();
