import assert from "node:assert/strict";
import { test } from "node:test";
import { centreOf, circle, contains, distance, fitEdge, fromAxes } from "../../static/shapes/geometry.js";
import { insertionIndex, mean, normalised, outline, toAxes } from "../../static/shapes/geometry.js";
import { assertNear, property } from "./random.js";

/** Measure how far out a point is: 0 at the centre, 1 on the edge. */
function reach(ellipse, point) {
  const [along, across] = toAxes(ellipse, point);
  return Math.hypot(along / ellipse.rx, across / ellipse.ry);
}

test("an angle turns clockwise on screen", () => {
  assertNear(fromAxes({ cx: 10, cy: 20, rx: 5, ry: 2, angle: 90 }, [5, 0]), [10, 25]);
});

property("going to an ellipse's axes and back returns the point", (random) => {
  const [ellipse, point] = [random.ellipse(), random.point()];
  assertNear(fromAxes(ellipse, toAxes(ellipse, point)), point);
  assertNear(Math.hypot(...toAxes(ellipse, point)), distance(point, centreOf(ellipse)));
});

property("an ellipse contains a slightly smaller outline, and none of a slightly larger one", (random) => {
  const ellipse = random.ellipse();
  const grown = (factor) => outline({ ...ellipse, rx: ellipse.rx * factor, ry: ellipse.ry * factor }, 12);
  assert.ok(grown(0.99).every((point) => contains(ellipse, point)));
  assert.ok(!grown(1.01).some((point) => contains(ellipse, point)));
  assertNear(mean(grown(1)), centreOf(ellipse));
});

property("normalising keeps the outline, with an angle from 0 to 360", (random) => {
  const ellipse = { ...random.ellipse(), angle: random.number(-1000, 1000) };
  assert.ok(normalised(ellipse).angle >= 0 && normalised(ellipse).angle < 360);
  assertNear(outline(normalised(ellipse), 8), outline(ellipse, 8));
});

property("three or four points of a circle give that circle", (random) => {
  const truth = circle(random.point(), random.number(2, 80));
  for (const count of [3, 4]) assertNear(fitEdge(outline(truth, 7).slice(0, count)), truth);
});

property("five points on half of an ellipse give the whole of it", (random) => {
  const truth = random.ellipse();
  const fitted = fitEdge(outline(truth, 8).slice(0, 5));
  for (const point of outline(truth, 16)) assertNear(reach(fitted, point), 1, 1e-5);
});

property("any points give a finite ellipse or none", (random) => {
  const fitted = fitEdge(random.points());
  assert.ok(fitted === null || (Object.values(fitted).every(Number.isFinite) && fitted.rx > 0 && fitted.ry > 0));
});

test("too few points, points in a line and one point repeated give no ellipse", () => {
  const line = [0, 1, 2, 3, 4].map((i) => [i, 2 * i]);
  const repeated = [[1, 1], [1, 1], [1, 1]];
  for (const points of [[], line.slice(0, 2), line.slice(0, 3), line, repeated]) assert.equal(fitEdge(points), null);
});

property("a point in the middle of a polygon's side is inserted into that side", (random) => {
  const polygon = outline(random.ellipse(), 8);
  const side = Math.floor(random.number(0, 8));
  assert.equal(insertionIndex(polygon, mean([polygon[side], polygon[(side + 1) % 8]])), side + 1);
});
