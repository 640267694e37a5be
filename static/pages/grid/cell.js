/** One frame in the grid: its picture, its shapes, and three lines about it. */
import { DATASET } from "../../lib/api.js";
import { create, joined, percent } from "../../lib/dom.js";

const REVIEW_STATES = { again: "in the queue again", second: "awaits a second opinion", disputed: "disputed" };
const [UPRIGHT_CROSS, DIAGONAL_CROSS] = ["m-3 0h6m-3-3v6", "m-2-2 4 4m0-4-4 4"];

/** @param {string} tag @param {Record<string, string>} attributes @param {Element[]} children */
function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** @param {Overlay} overlay */
function drawOverlay({ is_second: isSecond, outlines, centre }) {
  const shapes = outlines.map((points) => svg("polygon", { points }));
  if (centre) shapes.push(svg("path", { d: `M${centre.join(" ")} ${isSecond ? DIAGONAL_CROSS : UPRIGHT_CROSS}` }));
  return svg("g", { class: isSecond ? "second" : "first" }, ...shapes);
}

/** @param {FrameSummary} frame */
function originOf({ source, labeller, reviewed, confidence }) {
  if (source) return `${reviewed ? "✓ " : ""}${source}${labeller ? ` by ${labeller}` : ""}`;
  return confidence === null ? "unlabelled" : `proposed, ${percent(confidence)}`;
}

/** @param {FrameSummary} frame */
export function createCell(frame) {
  const { id, path, index, time, errand, twin, view: [x, y, side] } = frame;
  const name = `${index || time !== null ? `#${index} ` : ""}${path.split("/").at(-1)}`;
  const remark = errand ? REVIEW_STATES[errand] : frame.reason?.replace(/^the /, "");
  const image = svg("image", { width: "100", height: "100" });
  const checkbox = create("input", { type: "checkbox", ariaLabel: `Select ${name}` });
  const overlays = frame.shapes.map(drawOverlay);
  const picture = svg("svg", { class: "drawn", viewBox: "0 0 100 100", "aria-hidden": "true" }, image, ...overlays);
  const element = create("div", { className: "cell" }, picture, checkbox,
    create("p", {},
      create("a", { href: `/datasets/${DATASET}/label?frame=${id}`, title: path }, name),
      create("a", { href: `/datasets/${DATASET}/frames/${id}/history`, className: "quiet" }, "history")),
    create("p", { title: originOf(frame) }, create("span", {}, joined(frame.state, originOf(frame)))),
    create("p", { className: remark ? "problem" : "quiet", title: remark ?? "" },
      create("span", {}, remark ?? frame.subject ?? ""),
      twin ? create("a", { href: `?twins=${twin}`, className: "quiet", title: "Its duplicates" }, "duplicates") : ""));
  const thumbnail = `/api/frames/${id}/thumbnail?x=${x}&y=${y}&side=${side}`;
  const loadImage = () => image.hasAttribute("href") || image.setAttribute("href", thumbnail);
  return { id, element, checkbox, loadImage };
}
