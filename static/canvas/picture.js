/** A frame's pixels at their full depth, and the 8-bit picture of them that is shown. */
import { ApiError, request } from "../lib/api.js";

const HISTOGRAM_SAMPLES = 50_000;
const KEPT = { count: 24, pixels: 60_000_000 };

/** Black and white points as shares of the frame's range, or none for automatic.
 * @typedef {{ black: number, white: number } | null} Levels */

export class Picture {
  /** @type {HTMLCanvasElement} */
  #canvas;
  #shownAs = "";

  /** @param {number} frameId */
  static async load(frameId) {
    const response = await request(`/api/frames/${frameId}/image`);
    const file = await response.blob().catch(() => {
      throw new ApiError(0, "The server cannot be reached.");
    });
    const bitmap = await createImageBitmap(file, { colorSpaceConversion: "none", premultiplyAlpha: "none" });
    const picture = new Picture(bitmap, response.headers.get("X-Bits") === "16");
    bitmap.close();
    return picture;
  }

  /** @param {ImageBitmap} bitmap @param {boolean} deep 16 bits, as red (high) and green (low) */
  constructor(bitmap, deep) {
    const { width, height } = bitmap;
    this.#canvas = Object.assign(document.createElement("canvas"), { width, height });
    this.context = /** @type {CanvasRenderingContext2D} */ (this.#canvas.getContext("2d", { willReadFrequently: true }));
    this.context.drawImage(bitmap, 0, 0);
    this.pixels = this.context.getImageData(0, 0, width, height).data;
    this.deep = deep;
    let highest = 0;
    for (let i = 0; deep && i < this.pixels.length; i += 4) highest |= this.pixels[i];
    /** The largest value of the frame's depth. A 12-bit camera writes 16-bit files, so the pixels must tell. */
    this.range = 2 ** (40 - Math.clz32(highest)) - 1;
    this.automatic = this.levelsAround([0, 0], Infinity);
  }

  /** @param {Levels} levels */
  shown(levels) {
    const { black, white } = levels ?? this.automatic;
    if (this.#shownAs !== `${black} ${white}`) {
      this.#shownAs = `${black} ${white}`;
      const table = new Uint8ClampedArray(this.deep ? 65536 : 256);
      const gain = 255 / Math.max(white - black, 1e-6);
      for (let value = 0; value < table.length; value++) table[value] = (value / this.range - black) * gain;
      this.#paint(table);
    }
    return this.#canvas;
  }

  /** Frees the pixels now, which the garbage collector may be slow to do. */
  close() {
    this.#canvas.width = this.#canvas.height = 0;
  }

  /** @param {Uint8ClampedArray} table */
  #paint(table) {
    const { pixels, deep } = this;
    const image = new ImageData(this.#canvas.width, this.#canvas.height);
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
  }

  /** Levels that suit a square of the frame.
   * @param {Point} centre @param {number} reach @returns {NonNullable<Levels>} */
  levelsAround([x, y], reach) {
    const { pixels, deep, range } = this;
    const { width, height } = this.#canvas;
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
    const quantile = (/** @type {number} */ share) => {
      let rest = share * total;
      return counts.findIndex((count) => count > 0 && (rest -= count) <= 0);
    };
    // Glints may clip, but not the pupil: its edge is what must be seen. Headroom keeps skin from glaring.
    const [low, high] = [quantile(0), quantile(0.95)];
    const white = Math.min(range, low + 1.2 * (high - low));
    return white > low ? { black: low / range, white: white / range } : { black: 0, white: 1 };
  }
}

/** The pictures last asked for. Memory stays flat however long someone works. */
export class Pictures {
  /** @type {Map<number, { loading: Promise<Picture>, ready?: Picture }>} */
  #kept = new Map();

  /** The frame on screen, which is never let go. */
  pinned = 0;

  /** @param {() => Levels} levels */
  constructor(levels) {
    this.levels = levels;
  }

  /** @param {number} frameId */
  ready(frameId) {
    return this.#kept.get(frameId)?.ready;
  }

  /** @param {number} frameId */
  load(frameId) {
    /** @type {{ loading: Promise<Picture>, ready?: Picture }} */
    const entry = this.#kept.get(frameId) ?? {
      loading: Picture.load(frameId).then(
        (picture) => {
          picture.shown(this.levels());
          return (entry.ready = picture);
        },
        (error) => {
          this.#kept.delete(frameId);
          throw error;
        },
      ),
    };
    this.#kept.delete(frameId);
    this.#kept.set(frameId, entry);
    this.#trim();
    return entry.loading;
  }

  #trim() {
    let [count, pixels] = [0, 0];
    for (const [id, { ready }] of [...this.#kept].reverse()) {
      if (id !== this.pinned && (++count > KEPT.count || pixels > KEPT.pixels)) {
        ready?.close();
        this.#kept.delete(id);
      }
      pixels += (ready?.pixels.length ?? 0) / 4;
    }
  }
}
