/** Which of a face's eyes a click on the whole face places. The subject's right eye is on the image's left. */
import { distance, indexOfLeast } from "../shapes/geometry.js";
import { position } from "../shapes/pupil.js";
import { withCentre } from "./drafts.js";

/** @type {Eye[]} */
const EYES = ["right", "left"];

/** @param {Eye} eye @returns {Eye} */
export const otherEye = (eye) => (eye === "left" ? "right" : "left");

/** Tell whether a face's eyes lie the wrong way round. @param {Drafts} drafts */
export function areSwapped({ right, left }) {
  const [rightAt, leftAt] = [right && position(right.pupil), left && position(left.pupil)];
  return Boolean(rightAt && leftAt && rightAt[0] > leftAt[0]);
}

/** List the eyes that have no place yet. A hidden one needs none. @param {Drafts} drafts */
export const missingEyes = (drafts) =>
  EYES.filter((eye) => !position(drafts[eye].pupil) && drafts[eye].pupil.state !== "hidden");

/** It remembers, for one frame, what the person has said of the eyes by name and what was only guessed. */
export class EyePlacer {
  /** The eye that the person has just chosen, which the next click places. @type {Eye | null} */
  chosen = null;
  /** Whether an eye got its state before its place, so that the state belongs to its name. */
  hasStateByName = false;
  /** The eye that was placed without being chosen, and may yet turn out to be the other. @type {Eye | null} */
  #guessed = null;

  /** Return the drafts after a click, and the eye that it placed.
   * @param {Drafts} drafts @param {Point} point @param {number} width of the frame */
  place(drafts, point, width) {
    const missing = missingEyes(drafts);
    /** @type {(eye: Eye, at?: Point, of?: Drafts) => { eye: Eye, drafts: Drafts }} */
    const placed = (eye, at = point, of = drafts) => ({ eye, drafts: { ...of, [eye]: withCentre(of[eye], at, true) } });
    if (this.chosen) {
      if (this.chosen === this.#guessed) this.#guessed = null;
      return placed(this.chosen);
    }
    if (!missing.length) return placed(nearestEye(drafts, point));
    if (missing.length === EYES.length) return placed((this.#guessed = point[0] < width / 2 ? "right" : "left"));
    const [eye, other] = [missing[0], otherEye(missing[0])];
    const otherAt = position(drafts[other].pupil);
    if (!otherAt || !areSwapped(placed(eye).drafts)) return placed(eye);
    // The click lies on the other eye's side. It corrects that eye, or the guess about which eye that is.
    if (other !== this.#guessed) return placed(other);
    const moved = this.hasStateByName ? placed(eye, otherAt).drafts : { [eye]: drafts[other], [other]: drafts[eye] };
    return placed(other, point, moved);
  }
}

/** @param {Drafts} drafts @param {Point} point @returns {Eye} */
function nearestEye(drafts, point) {
  const distances = EYES.map((eye) => position(drafts[eye].pupil)).map((at) => (at ? distance(at, point) : Infinity));
  return EYES[Math.max(0, indexOfLeast(distances))];
}
