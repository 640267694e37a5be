/** Regions: boxes of whole pixels, as left, top, width and height. Their edges lie between pixels. */
import { clamp } from "./geometry.js";

/** @param {Region} region @returns {Point[]} clockwise from the top left */
export function cornersOf([left, top, width, height]) {
  const [x, y] = [left - 0.5, top - 0.5];
  return [[x, y], [x + width, y], [x + width, y + height], [x, y + height]];
}

/** @param {Region} region @returns {Point} */
export const middleOf = ([left, top, width, height]) => [left + (width - 1) / 2, top + (height - 1) / 2];

/** @param {Region} region @param {Point} point */
export function holds(region, [x, y]) {
  const [across, down] = middleOf(region);
  return Math.abs(x - across) <= region[2] / 2 && Math.abs(y - down) <= region[3] / 2;
}

/** @param {Region} region @param {Size} frame */
export const fitsIn = ([left, top, width, height], frame) => (
  left + width <= frame.width && top + height <= frame.height
);

/** Return the region between two corners, as far as it is in the frame.
 * @param {Point} one @param {Point} other @param {Size} frame @returns {Region} */
export function between(one, other, frame) {
  const [[left, right], [top, bottom]] = [frame.width, frame.height].map((side, axis) => (
    [one, other].map((point) => clamp(Math.round(point[axis] + 0.5), 0, side)).sort((a, b) => a - b)
  ));
  return [left, top, right - left, bottom - top];
}

/** Move it, no further than to the frame's edge.
 * @param {Region} region @param {Point} by @param {Size} frame @returns {Region} */
export function shifted([left, top, width, height], [dx, dy], frame) {
  const along = (/** @type {number} */ start, /** @type {number} */ room) => clamp(Math.round(start), 0, room);
  return [along(left + dx, frame.width - width), along(top + dy, frame.height - height), width, height];
}
