/** One frame on a sheet: a crop of each of its eyes, with the proposal drawn on it. */
import { make } from "../../lib/dom.js";
import { position, radius } from "../../tools/drafts.js";
import { distance } from "../../canvas/geometry.js";
import { Painter } from "../../canvas/painter.js";
import { Picture } from "../../canvas/picture.js";
import { View } from "../../canvas/view.js";

const CROP_PIXELS = 256; // A sheet keeps only its crops: fifty whole frames could fill the memory.
const PUPIL_RADII_IN_VIEW = 5;
const EYE_DISTANCES_IN_VIEW = 0.5;

export class Tile {
  wrong = false;
  element = make("div", { className: "tile", role: "checkbox", tabIndex: -1 });

  /** @param {FrameDetail} card */
  static async load(card) {
    const picture = await Picture.load(card.id);
    const tile = new Tile(card, picture);
    picture.close();
    return tile;
  }

  /** @param {FrameDetail} card @param {Picture} picture */
  constructor(card, picture) {
    this.card = card;
    const { only, right, left } = card.proposal.eyes;
    const pupils = [only, right, left].flatMap((eye) => (eye ? [eye.pupil] : []));
    const [first, second] = pupils.map(position);
    this.crops = pupils.map((pupil) => {
      const [at, size] = [position(pupil), radius(pupil)];
      const sized = first && second ? EYE_DISTANCES_IN_VIEW * distance(first, second) : size && PUPIL_RADII_IN_VIEW * size;
      /** @type {Point} */
      const centre = at && sized ? at : [(card.width - 1) / 2, (card.height - 1) / 2];
      const span = sized ? Math.max(sized, 16) : Math.max(card.width, card.height);
      const pixels = make("canvas", { width: CROP_PIXELS, height: CROP_PIXELS });
      const image = picture.shown(picture.levelsAround(centre, span / 2));
      new View(centre, CROP_PIXELS / span, CROP_PIXELS, CROP_PIXELS).drawImage(contextOf(pixels), image, true);
      return { pupil, centre, span, pixels, canvas: make("canvas", {}) };
    });
    Object.assign(this.element, { title: card.path, ariaLabel: `${card.path} is wrong` });
    this.element.append(...this.crops.map(({ canvas }) => canvas));
  }

  /** @param {number} width of each eye's canvas, in CSS pixels @param {number} height @param {boolean} withOverlay */
  draw(width, height, withOverlay) {
    const side = Math.min(width, height);
    for (const { pupil, centre, span, pixels, canvas } of this.crops) {
      Object.assign(canvas, { width: Math.round(width * devicePixelRatio), height: Math.round(height * devicePixelRatio) });
      const context = contextOf(canvas);
      context.scale(canvas.width / width, canvas.height / height);
      context.drawImage(pixels, (width - side) / 2, (height - side) / 2, side, side);
      if (withOverlay) new Painter(context, new View(centre, side / span, width, height)).pupil(pupil);
    }
  }
}

/** @param {HTMLCanvasElement} canvas */
const contextOf = (canvas) => /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
