/** The page on which proposals are checked many at a time. */
import { describe } from "../../lib/api.js";
import { bindKeys, commandButton } from "../../lib/commands.js";
import { byId, counted, say } from "../../lib/dom.js";
import { keepHolding } from "../../lib/leases.js";
import { notify, showReturnedSaves } from "../../lib/notices.js";
import { outbox } from "../../lib/outbox.js";
import { Sheets } from "./sheets.js";

const ROWS = 5;
const grid = byId("sheet");
const { dataset = "", kind, state = "open" } = grid.dataset;
const columns = kind === "face" ? 5 : 10;
const sheets = new Sheets(dataset, state, ROWS * columns, showSheet);
const tiles = () => sheets.current?.tiles ?? [];

let current = 0;
let withOverlay = true;

function showSheet() {
  current = 0;
  grid.replaceChildren(...tiles().map((tile) => tile.element));
  const nothing = `No more frames are ${state === "open" ? "proposed with confidence" : "proposed as closed"}.
    Go on one by one, or press Enter to look again once the worker has made more proposals.`;
  const loading = sheets.trouble ? `${sheets.trouble} Trying again; nothing is lost.` : "Loading…";
  say(byId("phase"), !sheets.current ? loading : tiles().length ? "" : nothing);
  drawTiles();
  showMarks();
}

function drawTiles() {
  const box = grid.querySelector("canvas")?.getBoundingClientRect();
  if (box) for (const tile of tiles()) tile.draw(box.width, box.height, withOverlay);
}

function showMarks() {
  tiles().forEach(({ element, wrong }, i) => {
    element.ariaChecked = String(wrong);
    element.classList.toggle("current", i === current);
  });
  const right = tiles().filter((tile) => !tile.wrong).length;
  say(byId("count"), `${counted(right, "frame")} to accept · ${sheets.accepted.toLocaleString("en")} accepted so far`);
  const marks = right < tiles().length ? `${counted(tiles().length - right, "mark")} not saved yet` : "";
  say(byId("saving"), outbox.summary() || marks || "✓ All saved", Boolean(outbox.trouble));
}

function toggle() {
  const tile = tiles().at(current);
  if (tile) tile.wrong = !tile.wrong;
}

/** @param {() => void} action */
const reporting = (action) => () => {
  try {
    action();
  } catch (error) {
    notify(describe(error));
  }
};

/** @param {boolean} shown */
const overlay = (shown) => () => {
  withOverlay = shown;
  drawTiles();
};

/** @type {(name: string, by: number) => import("../../lib/commands.js").Command} */
const move = (name, by) => ({
  name,
  face: "",
  keys: [`Arrow${name}`],
  repeats: true,
  run: () => tiles()[(current += tiles()[current + by] ? by : 0)]?.element.focus(),
});

/** @type {import("../../lib/commands.js").Command[]} */
const commands = [
  { name: "Accept the rest", keys: ["Enter"], run: reporting(() => sheets.accept()), primary: true },
  { name: "Wrong", keys: ["X"], run: toggle },
  ...[move("Left", -1), move("Up", -columns), move("Down", columns), move("Right", 1)],
  { name: "Skip the sheet", keys: ["S"], run: reporting(() => sheets.skip()) },
  { name: "Undo", keys: ["Z", "Ctrl+Z"], run: reporting(() => sheets.undo()) },
  { name: "Hide lines", keys: ["Space"], run: overlay(false), release: overlay(true) },
];

bindKeys(commands, showMarks);
byId("keys").prepend(...commands.map((command) => commandButton(command, showMarks).button));
grid.addEventListener("click", ({ target }) => {
  const clicked = tiles().findIndex((tile) => target instanceof Node && tile.element.contains(target));
  if (clicked < 0) return;
  current = clicked;
  toggle();
  showMarks();
});
new ResizeObserver(drawTiles).observe(grid);
outbox.addEventListener("change", showMarks);
showReturnedSaves(dataset, (frameId) => location.assign(`label?frame=${frameId}`));
sheets.restart();
keepHolding(dataset, () => sheets.held, () => notify("Some of these frames have gone to somebody else meanwhile."));
