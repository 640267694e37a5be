/** What a click, a drag or a nudge does to the eye in hand, under each tool. */
import { describe, post } from "../lib/api.js";
import * as drafts from "./drafts.js";
import { RADIANS, bestGap, circle, contains, distance, fitEdge, indexOfLeast, middle, minus, outline, plus, toAxes } from "../canvas/geometry.js";
import { handles } from "../canvas/painter.js";

/** @typedef {"ellipse" | "edge" | "contour" | "centre" | "pan"} Tool */

const GRIP = 9; // CSS pixels
const SLIP = 14; // CSS pixels that a click may slide, a pen's above all, without drawing a circle
const CONTOUR_POINTS = 16; // of a contour begun from the ellipse

export class Editor {
  /** The points clicked on the edge so far. @type {Point[]} */
  edgePoints = [];
  /** The contour's point that keys act on. */
  chosen = 0;
  /** Whether a contour is being laid point after point, rather than refined. */
  #laying = false;
  /** Set while the server works out a shape. @type {{ thenAccept: boolean } | null} */
  asking = null;

  /** @param {import("../pages/label/session.js").Sitting} sitting @param {(message: string) => void} notify */
  constructor(sitting, notify) {
    this.sitting = sitting;
    this.notify = notify;
    this.onFace = sitting.eyes.length > 1;
    this.eye = sitting.eyes[0];
    /** @type {Tool} */
    this.tool = this.onFace ? "centre" : "ellipse";
  }

  get draft() {
    return this.sitting.frame?.drafts[this.eye] ?? drafts.proposed(drafts.NO_PUPIL);
  }

  /** What the contour tool offers to edit: without a contour, the ellipse's outline. */
  get ring() {
    const { contour, ellipse } = this.draft.pupil;
    return contour ?? (ellipse && !this.#laying ? outline(ellipse, CONTOUR_POINTS) : []);
  }

  /** Forgets a half-made gesture. */
  reset() {
    Object.assign(this, { edgePoints: [], chosen: 0, asking: null });
    this.#laying = false;
  }

  accept() {
    // Enter hard on a click's heels means the fitted pupil, not the one that the click rejected.
    if (this.asking) this.asking.thenAccept = true;
    else if (this.edgePoints.length && !fitEdge(this.edgePoints)) this.notify("Click more of the edge, or remove these points.");
    else this.sitting.accept();
  }

  /** @param {Eye} eye */
  chooseEye(eye) {
    if (eye !== this.eye) this.reset();
    this.eye = eye;
  }

  /** @param {Tool} tool */
  chooseTool(tool) {
    this.tool = tool;
    this.reset();
  }

  /** @param {Draft} draft @param {boolean} [continuing] */
  set(draft, continuing = false) {
    this.sitting.edit({ ...this.sitting.frame?.drafts, [this.eye]: draft }, continuing);
  }

  /** @param {Point} point @param {number} zoom */
  click(point, zoom) {
    if (this.tool === "ellipse") this.#ask("fit", { point }, (pupil) => drafts.proposed(pupil));
    if (this.tool === "centre") this.placeCentre(point);
    if (this.tool === "edge") this.#setEdge([...this.edgePoints, point]);
    if (this.tool === "contour") {
      const { ring } = this;
      const near = this.#gripped(ring, point, zoom);
      this.#laying ||= ring.length < 3;
      this.chosen = near ?? (this.#laying ? ring.length : bestGap(ring, point));
      if (near === null) this.set(drafts.withContour(this.draft, ring.toSpliced(this.chosen, 0, point)));
    }
  }

  /** Takes hold of whatever is at a point, and returns what moving the pointer then does.
   * That tells whether it has changed anything yet.
   * @param {Point} from @param {number} zoom @returns {((to: Point) => boolean) | null} */
  grab(from, zoom) {
    const reshape = this.#reshaper(from, zoom);
    let continuing = false;
    return reshape && ((to) => {
      const draft = reshape(to, minus(to, from));
      if (draft) this.set(draft, continuing);
      return (continuing ||= Boolean(draft));
    });
  }

  /** @param {Point} point */
  placeCentre(point) {
    this.set(drafts.withCentre(this.draft, point, this.onFace));
  }

  /** For a click on the whole face, which says roughly where an eye is but not which. @param {Point} point */
  placeEye(point) {
    const { frame, eyes } = this.sitting;
    if (!frame) return;
    const places = eyes.map((eye) => drafts.position(frame.drafts[eye].pupil));
    const missing = places.indexOf(null);
    const index = missing >= 0 ? missing : indexOfLeast(places.map((place) => distance(place ?? point, point)));
    const pair = eyes.map((eye, i) => (i === index ? drafts.withCentre(frame.drafts[eye], point, true) : frame.drafts[eye]));
    // The subject's right eye, which comes first, is on the left.
    const other = places[1 - index];
    const swapped = missing >= 0 && other && point[0] < other[0] !== (index === 0);
    if (swapped) pair.reverse();
    this.chooseEye(eyes[swapped ? 1 - index : index]);
    this.sitting.edit({ [eyes[0]]: pair[0], [eyes[1]]: pair[1] });
  }

  /** @param {Point} by @param {boolean} continuing */
  nudge(by, continuing) {
    const { draft, ring, chosen, edgePoints } = this;
    const { centre } = draft.pupil;
    if (this.tool === "contour" && ring[chosen]) {
      this.set(drafts.withContour(draft, ring.with(chosen, plus(ring[chosen], by))), continuing);
    } else if (this.tool === "edge" && edgePoints.length) {
      this.#setEdge(edgePoints.with(-1, plus(edgePoints[edgePoints.length - 1], by)), continuing);
    } else if (this.tool === "centre" && centre) {
      this.set(drafts.withCentre(draft, plus(centre, by), this.onFace), continuing);
    } else if (drafts.position(draft.pupil)) {
      this.set(drafts.moved(draft, by), continuing);
    }
  }

  /** @param {{ rx?: number, ry?: number, angle?: number }} by @param {boolean} continuing */
  stretch({ rx = 0, ry = 0, angle = 0 }, continuing) {
    const { ellipse } = this.draft.pupil;
    if (!ellipse) return this.notify("There is no ellipse yet. Click the pupil, or drag across it.");
    const changed = { ...ellipse, rx: ellipse.rx + rx, ry: ellipse.ry + ry, angle: ellipse.angle + angle };
    this.set(drafts.withEllipse(this.draft, changed), continuing);
  }

  /** @param {number} step */
  choosePoint(step) {
    if (this.tool !== "contour") this.chooseTool("contour");
    else if (this.ring.length) this.chosen = (this.chosen + step + this.ring.length) % this.ring.length;
  }

  /** The chosen point of the contour, the last point on the edge, or the tool's own part. */
  remove() {
    const { draft, ring } = this;
    const { ellipse, contour, centre } = draft.pupil;
    if (this.tool === "edge") {
      this.#setEdge(this.edgePoints.slice(0, -1));
    } else if (this.tool === "contour") {
      if (contour) this.set(drafts.withContour(draft, ring.length > 3 ? ring.toSpliced(this.chosen, 1) : null));
      this.chosen = Math.max(0, this.chosen - 1);
    } else if (this.tool === "centre") {
      this.set({ ...draft, ownCentre: false, pupil: { ...draft.pupil, centre: ellipse && middle(ellipse) } });
    } else {
      this.set({ ...draft, pupil: { ...draft.pupil, ellipse: null, centre: contour || draft.ownCentre ? centre : null } });
    }
  }

  /** With the contour tool, the contour, so that a new one can be laid; otherwise everything. */
  clear() {
    this.reset();
    this.#laying = this.tool === "contour";
    this.set(this.#laying ? drafts.withContour(this.draft, null) : drafts.proposed(drafts.NO_PUPIL));
  }

  /** Puts the ellipse on the image's edge or, with the contour tool, on the contour. */
  snap() {
    const { ellipse, contour } = this.draft.pupil;
    const toContour = contour && (this.tool === "contour" || !ellipse);
    if (!toContour && !ellipse) return this.notify("There is no ellipse to snap. Click the pupil, or drag across it.");
    const draft = toContour ? drafts.withContour(this.draft, contour) : this.draft;
    this.#ask("snap", toContour ? { contour } : { ellipse }, (found) => (found.ellipse ? drafts.withEllipse(draft, found.ellipse) : draft));
  }

  copyPrevious() {
    const previous = this.sitting.previousLabel;
    if (previous) this.sitting.edit({ ...previous });
    else this.notify("No earlier frame of this sitting has a label to copy.");
  }

  /** A close-up that is closed or hidden needs nothing more, so it is saved at once; so is a face, for both eyes.
   * @param {State} state @param {boolean} [both] */
  mark(state, both = !this.onFace) {
    const { frame, eyes } = this.sitting;
    if (!frame) return;
    const marked = (/** @type {Eye} */ eye) => drafts.withState(frame.drafts[eye], state, this.onFace);
    if (both && state !== "open") this.sitting.accept(Object.fromEntries(eyes.map((eye) => [eye, marked(eye)])));
    else this.set(marked(this.eye));
  }

  /** @param {Point} from @param {number} zoom @returns {((to: Point, by: Point) => Draft | null) | null} */
  #reshaper(from, zoom) {
    const { draft, tool, ring, edgePoints } = this;
    const { centre, ellipse } = draft.pupil;
    if (tool === "centre") {
      const held = centre && this.#gripped([centre], from, zoom) !== null;
      return (to, by) => drafts.withCentre(draft, held ? plus(centre, by) : to, this.onFace);
    }
    if (tool === "contour" || tool === "edge") {
      const points = tool === "edge" ? edgePoints : ring;
      const near = this.#gripped(points, from, zoom);
      if (near === null) return null;
      this.chosen = near;
      return (_, by) => {
        const moved = points.with(near, plus(points[near], by));
        if (tool === "contour") return drafts.withContour(draft, moved);
        const fitted = fitEdge((this.edgePoints = moved));
        return fitted && drafts.withEllipse(draft, fitted);
      };
    }
    const grips = ellipse ? handles(ellipse, zoom) : [];
    const near = this.#gripped(grips.map(({ at }) => at), from, zoom);
    if (ellipse && near !== null && distance(from, grips[near].at) < distance(from, middle(ellipse))) {
      const { part, at } = grips[near];
      return (_, by) => {
        const [along, across] = toAxes(ellipse, plus(at, by));
        const values = { rx: Math.abs(along), ry: Math.abs(across), angle: ellipse.angle + Math.atan2(across, along) / RADIANS };
        return drafts.withEllipse(draft, { ...ellipse, [part]: values[part] });
      };
    }
    const around = drafts.position(draft.pupil);
    const shape = ellipse ?? (around && circle(around, drafts.radius(draft.pupil) ?? GRIP / zoom));
    if (shape && contains(shape, from)) return (_, by) => drafts.moved(draft, by);
    // From one side of the pupil to the other.
    return (to, by) =>
      distance(from, to) * zoom < SLIP ? null : drafts.drawn(circle(plus(from, [by[0] / 2, by[1] / 2]), distance(from, to) / 2));
  }

  /** @param {Point[]} points @param {Point} at @param {number} zoom */
  #gripped(points, at, zoom) {
    const distances = points.map((point) => distance(point, at) * zoom);
    const nearest = indexOfLeast(distances);
    return distances[nearest] <= GRIP ? nearest : null;
  }

  /** @param {Point[]} points @param {boolean} [continuing] */
  #setEdge(points, continuing = false) {
    const fitted = fitEdge((this.edgePoints = points));
    if (fitted) this.set(drafts.withEllipse(this.draft, fitted), continuing);
  }

  /** Has the server work out a shape. The answer is dropped if the person has gone on meanwhile.
   * @param {"fit" | "snap"} action @param {object} question @param {(pupil: Pupil) => Draft} apply */
  async #ask(action, question, apply) {
    const { draft, sitting } = this;
    if (!sitting.frame) return;
    const asking = (this.asking = { thenAccept: false });
    const answer = await post(`/api/frames/${sitting.frame.id}/${action}`, question).catch((error) => ({ error }));
    if (this.asking !== asking) return;
    this.asking = null;
    if (answer.error) this.notify(`${describe(answer.error)} Drag across the pupil, or click its edge, instead.`);
    else if (this.draft === draft) this.set(apply(answer.pupil));
    if (asking.thenAccept && !answer.error) this.accept();
  }
}
