/** Draws a frame, and pupils over it in lines thin enough to leave the edge in sight. */
import { RADIANS, centreOf } from "../shapes/geometry.js";
import { EXTRA_PARTS, partsOf } from "../shapes/pupil.js";
import { cornersOf } from "../shapes/regions.js";

export const WHITE = "#ffffff";
const [GREEN, AMBER, BLUE] = ["#5fffc8", "#ffc36b", "#7fc4ff"];
/** @type {Record<string, string>} */
const PART_COLOURS = { centre: GREEN, ellipse: GREEN, contour: AMBER };
const MARKER_COLOURS = { square: GREEN, knob: GREEN, dot: AMBER, chosen: WHITE };
const MARKER_RADII = { square: 3, knob: 4, dot: 2.5, chosen: 6 }; // CSS pixels

/** Converts between a frame's pixels and a canvas's. The centre of the frame's top left pixel is (0, 0). */
export class View {
  /** @param {Point} centre the frame's point in the middle of the box @param {number} zoom CSS pixels per frame pixel
   * @param {number} width of the box, in CSS pixels @param {number} height */
  constructor(centre, zoom, width, height) {
    this.centre = centre;
    this.zoom = zoom;
    this.width = width;
    this.height = height;
  }

  /** @param {Point} point @returns {Point} */
  toBox([x, y]) {
    return [(x - this.centre[0]) * this.zoom + this.width / 2, (y - this.centre[1]) * this.zoom + this.height / 2];
  }

  /** @param {Point} point @returns {Point} */
  toFrame([x, y]) {
    return [(x - this.width / 2) / this.zoom + this.centre[0], (y - this.height / 2) / this.zoom + this.centre[1]];
  }
}

export class Painter {
  /** @param {CanvasRenderingContext2D} context in CSS pixels @param {View} view */
  constructor(context, view) {
    this.context = context;
    this.view = view;
  }

  /** @param {HTMLCanvasElement} image of the whole frame @param {boolean} smooth
   * @param {Size} size of the frame, if the image is smaller */
  image(image, smooth, size = image) {
    const { context, view } = this;
    context.imageSmoothingEnabled = smooth || view.zoom < 1;
    context.imageSmoothingQuality = view.zoom < 0.5 ? "medium" : "low";
    context.drawImage(image, ...view.toBox([-0.5, -0.5]), size.width * view.zoom, size.height * view.zoom);
  }

  /** Draw each part, the first on top. An extra part has its name beside it. @param {Pupil} pupil */
  pupil(pupil) {
    for (const { name, type, shape } of partsOf(pupil).reverse()) {
      type.draw(this, shape, PART_COLOURS[name] ?? BLUE);
      const handle = EXTRA_PARTS.includes(name) ? type.handles(shape, this.view.zoom)[0] : null;
      if (handle) this.#text(`  ${name}`, this.view.toBox(handle.at), BLUE);
    }
  }

  /** Draw another answer beside the current label. @param {Pupil} pupil @param {string} whose */
  alternative(pupil, whose) {
    const parts = partsOf(pupil.ellipse ? { ...pupil, contour: null } : pupil); // One outline is enough.
    for (const { type, shape } of parts.reverse()) type.drawAlternative(this, shape);
    const text = `${whose}${parts.length ? ", in rings" : ""}: ${pupil.state ?? "no state"}`;
    this.#text(text, [12, this.view.height - 56], AMBER);
  }

  /** Draw it dashed, so that colour is not all that tells it from an ellipse.
   * @param {Point[]} points @param {string} colour */
  polygon(points, colour) {
    const path = new Path2D();
    for (const point of points) path.lineTo(...this.view.toBox(point));
    path.closePath();
    this.#stroke(path, colour, [3, 4]);
  }

  /** Draw the box in which the model looks. @param {Region} region */
  region(region) {
    const path = new Path2D();
    for (const corner of cornersOf(region)) path.lineTo(...this.view.toBox(corner));
    path.closePath();
    this.#stroke(path, BLUE, [10, 5]);
  }

  /** @param {Ellipse} ellipse @param {string} colour */
  ellipse(ellipse, colour) {
    const { view } = this;
    const [rx, ry] = [ellipse.rx * view.zoom, ellipse.ry * view.zoom];
    const path = new Path2D();
    path.ellipse(...view.toBox(centreOf(ellipse)), rx, ry, ellipse.angle * RADIANS, 0, 2 * Math.PI);
    this.#stroke(path, colour);
  }

  /** @param {Point} point @param {Marker} marker */
  marker(point, marker) {
    const [x, y] = this.view.toBox(point);
    const radius = MARKER_RADII[marker];
    const path = new Path2D();
    if (marker === "square") path.rect(x - radius, y - radius, 2 * radius, 2 * radius);
    else path.arc(x, y, radius, 0, 2 * Math.PI);
    this.#stroke(path, MARKER_COLOURS[marker]);
  }

  /** @param {Point} point @param {number} inner where the arms begin, in CSS pixels @param {number} outer */
  cross(point, inner, outer, colour = AMBER) {
    const [x, y] = this.view.toBox(point);
    const path = new Path2D();
    for (const [dx, dy] of [[1, 0], [-1, 0], [0, 1], [0, -1]]) {
      path.moveTo(x + dx * inner, y + dy * inner);
      path.lineTo(x + dx * outer, y + dy * outer);
    }
    this.#stroke(path, colour);
  }

  /** @param {string} text @param {Point} at in CSS pixels @param {string} colour */
  #text(text, at, colour) {
    const { context } = this;
    context.save();
    context.setLineDash([]);
    // A dark rim keeps it readable on a bright frame.
    Object.assign(context, { font: "14px system-ui", strokeStyle: "#000000", lineWidth: 4, lineJoin: "round" });
    context.strokeText(text, ...at);
    Object.assign(context, { fillStyle: colour }).fillText(text, ...at);
    context.restore();
  }

  /** @param {Path2D} path @param {string} colour @param {number[]} dashes */
  #stroke(path, colour, dashes = []) {
    this.context.setLineDash(dashes);
    // A faint dark rim keeps the line visible on a glint.
    Object.assign(this.context, { strokeStyle: "#00000059", lineWidth: 2.5 }).stroke(path);
    Object.assign(this.context, { strokeStyle: colour, lineWidth: 1 }).stroke(path);
  }
}
