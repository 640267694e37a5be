/** The page on which proposals are checked many at a time. */
import { bindKeys, commandButton } from "../../lib/commands.js";
import { byId, counted, setText } from "../../lib/dom.js";
import { keepLeases } from "../../lib/leases.js";
import { notify, notifyOnError, showSaveOutcomes } from "../../lib/notices.js";
import { outbox } from "../../lib/outbox.js";
import { Sheets } from "./sheets.js";
import { TileGrid } from "./tile-grid.js";

const grid = new TileGrid(byId("sheet"), showMarks);
const { state = "open" } = grid.element.dataset;
const sheets = new Sheets(state, grid.size, showSheet);

function showSheet() {
  const nothing = `No more frames are ${state === "open" ? "proposed with confidence" : "proposed as closed"}.
    Go on one by one, or press Enter to look again once the worker has made more proposals.`;
  if (sheets.current) setText("phase", sheets.current.length ? "" : nothing);
  else setText("phase", sheets.error ? `${sheets.error} Trying again; nothing is lost.` : "Loading…");
  grid.show(sheets.current ?? []);
  showMarks();
}

function showMarks() {
  grid.showMarks();
  const wrong = sheets.tiles.filter((tile) => tile.isWrong).length;
  const accepted = sheets.acceptedCount.toLocaleString("en");
  setText("count", `${counted(sheets.tiles.length - wrong, "frame")} to accept · ${accepted} accepted so far`);
  const marks = wrong ? `${counted(wrong, "mark")} not saved yet` : "✓ All saved";
  setText("saving", outbox.summary() || marks, Boolean(outbox.error));
}

/** @type {Command[]} */
const commands = [
  { name: "Accept the rest", keys: ["Enter"], run: () => notifyOnError(() => sheets.accept()), primary: true },
  ...grid.commands([
    { name: "Skip the sheet", keys: ["S"], run: () => notifyOnError(() => sheets.skip()) },
    { name: "Undo", keys: ["Z", "Ctrl+Z"], run: () => notifyOnError(() => sheets.undo()) },
  ]),
];

bindKeys(commands, showMarks);
byId("keys").prepend(...commands.map((command) => commandButton(command, showMarks)));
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
