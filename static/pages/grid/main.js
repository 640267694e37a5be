/** The grid of all frames: its filter, which is its address, and its selection. */
import { DATASET, editFrames, messageOf, request } from "../../lib/api.js";
import { byId, counted, create, setText } from "../../lib/dom.js";
import { Cells } from "./cells.js";

const [filters, editing, exporting] = /** @type {HTMLFormElement[]} */ (["filters", "edit", "export"].map(byId));
const [action, value] = /** @type {[HTMLSelectElement, HTMLInputElement]} */ ([...editing.elements]);
const showError = (/** @type {unknown} */ error) => setText("outcome", messageOf(error), true);
const cells = new Cells(show, showError);
const query = () => location.search.slice(1);

/** The frames that are selected or, with `isAll`, those that are not. @type {Set<number>} */
const toggled = new Set();
let isAll = false;
let anchor = 0; // the index last clicked

function show() {
  for (const cell of cells.shown.values()) cell.checkbox.checked = toggled.has(cell.id) !== isAll;
  const selected = isAll ? (cells.count ?? 0) - toggled.size : toggled.size;
  const selection = selected ? `, ${selected.toLocaleString("en")} selected` : "";
  setText("count", cells.count === null ? "Counting…" : counted(cells.count, "frame") + selection);
  setText("all", selected ? "Select none" : "Select all");
  editing.hidden = !selected;
  byId("review").setAttribute("href", `/datasets/${DATASET}/label?${new URLSearchParams({ review: query() })}`);
}

function load() {
  toggled.clear();
  isAll = false;
  cells.load(query());
  show();
}

/** Renew what the filters offer, which an edit may have changed. */
async function renewFilters() {
  const address = location.href;
  const text = await request(address).then((page) => page.text(), () => "");
  const fresh = new DOMParser().parseFromString(text, "text/html").getElementById("filters");
  if (fresh && address === location.href) filters.replaceChildren(...fresh.childNodes);
}

/** @param {object | number} change */
async function apply(change) {
  byId("tools").inert = true;
  try {
    const done = await editFrames(change, (message) => setText("outcome", message));
    setText("outcome", done.message);
    byId("undo").hidden = !done.edit;
    byId("undo").onclick = () => done.edit && apply(done.edit);
    load();
    renewFilters();
  } catch (error) {
    showError(error);
  }
  byId("tools").inert = false;
}

for (const type of ["change", "submit"]) {
  filters.addEventListener(type, (event) => {
    event.preventDefault();
    const filled = [...new FormData(filters)].filter(([, text]) => text);
    const fields = new URLSearchParams(/** @type {string[][]} */ (filled));
    // The actions on offer differ for the frames that are left out.
    if (fields.has("left_out") !== filters.left_out.defaultChecked) return location.assign(`?${fields}`);
    if (String(fields) !== query()) history.pushState(null, "", `?${fields}`);
    setText("outcome", "");
    load();
  });
}
addEventListener("popstate", () => location.reload());

byId("grid").addEventListener("click", async (event) => {
  const target = /** @type {Element} */ (event.target);
  const index = Number(target.closest(".drawn, input")?.parentElement?.dataset.index);
  const cell = cells.shown.get(index);
  if (!cell) return;
  const wasToggled = toggled.has(cell.id);
  const range = event.shiftKey ? cells.idsBetween(anchor, index).catch(showError) : null;
  anchor = index;
  for (const id of (await range) ?? [cell.id]) {
    if (wasToggled) toggled.delete(id);
    else toggled.add(id);
  }
  show();
});

byId("all").addEventListener("click", () => {
  isAll = editing.hidden === true;
  toggled.clear();
  show();
});

action.addEventListener("change", () => {
  value.placeholder = action.selectedOptions[0].dataset.value ?? "";
  value.hidden = !value.placeholder;
});

editing.addEventListener("submit", (event) => {
  event.preventDefault();
  const frames = { filter: query(), [isAll ? "but" : "frames"]: [...toggled] };
  const change = { action: action.value, value: value.hidden ? "" : value.value };
  if (change.action !== "export") return apply({ ...change, ...frames });
  for (const old of exporting.querySelectorAll(".added")) old.remove();
  for (const [name, text] of Object.entries({ dataset: DATASET, ...frames })) {
    exporting.append(create("input", { className: "added", name, value: String(text) }));
  }
  exporting.submit();
});

load();
