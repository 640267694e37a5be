/** The trace in view and the overview of all of it. The server sends each thinned out to its width. */
import { byId, create, setText } from "../../lib/dom.js";
import { clamp } from "../../shapes/geometry.js";
import { EYES, IS_FACE } from "../label/mode.js";
import { Chart } from "./chart.js";
import { getVideo, oneAtATime } from "./requests.js";
/** @import { Span } from "./chart.js" */

const FIRST_FRAMES = 2000; // in view when the page opens
const FEWEST_FRAMES = 8;
const LEAST_PAGE_SECONDS = 3; // for which the view stands still while it plays
const MARGIN = 0.1; // of the view, before a playhead that has run out of it
const MOST_BUCKETS = 8000;
const NAMES = { diameter: "Diameter", x: "Centre, x", y: "Centre, y" };
const QUANTITIES = /** @type {(keyof NAMES)[]} */ (IS_FACE ? ["x", "y"] : ["diameter", "x", "y"]);

export class Trace {
  quantity = QUANTITIES[0];
  /** Told when another part is in view. */
  onView = () => {};
  /** @type {Span | null} */
  #whole = null;
  #inView = create("div", { className: "in-view" });
  #key = create("div", { className: "key" });
  #firstLength = 0;

  /** @param {import("./player.js").Player} player @param {number} length of the first view in seconds, or 0 */
  constructor(player, length) {
    this.player = player;
    this.#firstLength = length;
    this.chart = new Chart(byId("trace"), EYES, false, () => this.#whole && this.#look(this.view));
    this.overview = new Chart(byId("overview"), EYES, true, () => this.#showPlace());
    this.chart.plot.root.append(this.#key);
    this.overview.plot.over.append(this.#inView);
    this.chart.onScrub((time) => player.seek({ time }));
    this.overview.onScrub((time) => {
      this.#look(around(time, this.length));
      player.seek({ time });
    });
    for (const chart of [this.chart, this.overview]) {
      chart.plot.over.addEventListener("wheel", (event) => this.#wheel(event, chart), { passive: false });
    }
  }

  get view() {
    return this.chart.span;
  }

  get length() {
    return this.view.end - this.view.start;
  }

  /** Take in what the video is like now, and fetch both curves again. @param {VideoSummary} summary */
  async update({ start, end, rate }) {
    const isFirst = !this.#whole;
    this.#whole = { start: start - 0.5 / rate, end: end + 0.5 / rate };
    this.chart.frameSeconds = this.overview.frameSeconds = 1 / rate;
    if (isFirst) this.#look(around(this.player.at.time ?? start, this.#firstLength || FIRST_FRAMES / rate));
    await Promise.all([isFirst || this.#fetchView(), this.#fetchOverview()]);
  }

  /** Move the playhead, and the view if that has left it. */
  follow() {
    const { at: { time }, isPlaying, speed } = this.player;
    if (time === undefined || !this.#whole) return;
    if (time < this.view.start || time > this.view.end) {
      const length = Math.max(this.length, isPlaying ? speed * LEAST_PAGE_SECONDS : 0);
      this.#look(around(time, length, isPlaying ? MARGIN : 0.5));
    }
    this.#showPlace();
  }

  /** Have all of a stretch in view, and wide enough to be seen. @param {Span} stretch */
  reveal({ start, end }) {
    const length = Math.max(Math.min(this.length, FIRST_FRAMES * this.chart.frameSeconds), 2 * (end - start));
    const isInView = start >= this.view.start && end <= this.view.end;
    if (!isInView || length < this.length / 2) this.#look(around((start + end) / 2, length));
  }

  /** @param {number} factor @param {number} about the time that stays where it is */
  zoomBy(factor, about = this.player.at.time ?? 0) {
    const share = (about - this.view.start) / this.length;
    this.#look(around(about, this.#fitting(this.length / factor), share >= 0 && share <= 1 ? share : 0.5));
  }

  showWhole() {
    if (this.#whole) this.#look(this.#whole);
  }

  nextQuantity() {
    this.quantity = QUANTITIES[(QUANTITIES.indexOf(this.quantity) + 1) % QUANTITIES.length];
    this.#fetchView();
    this.#fetchOverview();
  }

  /** @param {WheelEvent} event @param {Chart} chart */
  #wheel(event, chart) {
    event.preventDefault();
    const [across, down] = [event.deltaX, event.deltaY].map((delta) => delta * (event.deltaMode ? 30 : 1));
    if (event.shiftKey || Math.abs(across) > Math.abs(down)) {
      this.#look(around(this.view.start + ((across || down) * this.length) / this.chart.width, this.length, 0));
    } else this.zoomBy(Math.exp(-down * (event.ctrlKey ? 0.01 : 0.004)), chart.timeAt(event));
  }

  /** Return the nearest length that a view can have. @param {number} length */
  #fitting(length) {
    const { start, end } = this.#whole ?? this.view;
    return Math.min(Math.max(length, FEWEST_FRAMES * this.chart.frameSeconds), end - start);
  }

  /** @param {Span} span */
  #look(span) {
    if (!this.#whole) return;
    const length = this.#fitting(span.end - span.start);
    const start = clamp(span.start, this.#whole.start, this.#whole.end - length);
    this.chart.show({ start, end: start + length });
    this.#showPlace();
    this.#fetchView();
    this.onView();
  }

  #showPlace() {
    const { overview, view } = this;
    for (const chart of [this.chart, overview]) chart.showPlayhead(this.player.at.time ?? 0);
    const [left, right] = [overview.place(view.start), overview.place(view.end)];
    Object.assign(this.#inView.style, { left: `${left}px`, width: `${right - left}px` });
  }

  /** Return a curve, or nothing if it cannot be had: the next refresh tries again.
   * @param {Chart} chart @param {Span} span @returns {Promise<Curve | undefined>} */
  #fetch(chart, span) {
    const buckets = Math.min(Math.round(chart.width), MOST_BUCKETS);
    return getVideo("/curve", { of: this.quantity, buckets, ...span }).catch(() => undefined);
  }

  #fetchView = oneAtATime(async () => {
    const name = `${NAMES[this.quantity]} in pixels${EYES.length > 1 ? ": right eye solid, left eye dashed" : ""}`;
    const curve = await this.#fetch(this.chart, this.view);
    if (!curve) return;
    this.chart.show(this.view, curve);
    setText(this.#key, name);
  });

  #fetchOverview = oneAtATime(async () => {
    if (!this.#whole) return;
    this.overview.show(this.#whole, await this.#fetch(this.overview, this.#whole));
    this.#showPlace();
  });
}

/** Return the span of that length in which a time lies at this share.
 * @param {number} time @param {number} length @returns {Span} */
const around = (time, length, share = 0.5) => ({ start: time - share * length, end: time + (1 - share) * length });
