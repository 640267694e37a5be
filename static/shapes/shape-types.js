/** The types of shape. Each can move, check and draw itself and offer handles, so nothing else tells them apart. */
import { RADIANS, centreOf, distance, fromAxes, normalised, outline, plus, toAxes } from "./geometry.js";

const FAR_OUTSIDE = "The shape lies far outside the frame.";
const SMALLEST_CROP = 32; // pixels; on a smaller frame, a model's proposal may lie this far out
const KNOB_REACH = 22; // CSS pixels beyond the ellipse

/** @type {ShapeType<Point>} */
const point = {
  moved: plus,
  fault(at, _, { width, height }) {
    const limit = 1.5 * Math.max(width, height, SMALLEST_CROP);
    return distance(at, [width / 2, height / 2]) > limit ? FAR_OUTSIDE : "";
  },
  handles: (at) => [{ at, moved: (by) => plus(at, by) }],
  draw: (painter, at, colour) => painter.cross(at, 0, 6, colour),
  drawAlternative: (painter, at) => painter.cross(at, 3, 9),
};

/** @type {ShapeType<Point[]>} */
const points = {
  moved: (list, by) => list.map((at) => plus(at, by)),
  fault: (list, name, frame) => (list.some((at) => point.fault(at, name, frame)) ? FAR_OUTSIDE : ""),
  handles: (list) => list.map((at, i) => ({ at, marker: "dot", moved: (by) => list.with(i, plus(at, by)) })),
  draw: (painter, list, colour) => list.forEach((at) => point.draw(painter, at, colour)),
  drawAlternative: (painter, list) => list.forEach((at) => painter.marker(at, "dot")),
};

/** @type {ShapeType<Point[]>} */
const polygon = {
  ...points,
  fault(list, name, frame) {
    return list.length < 3 ? `A ${name} needs three points. Add some, or remove it.` : points.fault(list, name, frame);
  },
  draw: (painter, list, colour) => painter.polygon(list, colour),
};

/** @type {ShapeType<Ellipse>} */
const ellipse = {
  moved: (shape, [dx, dy]) => ({ ...shape, cx: shape.cx + dx, cy: shape.cy + dy }),
  fault(shape, name, frame) {
    const isVast = Math.max(shape.rx, shape.ry) > 2 * Math.max(frame.width, frame.height);
    return isVast ? FAR_OUTSIDE : point.fault(centreOf(shape), name, frame);
  },
  handles: (shape, zoom) => [
    ellipseHandle(shape, "rx", [shape.rx, 0]),
    ellipseHandle(shape, "rx", [-shape.rx, 0]),
    ellipseHandle(shape, "ry", [0, shape.ry]),
    ellipseHandle(shape, "ry", [0, -shape.ry]),
    ellipseHandle(shape, "angle", [shape.rx + KNOB_REACH / zoom, 0]),
  ],
  draw: (painter, shape, colour) => painter.ellipse(shape, colour),
  drawAlternative: (painter, shape) => points.drawAlternative(painter, outline(shape, 24)),
};

/** @param {Ellipse} shape @param {"rx" | "ry" | "angle"} field @param {Point} onAxes @returns {Handle<Ellipse>} */
function ellipseHandle(shape, field, onAxes) {
  const at = fromAxes(shape, onAxes);
  const moved = (/** @type {Point} */ by) => {
    const [x, y] = toAxes(shape, plus(at, by));
    const values = { rx: Math.abs(x), ry: Math.abs(y), angle: shape.angle + Math.atan2(y, x) / RADIANS };
    return normalised({ ...shape, [field]: values[field] });
  };
  return { at, marker: field === "angle" ? "knob" : "square", moved };
}

/** @type {Record<string, ShapeType>} */
export const SHAPE_TYPES = { point, points, polygon, ellipse };
