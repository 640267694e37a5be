/** One frame in the grid: its picture, its shapes, and three lines about it. */
import { make } from "../../lib/dom.js";

/** @type {Record<string, string>} */
const ERRANDS = { again: "in the queue again", second: "awaits a second opinion", disputed: "disputed" };

/** @param {string} tag @param {Record<string, string>} attributes @param {Element[]} children */
function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** @param {Overlay} shape */
function drawn({ is_second: isSecond, outlines, centre }) {
  const mark = centre ? [svg("path", { d: `M${centre.join(" ")} ${isSecond ? "m-2-2 4 4m0-4-4 4" : "m-3 0h6m-3-3v6"}` })] : [];
  return svg("g", { class: isSecond ? "second" : "first" }, ...outlines.map((points) => svg("polygon", { points })), ...mark);
}

/** @param {string} dataset @param {FrameSummary} frame */
export function makeCell(dataset, frame) {
  const { id, path, index, time, subject, state, source, labeller, reviewed, errand, confidence, twin, reason, view: [x, y, side] } = frame;
  const image = svg("image", { width: "100", height: "100" });
  const name = `${index || time !== null ? `#${index} ` : ""}${path.split("/").at(-1)}`;
  const sure = confidence === null ? "unlabelled" : `proposed, ${Math.round(100 * confidence)}%`;
  const origin = source ? `${reviewed ? "✓ " : ""}${source}${labeller ? ` by ${labeller}` : ""}` : sure;
  const remark = (errand && ERRANDS[errand]) ?? reason?.replace(/^the /, "");
  const box = make("input", { type: "checkbox", ariaLabel: `Select ${name}` });
  const element = make(
    "div",
    { className: "cell" },
    svg("svg", { class: "drawn", viewBox: "0 0 100 100", "aria-hidden": "true" }, image, ...frame.shapes.map(drawn)),
    box,
    make("p", {},
      make("a", { href: `/datasets/${dataset}/label?frame=${id}`, title: path }, name),
      make("a", { href: `/datasets/${dataset}/frames/${id}/history`, className: "quiet" }, "history")),
    make("p", { title: origin }, make("span", {}, [state, origin].filter(Boolean).join(" · "))),
    make("p", { className: remark ? "problem" : "quiet", title: remark ?? "" },
      make("span", {}, remark ?? subject ?? ""),
      twin ? make("a", { href: `?twins=${twin}`, className: "quiet", title: "Its duplicates" }, "twins") : ""),
  );
  const load = () => image.hasAttribute("href") || image.setAttribute("href", `/api/frames/${id}/thumbnail?x=${x}&y=${y}&side=${side}`);
  return { id, element, box, load };
}
