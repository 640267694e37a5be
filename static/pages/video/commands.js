/** Everything that can be done on a video's page: the labelling screen's commands, and those that move in time. */
import { commandButton } from "../../lib/commands.js";
import { byId, create, setText } from "../../lib/dom.js";
import { notify, notifyFailure } from "../../lib/notices.js";
import { commandGroups, repeating, shiftedCommands } from "../label/commands.js";
import { buildPanel } from "../label/panel.js";
/** @import { Player } from "./player.js" */
/** @import { Progress } from "./progress.js" */

const ZOOM_FACTOR = 2;
/** These commands, and all of the group View, need no frame in hand. */
const FRAMELESS = ["Undo", "Redo", "Guide", "Drop the range"];

/** Build the panel and the row above the trace, and return a function that brings both up to date.
 * @param {import("./stage.js").VideoStage} stage @param {Progress} progress
 * @param {import("../label/range.js").ClosedRange} range @param {import("../label/comments.js").Comments} comments */
export function buildControls(stage, progress, range, comments) {
  const { player, session } = stage;
  const flag = () => session.frame && session.idOf(session.frame).then(() => comments.openDialog(), notifyFailure);
  /** What is otherwise here than on the labelling screen. @type {Record<string, Partial<Command>>} */
  const changed = {
    Back: { name: "Last doubt", keys: ["B", "Backspace"], run: () => void progress.goToDoubt("previous") },
    Skip: { name: "Next doubt", run: () => void progress.goToDoubt("next") },
    "Earlier frame": { run: () => player.step(-1) },
    "Later frame": { run: () => player.step(1) },
    Flag: { run: withFrame(player, { name: "Flag", keys: [], run: flag }).run },
    "Hide lines": { keys: ["/"] },
  };
  const groups = commandGroups(stage, range, comments).map((group) => ({
    ...group,
    commands: group.commands.map((command) => {
      const isAsItIs = group.title === "View" || FRAMELESS.includes(command.name) || command.name in changed;
      return isAsItIs ? { ...command, ...changed[command.name] } : withFrame(player, command);
    }),
  }));
  const [playing, ofTrace] = [playCommands(player, progress), traceCommands(progress.trace)];
  const shifted = shiftedCommands(stage).map((command) => withFrame(player, command));
  const refreshPanel = buildPanel(session, groups, [...playing, ...ofTrace, ...shifted]);

  const button = (/** @type {Command} */ command) => commandButton(command, session.onChange);
  const [play, slower, ...others] = playing.map(button);
  const [speed, gap] = [create("output", { ariaLabel: "Speed" }), create("span", { className: "gap" })];
  byId("transport").append(play, slower, speed, ...others, gap, ...ofTrace.map(button));
  return () => {
    refreshPanel();
    setText(play.getElementsByTagName("span")[0], (play.title = player.isPlaying ? "Pause" : "Play"));
    setText(speed, player.speed < 1 ? `1/${1 / player.speed} ×` : `${player.speed} ×`);
  };
}

/** Have a command wait until the frame in view is in hand. One that saves is not for a frame that nobody has seen.
 * @param {Player} player @param {Command} command @returns {Command} */
function withFrame(player, command) {
  const run = (/** @type {boolean} */ isRepeat) => {
    if (command.movesOn && (player.isPlaying || player.isTravelling)) {
      player.pause();
      notify("The picture was still moving, so nothing was saved. Look, then try again.");
      return false;
    }
    if (player.session.frame && !player.isTravelling) return command.run(isRepeat);
    return player.settle().then((isInHand) => isInHand && command.run(isRepeat));
  };
  return { ...command, run };
}

/** @param {Player} player @param {Progress} progress @returns {Command[]} */
function playCommands(player, progress) {
  const jump = (/** @type {number} */ seconds) => player.seek({ time: (player.at.time ?? 0) + seconds });
  return [
    { name: "Play", keys: ["Space"], run: () => player.toggle(), primary: true },
    repeating("Slower", "Slower", "<", () => player.changeSpeed(-1)),
    repeating("Faster", "Faster", ">", () => player.changeSpeed(1)),
    { name: "To the start", text: "", keys: ["Home"], run: () => player.seek({ index: 0 }) },
    repeating("A second earlier", "−1 s", "{", () => jump(-1)),
    repeating("A second later", "+1 s", "}", () => jump(1)),
    { name: "To the end", text: "", keys: ["End"], run: () => player.seek({ time: progress.summary?.end ?? 0 }) },
  ];
}

/** @param {import("./trace.js").Trace} trace @returns {Command[]} */
const traceCommands = (trace) => [
  repeating("Zoom the trace out", "Wider", "(", () => trace.zoomBy(1 / ZOOM_FACTOR)),
  repeating("Zoom the trace in", "Closer", ")", () => trace.zoomBy(ZOOM_FACTOR)),
  { name: "The whole trace", text: "All", keys: ["Shift+A"], run: () => trace.showWhole() },
  { name: "Plot the diameter, x or y", text: "Size / x / y", keys: ["Shift+X"], run: () => trace.nextQuantity() },
];
