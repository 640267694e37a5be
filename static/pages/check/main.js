/** The page on which a random sample of the proposals is checked. */
import { bindKeys, commandButton } from "../../lib/commands.js";
import { choose } from "../../lib/dialogs.js";
import { byId, counted, setText } from "../../lib/dom.js";
import { notify, notifyFailure } from "../../lib/notices.js";
import { TileGrid } from "../sheet/tile-grid.js";
import { SpotCheck } from "./spot-check.js";

const WAITING_POLL_MS = 3000;
const grid = new TileGrid(byId("sheet"), show);
const check = new SpotCheck(show);
const bound = /** @type {HTMLSelectElement} */ (byId("bound"));
let shownTiles = check.tiles;

/** After a refusal, show where the check really stands. @param {() => unknown} action */
const attempt = (action) => async () => {
  try {
    return !check.isBusy && (await action());
  } catch (error) {
    notifyFailure(error);
    return check.refresh().then(() => false, notifyFailure);
  }
};

async function start() {
  const question = "Give up this spot check and its bound? Each new attempt needs a larger sample.";
  const shown = check.status?.id;
  await check.refresh();
  const { id, caution } = check.status ?? {};
  if (id !== shown) return true; // A colleague has started one meanwhile.
  const objection = [caution, id && question].filter(Boolean).join(" ");
  const answers = { Y: id ? "Start again" : "Start all the same" };
  return objection && !(await choose(objection, answers)) ? false : check.start();
}

async function correct() {
  const frames = await check.queueCorrections();
  if (frames.length) location.assign("label");
  else notify("No marked frame waits to be corrected.");
}

/** @type {Record<string, Command>} */
const commands = {
  confirm: { name: "The rest are right", keys: ["Enter"], run: attempt(enter), primary: true, movesOn: true },
  undo: { name: "Undo", keys: ["Z", "Ctrl+Z"], run: attempt(() => check.undo()) },
  correct: { name: "Correct the marked", keys: ["C"], run: attempt(correct) },
  start: { name: "Start again", keys: ["N"], run: attempt(start) },
};
const firstStart = { ...commands.confirm, name: "Start the spot check" };
const offers = [firstStart, commands.correct, commands.start].map((each) => commandButton(each, show));

function enter() {
  if (check.status?.sheets.length) return check.confirm();
  return check.status?.proposals && !check.status.id ? start() : check.refresh();
}

function show() {
  const { status, tiles, error, isBusy } = check;
  if (tiles !== shownTiles) grid.show([...(shownTiles = tiles).values()]);
  grid.showMarks();
  const marks = grid.tiles.filter((tile) => tile.isWrong).length;
  const unsaved = marks ? `${counted(marks, "mark")} not saved yet` : "✓ All saved";
  const saving = isBusy ? "Loading…" : unsaved;
  setText("saving", error ? `${error} Trying again; nothing is lost.` : saving, Boolean(error));
  if (!status) return;
  for (const part of /** @type {const} */ (["headline", "basis", "remaining"])) setText(part, status[part]);
  setText("doubtful", status.doubtful ? `Doubtful, and best done first: ${status.doubtful.toLocaleString("en")}` : "");
  setText("caution", status.caution, true);
  const mustStart = status.proposals > 0 && status.frames_to_check === null;
  const applies = [mustStart && !status.id, status.to_correct, mustStart && status.id];
  offers.forEach((button, i) => (button.hidden = !applies[i]));
}

const all = [commands.confirm, ...grid.commands([commands.undo, commands.correct, commands.start])];
bindKeys(all, show);
byId("keys").prepend(...all.map((command) => commandButton(command, show)));
byId("next").append(...offers);
bound.addEventListener("change", () => {
  const query = new URLSearchParams(location.search);
  query.set("bound", bound.value);
  location.replace(`?${query}`);
});
setInterval(() => check.status?.caution && !check.tiles.size && attempt(check.refresh)(), WAITING_POLL_MS);
check.refresh().catch((error) => setText("headline", error.message, true));
