/** The page on which regions are drawn. Its two text fields hold them, so they can be typed as well. */
import { Pane } from "../../canvas/pane.js";
import { Picture } from "../../canvas/picture.js";
import { DATASET_API, messageOf, post, request } from "../../lib/api.js";
import { byId, setText } from "../../lib/dom.js";
import { distance, indexOfLeast, minus } from "../../shapes/geometry.js";
import { between, cornersOf, holds, middleOf, shifted } from "../../shapes/regions.js";

const GRIP = 10; // CSS pixels
const SMALLEST = 8; // frame pixels; a drag of less is a slip

const drawing = byId("drawing");
const form = /** @type {HTMLFormElement} */ (byId("regions"));
const fields = [...form.querySelectorAll("input")].filter((input) => input.name === "region");
const frameId = Number(drawing.dataset.frameId);
const pane = new Pane(null, draw);
/** @type {Picture | null} */
let picture = null;

/** @param {HTMLInputElement} field @returns {Region | null} */
function regionIn({ value }) {
  const isRegion = /^\s*-?\d+(\s*,\s*-?\d+){3}\s*$/.test(value);
  return isRegion ? /** @type {Region} */ (value.split(",").map(Number)) : null;
}

function draw() {
  pane.show(null);
  pane.draw((painter) => {
    if (picture) painter.image(picture.shown(null), true);
    for (const region of fields.map(regionIn)) {
      if (!region) continue;
      painter.region(region);
      for (const corner of cornersOf(region)) painter.marker(corner, "square");
    }
  }, null);
}

/** Return the field that a drag from this point changes, and how.
 * @param {Point} from @returns {[HTMLInputElement, (to: Point) => Region]} */
function grab(from) {
  const regions = fields.map(regionIn);
  for (const [i, region] of regions.entries()) {
    const corners = region ? cornersOf(region) : [];
    const near = corners.findIndex((corner) => distance(corner, from) * pane.view.zoom <= GRIP);
    if (near >= 0) return [fields[i], (to) => between(corners[(near + 2) % corners.length], to, pane.frame)];
  }
  for (const [i, region] of regions.entries()) {
    if (region && holds(region, from)) return [fields[i], (to) => shifted(region, minus(to, from), pane.frame)];
  }
  // A new box takes an empty field, or else the place of the nearer box.
  const distances = regions.map((region) => (region ? distance(middleOf(region), from) : -1));
  return [fields[indexOfLeast(distances)], (to) => between(from, to, pane.frame)];
}

/** @param {PointerEvent} down */
function followDrag(down) {
  if (down.button !== 0) return;
  const [field, regionAt] = grab(pane.pointAt(down));
  const gesture = new AbortController();
  pane.canvas.setPointerCapture(down.pointerId);
  pane.canvas.addEventListener("lostpointercapture", () => gesture.abort(), { signal: gesture.signal });
  pane.canvas.addEventListener("pointermove", (event) => {
    const region = regionAt(pane.pointAt(event));
    if (Math.min(region[2], region[3]) < SMALLEST) return;
    field.value = region.join(",");
    showChange();
  }, { signal: gesture.signal });
}

function showChange() {
  setText("outcome", "Not saved yet.");
  draw();
}

async function save() {
  const mistyped = fields.find((field) => field.value.trim() && !regionIn(field));
  if (mistyped) throw new Error(`"${mistyped.value}" is no region. Give four whole numbers, as in 0,0,320,240.`);
  const body = { regions: fields.map(regionIn).filter(Boolean), of: new FormData(form).get("of"), frame: frameId };
  const { message } = await post(`${DATASET_API}/regions`, body);
  const page = new DOMParser().parseFromString(await (await request(location.href)).text(), "text/html");
  byId("settings").replaceWith(page.getElementById("settings") ?? "");
  setText("outcome", `Saved. ${message}`);
}

/** @param {unknown} error */
const showError = (error) => setText("outcome", messageOf(error), true);

pane.frame = { width: Number(drawing.dataset.width), height: Number(drawing.dataset.height) };
drawing.append(pane.element);
pane.canvas.addEventListener("pointerdown", followDrag);
form.addEventListener("input", showChange);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  save().catch(showError);
});
byId("clear").addEventListener("click", () => {
  for (const field of fields) field.value = "";
  showChange();
});
Picture.load(frameId).then((loaded) => {
  picture = loaded;
  draw();
}, showError);
