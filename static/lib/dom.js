/** @template {HTMLElement} [T=HTMLElement] @param {string} id */
export const byId = (id) => /** @type {T} */ (document.getElementById(id));

/** Create an element. Strings among the children become text, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag @param {Tag} tag @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children @returns {HTMLElementTagNameMap[Tag]} */
export function create(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Show a text. An unchanged one is left alone, which spares a layout and a screen reader's announcement.
 * @param {HTMLElement | string} target an element or its id @param {string} text */
export function setText(target, text, isProblem = false) {
  const element = typeof target === "string" ? byId(target) : target;
  if (element.textContent !== text) element.textContent = text;
  element.classList.toggle("problem", isProblem);
}

/** @type {(canvas: HTMLCanvasElement, settings?: CanvasRenderingContext2DSettings) => CanvasRenderingContext2D} */
export const contextOf = (canvas, settings) => /** @type {any} */ (canvas.getContext("2d", settings));

/** Give a canvas the screen's resolution, and let it be drawn on in CSS pixels.
 * @param {CanvasRenderingContext2D} context @param {Size} size in CSS pixels */
export function fitCanvas(context, size) {
  const { canvas } = context;
  const [width, height] = [size.width, size.height].map((side) => Math.max(1, Math.round(side * devicePixelRatio)));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  // Not by devicePixelRatio: rounding the canvas's size has stretched it a little.
  context.setTransform(width / size.width, 0, 0, height / size.height, 0, 0);
}

/** Return a function that draws once, however many things one key or click has changed. @param {() => void} draw */
export function coalesced(draw) {
  let isDue = false;
  return () => {
    if (isDue) return;
    isDue = true;
    queueMicrotask(() => {
      isDue = false;
      draw();
    });
  };
}

/** @param {number} milliseconds */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
/** @param {number} share */
export const percent = (share) => `${Math.round(100 * share)}%`;
/** Join the phrases that are there. @param {unknown[]} phrases */
export const joined = (...phrases) => phrases.filter(Boolean).join(" · ");
