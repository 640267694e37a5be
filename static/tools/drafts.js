/** Edits of a pupil. Each returns a new draft, so undo keeps the old one and "unchanged" means the same object. */
import { centreOf, centroid, contains, distance, normalised } from "../shapes/geometry.js";
import { EXTRA_PARTS, NO_PUPIL, partsOf, shapeOf } from "../shapes/pupil.js";

const ON_CENTROID = 0.05; // pixels, by which a file may have rounded it

/** @param {Pupil} pupil @returns {Draft} */
export const proposed = (pupil) => ({ pupil, centrePlaced: false, contourEdited: false });
export const EMPTY = proposed(NO_PUPIL);

/** @param {Pupil} pupil @returns {Draft} */
export function stored(pupil) {
  const { centre, ellipse, contour } = pupil;
  const isOnCentroid = centre && contour && distance(centre, centroid(contour)) <= ON_CENTROID;
  const centrePlaced = Boolean(centre && (ellipse ? distance(centre, centreOf(ellipse)) > 0 : !isOnCentroid));
  return { pupil, centrePlaced, contourEdited: Boolean(contour) };
}

/** @param {Draft} draft @param {Partial<Pupil>} fields @returns {Draft} */
const changed = (draft, fields) => ({ ...draft, pupil: { ...draft.pupil, ...fields } });

/** A proposed contour goes with the ellipse, since it described the shape that was wrong. @param {Draft} draft */
const editedContour = (draft) => (draft.contourEdited ? draft.pupil.contour : null);

/** Put another draft in its place, keeping each extra part that the other lacks.
 * @param {Draft} draft @param {Draft} other */
export function replaced(draft, other) {
  const kept = partsOf(draft.pupil, EXTRA_PARTS).filter(({ name }) => !shapeOf(other.pupil, name));
  return kept.reduce((result, { name, shape }) => changed(result, { [name]: shape }), other);
}

/** Set or remove one part, with what follows from that for the others.
 * @param {Draft} draft @param {string} name @param {any} shape @returns {Draft} */
export function withPart(draft, name, shape, onFace = false) {
  if (name === "centre") return withCentre(draft, shape, onFace);
  if (name === "ellipse") return withEllipse(draft, shape);
  if (name === "contour") return withContour(draft, shape);
  return changed(draft, { [name]: shape });
}

/** @param {Draft} draft @param {Ellipse | null} shape */
export function withEllipse(draft, shape) {
  const [{ centre }, contour] = [draft.pupil, editedContour(draft)];
  if (!shape) return changed(draft, { ellipse: null, contour, centre: contour || draft.centrePlaced ? centre : null });
  const followed = draft.centrePlaced ? centre : centreOf(shape);
  return changed(draft, { state: "open", centre: followed, ellipse: normalised(shape), contour });
}

/** Place the centre or, given none, let it follow the ellipse. On a face a closed eye has a centre, and stays closed.
 * @param {Draft} draft @param {Point | null} centre @param {boolean} onFace @returns {Draft} */
export function withCentre(draft, centre, onFace) {
  const { state, ellipse } = draft.pupil;
  if (!centre) return { ...changed(draft, { centre: ellipse && centreOf(ellipse) }), centrePlaced: false };
  // A centre outside the ellipse says that the ellipse is wrong.
  const dropped = ellipse && !contains(ellipse, centre) ? { ellipse: null, contour: editedContour(draft) } : {};
  const staysClosed = onFace && state === "closed";
  return { ...changed(draft, { ...dropped, centre, state: staysClosed ? state : "open" }), centrePlaced: true };
}

/** Without an ellipse, a centre that was not placed by itself follows the contour.
 * @param {Draft} draft @param {Point[] | null} contour @returns {Draft} */
export function withContour(draft, contour) {
  const state = contour ? "open" : draft.pupil.state;
  const follows = draft.pupil.centre && draft.pupil.contour && !draft.pupil.ellipse && !draft.centrePlaced;
  const centre = follows ? contour && centroid(contour) : draft.pupil.centre;
  return { ...changed(draft, { state, centre, contour }), contourEdited: Boolean(contour) };
}

/** Set the state. A pupil that cannot be seen has no outline.
 * @param {Draft} draft @param {State} state @param {boolean} onFace */
export function withState(draft, state, onFace) {
  if (state === "open") return changed(draft, { state });
  const centre = onFace && state === "closed" ? draft.pupil.centre : null;
  return replaced(draft, proposed({ ...NO_PUPIL, state, centre }));
}

/** Move every part. @param {Draft} draft @param {Point} by */
export function moved(draft, by) {
  const parts = partsOf(draft.pupil).map(({ name, type, shape }) => [name, type.moved(shape, by)]);
  const result = changed(draft, Object.fromEntries(parts));
  return result.pupil.ellipse ? withEllipse(result, result.pupil.ellipse) : result;
}
