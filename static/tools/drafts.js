/** Edits of a pupil. Each returns a new draft, which is what makes undo a matter of keeping the old one. */
import { contains, distance, mean, middle, plus } from "../canvas/geometry.js";

const SMALLEST_RADIUS = 0.25;

/** @type {Pupil} */
export const NO_PUPIL = { state: null, centre: null, ellipse: null, contour: null };

/** @param {Pupil} pupil @returns {Draft} */
export const proposed = (pupil) => ({ pupil, ownCentre: false, ownContour: false });

/** @param {Pupil} pupil @returns {Draft} */
export function stored(pupil) {
  const { centre, ellipse, contour } = pupil;
  const ownCentre = Boolean(centre && (!ellipse || distance(centre, middle(ellipse)) > 0));
  return { pupil, ownCentre, ownContour: Boolean(contour) };
}

/** @param {Pupil} pupil */
export const isEmpty = ({ state, centre, ellipse, contour }) => !(state || centre || ellipse || contour);

/** @param {Pupil} pupil */
export const position = ({ centre, ellipse, contour }) => centre ?? (ellipse ? middle(ellipse) : contour && mean(contour));

/** @param {Pupil} pupil */
export function radius({ ellipse, contour }) {
  if (ellipse) return Math.max(ellipse.rx, ellipse.ry);
  const around = contour && mean(contour);
  return around ? contour.reduce((most, point) => Math.max(most, distance(point, around)), 1) : null;
}

/** A proposed contour goes, since it described the shape that was wrong.
 * @param {Draft} draft @param {Ellipse} shape @returns {Draft} */
export function withEllipse(draft, shape) {
  const [rx, ry] = [Math.max(shape.rx, SMALLEST_RADIUS), Math.max(shape.ry, SMALLEST_RADIUS)];
  const ellipse = { ...shape, rx, ry, angle: ((shape.angle % 360) + 360) % 360 };
  const centre = draft.ownCentre ? draft.pupil.centre : middle(ellipse);
  return { ...draft, pupil: { state: "open", centre, ellipse, contour: draft.ownContour ? draft.pupil.contour : null } };
}

/** A new shape in place of everything that was there. @param {Ellipse} ellipse */
export const drawn = (ellipse) => withEllipse(proposed(NO_PUPIL), ellipse);

/** A centre outside the ellipse says that the ellipse is wrong. On a face a closed eye has a centre, and stays closed.
 * @param {Draft} draft @param {Point} centre @param {boolean} onFace @returns {Draft} */
export function withCentre(draft, centre, onFace) {
  const state = onFace && draft.pupil.state === "closed" ? "closed" : "open";
  const astray = draft.pupil.ellipse && !contains(draft.pupil.ellipse, centre);
  const shape = astray ? { ellipse: null, contour: draft.ownContour ? draft.pupil.contour : null } : {};
  return { ...draft, ownCentre: true, pupil: { ...draft.pupil, ...shape, state, centre } };
}

/** @param {Draft} draft @param {Point[] | null} contour @returns {Draft} */
export const withContour = (draft, contour) => ({
  ...draft,
  ownContour: Boolean(contour),
  pupil: { ...draft.pupil, state: contour ? "open" : draft.pupil.state, contour },
});

/** A pupil that cannot be seen has no outline.
 * @param {Draft} draft @param {State} state @param {boolean} onFace @returns {Draft} */
export function withState(draft, state, onFace) {
  if (state === "open") return { ...draft, pupil: { ...draft.pupil, state } };
  return proposed({ ...NO_PUPIL, state, centre: onFace && state === "closed" ? draft.pupil.centre : null });
}

/** @param {Draft} draft @param {Point} by @returns {Draft} */
export function moved(draft, by) {
  const { state, centre, ellipse, contour } = draft.pupil;
  const pupil = { state, centre: centre && plus(centre, by), ellipse, contour: contour?.map((point) => plus(point, by)) ?? null };
  const shifted = { ...draft, pupil };
  return ellipse ? withEllipse(shifted, { ...ellipse, cx: ellipse.cx + by[0], cy: ellipse.cy + by[1] }) : shifted;
}

/** Why the server would refuse this pupil, if it would: better said before the frame has gone.
 * @param {Pupil} pupil @param {FrameDetail} card */
export function objection(pupil, { width, height }) {
  const { centre, ellipse, contour } = pupil;
  if (isEmpty(pupil)) return "Place the pupil, or mark the eye closed or hidden.";
  if (contour && contour.length < 3) return "A contour needs three points. Add some, or remove it.";
  const reach = Math.max(width, height);
  const points = [centre, ellipse && middle(ellipse), ...(contour ?? [])];
  const astray = points.some((point) => point && distance(point, [width / 2, height / 2]) > 1.5 * Math.max(reach, 32));
  return astray || (radius(pupil) ?? 0) > 2 * reach ? "The shape lies far outside the frame." : "";
}
