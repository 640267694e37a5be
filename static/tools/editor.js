/** The eye being edited and the tool in hand. Gestures go to the tool, and what it returns goes to the session. */
import { messageOf, post } from "../lib/api.js";
import { notify } from "../lib/notices.js";
import { distance, minus, normalised } from "../shapes/geometry.js";
import { position, shapeOf } from "../shapes/pupil.js";
import { EMPTY, proposed, replaced, withContour, withEllipse, withPart, withState } from "./drafts.js";
import { EyePlacer } from "./eye-placer.js";
import { TOOLS } from "./tools.js";

const SAME_PLACE = 8; // CSS pixels between two clicks

/** What a click has found: the shapes with the one in use first, and the draft that it made.
 * @typedef {{ point: Point, shapes: Pupil[], draft: Draft }} Fits */

export class Editor {
  /** Set while the server works out a shape. It tells whether that shape was used. @type {Promise<boolean> | null} */
  pendingFit = null;
  placer = new EyePlacer();
  /** @type {Fits | null} */
  #fits = null;

  /** @param {import("../pages/label/session.js").LabellingSession} session @param {boolean} onFace */
  constructor(session, onFace) {
    this.session = session;
    this.onFace = onFace;
    this.hasTwoEyes = session.eyes.length > 1;
    this.eye = session.eyes[0];
    this.defaultToolName = this.onFace ? "centre" : "ellipse";
    this.toolName = this.defaultToolName;
    this.tool = TOOLS[this.toolName](this);
  }

  get draft() {
    return this.session.frame?.drafts[this.eye] ?? EMPTY;
  }

  /** Whether a gesture has begun that has not changed the draft yet. */
  get isBusy() {
    return Boolean(this.pendingFit || this.tool.unfinished?.());
  }

  /** Get ready for another frame. */
  reset() {
    this.eye = this.session.eyes[0];
    this.placer = new EyePlacer();
    this.chooseTool();
  }

  /** Take a tool in hand, which forgets a half-made gesture. */
  chooseTool(name = this.toolName) {
    this.toolName = name;
    this.tool = TOOLS[name](this);
    this.pendingFit = null;
  }

  /** Work on this eye. A click on the whole face then places it, if nothing else is done first. @param {Eye} eye */
  chooseEye(eye) {
    if (eye !== this.eye) this.chooseTool();
    this.eye = this.placer.chosen = eye;
  }

  /** @param {Draft | null} draft null for no change */
  set(draft, continuing = false) {
    if (!draft) return;
    this.placer.chosen = null;
    this.session.edit({ ...this.session.frame?.drafts, [this.eye]: draft }, continuing);
  }

  /** @param {Point} point @param {number} zoom */
  click = (point, zoom) => this.set(this.tool.click(this.draft, point, zoom));
  /** @param {Point} by @param {boolean} continuing */
  nudge = (by, continuing) => this.set(this.tool.nudge(this.draft, by), continuing);
  remove = () => this.set(this.tool.remove(this.draft));

  clear() {
    this.chooseTool();
    this.set(this.tool.clear(this.draft));
  }

  /** Take hold of what is at a point. Return a function that drags it, and tells whether anything has changed yet.
   * @param {Point} from @param {number} zoom @returns {(to: Point) => boolean} */
  grab(from, zoom) {
    const drag = this.tool.grab(this.draft, from, zoom);
    let hasChanged = false;
    return (to) => {
      const draft = drag?.(minus(to, from)) ?? null;
      this.set(draft, hasChanged);
      if (draft) hasChanged = true;
      return hasChanged;
    };
  }

  /** @param {number} step */
  choosePoint(step) {
    if (this.tool.choosePoint) this.tool.choosePoint(this.draft, step);
    else this.chooseTool("contour");
  }

  /** @param {Partial<Ellipse>} by @param {boolean} continuing */
  stretch({ rx = 0, ry = 0, angle = 0 }, continuing) {
    const ellipse = shapeOf(this.draft.pupil, this.tool.ellipsePart);
    if (!ellipse) return notify("There is no ellipse yet. Click the pupil, or drag across it.");
    const changed = normalised({ ...ellipse, rx: ellipse.rx + rx, ry: ellipse.ry + ry, angle: ellipse.angle + angle });
    this.set(withPart(this.draft, this.tool.ellipsePart, changed), continuing);
  }

  /** @returns {Outcome} */
  accept() {
    const unfinished = this.tool.unfinished?.();
    // Enter straight after a click means the fitted pupil, not the one that the click rejected.
    if (this.pendingFit) return this.pendingFit.then((isUsed) => isUsed && this.accept());
    if (this.session.refusesSlip()) return false;
    return unfinished ? notify(unfinished) : this.session.accept();
  }

  /** Set the state. A frame whose eyes are all closed or hidden by that needs nothing more, so it is saved.
   * @param {State} state @returns {Outcome} */
  setState(state, forAllEyes = !this.hasTwoEyes) {
    const change = (/** @type {Draft} */ draft) => withState(draft, state, this.onFace);
    if (this.onFace && this.session.refusesSlip()) return false; // A closed eye keeps the proposal's centre.
    if (forAllEyes && state !== "open") return this.session.accept(this.session.frame?.mapDrafts(change));
    this.placer.hasStateByName ||= !position(this.draft.pupil);
    return this.set(change(this.draft));
  }

  /** Place an eye by a click on the whole face. @param {Point} point */
  placeEye(point) {
    const { frame } = this.session;
    if (!frame) return;
    const { eye, drafts } = this.placer.place(frame.drafts, point, frame.detail.width);
    this.chooseEye(eye);
    this.placer.chosen = null;
    this.session.edit(drafts);
  }

  /** Fit the pupil at a click. Another click there offers the next likeliest shape, and after the last the first.
   * @param {Point} point @param {number} zoom @returns {Draft | null} */
  fitAt(point, zoom) {
    const last = this.#fits?.draft === this.draft ? this.#fits : null;
    // Without a pointer, the key for a click aims at the centre of the shape.
    const isAgain = last && (distance(last.point, point) * zoom <= SAME_PLACE || point === position(last.draft.pupil));
    if (!isAgain) this.#fit("fit", { point }, ({ pupil, others }) => this.#offer(point, [pupil, ...others]));
    else if (last.shapes.length > 1) return this.#offer(last.point, [...last.shapes.slice(1), last.shapes[0]]);
    else notify("The model sees no other shape there. Drag across the pupil, or click its edge (R).");
    return null;
  }

  /** Return the draft with the first of these shapes. @param {Point} point @param {Pupil[]} shapes */
  #offer(point, shapes) {
    this.#fits = { point, shapes, draft: replaced(this.draft, proposed(shapes[0])) };
    return this.#fits.draft;
  }

  /** Put the ellipse on the image's edge or, with the contour tool, on the contour. */
  snap() {
    const { ellipse, contour } = this.draft.pupil;
    if (!ellipse && !contour) return notify("There is no ellipse to snap. Click the pupil, or drag across it.");
    const toContour = contour && (this.tool.snapsToContour || !ellipse);
    const draft = toContour ? withContour(this.draft, contour) : this.draft;
    /** @param {{ pupil: Pupil }} answer */
    const apply = ({ pupil }) => (pupil.ellipse ? withEllipse(draft, pupil.ellipse) : draft);
    this.#fit("snap", toContour ? { contour } : { ellipse }, apply);
  }

  /** Have the server work out a shape. The answer is dropped if the person has gone on meanwhile.
   * @param {"fit" | "snap"} action @param {object} body @param {(answer: any) => Draft} apply */
  #fit(action, body, apply) {
    const { draft, session } = this;
    if (!session.frame) return;
    const ask = (/** @type {number} */ id) => post(`/api/frames/${id}/${action}`, body);
    const answer = session.idOf(session.frame).then(ask).catch((error) => ({ error }));
    const pending = answer.then(({ error, ...found }) => {
      if (this.pendingFit !== pending) return false;
      this.pendingFit = null;
      session.onChange();
      if (error) notify(`${messageOf(error)} Drag across the pupil, or click its edge, instead.`);
      else if (this.draft === draft) this.set(apply(found));
      return !error;
    });
    this.pendingFit = pending;
  }
}
