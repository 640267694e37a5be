/** Everything that can be done on the labelling screen, grouped as the panel shows it. */
import { FULL_RANGE } from "../../canvas/picture.js";
import { byId } from "../../lib/dom.js";
import { notifyOnError } from "../../lib/notices.js";
import { scaled } from "../../shapes/geometry.js";
import { EXTRA_PARTS } from "../../shapes/pupil.js";
import { otherEye } from "../../tools/eye-placer.js";
import { wordsFor } from "./comments.js";
import { IS_REVIEW } from "./mode.js";
import { copyPrevious, step } from "./recording.js";
/** @import { Comments } from "./comments.js" */
/** @import { ClosedRange } from "./range.js" */
/** @import { Stage } from "./stage.js" */

const NUDGE = 0.25; // frame pixels
const CURSOR_STEP = 12; // CSS pixels
const SHIFT_FACTOR = 8;
const ZOOM_FACTOR = 1.4;
const BRIGHTNESS_FACTOR = 1.25;
/** @type {{ name: string, arrow: string, letter: string, unit: Point }[]} */
const DIRECTIONS = [
  { name: "left", arrow: "ArrowLeft", letter: "J", unit: [-1, 0] },
  { name: "up", arrow: "ArrowUp", letter: "I", unit: [0, -1] },
  { name: "down", arrow: "ArrowDown", letter: "K", unit: [0, 1] },
  { name: "right", arrow: "ArrowRight", letter: "L", unit: [1, 0] },
];

/** @type {(name: string, text: string, key: string, run: Command["run"]) => Command} */
export const repeating = (name, text, key, run) => ({ name, text, keys: [key], repeats: true, run });

/** @param {Stage} stage @param {ClosedRange} range @param {Comments} comments */
export const commandGroups = (stage, range, comments) => [
  { title: "Frame", columns: 2, commands: frameCommands(stage, comments) },
  { title: "In time", columns: 4, commands: recordingCommands(range) },
  { title: "Shape", columns: 2, commands: toolCommands(stage) },
  { title: "Nudge by ¼ px, with ⇧ by 2", columns: 4, commands: adjustCommands(stage) },
  { title: "Point by keys, finely with ⇧; P clicks", columns: 5, commands: cursorCommands(stage) },
  { title: "View", columns: 2, commands: viewCommands(stage) },
];

/** The variants with Shift have no buttons: the groups' titles mention them. @param {Stage} stage */
export const shiftedCommands = (stage) => DIRECTIONS.flatMap(({ name, arrow, letter, unit }) => [
  repeating(name, "", `Shift+${arrow}`, (repeat) => stage.editor.nudge(scaled(unit, NUDGE * SHIFT_FACTOR), repeat)),
  repeating(name, "", `Shift+${letter}`, () => stage.moveCursor(scaled(unit, CURSOR_STEP / SHIFT_FACTOR))),
]);

/** @param {Stage} stage @param {Comments} comments @returns {Command[]} */
function frameCommands(stage, comments) {
  const { session, editor } = stage;
  const accept = () => (session.phase === "finished" ? void session.start() : editor.accept());
  /** @type {(name: string, key: string, state: State) => Command} */
  const setState = (name, key, state) => ({
    name, keys: [key], run: () => editor.setState(state), isOn: () => editor.draft.pupil.state === state, movesOn: true,
  });
  const switchEye = () => {
    editor.chooseEye(otherEye(editor.eye));
    stage.cursor = null;
  };
  const forTwoEyes = [
    { name: "Both closed", keys: ["Shift+C"], run: () => editor.setState("closed", true), movesOn: true },
    { name: "Other eye", keys: ["W"], run: switchEye },
  ];
  const undoOrRedo = (/** @type {"undo" | "redo"} */ way) => {
    editor.chooseTool();
    return notifyOnError(() => session[way]());
  };
  const commentVerb = () => wordsFor(session.frame).verb;
  return [
    { name: IS_REVIEW ? "Approve" : "Accept", keys: ["Enter"], run: accept, primary: true, movesOn: true },
    setState("Open", "O", "open"),
    setState("Closed", "C", "closed"),
    setState("Hidden", "H", "hidden"),
    ...(editor.hasTwoEyes ? forTwoEyes : []),
    { name: "Back", keys: ["B", "Backspace"], run: () => session.back() },
    { name: "Skip", keys: ["S"], run: () => session.forward() },
    { name: "Undo", keys: ["Z", "Ctrl+Z"], run: () => undoOrRedo("undo") },
    { name: "Redo", keys: ["Y", "Shift+Z", "Ctrl+Shift+Z", "Ctrl+Y"], run: () => undoOrRedo("redo") },
    { name: commentVerb(), nameNow: commentVerb, keys: ["F"], run: () => comments.openDialog() },
    IS_REVIEW
      ? { name: "Take other", keys: ["/"], run: () => session.takeAlternative(), movesOn: true }
      : { name: "Guide", keys: ["G", "?"], run: () => /** @type {HTMLDialogElement} */ (byId("guide")).showModal() },
  ];
}

/** @param {ClosedRange} range @returns {Command[]} */
function recordingCommands(range) {
  const stepBy = async (/** @type {1 | -1} */ by) => {
    const isThere = await step(range.session, by > 0 ? "next" : "previous");
    if (isThere) range.countStep(by);
    return isThere;
  };
  return [
    repeating("Earlier frame", "‹", "[", () => stepBy(-1)),
    repeating("Later frame", "›", "]", () => stepBy(1)),
    { name: "Range closed", text: "Blink", keys: [";"], run: () => range.mark(), isOn: () => range.start !== null },
    { name: "Drop the range", text: "✕", keys: ["Escape"], run: () => range.drop() },
  ];
}

/** @param {Stage} stage @returns {Command[]} */
function toolCommands({ session, editor }) {
  /** @type {(name: string, tool: string, ...keys: string[]) => Command} */
  const choose = (name, tool, ...keys) => (
    { name, keys, run: () => editor.chooseTool(tool), isOn: () => editor.toolName === tool }
  );
  return [
    choose("Ellipse", "ellipse", "E"),
    choose("Edge points", "edge", "R"),
    choose("Contour", "contour", "T"),
    choose("Centre", "centre", "X"),
    ...EXTRA_PARTS.map((part) => choose(part[0].toUpperCase() + part.slice(1).replaceAll("_", " "), `part:${part}`)),
    { name: "Snap to edge", keys: ["N"], run: () => editor.snap() },
    { name: "Copy last", keys: ["V"], run: () => copyPrevious(session) },
    { name: "Remove", keys: ["Delete", "D"], run: () => editor.remove() },
    { name: "Clear", keys: ["Q"], run: () => editor.clear() },
  ];
}

/** @param {Stage} stage */
const adjustCommands = ({ editor }) => [
  ...DIRECTIONS.map(({ name, arrow, unit }) =>
    repeating(`Nudge ${name}`, "", arrow, (repeat) => editor.nudge(scaled(unit, NUDGE), repeat))),
  repeating("Smaller", "r−", "1", (repeat) => editor.stretch({ rx: -NUDGE, ry: -NUDGE }, repeat)),
  repeating("Larger", "r+", "2", (repeat) => editor.stretch({ rx: NUDGE, ry: NUDGE }, repeat)),
  repeating("Narrower", "rx−", "3", (repeat) => editor.stretch({ rx: -NUDGE }, repeat)),
  repeating("Wider", "rx+", "4", (repeat) => editor.stretch({ rx: NUDGE }, repeat)),
  repeating("Turn anticlockwise", "↺", "5", (repeat) => editor.stretch({ angle: -3 }, repeat)),
  repeating("Turn clockwise", "↻", "6", (repeat) => editor.stretch({ angle: 3 }, repeat)),
  repeating("Previous contour point", "‹pt", ",", () => editor.choosePoint(-1)),
  repeating("Next contour point", "pt›", ".", () => editor.choosePoint(1)),
];

/** @param {Stage} stage @returns {Command[]} */
const cursorCommands = (stage) => [
  ...DIRECTIONS.map(({ name, letter, unit }) =>
    repeating(`Pointer ${name}`, "", letter, () => stage.moveCursor(scaled(unit, CURSOR_STEP)))),
  { name: "Click at the pointer", text: "", keys: ["P"], run: () => stage.clickAtAim() },
];

/** @param {Stage} stage @returns {Command[]} */
function viewCommands(stage) {
  const { editor, session } = stage;
  const { pictures } = session;
  const wholeOrPupil = () => (stage.pane.showsWhole() ? stage.zoomToPupil() : stage.pane.show(null));
  const pan = () => editor.chooseTool(editor.tool.pans ? editor.defaultToolName : "pan");
  const hideLines = (/** @type {boolean} */ hidden) => (stage.linesHidden = hidden);
  const toggleContrast = () => (pictures.levels = pictures.levels ? null : FULL_RANGE);
  const brighten = (/** @type {number} */ factor) => {
    const { black, white } = pictures.levels ?? session.picture?.automatic ?? FULL_RANGE;
    pictures.levels = { black, white: Math.min(1, black + (white - black) / factor) };
  };
  return [
    { name: "Zoom out", keys: ["-"], repeats: true, run: () => stage.pane.zoomBy(1 / ZOOM_FACTOR, stage.aim) },
    { name: "Zoom in", keys: ["+", "="], repeats: true, run: () => stage.pane.zoomBy(ZOOM_FACTOR, stage.aim) },
    { name: "Whole / pupil", keys: ["0"], run: wholeOrPupil },
    { name: "Pan", keys: ["M"], run: pan, isOn: () => Boolean(editor.tool.pans) },
    { name: "Loupe", keys: ["U"], run: () => (stage.loupe = !stage.loupe), isOn: () => stage.loupe },
    { name: "Hide lines", keys: ["Space"], run: () => hideLines(true), release: () => hideLines(false) },
    { name: "Auto contrast", keys: ["A"], run: toggleContrast, isOn: () => !pictures.levels },
    { name: "Sharp pixels", keys: ["9"], run: () => (stage.smooth = !stage.smooth), isOn: () => !stage.smooth },
    { name: "Darker", keys: ["7"], repeats: true, run: () => brighten(1 / BRIGHTNESS_FACTOR) },
    { name: "Brighter", keys: ["8"], repeats: true, run: () => brighten(BRIGHTNESS_FACTOR) },
  ];
}
