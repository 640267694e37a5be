/** The labelling screen's panes. They show a preview while no frame is in hand, and keep their view in between. */
import { FULL_RANGE } from "../../canvas/picture.js";
import { setText } from "../../lib/dom.js";
import { position } from "../../shapes/pupil.js";
import { Stage } from "../label/stage.js";

const { width, height, regions } = JSON.parse(document.querySelector("main")?.dataset.shape ?? "");

export class VideoStage extends Stage {
  /** Those of the last frame in hand. Levels of each preview's own would flicker.
   * @type {import("../../canvas/picture.js").Levels | null} */
  #levels = null;
  #isResetting = false;

  /** @param {import("../../tools/editor.js").Editor} editor @param {import("./player.js").Player} player */
  constructor(editor, player) {
    super(editor.session, editor);
    this.player = player;
    for (const pane of this.panes) {
      pane.frame = { width, height };
      pane.showRegion(pane.eye && !editor.onFace ? regions[pane.eye] : undefined);
      pane.canvas.addEventListener("pointerdown", () => player.pause());
    }
  }

  reset() {
    this.#isResetting = true;
    super.reset();
    this.#isResetting = false;
    this.#levels = this.session.picture?.automatic ?? this.#levels;
  }

  /** A close-up's camera stands still, so its view does too. A face's eyes are followed. */
  zoomToPupil(pane = this.pane) {
    if (!this.#isResetting || this.editor.onFace) super.zoomToPupil(pane);
  }

  draw() {
    const { preview, at } = this.player;
    if (this.session.frame) super.draw();
    else if (preview?.index === at.index) this.#drawPreview(preview);
    if (at.time !== undefined) this.element.dataset.index = String(at.index);
  }

  /** @param {import("./player.js").Preview} preview */
  #drawPreview({ picture, stretched, eyes }) {
    this.#levels ??= picture?.automatic ?? null;
    const image = picture?.shown(stretched ? FULL_RANGE : (this.session.pictures.levels ?? this.#levels));
    for (const pane of this.panes) {
      const pupils = (pane.eye ? [eyes[pane.eye]] : Object.values(eyes)).filter((pupil) => pupil !== undefined);
      const [state, place] = pane.eye && pupils.length ? [pupils[0].state, position(pupils[0])] : [];
      if (place && this.editor.onFace) pane.reveal(place);
      setText(pane.caption, [pane.title, state].filter(Boolean).join(": "), Boolean(state) && state !== "open");
      pane.draw((painter) => {
        if (!image) return;
        painter.image(image, this.smooth, pane.frame);
        if (this.linesHidden) return;
        for (const region of Object.values(regions)) painter.region(region);
        for (const pupil of pupils) painter.pupil(pupil);
      }, null);
    }
    delete this.element.dataset.frame;
  }
}
