/** A video's page: the eye above its trace, with the labelling screen's tools. */
import { coalesced, joined, setText } from "../../lib/dom.js";
import { outbox } from "../../lib/outbox.js";
import { Editor } from "../../tools/editor.js";
import { Comments } from "../label/comments.js";
import { watchConflicts } from "../label/conflicts.js";
import { FrameStatus } from "../label/frame-status.js";
import { EYES, IS_FACE } from "../label/mode.js";
import { ClosedRange } from "../label/range.js";
import { clock } from "./chart.js";
import { buildControls } from "./commands.js";
import { Player } from "./player.js";
import { Progress } from "./progress.js";
import { PATH } from "./requests.js";
import { WatchingSession } from "./session.js";
import { VideoStage } from "./stage.js";
import { Trace } from "./trace.js";

const ADDRESS_MS = 400; // Browsers limit how often the address may change.
const MOST_FRAMES = 2 ** 31 - 1;

/** Read a number from the address, or 0. @param {string} name */
const given = (name) => Math.min(Math.max(Number(new URLSearchParams(location.search).get(name)) || 0, 0), MOST_FRAMES);

const redraw = coalesced(() => {
  stage.draw();
  status.show();
  showPlace();
  comments.show();
  refreshControls();
});
const session = new WatchingSession(EYES, onFrame, redraw);
const editor = new Editor(session, IS_FACE);
const player = new Player(session, onMove);
const stage = new VideoStage(editor, player);
const trace = new Trace(player, given("span"));
const progress = new Progress(player, trace);
const range = new ClosedRange(session);
const comments = new Comments(session);
const status = new FrameStatus(editor, range);
const refreshControls = buildControls(stage, progress, range, comments);
let addressTimer = 0;

function onFrame() {
  editor.reset();
  stage.reset();
  player.follow();
  range.see();
  redraw();
}

function onMove() {
  range.see({ path: PATH, index: player.at.index });
  trace.follow();
  onView();
  redraw();
}

function onView() {
  progress.trackInView();
  addressTimer ||= setTimeout(keepPlace, ADDRESS_MS);
}

/** Put the frame and the length of the view in the address, for a reload or a link. */
function keepPlace() {
  addressTimer = 0;
  if (player.at.time === undefined) return;
  const span = progress.summary ? trace.length : given("span");
  const query = new URLSearchParams({ path: PATH, index: String(player.at.index), span: span.toPrecision(4) });
  history.replaceState(null, "", `?${query}`);
}

/** Say where the video is and, while no frame is in hand, what is shown. */
function showPlace() {
  const { preview, at: { index, time }, isPlaying, error } = player;
  if (time !== undefined) {
    const { ellipse } = (session.frame ? editor.draft.pupil : preview?.eyes[editor.eye]) ?? {};
    const size = ellipse && `diameter ${(2 * Math.sqrt(ellipse.rx * ellipse.ry)).toFixed(1)} px`;
    setText("address", joined(size, `frame ${index}`, clock(time, 3)));
  }
  const damaged = !preview?.picture && "This frame is damaged, and cannot be shown. The trace counts it as not valid.";
  const message = preview ? damaged || "" : error || "Loading…";
  setText("phase", session.frame ? "" : message);
  if (session.frame || !preview) return;
  const proposal = Object.keys(preview.eyes).length ? "Proposal" : "No proposal";
  setText("origin", preview.labelled ? "Labelled" : proposal);
  setText("hint", isPlaying ? "Space stops it. Then you can correct the frame." : "");
}

addEventListener("beforeunload", (event) => session.halfDoneFrames.length && event.preventDefault());

session.onAccepted = () => progress.goToDoubt("next", true);
trace.onView = onView;
outbox.watch(() => status.showSaving());
watchConflicts(session);
redraw();
await player.seek({ index: Math.floor(given("index")) });
progress.keepFresh();
