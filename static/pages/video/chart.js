/** A chart of the trace, with lanes of marks under it, a playhead, and the pointer on it. */
import { create } from "../../lib/dom.js";
import uPlot from "../../vendor/uplot/uPlot.esm.js";

/** @typedef {{ start: number, end: number }} Span in seconds */

const [QUIET, LINE] = ["#9ba6b0", "#252b31"];
const EYE_STYLES = [{ colour: "#5fd7b0", dash: [] }, { colour: "#7fc4ff", dash: [5, 3] }];
/** Each has a lane with its name, so that colour is not what tells them apart. */
const LANES = {
  doubt: { name: "doubtful", colour: "#ffc36b" },
  blink: { name: "blink", colour: "#7fc4ff" },
  invalid: { name: "not valid", colour: "#e08c8c" },
  label: { name: "labelled", colour: "#dde2e6" },
};
const LANE_HEIGHT = 12; // CSS pixels
const [LEFT, RIGHT, TIME_AXIS] = [64, 12, 20];
const FONT = "11px system-ui";
const LEAST_MARK = 2; // CSS pixels
const POINT_SPACE = 7; // CSS pixels between two frames, from which on each has a dot
const LEAST_RANGE = 2; // pixels of the frame, so that noise is not blown up to fill the chart
const TICKS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30]
  .concat([1, 2, 5, 10, 15, 30, 60, 120, 240, 720].map((minutes) => 60 * minutes));

/** Write seconds as in 1:02:03.5. @param {number} seconds */
export function clock(seconds, decimals = 0) {
  const rounded = Math.max(0, Number(seconds.toFixed(decimals)));
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

export class Chart {
  /** @type {Curve | null} */
  curve = null;
  /** @type {Span} */
  span = { start: 0, end: 1 };
  frameSeconds = 0;
  #playhead = create("div", { className: "playhead" });

  /** @param {HTMLElement} element @param {Eye[]} eyes @param {boolean} isOverview with no axes, and one lane
   * @param {() => void} onResize */
  constructor(element, eyes, isOverview, onResize) {
    this.eyes = eyes;
    this.isOverview = isOverview;
    this.lanes = Object.entries(LANES).slice(0, isOverview ? 1 : undefined);
    const size = () => ({ width: element.clientWidth, height: element.clientHeight });
    const axis = { show: !isOverview, stroke: QUIET, font: FONT, grid: { stroke: LINE, width: 1 }, ticks: { size: 0 } };
    this.plot = new uPlot({
      ...size(),
      padding: [this.#top, RIGHT, isOverview ? 1 : 0, isOverview ? LEFT : 0],
      legend: { show: false },
      cursor: { show: false },
      scales: { x: { time: false, range: () => [this.span.start, this.span.end] }, y: { range: this.#range } },
      axes: [
        { ...axis, size: TIME_AXIS, gap: 3, space: 80, incrs: TICKS, values: timeLabels },
        { ...axis, size: LEFT, space: 24, filter: this.#aboveLanes, grid: { ...axis.grid, filter: this.#aboveLanes } },
      ],
      series: [{}, ...eyes.flatMap((_, number) => this.#series(number))],
      bands: eyes.map((_, number) => ({ series: [2 * number + 2, 2 * number + 1], fill: EYE_STYLES[number].colour })),
      hooks: { drawAxes: [() => this.#drawMarks()] },
    }, this.#data(), element);
    this.plot.over.append(this.#playhead);
    new ResizeObserver(() => {
      this.plot.setSize(size());
      onResize();
    }).observe(element);
  }

  /** In CSS pixels. */
  get width() {
    return Math.max(1, this.plot.width - LEFT - RIGHT);
  }

  /** @param {Span} span @param {Curve | null} curve */
  show(span, curve = this.curve) {
    Object.assign(this, { span, curve });
    this.plot.setData(this.#data());
  }

  /** Return where a time is, in CSS pixels. @param {number} time */
  place = (time) => (this.width * (time - this.span.start)) / (this.span.end - this.span.start);

  /** @param {number} time */
  showPlayhead(time) {
    this.#playhead.style.transform = `translateX(${Math.round(this.place(time))}px)`;
  }

  /** @param {MouseEvent} event */
  timeAt(event) {
    const share = (event.clientX - this.plot.over.getBoundingClientRect().left) / this.width;
    return this.span.start + Math.min(Math.max(share, 0), 1) * (this.span.end - this.span.start);
  }

  /** Tell where the pointer is pressed, and where it is dragged. @param {(time: number) => void} onTime */
  onScrub(onTime) {
    const { over } = this.plot;
    over.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      over.setPointerCapture(event.pointerId);
      onTime(this.timeAt(event));
    });
    over.addEventListener("pointermove", (event) => {
      if (over.hasPointerCapture(event.pointerId)) onTime(this.timeAt(event));
    });
  }

  /** @returns {uPlot.AlignedData} */
  #data() {
    const { curve } = this;
    const values = this.eyes.flatMap((eye) => [curve?.eyes[eye]?.low ?? [], curve?.eyes[eye]?.high ?? []]);
    return [curve?.time ?? [], ...values];
  }

  /** Return the series of an eye's least values, and that of its greatest. @param {number} number
   * @returns {uPlot.Series[]} */
  #series(number) {
    const { colour, dash } = EYE_STYLES[number];
    /** A value between two gaps has no line to be seen by. @type {uPlot.Series.Points.Filter} */
    const filter = (plot, series) => {
      const values = plot.data[series];
      const isAlone = (/** @type {number} */ i) => values[i - 1] === null && values[i + 1] === null;
      const isSparse = this.place(this.span.start + this.frameSeconds) >= POINT_SPACE && !this.isOverview;
      return [...values.keys()].filter((i) => values[i] !== null && (isSparse || isAlone(i)));
    };
    const points = { show: true, size: this.isOverview ? 2 : 4, width: 0, fill: colour, filter };
    return [0, 1].map(() => ({ stroke: colour, dash, width: 1, points }));
  }

  /** Leave room for the lanes. @type {uPlot.Range.Function} */
  #range = (plot, least, most) => {
    const [middle, range] = least === null ? [0, 1] : [(least + most) / 2, Math.max(1.1 * (most - least), LEAST_RANGE)];
    const margins = this.#top + (this.isOverview ? 0 : TIME_AXIS);
    const lanes = this.#lanesHeight / Math.max(1, plot.height - margins - this.#lanesHeight);
    this.#floor = least === null ? Infinity : middle - range / 2;
    return [middle - range / 2 - range * lanes, middle + range / 2];
  };

  #floor = 0; // the least value that is above the lanes
  /** @type {uPlot.Axis.Filter} */
  #aboveLanes = (plot, values) => values.map((value) => (value >= this.#floor ? value : null));

  /** The room above the plot, for its name. */
  get #top() {
    return this.isOverview ? 3 : 20;
  }

  get #lanesHeight() {
    return this.isOverview ? LANE_HEIGHT / 2 : LANE_HEIGHT * this.lanes.length + 4;
  }

  #drawMarks() {
    const { ctx, bbox } = this.plot;
    const ratio = uPlot.pxRatio;
    const [left, top, height] = [bbox.left / ratio, bbox.top / ratio, bbox.height / ratio];
    const lane = this.isOverview ? this.#lanesHeight : LANE_HEIGHT;
    ctx.save();
    ctx.scale(ratio, ratio);
    ctx.translate(left, top);
    Object.assign(ctx, { font: FONT, textAlign: "right", textBaseline: "middle", fillStyle: QUIET });
    if (this.isOverview) ctx.fillText("all", -8, height / 2);
    this.#fill("waiting", "#ffffff0d", 0, height);
    this.#fill("doubt", "#ffc36b1f", 0, height);
    this.lanes.forEach(([mark, { name, colour }], number) => {
      const y = height - lane * (this.lanes.length - number);
      this.#fill(mark, colour, y + 1, lane - 2);
      ctx.fillStyle = LINE;
      ctx.fillRect(0, y - 0.5, this.width, 1);
      ctx.fillStyle = colour;
      if (!this.isOverview) ctx.fillText(name, -8, y + lane / 2);
    });
    ctx.restore();
  }

  /** Fill the buckets that have a mark. @param {string} mark @param {string} colour
   * @param {number} y @param {number} height */
  #fill(mark, colour, y, height) {
    const { curve, frameSeconds, plot: { ctx } } = this;
    if (!curve) return;
    ctx.beginPath();
    for (const bucket of /** @type {Record<string, number[]>} */ (curve.marks)[mark]) {
      const from = this.place(curve.time[bucket] - frameSeconds / 2);
      const to = Math.max(this.place(curve.until[bucket] + frameSeconds / 2), from + LEAST_MARK);
      const [left, right] = [Math.max(0, Math.floor(from)), Math.min(this.width, Math.ceil(to))];
      if (right > left) ctx.rect(left, y, right - left, height);
    }
    ctx.fillStyle = colour;
    ctx.fill();
  }
}

/** @type {uPlot.Axis.DynamicValues} */
const timeLabels = (plot, times, axis, space, step) => (
  times.map((time) => clock(time, Math.max(0, Math.ceil(-Math.log10(step) - 1e-9))))
);
