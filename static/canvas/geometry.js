/** Points and ellipses in frame pixels. Angles are degrees, clockwise on screen. */

export const RADIANS = Math.PI / 180;

/** @param {Point} a @param {Point} b */
export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

/** @param {Point} a @param {Point} b @returns {Point} */
export const plus = (a, b) => [a[0] + b[0], a[1] + b[1]];

/** @param {Point} a @param {Point} b @returns {Point} */
export const minus = (a, b) => [a[0] - b[0], a[1] - b[1]];

/** @param {Ellipse} ellipse @returns {Point} */
export const middle = (ellipse) => [ellipse.cx, ellipse.cy];

/** @param {Point} centre @param {number} radius @returns {Ellipse} */
export const circle = ([cx, cy], radius) => ({ cx, cy, rx: radius, ry: radius, angle: 0 });

/** @param {Point} point @param {number} degrees @returns {Point} */
function turned([x, y], degrees) {
  const [cos, sin] = [Math.cos(degrees * RADIANS), Math.sin(degrees * RADIANS)];
  return [x * cos - y * sin, x * sin + y * cos];
}

/** @param {Ellipse} ellipse @param {Point} point along its own axes, from its centre */
export const fromAxes = (ellipse, point) => plus(middle(ellipse), turned(point, ellipse.angle));

/** @param {Ellipse} ellipse @param {Point} point */
export const toAxes = (ellipse, point) => turned(minus(point, middle(ellipse)), -ellipse.angle);

/** @param {Ellipse} ellipse @param {Point} point */
export function contains(ellipse, point) {
  const [along, across] = toAxes(ellipse, point);
  return Math.hypot(along / ellipse.rx, across / ellipse.ry) <= 1;
}

/** @param {Ellipse} ellipse @param {number} count */
export const outline = (ellipse, count) =>
  Array.from({ length: count }, (_, i) => {
    const turn = (2 * Math.PI * i) / count;
    return fromAxes(ellipse, [ellipse.rx * Math.cos(turn), ellipse.ry * Math.sin(turn)]);
  });

/** @param {Point[]} points @returns {Point} */
export function mean(points) {
  const [x, y] = points.reduce(plus);
  return [x / points.length, y / points.length];
}

/** @param {number[]} values */
export const indexOfLeast = (values) => values.reduce((best, value, i) => (value < values[best] ? i : best), 0);

/** The index at which a new point spoils a closed outline least. @param {Point[]} ring @param {Point} point */
export function bestGap(ring, point) {
  const detours = ring.map((start, i) => {
    const end = ring[(i + 1) % ring.length];
    return distance(start, point) + distance(point, end) - distance(start, end);
  });
  return indexOfLeast(detours) + 1;
}

/** A circle through three or four points of an edge; an ellipse through five or more, if they lie on one.
 * @param {Point[]} points @returns {Ellipse | null} */
export function fitEdge(points) {
  if (points.length < 3) return null;
  const origin = mean(points);
  const size = Math.max(...points.map((point) => distance(point, origin)));
  const unit = points.map((point) => minus(point, origin).map((value) => value / size));
  // (1 + p) x² + q xy + (1 - p) y² + d x + e y + f = 0, which is a circle where p = q = 0.
  for (const unknowns of points.length >= 5 ? [5, 3] : [3]) {
    const rows = unit.map(([x, y]) => [x, y, 1, x * x - y * y, x * y].slice(0, unknowns));
    const [d, e, f, p = 0, q = 0] = leastSquares(rows, unit.map(([x, y]) => -x * x - y * y));
    const skew = Math.hypot(p, q / 2);
    const determinant = 4 * (1 - skew * skew);
    const [x, y] = [(q * e - 2 * (1 - p) * d) / determinant, (q * d - 2 * (1 + p) * e) / determinant];
    const level = -f - (d * x + e * y) / 2;
    const [rx, ry] = [Math.sqrt(level / (1 + skew)), Math.sqrt(level / (1 - skew))];
    // Points nearly in a line give a vast shape, or none.
    if (rx > 0 && ry < 20) {
      const angle = (Math.atan2(q / 2, p) / 2 / RADIANS + 180) % 180;
      return { cx: origin[0] + x * size, cy: origin[1] + y * size, rx: rx * size, ry: ry * size, angle };
    }
  }
  return null;
}

/** Solves the normal equations by elimination. @param {number[][]} rows @param {number[]} targets */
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
