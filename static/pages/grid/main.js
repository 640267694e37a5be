/** The grid of all frames: its filter, which is its address, and its selection. */
import { describe } from "../../lib/api.js";
import { byId, counted, make, say } from "../../lib/dom.js";
import { edit } from "../../lib/edits.js";
import { Cells } from "./cells.js";

const { dataset = "" } = byId("window").dataset;
const [filters, editing, exporting] = /** @type {HTMLFormElement[]} */ (["filters", "edit", "export"].map((id) => byId(id)));
const [action, value] = /** @type {[HTMLSelectElement, HTMLInputElement]} */ ([...editing.elements]);
const complain = (/** @type {unknown} */ error) => say(byId("outcome"), describe(error), true);
const cells = new Cells(byId("window"), byId("grid"), show, complain);
const query = () => location.search.slice(1);

/** With `isAll`, the frames that are not selected. @type {Set<number>} */
const marked = new Set();
let [isAll, anchor] = [false, 0];

function show() {
  for (const cell of cells.shown.values()) cell.box.checked = marked.has(cell.id) !== isAll;
  const selected = isAll ? (cells.count ?? 0) - marked.size : marked.size;
  say(byId("count"), cells.count === null ? "Counting…" : `${counted(cells.count, "frame")}${selected ? `, ${selected.toLocaleString("en")} selected` : ""}`);
  say(byId("all"), selected ? "Select none" : "Select all");
  editing.hidden = !selected;
  byId("review").setAttribute("href", `/datasets/${dataset}/label?${new URLSearchParams({ review: query() })}`);
}

function load() {
  marked.clear();
  isAll = false;
  cells.load(query());
  show();
}

/** @param {object | number} change */
async function apply(change) {
  byId("tools").inert = true;
  try {
    const done = await edit(dataset, change, (message) => say(byId("outcome"), message));
    say(byId("outcome"), done.message);
    byId("undo").hidden = !done.edit;
    byId("undo").onclick = () => done.edit && apply(done.edit);
    load();
  } catch (error) {
    complain(error);
  }
  byId("tools").inert = false;
}

for (const type of ["change", "submit"]) {
  filters.addEventListener(type, (event) => {
    event.preventDefault();
    const fields = new URLSearchParams([...new FormData(filters)].map(([name, text]) => [name, String(text)]).filter(([, text]) => text));
    // The actions on offer differ for the frames that are left out.
    if (fields.has("left_out") !== Boolean(filters.querySelector("[name=left_out][checked]"))) return location.assign(`?${fields}`);
    if (String(fields) !== query()) history.pushState(null, "", `?${fields}`);
    say(byId("outcome"), "");
    load();
  });
}
addEventListener("popstate", () => location.reload());

byId("grid").addEventListener("click", async (event) => {
  const target = /** @type {Element} */ (event.target);
  const place = Number(target.closest(".drawn, input")?.parentElement?.dataset.place);
  const cell = cells.shown.get(place);
  if (!cell) return;
  const wanted = !marked.has(cell.id);
  const [from, ids] = [anchor, [cell.id]];
  anchor = place;
  if (event.shiftKey) ids.push(...(await cells.between(from, place).catch((error) => (complain(error), []))));
  for (const id of ids) marked[wanted ? "add" : "delete"](id);
  show();
});

byId("all").addEventListener("click", () => {
  isAll = editing.hidden === true;
  marked.clear();
  show();
});

action.addEventListener("change", () => {
  value.placeholder = action.selectedOptions[0].dataset.value ?? "";
  value.hidden = !value.placeholder;
});

editing.addEventListener("submit", (event) => {
  event.preventDefault();
  const frames = { filter: query(), [isAll ? "but" : "frames"]: [...marked] };
  if (action.value !== "export") return apply({ action: action.value, value: value.hidden ? "" : value.value, ...frames });
  for (const old of exporting.querySelectorAll(".added")) old.remove();
  for (const [name, text] of Object.entries({ dataset, ...frames })) exporting.append(make("input", { className: "added", name, value: String(text) }));
  exporting.submit();
});

load();
