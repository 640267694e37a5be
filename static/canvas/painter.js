/** Draws a pupil over its frame, in lines thin enough to leave the edge in sight. */
import { RADIANS, fromAxes, outline } from "./geometry.js";

/** @typedef {import("./view.js").View} View */

const ELLIPSE = "#5fffc8";
const CONTOUR = "#ffc36b";
const MARK = "#ffffff";
const KNOB_REACH = 22; // CSS pixels beyond the ellipse

/** The places where an ellipse can be taken hold of. @param {Ellipse} ellipse @param {number} zoom
 * @returns {{ part: "rx" | "ry" | "angle", at: Point }[]} */
export function handles(ellipse, zoom) {
  const { rx, ry } = ellipse;
  return [
    { part: "rx", at: fromAxes(ellipse, [rx, 0]) },
    { part: "rx", at: fromAxes(ellipse, [-rx, 0]) },
    { part: "ry", at: fromAxes(ellipse, [0, ry]) },
    { part: "ry", at: fromAxes(ellipse, [0, -ry]) },
    { part: "angle", at: fromAxes(ellipse, [rx + KNOB_REACH / zoom, 0]) },
  ];
}

export class Painter {
  /** @param {CanvasRenderingContext2D} context in CSS pixels @param {View} view */
  constructor(context, view) {
    this.context = context;
    this.view = view;
  }

  /** The contour is dashed, so that colour is not all that tells it from the ellipse. @param {Pupil} pupil */
  pupil({ centre, ellipse, contour }) {
    const { context, view } = this;
    if (contour) {
      this.#stroke(CONTOUR, [3, 4], () => {
        for (const point of contour) context.lineTo(...view.toBox(point));
        context.closePath();
      });
    }
    if (ellipse) {
      const { cx, cy, rx, ry, angle } = ellipse;
      const at = view.toBox([cx, cy]);
      this.#stroke(ELLIPSE, [], () => context.ellipse(...at, rx * view.zoom, ry * view.zoom, angle * RADIANS, 0, 2 * Math.PI));
    }
    if (centre) this.cross(centre, 0, 6, ELLIPSE);
  }

  /** Another answer, beside the label that stands. @param {Pupil} pupil @param {string} whose */
  rival({ state, centre, ellipse, contour }, whose) {
    this.points(ellipse ? outline(ellipse, 24) : (contour ?? []));
    if (centre) this.cross(centre, 3, 9, CONTOUR);
    Object.assign(this.context, { fillStyle: CONTOUR, font: "14px system-ui" });
    this.context.fillText(`${whose}${centre || contour ? ", in rings" : ""}: ${state ?? "no state"}`, 12, this.view.height - 56);
  }

  /** @param {Ellipse} ellipse */
  handles(ellipse) {
    for (const { part, at } of handles(ellipse, this.view.zoom)) {
      const [x, y] = this.view.toBox(at);
      this.#stroke(ELLIPSE, [], () =>
        part === "angle" ? this.context.arc(x, y, 4, 0, 2 * Math.PI) : this.context.rect(x - 3, y - 3, 6, 6));
    }
  }

  /** @param {Point[]} points @param {number} [chosen] */
  points(points, chosen) {
    points.forEach((point, i) => {
      const at = this.view.toBox(point);
      this.#stroke(i === chosen ? MARK : CONTOUR, [], () => this.context.arc(...at, i === chosen ? 6 : 2.5, 0, 2 * Math.PI));
    });
  }

  /** @param {Point} point @param {number} inner @param {number} outer @param {string} [colour] */
  cross(point, inner, outer, colour = MARK) {
    const [x, y] = this.view.toBox(point);
    this.#stroke(colour, [], () => {
      for (const [dx, dy] of [[1, 0], [-1, 0], [0, 1], [0, -1]]) {
        this.context.moveTo(x + dx * inner, y + dy * inner);
        this.context.lineTo(x + dx * outer, y + dy * outer);
      }
    });
  }

  /** @param {string} colour @param {number[]} dashes @param {() => void} trace */
  #stroke(colour, dashes, trace) {
    const { context } = this;
    context.beginPath();
    trace();
    context.setLineDash(dashes);
    // A faint dark rim keeps the line visible on a glint.
    context.strokeStyle = "#00000059";
    context.lineWidth = 2.5;
    context.stroke();
    context.strokeStyle = colour;
    context.lineWidth = 1;
    context.stroke();
  }
}
