/** A video's trace: the pupil's diameter and position over time. */
import { DATASET, DATASET_API, get, messageOf } from "../lib/api.js";
import { byId, contextOf, counted, fitCanvas, joined, setText, sleep } from "../lib/dom.js";
import { clamp } from "../shapes/geometry.js";

const [LEFT, RIGHT, TOP, BOTTOM, GAP] = [56, 8, 18, 34, 26]; // margins, in CSS pixels
const PLOTS = /** @type {const} */ ([["size", "Diameter (px)"], ["x", "x (px)"], ["y", "y (px)"]]);
const SHORTEST_SPAN = 0.02; // seconds
const REFRESH_MS = 2000;
const MAX_IDLE_REFRESHES = 15;

const canvas = /** @type {HTMLCanvasElement} */ (byId("trace"));
const context = contextOf(canvas);
let trace = /** @type {Trace | null} */ (null);
let [start, stop] = [0, 1]; // the seconds in view
let chosen = -1; // a frame's index

const colour = (/** @type {string} */ name) => getComputedStyle(canvas).getPropertyValue(`--${name}`);
const pixelsPerSecond = () => (canvas.clientWidth - LEFT - RIGHT) / (stop - start);
const xOf = (/** @type {number} */ time) => LEFT + (time - start) * pixelsPerSecond();
const endOf = (/** @type {number[]} */ times) => Math.max(times[times.length - 1], times[0] + 0.001);

/** Find the index of the frame nearest to a time. @param {number[]} times @param {number} time */
function nearest(times, time) {
  let [low, high] = [0, times.length - 1];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (times[middle] < time) low = middle;
    else high = middle;
  }
  return time - times[low] < times[high] - time ? low : high;
}

function draw() {
  if (!trace) return;
  const { time, blink, labelled } = trace;
  const { clientWidth: width, clientHeight: height } = canvas;
  const innerHeight = height - TOP - BOTTOM;
  fitCanvas(context, { width, height });
  context.clearRect(0, 0, width, height);
  context.font = "12px system-ui";
  const [first, last] = [nearest(time, start), nearest(time, stop)];
  const frameWidth = Math.max(1, (xOf(time[last]) - xOf(time[first])) / Math.max(1, last - first));
  for (let i = first; i <= last; i++) {
    context.fillStyle = colour("line");
    if (blink[i]) context.fillRect(xOf(time[i]) - frameWidth / 2, TOP, frameWidth + 1, innerHeight);
    context.fillStyle = colour("warning");
    if (blink[i] && !blink[i - 1]) context.fillText("▼", xOf(time[i]) - 4, TOP - 5);
    if (labelled[i]) context.fillRect(xOf(time[i]), height - BOTTOM + 2, 1, 7);
  }
  const plots = PLOTS.filter(([name]) => trace?.[name].some((value) => value !== null));
  const rowHeight = innerHeight / plots.length;
  const times = time.slice(first, last + 1);
  for (const [row, [name, title]] of plots.entries()) {
    plot(trace[name].slice(first, last + 1), times, title, TOP + row * rowHeight + GAP, rowHeight - GAP - 4);
  }
  context.fillStyle = colour("quiet");
  const power = 10 ** Math.floor(Math.log10((stop - start) / 8));
  const tick = [1, 2, 5, 10].map((n) => n * power).find((seconds) => (stop - start) / seconds <= 10) ?? 1;
  for (let n = Math.ceil(start / tick); n * tick <= stop; n++) {
    context.fillText(`${Number((n * tick).toPrecision(10))} s`, xOf(n * tick) - 6, height - 8);
  }
  context.fillStyle = colour("text");
  if (chosen >= 0) context.fillRect(xOf(time[chosen]), TOP, 1, innerHeight);
}

/** @type {(values: (number | null)[], times: number[], title: string, top: number, height: number) => void} */
function plot(values, times, title, top, height) {
  const known = values.filter((value) => value !== null);
  context.fillStyle = colour("quiet");
  context.fillText(title, LEFT, top - 8);
  if (!known.length) return;
  const [low, high] = [known.reduce((a, b) => Math.min(a, b)), known.reduce((a, b) => Math.max(a, b))];
  context.fillText(high.toFixed(1), 0, top + 8);
  context.fillText(low.toFixed(1), 0, top + height);
  context.fillStyle = context.strokeStyle = colour("accent");
  context.beginPath();
  values.forEach((value, i) => {
    if (value === null) return;
    const [x, y] = [xOf(times[i]), top + height * (high > low ? (high - value) / (high - low) : 0.5)];
    if (typeof values[i - 1] === "number") return context.lineTo(x, y);
    context.moveTo(x, y);
    context.fillRect(x - 1, y - 1, 2, 2);
  });
  context.stroke();
}

/** Choose a frame, and scroll to it. @param {number} wanted its index */
function choose(wanted) {
  if (!trace) return;
  const { index, time, state, size, labelled } = trace;
  chosen = clamp(wanted, 0, time.length - 1);
  const shift = time[chosen] - clamp(time[chosen], start, stop);
  [start, stop] = [start + shift, stop + shift];
  const name = `Frame ${index[chosen]} at ${time[chosen].toFixed(3)} s`;
  const diameter = size[chosen] ? `${size[chosen]} px wide` : "";
  const origin = labelled[chosen] ? "labelled" : "proposed";
  setText("reading", joined(name, state[chosen] ?? "no pupil found yet", diameter, origin));
  draw();
}

/** @param {number} factor */
function zoom(factor) {
  if (!trace || (factor < 1 && stop - start < SHORTEST_SPAN)) return;
  const about = trace.time[Math.max(chosen, 0)];
  start = Math.max(trace.time[0], about + (start - about) * factor);
  stop = Math.min(endOf(trace.time), about + (stop - about) * factor);
  draw();
}

function openChosen() {
  if (trace && chosen >= 0) location.assign(`/datasets/${DATASET}/label?frame=${trace.id[chosen]}`);
}

/** @param {MouseEvent} event */
function chooseUnder({ offsetX }) {
  if (trace) choose(nearest(trace.time, start + (offsetX - LEFT) / pixelsPerSecond()));
}

canvas.addEventListener("pointermove", chooseUnder);
canvas.addEventListener("click", chooseUnder);
canvas.addEventListener("click", openChosen);
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoom(Math.exp(event.deltaY / 400));
}, { passive: false });
canvas.addEventListener("keydown", ({ key }) => {
  if (key === "Enter") openChosen();
  else if (key === "ArrowLeft" || key === "ArrowRight") choose(chosen + (key === "ArrowLeft" ? -1 : 1));
  else if ("+=-".includes(key)) zoom(key === "-" ? 2 : 0.5);
});
addEventListener("resize", draw);

/** Load the trace, and again for as long as the worker goes on proposing. */
async function keepLoading() {
  let lastUnknown = 0;
  for (let idle = 0; idle < MAX_IDLE_REFRESHES; await sleep(REFRESH_MS)) {
    const fresh = /** @type {Trace} */ (await get(`${DATASET_API}/trace${location.search}`));
    if (!trace) [start, stop] = [fresh.time[0], endOf(fresh.time)];
    trace = fresh;
    const blinks = fresh.blink.filter((isBlink, i) => isBlink && !fresh.blink[i - 1]).length;
    const unknown = fresh.state.filter((state) => !state).length;
    const rest = unknown ? ` No state yet: ${counted(unknown, "frame")}.` : "";
    setText("about", `${counted(fresh.id.length, "frame")}, ${counted(blinks, "blink")}.${rest}`);
    draw();
    if (!unknown) return;
    idle = unknown === lastUnknown ? idle + 1 : 0;
    lastUnknown = unknown;
  }
}

keepLoading().catch((error) => setText("about", messageOf(error), true));
