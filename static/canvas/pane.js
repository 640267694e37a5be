/** One canvas that shows part of a frame. */
import { contextOf, create, fitCanvas } from "../lib/dom.js";
import { clamp, minus, plus, scaled } from "../shapes/geometry.js";
import { middleOf } from "../shapes/regions.js";
import { Painter, View } from "./painter.js";

const MAX_ZOOM = 200;
const REGIONS_IN_VIEW = 1.1;
const BACKGROUND = "#0a0c0e";
const LOUPE = { side: 220, margin: 10, power: 3 };

export class Pane {
  view = new View([0, 0], 1, 1, 1);
  frame = { width: 1, height: 1 };

  /** @param {Eye | null} eye null for the whole face @param {() => void} onResize */
  constructor(eye, onResize) {
    this.eye = eye;
    this.title = eye === "left" || eye === "right" ? `Subject's ${eye} eye` : "";
    this.canvas = create("canvas", { role: "img", ariaLabel: this.title || "The frame" });
    this.caption = create("div", { className: "caption" });
    this.element = create("div", { className: `pane ${eye ?? "face"}` }, this.canvas, this.caption);
    this.context = contextOf(this.canvas, { alpha: false });
    new ResizeObserver(() => {
      const before = Math.min(this.view.width, this.view.height);
      this.measure();
      this.view.zoom *= Math.min(this.view.width, this.view.height) / before;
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

  showsWhole = () => this.view.zoom === this.wholeZoom;

  /** Show at least `span` frame pixels around a point, and as little as possible beyond the frame's edges.
   * @param {Point | null} point null for the whole frame */
  show(point, span = 0) {
    const { view, frame } = this;
    const wanted = point ? Math.min(view.width / span, view.height / span, MAX_ZOOM) : 0;
    view.zoom = Math.max(this.wholeZoom, wanted);
    const along = (/** @type {"width" | "height"} */ side, coordinate = 0) => {
      const slack = Math.max(0, frame[side] - view[side] / view.zoom) / 2;
      return clamp(coordinate, (frame[side] - 1) / 2 - slack, (frame[side] - 1) / 2 + slack);
    };
    view.centre = [along("width", point?.[0]), along("height", point?.[1])];
  }

  /** Show a region or, without one, the whole frame. @param {Region | undefined} region */
  showRegion(region) {
    if (region) this.show(middleOf(region), REGIONS_IN_VIEW * Math.max(region[2], region[3]));
    else this.show(null);
  }

  /** @param {number} factor @param {Point} about the frame's point that stays where it is */
  zoomBy(factor, about) {
    const { view } = this;
    const zoom = clamp(view.zoom * factor, this.wholeZoom / 2, Math.max(MAX_ZOOM, this.wholeZoom));
    view.centre = plus(about, scaled(minus(view.centre, about), view.zoom / zoom));
    view.zoom = zoom;
  }

  /** Pan no further than it takes to have a point in sight. @param {Point} point */
  reveal([x, y]) {
    const { view } = this;
    const [across, down] = scaled([view.width, view.height], 0.45 / view.zoom);
    view.centre = [clamp(view.centre[0], x - across, x + across), clamp(view.centre[1], y - down, y + down)];
  }

  /** @param {(painter: Painter, inLoupe: boolean) => void} paint @param {Point | null} loupeAt */
  draw(paint, loupeAt) {
    const { context, view } = this;
    fitCanvas(context, view);
    context.fillStyle = BACKGROUND;
    context.fillRect(0, 0, view.width, view.height);
    paint(new Painter(context, view), false);
    if (!loupeAt) return;
    const { side, margin, power } = LOUPE;
    const onTheLeft = view.toBox(loupeAt)[0] > view.width - side - 4 * margin;
    context.save();
    context.translate(onTheLeft ? margin : view.width - side - margin, margin);
    context.beginPath();
    context.rect(0, 0, side, side);
    context.clip();
    context.fillStyle = BACKGROUND;
    context.fill();
    paint(new Painter(context, new View(loupeAt, view.zoom * power, side, side)), true);
    context.setLineDash([]);
    context.strokeStyle = "#9ba6b0";
    context.strokeRect(0.5, 0.5, side - 1, side - 1);
    context.restore();
  }
}
