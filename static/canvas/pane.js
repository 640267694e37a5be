/** One canvas that shows part of a frame. */
import { make } from "../lib/dom.js";
import { View } from "./view.js";

const MOST_ZOOM = 200;
const LOUPE = { side: 220, margin: 10, power: 3 };

/** @typedef {(context: CanvasRenderingContext2D, view: View, inLoupe: boolean) => void} Painter */

export class Pane {
  view = new View([0, 0], 1, 1, 1);
  frame = { width: 1, height: 1 };

  /** @param {Eye | null} eye null for the whole face @param {string} title @param {() => void} onResize */
  constructor(eye, title, onResize) {
    this.eye = eye;
    this.title = title;
    this.canvas = make("canvas", { role: "img", ariaLabel: title || "The frame" });
    this.caption = make("div", { className: "caption" });
    this.element = make("div", { className: `pane ${eye ?? "face"}` }, this.canvas, this.caption);
    this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d", { alpha: false }));
    new ResizeObserver(() => {
      const shorter = () => Math.min(this.view.width, this.view.height);
      const before = shorter();
      this.measure();
      this.view.zoom *= shorter() / before;
      onResize();
    }).observe(this.canvas);
  }

  measure() {
    const { width, height } = this.canvas.getBoundingClientRect();
    Object.assign(this.view, { width: width || 1, height: height || 1 });
  }

  /** @param {MouseEvent} event */
  pointAt(event) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return this.view.toFrame([event.clientX - left, event.clientY - top]);
  }

  get wholeZoom() {
    return Math.min(this.view.width / this.frame.width, this.view.height / this.frame.height);
  }

  /** Shows at least `span` frame pixels around a point, and as little as it can beyond the frame's edges.
   * @param {Point | null} point null for the whole frame @param {number} span */
  show(point, span) {
    const { view, frame } = this;
    view.zoom = Math.max(this.wholeZoom, point ? Math.min(Math.min(view.width, view.height) / span, MOST_ZOOM) : 0);
    const along = (/** @type {number} */ wanted, /** @type {number} */ size, /** @type {number} */ box) => {
      const slack = Math.max(0, size - box / view.zoom) / 2;
      return Math.min(Math.max(wanted, (size - 1) / 2 - slack), (size - 1) / 2 + slack);
    };
    view.centre = [along(point?.[0] ?? 0, frame.width, view.width), along(point?.[1] ?? 0, frame.height, view.height)];
  }

  /** @param {number} factor @param {Point} about the frame's point that stays where it is */
  zoomBy(factor, about) {
    const { view } = this;
    const zoom = Math.max(this.wholeZoom / 2, Math.min(view.zoom * factor, Math.max(MOST_ZOOM, this.wholeZoom)));
    const kept = view.zoom / zoom;
    view.centre = [about[0] + (view.centre[0] - about[0]) * kept, about[1] + (view.centre[1] - about[1]) * kept];
    view.zoom = zoom;
  }

  /** Pans no further than it takes to have a point in sight. @param {Point} point */
  reveal(point) {
    const { view } = this;
    const [across, down] = [(0.45 * view.width) / view.zoom, (0.45 * view.height) / view.zoom];
    view.centre = [
      Math.min(Math.max(view.centre[0], point[0] - across), point[0] + across),
      Math.min(Math.max(view.centre[1], point[1] - down), point[1] + down),
    ];
  }

  /** @param {Painter} paint @param {Point | null} loupeAt */
  draw(paint, loupeAt) {
    const { canvas, context, view } = this;
    const [width, height] = [view.width, view.height].map((side) => Math.max(1, Math.round(side * devicePixelRatio)));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    // Not by devicePixelRatio: rounding the canvas's size has stretched it a little.
    context.setTransform(width / view.width, 0, 0, height / view.height, 0, 0);
    context.fillStyle = "#0a0c0e";
    context.fillRect(0, 0, view.width, view.height);
    paint(context, view, false);
    if (loupeAt) this.#drawLoupe(paint, loupeAt);
  }

  /** @param {Painter} paint @param {Point} at */
  #drawLoupe(paint, at) {
    const { context, view } = this;
    const { side, margin, power } = LOUPE;
    const onTheLeft = view.toBox(at)[0] > view.width - side - 4 * margin;
    context.save();
    context.translate(onTheLeft ? margin : view.width - side - margin, margin);
    context.beginPath();
    context.rect(0, 0, side, side);
    context.clip();
    context.fill();
    paint(context, new View(at, view.zoom * power, side, side), true);
    context.setLineDash([]);
    context.strokeStyle = "#9ba6b0";
    context.strokeRect(0.5, 0.5, side - 1, side - 1);
    context.restore();
  }
}
