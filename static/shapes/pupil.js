/** A pupil is a state and named parts. The server's table of parts says which there are, and of what type. */
import { centreOf, centroid, distance, mean } from "./geometry.js";
import { SHAPE_TYPES } from "./shape-types.js";

/** The name of each part's shape type, by the part's name. @type {Record<string, string>} */
export const PARTS = Object.fromEntries(JSON.parse(document.body.dataset.parts ?? ""));
/** The centre, the ellipse and the contour describe one thing, and change together. Any other part stands alone. */
export const EXTRA_PARTS = Object.keys(PARTS).filter((name) => !["centre", "ellipse", "contour"].includes(name));

/** @type {Pupil} */
export const NO_PUPIL = { state: null, centre: null, ellipse: null, contour: null };

/** @param {Record<string, any>} pupil @param {string} name */
export const shapeOf = (pupil, name) => pupil[name] ?? null;

/** List the parts that a pupil has. @param {Pupil} pupil */
export function partsOf(pupil, names = Object.keys(PARTS)) {
  const parts = names.map((name) => ({ name, type: SHAPE_TYPES[PARTS[name]], shape: shapeOf(pupil, name) }));
  return parts.filter((part) => part.shape);
}

/** Say why it is no label, before its frame has gone. @param {Pupil} pupil @param {Size} frame */
export function faultOf(pupil, frame) {
  const faults = partsOf(pupil).map(({ name, type, shape }) => type.fault(shape, name, frame));
  const lacksPupil = pupil.state === "open" ? !position(pupil) : !pupil.state && !faults.length;
  if (lacksPupil) return "Place the pupil, or mark the eye closed or hidden.";
  return faults.findLast(Boolean) ?? "";
}

/** @param {Pupil | undefined} first @param {Pupil | undefined} second */
export function isSamePupil(first, second) {
  if (first === second || !first || !second) return first === second;
  const fields = ["state", ...Object.keys(PARTS)];
  return fields.every((name) => canonical(shapeOf(first, name)) === canonical(shapeOf(second, name)));
}

/** Write a shape so that the order of an ellipse's fields makes no difference. @param {unknown} shape */
const canonical = (shape) => JSON.stringify(shape, ["cx", "cy", "rx", "ry", "angle"]);

/** @param {Pupil} pupil */
export function position({ centre, ellipse, contour }) {
  if (centre) return centre;
  if (ellipse) return centreOf(ellipse);
  return contour ? centroid(contour) : null;
}

/** @param {Pupil} pupil */
export function radius({ ellipse, contour }) {
  if (ellipse) return Math.max(ellipse.rx, ellipse.ry);
  if (!contour) return null;
  const middle = mean(contour);
  return contour.reduce((most, point) => Math.max(most, distance(point, middle)), 1);
}

/** Take the pupil out of each eye's draft, label or proposal.
 * @param {ByEye<{ pupil: Pupil }>} eyes @returns {ByEye<Pupil>} */
export const pupilsOf = (eyes) => Object.fromEntries(Object.entries(eyes).map(([eye, { pupil }]) => [eye, pupil]));
