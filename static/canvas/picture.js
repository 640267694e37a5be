/** A frame's pixels at their full depth, and the 8-bit picture of them that is shown. */
import { request, unreachable } from "../lib/api.js";
import { contextOf, create } from "../lib/dom.js";

const HISTOGRAM_SAMPLES = 50_000;
const CACHED = { count: 24, pixels: 60_000_000 };

/** @typedef {{ black: number, white: number }} Levels as shares of the frame's range */
/** @typedef {{ loading: Promise<void>, ready?: Picture }} CachedPicture */
export const FULL_RANGE = { black: 0, white: 1 };

/** @param {number} frameId */
const addressOf = (frameId) => `/api/frames/${frameId}/image`;

export class Picture {
  #shownAs = "";

  /** @param {number} frameId */
  static load = (frameId) => Picture.fetch(addressOf(frameId));

  /** @param {string} address */
  static async fetch(address) {
    const response = await request(address);
    const file = await response.blob().catch(unreachable);
    const bitmap = await createImageBitmap(file, { colorSpaceConversion: "none", premultiplyAlpha: "none" });
    return new Picture(bitmap, response.headers.get("X-Bits") === "16");
  }

  /** @param {ImageBitmap} bitmap which it closes @param {boolean} deep 16 bits, as red (high) and green (low) */
  constructor(bitmap, deep) {
    const { width, height } = bitmap;
    this.canvas = create("canvas", { width, height });
    this.context = contextOf(this.canvas, { willReadFrequently: true });
    this.context.drawImage(bitmap, 0, 0);
    bitmap.close();
    this.pixels = this.context.getImageData(0, 0, width, height).data;
    this.deep = deep;
    let highBytes = 0;
    for (let i = 0; deep && i < this.pixels.length; i += 4) highBytes |= this.pixels[i];
    const bits = 8 + (32 - Math.clz32(highBytes)); // A 12-bit camera writes 16-bit files, so the pixels must tell.
    this.range = 2 ** bits - 1;
    this.automatic = this.levelsAround([0, 0], Infinity);
  }

  /** Return its canvas, painted with these levels. @param {Levels | null} levels null for automatic */
  shown(levels) {
    const { black, white } = levels ?? this.automatic;
    if (this.#shownAs === `${black} ${white}`) return this.canvas;
    this.#shownAs = `${black} ${white}`;
    const { pixels, deep, canvas } = this;
    const table = new Uint8ClampedArray(deep ? 65536 : 256);
    const gain = 255 / Math.max(white - black, 1e-6);
    for (let value = 0; value < table.length; value++) table[value] = (value / this.range - black) * gain;
    const image = new ImageData(canvas.width, canvas.height);
    const out = image.data;
    for (let i = 0; i < pixels.length; i += 4) {
      if (deep) {
        out[i] = out[i + 1] = out[i + 2] = table[(pixels[i] << 8) | pixels[i + 1]];
      } else {
        out[i] = table[pixels[i]];
        out[i + 1] = table[pixels[i + 1]];
        out[i + 2] = table[pixels[i + 2]];
      }
      out[i + 3] = 255;
    }
    this.context.putImageData(image, 0, 0);
    return canvas;
  }

  /** Free the pixels now, which the garbage collector may be slow to do. */
  close() {
    this.canvas.width = this.canvas.height = 0;
  }

  /** Find the levels that suit a square of the frame. @param {Point} centre @param {number} reach @returns {Levels} */
  levelsAround([x, y], reach) {
    const { pixels, deep, range } = this;
    const { width, height } = this.canvas;
    const [left, right] = [Math.max(0, Math.round(x - reach)), Math.min(width, x + reach)];
    const [top, bottom] = [Math.max(0, Math.round(y - reach)), Math.min(height, y + reach)];
    const step = Math.ceil(Math.sqrt(Math.max(1, (right - left) * (bottom - top)) / HISTOGRAM_SAMPLES));
    const counts = new Uint32Array(deep ? 65536 : 256);
    let total = 0;
    for (let row = top; row < bottom; row += step) {
      for (let column = left; column < right; column += step, total++) {
        const i = 4 * (row * width + column);
        counts[deep ? (pixels[i] << 8) | pixels[i + 1] : pixels[i + 1]]++;
      }
    }
    // Glints may clip, but not the pupil: its edge is what must be seen. Headroom keeps skin from glaring.
    let seen = 0;
    const darkest = counts.findIndex((count) => count > 0);
    const bright = counts.findIndex((count) => (seen += count) >= 0.95 * total);
    const white = Math.min(range, darkest + 1.2 * (bright - darkest));
    return total && white > darkest ? { black: darkest / range, white: white / range } : FULL_RANGE;
  }
}

/** The pictures last asked for. Memory stays flat however long someone works. */
export class PictureCache {
  /** The levels that the person has chosen, or null for automatic. @type {Levels | null} */
  levels = null;
  addressOf = addressOf;
  pinnedId = 0; // of the frame on screen, which is never let go
  /** The least recently used first. @type {Map<number, CachedPicture>} */
  #cached = new Map();

  /** Keep a frame's picture under the id that the frame has been given. @param {number} from @param {number} to */
  rename(from, to) {
    const item = this.#cached.get(from);
    this.#cached.delete(from);
    if (item) this.#cached.set(to, item);
    if (this.pinnedId === from) this.pinnedId = to;
  }

  /** @param {number} frameId */
  ready = (frameId) => this.#cached.get(frameId)?.ready ?? null;

  /** @param {number} frameId */
  load(frameId) {
    const item = this.#cached.get(frameId) ?? this.#fetch(frameId);
    this.#cached.delete(frameId);
    this.#cached.set(frameId, item);
    const kept = { count: 0, pixels: 0 };
    for (const [id, { ready }] of [...this.#cached].reverse()) {
      if (id !== this.pinnedId && (++kept.count > CACHED.count || kept.pixels > CACHED.pixels)) {
        ready?.close();
        this.#cached.delete(id);
      }
      kept.pixels += (ready?.pixels.length ?? 0) / 4;
    }
    return item.loading;
  }

  /** @param {number} frameId @returns {CachedPicture} */
  #fetch(frameId) {
    const loading = Picture.fetch(this.addressOf(frameId)).then((picture) => {
      picture.shown(this.levels); // now, so that the key that shows it has less to do
      item.ready = picture;
    });
    loading.catch(() => this.#cached.delete(frameId));
    const item = /** @type {CachedPicture} */ ({ loading });
    return item;
  }
}
