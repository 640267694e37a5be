/** A video's trace: the pupil's diameter and place over time. */
import { describe, get } from "../lib/api.js";
import { byId, counted, pause, say } from "../lib/dom.js";

const [LEFT, TOP, BOTTOM, GAP] = [56, 18, 34, 26]; // CSS pixels
const PLOTS = /** @type {const} */ ([["size", "Diameter (px)"], ["x", "x (px)"], ["y", "y (px)"]]);
const REFRESH_MS = 2000;

/** @type {HTMLCanvasElement} */
const canvas = byId("trace");
const { dataset } = canvas.dataset;
const colour = (/** @type {string} */ name) => getComputedStyle(canvas).getPropertyValue(`--${name}`);
/** @type {Trace | null} */
let trace = null;
let [start, stop, chosen] = [0, 1, -1];

const across = (/** @type {number} */ time) => LEFT + ((time - start) / (stop - start)) * (canvas.clientWidth - LEFT - 8);

/** The place of the frame nearest to a time. @param {number[]} times @param {number} time */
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
  const context = canvas.getContext("2d");
  if (!trace || !context) return;
  const { time, blink, labelled } = trace;
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui";
  const [first, last] = [nearest(time, start), nearest(time, stop)];
  const step = Math.max(1, (across(time[last]) - across(time[first])) / Math.max(1, last - first));
  for (let i = first; i <= last; i++) {
    context.fillStyle = colour("line");
    if (blink[i]) context.fillRect(across(time[i]) - step / 2, TOP, step + 1, height - TOP - BOTTOM);
    context.fillStyle = colour("warning");
    if (blink[i] && !blink[i - 1]) context.fillText("▼", across(time[i]) - 4, TOP - 5);
    if (labelled[i]) context.fillRect(across(time[i]), height - BOTTOM + 2, 1, 7);
  }
  const plots = PLOTS.filter(([name]) => trace?.[name].some((value) => value !== null));
  const each = (height - TOP - BOTTOM) / plots.length;
  for (const [row, [name, title]] of plots.entries()) {
    plot(context, trace[name].slice(first, last + 1), time.slice(first, last + 1), title, TOP + row * each + GAP, each - GAP - 4);
  }
  context.fillStyle = colour("quiet");
  const tick = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10((stop - start) / 8))).find((n) => (stop - start) / n <= 10) ?? 1;
  for (let n = Math.ceil(start / tick); n * tick <= stop; n++) context.fillText(`${Number((n * tick).toPrecision(10))} s`, across(n * tick) - 6, height - 8);
  context.fillStyle = colour("text");
  if (chosen >= 0) context.fillRect(across(time[chosen]), TOP, 1, height - TOP - BOTTOM);
}

/** @param {CanvasRenderingContext2D} context @param {(number | null)[]} values @param {number[]} times
 * @param {string} title @param {number} top @param {number} height */
function plot(context, values, times, title, top, height) {
  const known = values.filter((value) => value !== null);
  const [low, high] = [known.reduce((a, b) => Math.min(a, b), Infinity), known.reduce((a, b) => Math.max(a, b), -Infinity)];
  context.fillStyle = colour("quiet");
  context.fillText(title, LEFT, top - 8);
  if (!known.length) return;
  context.fillText(high.toFixed(1), 0, top + 8);
  context.fillText(low.toFixed(1), 0, top + height);
  context.fillStyle = context.strokeStyle = colour("accent");
  context.beginPath();
  values.forEach((value, i) => {
    if (value === null) return;
    const [x, y] = [across(times[i]), top + height * (high > low ? (high - value) / (high - low) : 0.5)];
    if ((values[i - 1] ?? null) !== null) return context.lineTo(x, y);
    context.moveTo(x, y);
    context.fillRect(x - 1, y - 1, 2, 2);
  });
  context.stroke();
}

/** @param {number} place */
function choose(place) {
  if (!trace) return;
  chosen = Math.min(Math.max(place, 0), trace.id.length - 1);
  const { index, time, state, size, labelled } = trace;
  const shift = Math.min(time[chosen] - start, 0) + Math.max(time[chosen] - stop, 0);
  [start, stop] = [start + shift, stop + shift];
  const facts = [state[chosen] ?? "no pupil found yet", size[chosen] && `${size[chosen]} px wide`, labelled[chosen] ? "labelled" : "proposed"];
  say(byId("reading"), [`Frame ${index[chosen]} at ${time[chosen].toFixed(3)} s`, ...facts].filter(Boolean).join(" · "));
  draw();
}

/** @param {number} factor */
function zoom(factor) {
  if (!trace || (factor < 1 && stop - start < 0.02)) return;
  const { time } = trace;
  const about = time[Math.max(chosen, 0)];
  [start, stop] = [Math.max(time[0], about + (start - about) * factor), Math.min(end(time), about + (stop - about) * factor)];
  draw();
}

const end = (/** @type {number[]} */ times) => Math.max(times[times.length - 1], times[0] + 0.001);
const open = () => trace && chosen >= 0 && location.assign(`/datasets/${dataset}/label?frame=${trace.id[chosen]}`);
const pointAt = (/** @type {MouseEvent} */ event) =>
  trace && choose(nearest(trace.time, start + ((event.offsetX - LEFT) / (across(stop) - LEFT)) * (stop - start)));

canvas.addEventListener("pointermove", pointAt);
canvas.addEventListener("click", (event) => {
  pointAt(event);
  open();
});
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoom(Math.exp(event.deltaY / 400));
}, { passive: false });
canvas.addEventListener("keydown", ({ key }) => {
  if (key === "Enter") open();
  else if (key === "ArrowLeft" || key === "ArrowRight") choose(chosen + (key === "ArrowLeft" ? -1 : 1));
  else if ("+=-".includes(key)) zoom(key === "-" ? 2 : 0.5);
});
addEventListener("resize", draw);

try {
  // Until the worker has proposed for every frame.
  for (let known = -1, still = 0; still < 15; await pause(REFRESH_MS)) {
    /** @type {Trace} */
    const fresh = await get(`/api/datasets/${dataset}/trace${location.search}`);
    if (!trace) [start, stop] = [fresh.time[0], end(fresh.time)];
    trace = fresh;
    const [blinks, unknown] = [fresh.blink.filter((is, i) => is && !fresh.blink[i - 1]).length, fresh.state.filter((state) => !state).length];
    say(byId("about"), `${counted(fresh.id.length, "frame")}, ${counted(blinks, "blink")}.${unknown ? ` No state yet: ${counted(unknown, "frame")}.` : ""}`);
    draw();
    if (!unknown) break;
    [known, still] = [unknown, unknown === known ? still + 1 : 0];
  }
} catch (error) {
  say(byId("about"), describe(error), true);
}
