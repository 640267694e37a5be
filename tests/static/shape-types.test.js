import assert from "node:assert/strict";
import { test } from "node:test";
import { outline, plus, scaled } from "../../static/shapes/geometry.js";
import { SHAPE_TYPES } from "../../static/shapes/shape-types.js";
import { assertNear, property } from "./random.js";

const FRAME = { width: 200, height: 160 };

for (const [name, type] of Object.entries(SHAPE_TYPES)) {
  property(`${name}: moving takes every handle along, can be reversed, and leaves the original`, (random) => {
    const [shape, by] = [random[name](), random.point()];
    const copy = structuredClone(shape);
    const moved = type.moved(shape, by);
    assertNear(type.handles(moved, 2).map(({ at }) => at), type.handles(shape, 2).map(({ at }) => plus(at, by)));
    assertNear(type.moved(moved, scaled(by, -1)), shape);
    assert.deepEqual(shape, copy);
  });

  property(`${name}: a handle that is not moved changes nothing`, (random) => {
    const shape = random[name]();
    for (const handle of type.handles(shape, 2)) assertNear(handle.moved([0, 0]), shape);
  });

  property(`${name}: it may hang over the frame's edge, but not lie far away`, (random) => {
    const shape = random[name]();
    assert.equal(type.fault(type.moved(shape, [-100, 0]), "part", FRAME), "");
    assert.match(type.fault(type.moved(shape, [0, 500]), "part", FRAME), /far outside/);
  });
}

property("a polygon's handle moves its own point alone", (random) => {
  const [polygon, by] = [random.polygon(), random.point()];
  const [first, second, ...rest] = polygon;
  assert.deepEqual(SHAPE_TYPES.polygon.handles(polygon, 1)[1].moved(by), [first, plus(second, by), ...rest]);
});

test("an ellipse's handles set one radius or the angle, and a radius stays positive", () => {
  const ellipse = { cx: 100, cy: 80, rx: 20, ry: 12, angle: 0 };
  const [right, left, bottom, , knob] = SHAPE_TYPES.ellipse.handles(ellipse, 2);
  assertNear(left.moved([-5, 3]), { ...ellipse, rx: 25 });
  assertNear(bottom.moved([3, -2]), { ...ellipse, ry: 10 });
  assertNear(knob.moved([0, -31]), { ...ellipse, angle: 315 });
  assert.equal(right.moved([-20, 0]).rx, 0.25);
});

test("a polygon needs three points and an ellipse a sane size, but one point is enough for points", () => {
  const ellipse = { cx: 100, cy: 80, rx: 401, ry: 12, angle: 0 };
  const two = outline({ ...ellipse, rx: 12 }, 2);
  assert.match(SHAPE_TYPES.polygon.fault(two, "contour", FRAME), /A contour needs three points/);
  assert.equal(SHAPE_TYPES.points.fault(two.slice(1), "glints", FRAME), "");
  assert.match(SHAPE_TYPES.ellipse.fault(ellipse, "ellipse", FRAME), /far outside/);
});
