/** The page on which proposals are checked many at a time. */
import { bindKeys, commandButton } from "../../lib/commands.js";
import { byId, counted, setText } from "../../lib/dom.js";
import { keepLeases } from "../../lib/leases.js";
import { notify, notifyOnError, showSaveOutcomes } from "../../lib/notices.js";
import { outbox } from "../../lib/outbox.js";
import { setMark } from "./marks.js";
import { Sheets } from "./sheets.js";

const ROWS = 5;
const grid = byId("sheet");
const { kind, state = "open" } = grid.dataset;
const columns = kind === "face" ? 5 : 10;
const sheets = new Sheets(state, ROWS * columns, showSheet);
const tiles = () => sheets.current ?? [];
let currentIndex = 0;
let linesHidden = false;

function showSheet() {
  currentIndex = 0;
  grid.replaceChildren(...tiles().map((tile) => tile.element));
  const nothing = `No more frames are ${state === "open" ? "proposed with confidence" : "proposed as closed"}.
    Go on one by one, or press Enter to look again once the worker has made more proposals.`;
  if (sheets.current) setText("phase", tiles().length ? "" : nothing);
  else setText("phase", sheets.error ? `${sheets.error} Trying again; nothing is lost.` : "Loading…");
  drawTiles();
  showMarks();
}

function drawTiles(hideLines = linesHidden) {
  linesHidden = hideLines;
  const box = grid.querySelector("canvas")?.getBoundingClientRect();
  if (box) for (const tile of tiles()) tile.draw(box, linesHidden);
}

function showMarks() {
  tiles().forEach(({ element, isWrong, isLost }, i) => {
    element.ariaDisabled = String(isLost);
    element.ariaChecked = String(isWrong);
    element.classList.toggle("current", i === currentIndex);
  });
  const wrong = sheets.tiles.filter((tile) => tile.isWrong).length;
  const accepted = sheets.acceptedCount.toLocaleString("en");
  setText("count", `${counted(sheets.tiles.length - wrong, "frame")} to accept · ${accepted} accepted so far`);
  const marks = wrong ? `${counted(wrong, "mark")} not saved yet` : "✓ All saved";
  setText("saving", outbox.summary() || marks, Boolean(outbox.error));
}

function toggle(index = currentIndex) {
  const tile = tiles()[index];
  if (!tile) return;
  currentIndex = index;
  if (!tile.isLost) notifyOnError(() => setMark(tile.id, !tile.isWrong));
}

/** @param {number} by */
function move(by) {
  if (tiles()[currentIndex + by]) currentIndex += by;
  tiles()[currentIndex]?.element.focus();
}

/** @type {Command[]} */
const commands = [
  { name: "Accept the rest", keys: ["Enter"], run: () => notifyOnError(() => sheets.accept()), primary: true },
  { name: "Wrong", keys: ["X"], run: () => toggle() },
  ...Object.entries({ Left: -1, Up: -columns, Down: columns, Right: 1 }).map(([name, by]) => (
    { name, text: "", keys: [`Arrow${name}`], repeats: true, run: () => move(by) }
  )),
  { name: "Skip the sheet", keys: ["S"], run: () => notifyOnError(() => sheets.skip()) },
  { name: "Undo", keys: ["Z", "Ctrl+Z"], run: () => notifyOnError(() => sheets.undo()) },
  { name: "Hide lines", keys: ["Space"], run: () => drawTiles(true), release: () => drawTiles(false) },
];

bindKeys(commands, showMarks);
byId("keys").prepend(...commands.map((command) => commandButton(command, showMarks)));
grid.addEventListener("click", ({ target }) => {
  toggle(tiles().findIndex((tile) => target instanceof Node && tile.element.contains(target)));
  showMarks();
});
new ResizeObserver(() => drawTiles()).observe(grid);
outbox.watch(showMarks);
showSaveOutcomes((frameId) => location.assign(`label?frame=${frameId}`));
sheets.restart();
keepLeases(() => sheets.heldIds, ({ lost, second, sent_back: sentBack }) => {
  const gone = sheets.giveUp([...lost, ...second]); // A sheet gives no second opinions.
  if (gone) notify(`Gone to somebody else or done meanwhile, and left off this sheet: ${counted(gone, "frame")}.`);
  const count = `${counted(sentBack.length, "frame")} sent back, under One by one`;
  setText("sent-back", sentBack.length ? count : "", true);
  showMarks();
});
