/** The panes: what they show of the frame in hand, and the pointer on them. */
import { WHITE } from "../../canvas/painter.js";
import { Pane } from "../../canvas/pane.js";
import { byId, setText } from "../../lib/dom.js";
import { outbox } from "../../lib/outbox.js";
import { distance, indexOfLeast, minus, plus, scaled } from "../../shapes/geometry.js";
import { position, radius } from "../../shapes/pupil.js";
import { middleOf } from "../../shapes/regions.js";
import { withCentre } from "../../tools/drafts.js";

const DRAG_PIXELS = 4;
const SLOW_FIT_MS = 150;
const PUPIL_RADII_IN_VIEW = 12;
const EYE_DISTANCES_IN_VIEW = 0.55;
const UNSURE = 0.5; // Below this confidence the pupil may be elsewhere, so the whole frame is shown.

export class Stage {
  element = byId("stage");
  linesHidden = false;
  loupe = false;
  smooth = true;
  /** Where the pointer is, or where keys have moved it. @type {{ at: Point, byKeys: boolean } | null} */
  cursor = null;
  #firstViews = "";
  #gesture = new AbortController();

  /** @param {import("./session.js").LabellingSession} session @param {import("../../tools/editor.js").Editor} editor */
  constructor(session, editor) {
    this.session = session;
    this.editor = editor;
    const eyes = editor.hasTwoEyes ? [null, ...session.eyes] : session.eyes;
    this.panes = eyes.map((eye) => new Pane(eye, () => this.draw()));
    this.element.prepend(...this.panes.map((pane) => pane.element));
    for (const pane of this.panes) {
      this.#listen(pane);
      pane.measure();
    }
  }

  /** The pane of the eye being edited. */
  get pane() {
    return this.panes.find((pane) => pane.eye === this.editor.eye) ?? this.panes[0];
  }

  /** The point that keys click and zoom at. */
  get aim() {
    return this.cursor?.at ?? position(this.editor.draft.pupil) ?? this.pane.view.centre;
  }

  /** Whether the person has begun on the frame, in a way that a `reset` would undo or that would hide a change. */
  get isInUse() {
    const { editor, session } = this;
    const isAiming = !this.#gesture.signal.aborted || this.cursor?.byKeys || this.#views !== this.#firstViews;
    return isAiming || editor.isBusy || editor.eye !== session.eyes[0] || this.linesHidden;
  }

  /** What the panes show, in a form that can be compared and that the window's size does not change. */
  get #views() {
    const views = this.panes.map((pane) => pane.view);
    return views.map(({ centre, width, height, zoom }) => [centre, Math.round(Math.min(width, height) / zoom)]).join();
  }

  /** Get ready for a new frame. A drag that began on the last one must not go on to change it. */
  reset() {
    this.cursor = null;
    this.#gesture.abort();
    for (const pane of this.panes) this.zoomToPupil(pane);
    this.#firstViews = this.#views;
  }

  zoomToPupil(pane = this.pane) {
    const { frame } = this.session;
    if (!frame) return;
    pane.frame = frame.detail;
    if (!pane.eye) return pane.show(null);
    const { pupil } = frame.drafts[pane.eye];
    if (this.editor.onFace) {
      const [left, right] = [position(frame.drafts.left.pupil), position(frame.drafts.right.pupil)];
      const apart = left && right ? Math.max(distance(left, right), 16) : frame.detail.width / 5;
      return pane.show(position(pupil), EYE_DISTANCES_IN_VIEW * apart);
    }
    const isUnsure = !frame.saved && !frame.edited && (frame.state.proposal.eyes[pane.eye]?.confidence ?? 1) < UNSURE;
    const [size, region] = [radius(pupil), frame.detail.regions[pane.eye]];
    if (size && !isUnsure) pane.show(position(pupil), PUPIL_RADII_IN_VIEW * Math.max(size, 4));
    else pane.showRegion(region);
  }

  /** @param {Point} by in CSS pixels */
  moveCursor(by) {
    this.cursor = { at: plus(this.aim, scaled(by, 1 / this.pane.view.zoom)), byKeys: true };
    this.pane.reveal(this.cursor.at);
  }

  clickAtAim = () => this.editor.click(this.aim, this.pane.view.zoom);

  draw() {
    const { session, editor } = this;
    const { frame, picture } = session;
    const returned = outbox.returned().find(({ save }) => save.frame === frame?.id)?.save.eyes;
    for (const pane of this.panes) {
      const isActive = pane === this.pane;
      const draft = pane.eye ? frame?.drafts[pane.eye] : null;
      const state = draft ? (draft.pupil.state ?? "no state") : "";
      const alternative = pane.eye ? (returned ?? frame?.alternative)?.[pane.eye] : null;
      pane.element.classList.toggle("active", isActive && editor.hasTwoEyes);
      setText(pane.caption, [pane.title, state].filter(Boolean).join(": "), state !== "" && state !== "open");
      pane.draw((painter, inLoupe) => {
        if (!frame || !picture) return;
        painter.image(picture.shown(session.pictures.levels), this.smooth);
        if (!this.linesHidden) {
          for (const region of Object.values(frame.detail.regions)) painter.region(region);
          for (const { pupil } of draft ? [draft] : Object.values(frame.drafts)) painter.pupil(pupil);
          if (alternative) painter.alternative(alternative, returned ? "Yours" : "The other answer");
          const handles = isActive ? editor.tool.handles(editor.draft, painter.view.zoom) : [];
          for (const { at, marker } of handles) if (marker) painter.marker(at, marker);
        }
        if (isActive && (inLoupe || this.cursor?.byKeys)) painter.cross(this.aim, 4, 12, WHITE);
      }, isActive && this.loupe && frame ? this.aim : null);
    }
    this.element.dataset.tool = editor.toolName;
    if (frame) this.element.dataset.frame = String(frame.id);
    else delete this.element.dataset.frame;
  }

  /** @param {Pane} pane */
  #listen(pane) {
    const { canvas } = pane;
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    canvas.addEventListener("pointerdown", (event) => this.#press(pane, event));
    canvas.addEventListener("pointermove", (event) => {
      if (pane !== this.pane) return;
      const isCursorDrawn = this.loupe || this.cursor?.byKeys;
      this.cursor = { at: pane.pointAt(event), byKeys: false };
      if (isCursorDrawn) this.draw();
    });
    canvas.addEventListener("pointerleave", () => {
      if (!this.cursor?.byKeys) this.cursor = null;
    });
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1); // Some browsers count in lines.
      pane.zoomBy(Math.exp(-pixels * (event.ctrlKey ? 0.01 : 0.002)), pane.pointAt(event)); // A pinch comes with Ctrl.
      this.draw();
    }, { passive: false });
  }

  /** Follow a press. One that drags nothing is a click. @param {Pane} pane @param {PointerEvent} down */
  #press(pane, down) {
    const { session, editor } = this;
    if (!session.frame || !down.isPrimary || session.refusesSlip()) return; // The view has moved with the proposal.
    this.#gesture.abort();
    this.#gesture = new AbortController();
    const from = pane.pointAt(down);
    const isPanning = down.button !== 0 || editor.tool.pans;
    if (pane.eye) editor.chooseEye(pane.eye);
    const drag = pane.eye ? editor.grab(from, pane.view.zoom) : null;
    let isMoving = false;
    let hasDragged = false;

    const follow = (/** @type {PointerEvent} */ event) => {
      if (event.pointerId !== down.pointerId) return;
      const isLifted = event.type !== "pointermove";
      if (isLifted) this.#gesture.abort();
      if (event.type === "pointercancel") return;
      isMoving ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > DRAG_PIXELS;
      if (isMoving && isPanning) pane.view.centre = plus(pane.view.centre, minus(from, pane.pointAt(event)));
      else if (isMoving && drag) hasDragged = drag(pane.pointAt(event));
      if (isLifted && !hasDragged && !isPanning) this.#click(pane, from);
      // Until a fit is back there is nothing new to draw, and drawing would only delay it.
      if (isLifted && editor.pendingFit) setTimeout(() => editor.pendingFit && session.onChange(), SLOW_FIT_MS);
      else if (isLifted || isMoving) session.onChange();
    };
    pane.canvas.setPointerCapture(down.pointerId);
    for (const type of /** @type {const} */ (["pointermove", "pointerup", "pointercancel"])) {
      pane.canvas.addEventListener(type, follow, { signal: this.#gesture.signal });
    }
    if (editor.hasTwoEyes) session.onChange();
  }

  /** @param {Pane} pane @param {Point} point */
  #click(pane, point) {
    const { editor } = this;
    if (!pane.eye && !editor.onFace) editor.chooseEye(this.#eyeNearest(point));
    const isEyeMissing = editor.onFace && !position(editor.draft.pupil);
    if (!editor.onFace || (pane.eye && !isEyeMissing)) return editor.click(point, pane.view.zoom);
    if (pane.eye) editor.set(withCentre(editor.draft, point, true));
    else editor.placeEye(point);
    for (const pane of this.panes) this.zoomToPupil(pane);
  }

  /** Return the close-up whose region is the nearest. @param {Point} point */
  #eyeNearest(point) {
    const { eyes, frame } = this.session;
    const regions = eyes.map((eye) => frame?.detail.regions[eye]);
    const distances = regions.map((region) => (region ? distance(middleOf(region), point) : Infinity));
    return eyes[Math.max(0, indexOfLeast(distances))];
  }
}
