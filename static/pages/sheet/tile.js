/** One frame on a sheet: a crop of each of its eyes, with the proposal drawn on it. */
import { Painter, View } from "../../canvas/painter.js";
import { contextOf, create, fitCanvas } from "../../lib/dom.js";
import { notify } from "../../lib/notices.js";
import { distance } from "../../shapes/geometry.js";
import { position, radius } from "../../shapes/pupil.js";
import { isMarked } from "./marks.js";
/** @import { Picture } from "../../canvas/picture.js" */

const CROP_PIXELS = 256; // A sheet keeps only its crops: fifty whole frames could fill the memory.
const PUPIL_RADII_IN_VIEW = 5;
const EYE_DISTANCES_IN_VIEW = 0.5;
const SMALLEST_SPAN = 16; // frame pixels
const QUICKEST_LOOK_MS = 800; // A second Enter sooner than this is a slip.

/** Tell whether it is too soon to confirm a sheet, and if so say it. @param {number} shownAt */
export function refusesSlip(shownAt) {
  const isSlip = performance.now() - shownAt < QUICKEST_LOOK_MS;
  if (isSlip) notify("That was too quick for a look at this sheet. Look, then press Enter again.");
  return isSlip;
}

export class Tile {
  isLost = false; // It has gone to somebody else, or been labelled, since it was loaded.

  /** @param {number | string} mark what its mark is kept under @param {Size & { path: string }} frame
   * @param {ByEye<Pupil>} eyes @param {Picture} picture which it closes
   * @param {string} caption */
  constructor(mark, { path, width, height }, eyes, picture, caption = "") {
    const pupils = [eyes.only, eyes.right, eyes.left].flatMap((pupil) => pupil ?? []);
    const [first, second] = pupils.map(position);
    const faceSpan = first && second ? EYE_DISTANCES_IN_VIEW * distance(first, second) : null;
    this.mark = mark;
    this.crops = pupils.map((pupil) => {
      const wanted = PUPIL_RADII_IN_VIEW * (radius(pupil) ?? 0) || faceSpan; // null for the whole frame
      const centre = (wanted ? position(pupil) : null) ?? /** @type {Point} */ ([(width - 1) / 2, (height - 1) / 2]);
      const span = wanted ? Math.max(wanted, SMALLEST_SPAN) : Math.max(width, height);
      const pixels = create("canvas", { width: CROP_PIXELS, height: CROP_PIXELS });
      const view = new View(centre, CROP_PIXELS / span, CROP_PIXELS, CROP_PIXELS);
      new Painter(contextOf(pixels), view).image(picture.shown(picture.levelsAround(centre, span / 2)), true);
      return { pupil, centre, span, pixels, canvas: create("canvas", {}) };
    });
    picture.close();
    const fields = { className: "tile", role: "checkbox", tabIndex: -1, title: path, ariaLabel: `${path} is wrong` };
    this.element = create("div", fields, ...this.crops.map(({ canvas }) => canvas));
    if (caption) this.element.dataset.state = caption;
  }

  get isWrong() {
    return isMarked(this.mark);
  }

  /** @param {Size} size of each eye's canvas, in CSS pixels @param {boolean} linesHidden */
  draw({ width, height }, linesHidden) {
    const side = Math.min(width, height);
    for (const { pupil, centre, span, pixels, canvas } of this.crops) {
      const context = contextOf(canvas);
      fitCanvas(context, { width, height });
      context.clearRect(0, 0, width, height);
      context.drawImage(pixels, (width - side) / 2, (height - side) / 2, side, side);
      if (!linesHidden) new Painter(context, new View(centre, side / span, width, height)).pupil(pupil);
    }
  }
}
