/** Everything that can be done on the labelling screen, grouped as the panel shows it. */
import { byId } from "../../lib/dom.js";
import { Recording } from "./recording.js";
import { REVIEW } from "./prefetcher.js";

/** @typedef {import("../../lib/commands.js").Command} Command */
/** @typedef {{ title: string, columns: number, commands: Command[] }} Group */

const NUDGE = 0.25; // frame pixels
const CURSOR_STEP = 12; // CSS pixels
/** @type {[string, string, string, Point][]} */
const DIRECTIONS = [
  ["left", "ArrowLeft", "J", [-1, 0]],
  ["up", "ArrowUp", "I", [0, -1]],
  ["down", "ArrowDown", "K", [0, 1]],
  ["right", "ArrowRight", "L", [1, 0]],
];

/** @param {Point} direction @param {number} length @returns {Point} */
const step = ([x, y], length) => [x * length, y * length];

/** @param {string} id */
const openDialog = (id) => /** @type {HTMLDialogElement} */ (byId(id)).showModal();

/** @param {import("./stage.js").Stage} stage @returns {{ groups: Group[], unlisted: Command[] }} */
export function actions(stage) {
  return {
    groups: [frameGroup(stage), timeGroup(stage), toolGroup(stage), adjustGroup(stage), cursorGroup(stage), viewGroup(stage)],
    // Variants of listed commands, which the groups' titles mention.
    unlisted: DIRECTIONS.flatMap(([name, arrow, letter, direction]) => [
      { name, keys: [`Shift+${arrow}`], repeats: true, run: (repeat) => stage.editor.nudge(step(direction, 8 * NUDGE), repeat) },
      { name, keys: [`Shift+${letter}`], repeats: true, run: () => stage.moveCursor(step(direction, CURSOR_STEP / 8)) },
    ]),
  };
}

/** @param {import("./stage.js").Stage} stage @returns {Group} */
function frameGroup(stage) {
  const { sitting, editor } = stage;
  const accept = () => {
    if (sitting.phase === "finished") sitting.again();
    else editor.accept();
  };
  /** @type {(name: string, key: string, state: State) => Command} */
  const state = (name, key, state) => (
    { name, keys: [key], run: () => editor.mark(state), isOn: () => editor.draft.pupil.state === state, movesOn: true }
  );
  const otherEye = () => {
    editor.chooseEye(editor.eye === "left" ? "right" : "left");
    stage.cursor = null;
  };
  /** @type {Command[]} */
  const forFaces = [
    { name: "Both closed", keys: ["Shift+C"], run: () => editor.mark("closed", true), movesOn: true },
    { name: "Other eye", keys: ["W"], run: otherEye },
  ];
  /** @param {() => void} travel */
  const afresh = (travel) => () => {
    editor.reset();
    travel();
  };
  return {
    title: "Frame",
    columns: 2,
    commands: [
      { name: REVIEW === null ? "Accept" : "Approve", keys: ["Enter"], run: accept, primary: true, movesOn: true },
      state("Open", "O", "open"),
      state("Closed", "C", "closed"),
      state("Hidden", "H", "hidden"),
      ...(editor.onFace ? forFaces : []),
      { name: "Back", keys: ["B", "Backspace"], run: () => sitting.back() },
      { name: "Skip", keys: ["S"], run: () => sitting.forward() },
      { name: "Undo", keys: ["Z", "Ctrl+Z"], run: afresh(() => sitting.undo()) },
      { name: "Redo", keys: ["Y", "Shift+Z", "Ctrl+Shift+Z", "Ctrl+Y"], run: afresh(() => sitting.redo()) },
      { name: REVIEW === null ? "Flag" : "Send back", keys: ["F"], run: () => sitting.frame && openDialog("flag") },
      REVIEW === null
        ? { name: "Guide", keys: ["G", "?"], run: () => openDialog("guide") }
        : { name: "Take other", keys: ["/"], run: () => sitting.takeAlternative(), movesOn: true },
    ],
  };
}

/** @param {import("./stage.js").Stage} stage @returns {Group} */
function timeGroup({ sitting }) {
  const recording = new Recording(sitting);
  return {
    title: "In time",
    columns: 4,
    commands: [
      { name: "Earlier frame", face: "‹", keys: ["["], repeats: true, run: () => recording.step("previous") },
      { name: "Later frame", face: "›", keys: ["]"], repeats: true, run: () => recording.step("next") },
      { name: "Range closed", face: "Blink", keys: [";"], run: () => recording.closeRange(), isOn: () => Boolean(recording.start) },
      { name: "Drop the range", face: "✕", keys: ["Escape"], run: () => (recording.start = null) },
    ],
  };
}

/** @param {import("./stage.js").Stage} stage @returns {Group} */
function toolGroup({ editor }) {
  /** @type {(name: string, key: string, tool: import("../../tools/editor.js").Tool) => Command} */
  const tool = (name, key, tool) => ({ name, keys: [key], run: () => editor.chooseTool(tool), isOn: () => editor.tool === tool });
  return {
    title: "Shape",
    columns: 2,
    commands: [
      tool("Ellipse", "E", "ellipse"),
      tool("Edge points", "R", "edge"),
      tool("Contour", "T", "contour"),
      tool("Centre", "X", "centre"),
      { name: "Snap to edge", keys: ["N"], run: () => editor.snap() },
      { name: "Copy last", keys: ["V"], run: () => editor.copyPrevious() },
      { name: "Remove", keys: ["Delete", "D"], run: () => editor.remove() },
      { name: "Clear", keys: ["Q"], run: () => editor.clear() },
    ],
  };
}

/** @param {import("./stage.js").Stage} stage @returns {Group} */
function adjustGroup({ editor }) {
  /** @type {(name: string, face: string, key: string, by: { rx?: number, ry?: number, angle?: number }) => Command} */
  const stretch = (name, face, key, by) => ({ name, face, keys: [key], repeats: true, run: (repeat) => editor.stretch(by, repeat) });
  /** @type {Command[]} */
  const nudges = DIRECTIONS.map(([name, key, , direction]) => (
    { name: `Nudge ${name}`, face: "", keys: [key], repeats: true, run: (repeat) => editor.nudge(step(direction, NUDGE), repeat) }
  ));
  return {
    title: "Nudge by ¼ px, with ⇧ by 2",
    columns: 4,
    commands: [
      ...nudges,
      stretch("Smaller", "r−", "1", { rx: -NUDGE, ry: -NUDGE }),
      stretch("Larger", "r+", "2", { rx: NUDGE, ry: NUDGE }),
      stretch("Narrower", "rx−", "3", { rx: -NUDGE }),
      stretch("Wider", "rx+", "4", { rx: NUDGE }),
      stretch("Turn anticlockwise", "↺", "5", { angle: -3 }),
      stretch("Turn clockwise", "↻", "6", { angle: 3 }),
      { name: "Previous contour point", face: "‹pt", keys: [","], repeats: true, run: () => editor.choosePoint(-1) },
      { name: "Next contour point", face: "pt›", keys: ["."], repeats: true, run: () => editor.choosePoint(1) },
    ],
  };
}

/** @param {import("./stage.js").Stage} stage @returns {Group} */
function cursorGroup(stage) {
  /** @type {Command[]} */
  const moves = DIRECTIONS.map(([name, , key, direction]) => (
    { name: `Pointer ${name}`, face: "", keys: [key], repeats: true, run: () => stage.moveCursor(step(direction, CURSOR_STEP)) }
  ));
  const click = () => stage.editor.click(stage.aim, stage.activePane.view.zoom);
  return {
    title: "Point by keys, finely with ⇧; P clicks",
    columns: 5,
    commands: [...moves, { name: "Click at the pointer", face: "", keys: ["P"], run: click }],
  };
}

/** @param {import("./stage.js").Stage} stage @returns {Group} */
function viewGroup(stage) {
  const { editor } = stage;
  const zoom = (/** @type {number} */ factor) => () => stage.activePane.zoomBy(factor, stage.aim);
  const wholeOrPupil = () => {
    const pane = stage.activePane;
    if (pane.view.zoom === pane.wholeZoom) stage.frameEye(pane);
    else pane.show(null, 0);
  };
  const automatic = () => (stage.levels = stage.levels ? null : { black: 0, white: 1 });
  /** @param {number} factor */
  const brighten = (factor) => () => {
    const { black, white } = stage.levels ?? stage.sitting.picture?.automatic ?? { black: 0, white: 1 };
    stage.levels = { black, white: Math.min(1, black + (white - black) / factor) };
  };
  const pan = () => editor.chooseTool(editor.tool !== "pan" ? "pan" : editor.onFace ? "centre" : "ellipse");
  return {
    title: "View",
    columns: 2,
    commands: [
      { name: "Zoom out", keys: ["-"], repeats: true, run: zoom(1 / 1.4) },
      { name: "Zoom in", keys: ["+", "="], repeats: true, run: zoom(1.4) },
      { name: "Whole / pupil", keys: ["0"], run: wholeOrPupil },
      { name: "Pan", keys: ["M"], run: pan, isOn: () => editor.tool === "pan" },
      { name: "Loupe", keys: ["U"], run: () => (stage.loupe = !stage.loupe), isOn: () => stage.loupe },
      { name: "Hide lines", keys: ["Space"], run: () => (stage.overlayHidden = true), release: () => (stage.overlayHidden = false) },
      { name: "Auto contrast", keys: ["A"], run: automatic, isOn: () => !stage.levels },
      { name: "Sharp pixels", keys: ["9"], run: () => (stage.smooth = !stage.smooth), isOn: () => !stage.smooth },
      { name: "Darker", keys: ["7"], repeats: true, run: brighten(1 / 1.25) },
      { name: "Brighter", keys: ["8"], repeats: true, run: brighten(1.25) },
    ],
  };
}
