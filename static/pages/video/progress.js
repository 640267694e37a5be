/** How far the video is: what has proposals, and what is left to look at. It keeps the trace up to date. */
import { messageOf } from "../../lib/api.js";
import { byId, counted, joined, setText, sleep } from "../../lib/dom.js";
import { notify, notifyFailure } from "../../lib/notices.js";
import { outbox } from "../../lib/outbox.js";
import { clock } from "./chart.js";
import { getVideo, oneAtATime, postFrame } from "./requests.js";

const POLL_MS = { tracking: 1500, tracked: 5000 };
const IDLE_TIMES = 8; // as long as a refresh took, so that watching a long video keeps no core busy
const MOST_TRACKED = 4096; // frames around the playhead; the worker does the rest of a wider view

export class Progress {
  /** @type {VideoSummary | null} */
  summary = null;
  /** The frames at which proposals have been asked for. @type {Set<number>} */
  #asked = new Set();

  /** @param {import("./player.js").Player} player @param {import("./trace.js").Trace} trace */
  constructor(player, trace) {
    this.player = player;
    this.trace = trace;
  }

  async keepFresh() {
    outbox.watchOutcomes(this.refresh);
    for (;;) {
      const started = performance.now();
      if (!document.hidden || !this.summary) await this.refresh();
      const least = this.summary?.waiting.length === 0 ? POLL_MS.tracked : POLL_MS.tracking;
      await sleep(Math.max(least, IDLE_TIMES * (performance.now() - started)));
    }
  }

  refresh = oneAtATime(async () => {
    await getVideo("").then((summary) => this.#take(summary), (error) => {
      setText("doubts", messageOf(error), true);
      if (this.summary && error.isTransient === false) location.reload(); // An erased video must not stay in view.
    });
    this.trackInView();
  });

  /** Have the server propose for what is in view, the playhead's part first, and wait for no worker. */
  trackInView = oneAtATime(async () => {
    for (let index = this.#nextWaiting(); index !== undefined; index = this.#nextWaiting()) {
      this.#asked.add(index);
      await postFrame("/track", index).then((summary) => this.#take(summary), notifyFailure);
    }
  });

  /** Go to the worst frame of the next doubtful stretch, or of the one before.
   * @param {"next" | "previous"} way @param {boolean} accepted whether the frame in view has just been */
  goToDoubt(way, accepted = false) {
    return this.player.travel(async () => {
      if (!accepted) await outbox.flush();
      const { stretch } = await getVideo("/doubt", { index: this.player.at.index, way, accepted });
      if (stretch) this.trace.reveal(stretch);
      else notify(`No doubtful stretch is left${this.summary?.waiting.length ? " in what has proposals so far" : ""}.`);
      return stretch && { index: stretch.index };
    });
  }

  /** Return the number of the nearest frame in view that has no proposal. */
  #nextWaiting() {
    const { summary, trace: { view }, player: { at: { time, index } } } = this;
    if (!summary || time === undefined) return undefined;
    const reach = MOST_TRACKED / summary.rate / 2;
    const [first, last] = [Math.max(view.start, time - reach), Math.min(view.end, time + reach)];
    const nearest = summary.waiting.filter(({ start, end }) => start <= last && end >= first).map((run) => {
      if (run.start > time) return run.index;
      return run.end < time ? run.last : index;
    });
    const fresh = nearest.filter((each) => !this.#asked.has(each));
    return fresh.sort((one, other) => Math.abs(one - index) - Math.abs(other - index))[0];
  }

  /** @param {VideoSummary} summary */
  async #take(summary) {
    const { frames, start, end, rate, blinks, labelled, doubts, proposed, waiting } = (this.summary = summary);
    this.player.rate = rate;
    const length = `${counted(frames, "frame")} in ${clock(end - start + 1 / rate, end - start < 10 ? 1 : 0)}`;
    setText("facts", joined(length, counted(blinks, "blink"), labelled && `${labelled.toLocaleString("en")} labelled`));
    const left = doubts === 1 ? "1 doubtful stretch" : `${doubts.toLocaleString("en")} doubtful stretches`;
    const tracking = `Proposing: ${Math.floor((100 * proposed) / frames)}% · ${left} so far`;
    const tracked = doubts ? `${left} left` : "No doubtful stretch is left.";
    setText("doubts", waiting.length ? tracking : tracked, doubts > 0);
    Object.assign(byId("progress"), { max: frames, value: proposed, hidden: !waiting.length });
    byId("check").hidden = doubts > 0 || waiting.length > 0;
    await this.trace.update(summary);
  }
}
