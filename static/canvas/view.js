/** Between a frame's pixels and a canvas's. The centre of the frame's top left pixel is (0, 0). */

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

  /** @param {CanvasRenderingContext2D} context in CSS pixels @param {HTMLCanvasElement} image @param {boolean} smooth */
  drawImage(context, image, smooth) {
    context.imageSmoothingEnabled = smooth || this.zoom < 1;
    context.imageSmoothingQuality = this.zoom < 0.5 ? "medium" : "low";
    context.drawImage(image, ...this.toBox([-0.5, -0.5]), image.width * this.zoom, image.height * this.zoom);
  }
}
