/** Points and ellipses in frame pixels. Angles are degrees, clockwise on screen. */

export const RADIANS = Math.PI / 180;
const SMALLEST_RADIUS = 0.25;
const LARGEST_FIT = 20; // times the points' spread; points nearly in a line give a vast shape, or none

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
/** @param {number[]} values */
export const indexOfLeast = (values) => values.reduce((best, value, i) => (value < values[best] ? i : best), 0);

/** @param {Point} a @param {Point} b */
export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
/** @param {Point} a @param {Point} b @returns {Point} */
export const plus = (a, b) => [a[0] + b[0], a[1] + b[1]];
/** @param {Point} a @param {Point} b @returns {Point} */
export const minus = (a, b) => [a[0] - b[0], a[1] - b[1]];
/** @param {Point} point @param {number} factor @returns {Point} */
export const scaled = ([x, y], factor) => [x * factor, y * factor];
/** @param {Point[]} points */
export const mean = (points) => scaled(points.reduce(plus), 1 / points.length);

/** Find the centre of a polygon's area. Where its loops cancel or it has none, take the mean of its points.
 * @param {Point[]} polygon @returns {Point} */
export function centroid(polygon) {
  const middle = mean(polygon);
  const corners = polygon.map((point) => minus(point, middle));
  let [area, moment] = [0, /** @type {Point} */ ([0, 0])];
  corners.forEach((start, i) => {
    const end = corners[(i + 1) % corners.length];
    const wedge = start[0] * end[1] - end[0] * start[1];
    [area, moment] = [area + wedge, plus(moment, scaled(plus(start, end), wedge))];
  });
  const offset = scaled(moment, 1 / (3 * area));
  return corners.some((corner) => Math.hypot(...corner) > Math.hypot(...offset)) ? plus(middle, offset) : middle;
}

/** @param {Point} point @param {number} degrees @returns {Point} */
function rotated([x, y], degrees) {
  const [cos, sin] = [Math.cos(degrees * RADIANS), Math.sin(degrees * RADIANS)];
  return [x * cos - y * sin, x * sin + y * cos];
}

/** @param {Ellipse} ellipse @returns {Point} */
export const centreOf = (ellipse) => [ellipse.cx, ellipse.cy];
/** @param {Point} centre @param {number} radius @returns {Ellipse} */
export const circle = ([cx, cy], radius) => ({ cx, cy, rx: radius, ry: radius, angle: 0 });
/** @param {Ellipse} ellipse @param {Point} point along the ellipse's axes, from its centre */
export const fromAxes = (ellipse, point) => plus(centreOf(ellipse), rotated(point, ellipse.angle));
/** @param {Ellipse} ellipse @param {Point} point */
export const toAxes = (ellipse, point) => rotated(minus(point, centreOf(ellipse)), -ellipse.angle);

/** Return it with positive radii and an angle from 0 to 360. @param {Ellipse} ellipse @returns {Ellipse} */
export function normalised({ cx, cy, rx, ry, angle }) {
  const wrapped = ((angle % 360) + 360) % 360;
  return { cx, cy, rx: Math.max(rx, SMALLEST_RADIUS), ry: Math.max(ry, SMALLEST_RADIUS), angle: wrapped };
}

/** @param {Ellipse} ellipse @param {Point} point */
export function contains(ellipse, point) {
  const [along, across] = toAxes(ellipse, point);
  return Math.hypot(along / ellipse.rx, across / ellipse.ry) <= 1;
}

/** @param {Ellipse} ellipse @param {number} count */
export function outline(ellipse, count) {
  const angles = Array.from({ length: count }, (_, i) => (2 * Math.PI * i) / count);
  return angles.map((angle) => fromAxes(ellipse, [ellipse.rx * Math.cos(angle), ellipse.ry * Math.sin(angle)]));
}

/** Find the index at which a new point lengthens a polygon least. @param {Point[]} polygon @param {Point} point */
export function insertionIndex(polygon, point) {
  const detours = polygon.map((start, i) => {
    const end = polygon[(i + 1) % polygon.length];
    return distance(start, point) + distance(point, end) - distance(start, end);
  });
  return indexOfLeast(detours) + 1;
}

/** Fit a circle to three or four points of an edge, and an ellipse to five or more if they lie on one.
 * @param {Point[]} points @returns {Ellipse | null} */
export function fitEdge(points) {
  if (points.length < 3) return null;
  const origin = mean(points);
  const size = Math.max(...points.map((point) => distance(point, origin)));
  const unit = points.map((point) => scaled(minus(point, origin), 1 / size));
  // (1 + p) x² + q xy + (1 - p) y² + d x + e y + f = 0, which is a circle where p = q = 0.
  for (const unknowns of points.length >= 5 ? [5, 3] : [3]) {
    const rows = unit.map(([x, y]) => [x, y, 1, x * x - y * y, x * y].slice(0, unknowns));
    const [d, e, f, p = 0, q = 0] = leastSquares(rows, unit.map(([x, y]) => -x * x - y * y));
    const skew = Math.hypot(p, q / 2);
    const determinant = 4 * (1 - skew * skew);
    const [x, y] = [(q * e - 2 * (1 - p) * d) / determinant, (q * d - 2 * (1 + p) * e) / determinant];
    const level = -f - (d * x + e * y) / 2;
    const [rx, ry] = [Math.sqrt(level / (1 + skew)), Math.sqrt(level / (1 - skew))];
    if (rx > 0 && ry < LARGEST_FIT) {
      const angle = (Math.atan2(q / 2, p) / 2 / RADIANS + 180) % 180;
      return { cx: origin[0] + x * size, cy: origin[1] + y * size, rx: rx * size, ry: ry * size, angle };
    }
  }
  return null;
}

/** Solve the normal equations by elimination. @param {number[][]} rows @param {number[]} targets */
function leastSquares(rows, targets) {
  const joined = rows.map((row, k) => [...row, targets[k]]);
  const system = rows[0].map((_, i) => joined[0].map((_, j) => joined.reduce((sum, row) => sum + row[i] * row[j], 0)));
  system.forEach((pivot, i) => {
    for (const row of system.filter((other) => other !== pivot)) {
      const factor = row[i] / pivot[i];
      row.forEach((_, j) => (row[j] -= factor * pivot[j]));
    }
  });
  return system.map((row, i) => row[system.length] / row[i]);
}
