/** The panes: what they show of the frame in hand, and the pointer on them. */
import { byId, say } from "../../lib/dom.js";
import { outbox } from "../../lib/outbox.js";
import { position, radius } from "../../tools/drafts.js";
import { distance, minus, plus } from "../../canvas/geometry.js";
import { Painter } from "../../canvas/painter.js";
import { Pane } from "../../canvas/pane.js";

const DRAG_PIXELS = 4;
const SLOW_FIT_MS = 150;
const PUPIL_RADII_IN_VIEW = 12;
const EYE_DISTANCES_IN_VIEW = 0.55;
const UNSURE = 0.5; // Below this confidence the pupil may be elsewhere, so the whole frame is shown.

export class Stage {
  overlayHidden = false;
  loupe = false;
  smooth = true;
  /** @type {import("../../canvas/picture.js").Levels} */
  levels = null;
  /** Where the pointer is, or where keys have moved it. @type {{ at: Point, byKeys: boolean } | null} */
  cursor = null;
  #gesture = 0;

  /** @param {import("./session.js").Sitting} sitting @param {import("../../tools/editor.js").Editor} editor @param {() => void} onChange */
  constructor(sitting, editor, onChange) {
    this.sitting = sitting;
    this.editor = editor;
    this.onChange = onChange;
    this.element = byId("stage");
    /** @type {[Eye | null, string][]} */
    const layout = editor.onFace ? [[null, ""], ["right", "Subject's right eye"], ["left", "Subject's left eye"]] : [["only", ""]];
    this.panes = layout.map(([eye, title]) => new Pane(eye, title, () => this.draw()));
    this.element.prepend(...this.panes.map((pane) => pane.element));
    for (const pane of this.panes) this.#listen(pane);
    for (const pane of this.panes) pane.measure();
  }

  get activePane() {
    return this.panes.find((pane) => pane.eye === this.editor.eye) ?? this.panes[0];
  }

  /** The point that keys click and zoom at. */
  get aim() {
    return this.cursor?.at ?? position(this.editor.draft.pupil) ?? this.activePane.view.centre;
  }

  /** For a new frame. */
  reset() {
    this.cursor = null;
    this.#gesture++;
    for (const pane of this.panes) this.frameEye(pane);
  }

  /** Zooms to suit the pupil. @param {Pane} pane */
  frameEye(pane) {
    const { frame } = this.sitting;
    if (!frame) return;
    pane.frame = frame.card;
    if (!pane.eye) return pane.show(null, 0);
    const { pupil } = frame.drafts[pane.eye];
    if (this.editor.onFace) {
      const [left, right] = [position(frame.drafts.left.pupil), position(frame.drafts.right.pupil)];
      const apart = left && right ? Math.max(distance(left, right), 16) : frame.card.width / 5;
      return pane.show(position(pupil), EYE_DISTANCES_IN_VIEW * apart);
    }
    const unsure = !frame.saved && !frame.edited && (frame.card.proposal.eyes.only?.confidence ?? 1) < UNSURE;
    const size = radius(pupil);
    pane.show(size && !unsure ? position(pupil) : null, PUPIL_RADII_IN_VIEW * Math.max(size ?? 0, 4));
  }

  /** @param {Point} by in CSS pixels */
  moveCursor(by) {
    const pane = this.activePane;
    const at = plus(this.aim, [by[0] / pane.view.zoom, by[1] / pane.view.zoom]);
    this.cursor = { at, byKeys: true };
    pane.reveal(at);
  }

  draw() {
    const { frame, picture } = this.sitting;
    const own = outbox.returned().find(({ save }) => save.frame === frame?.id)?.save.eyes;
    const disputed = own ?? frame?.alternative;
    for (const pane of this.panes) {
      const active = pane === this.activePane;
      const shown = frame && pane.eye ? frame.drafts[pane.eye].pupil : null;
      pane.element.classList.toggle("active", active && this.editor.onFace);
      say(pane.caption, [pane.title, shown && (shown.state ?? "no state")].filter(Boolean).join(": "), Boolean(shown && shown.state !== "open"));
      pane.draw((context, view, inLoupe) => {
        if (!frame || !picture) return;
        view.drawImage(context, picture.shown(this.levels), this.smooth);
        const overlay = new Painter(context, view);
        if (!this.overlayHidden) {
          for (const pupil of shown ? [shown] : Object.values(frame.pupils)) overlay.pupil(pupil);
          if (pane.eye && disputed?.[pane.eye]) overlay.rival(/** @type {Pupil} */ (disputed[pane.eye]), own ? "Yours" : "The other answer");
          if (active) this.#drawTool(overlay);
        }
        if (active && (inLoupe || this.cursor?.byKeys)) overlay.cross(this.aim, 4, 12);
      }, active && this.loupe && frame ? this.aim : null);
    }
    this.element.dataset.tool = this.editor.tool;
    if (frame) this.element.dataset.frame = String(frame.id);
    else delete this.element.dataset.frame;
  }

  /** @param {Painter} overlay */
  #drawTool(overlay) {
    const { tool, draft, ring, chosen, edgePoints } = this.editor;
    if (tool === "ellipse" && draft.pupil.ellipse) overlay.handles(draft.pupil.ellipse);
    if (tool === "contour") overlay.points(ring, chosen);
    if (tool === "edge") overlay.points(edgePoints);
  }

  /** @param {Pane} pane */
  #listen(pane) {
    const { canvas } = pane;
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    canvas.addEventListener("pointerdown", (event) => this.sitting.frame && event.isPrimary && this.#press(pane, event));
    canvas.addEventListener("pointermove", (event) => {
      if (pane !== this.activePane) return;
      const redraw = this.loupe || this.cursor?.byKeys;
      this.cursor = { at: pane.pointAt(event), byKeys: false };
      if (redraw) this.draw();
    });
    canvas.addEventListener("pointerleave", () => this.cursor?.byKeys || (this.cursor = null));
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      pane.zoomBy(Math.exp(-pixels * (event.ctrlKey ? 0.01 : 0.002)), pane.pointAt(event));
      this.draw();
    }, { passive: false });
  }

  /** A press that drags nothing is a click. @param {Pane} pane @param {PointerEvent} down */
  #press(pane, down) {
    const { editor } = this;
    const [from, gesture, ended] = [pane.pointAt(down), ++this.#gesture, new AbortController()];
    const panning = down.button !== 0 || editor.tool === "pan";
    if (pane.eye) editor.chooseEye(pane.eye);
    /** @type {((to: Point) => unknown) | null} */
    let drag = pane.eye && editor.grab(from, pane.view.zoom);
    if (panning) drag = (to) => (pane.view.centre = plus(pane.view.centre, minus(from, to)));
    let [moving, dragged] = [false, false];

    /** @param {PointerEvent} event */
    const follow = (event) => {
      if (event.pointerId !== down.pointerId) return;
      // A drag that began on one frame must not go on to change the next.
      const lifted = event.type !== "pointermove" || gesture !== this.#gesture;
      if (lifted) ended.abort();
      if (gesture !== this.#gesture || event.type === "pointercancel") return;
      moving ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > DRAG_PIXELS;
      if (moving) dragged = Boolean(drag?.(pane.pointAt(event)));
      if (lifted && !dragged && !panning) this.#click(pane, from);
      // Until a fit is back there is nothing new to draw, and drawing would only delay it.
      if (lifted && editor.asking) setTimeout(() => editor.asking && this.onChange(), SLOW_FIT_MS);
      else if (lifted || dragged) this.onChange();
    };
    pane.canvas.setPointerCapture(down.pointerId);
    for (const type of /** @type {const} */ (["pointermove", "pointerup", "pointercancel"])) {
      pane.canvas.addEventListener(type, follow, { signal: ended.signal });
    }
    if (editor.onFace) this.onChange();
  }

  /** @param {Pane} pane @param {Point} point */
  #click(pane, point) {
    const { editor } = this;
    const missed = editor.onFace && !position(editor.draft.pupil);
    if (pane.eye && !missed) return editor.click(point, pane.view.zoom);
    if (pane.eye) editor.placeCentre(point);
    else editor.placeEye(point);
    for (const each of this.panes) this.frameEye(each);
  }
}
