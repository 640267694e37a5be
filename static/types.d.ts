type ByEye<T> = Partial<Record<Eye, T>>;

/** A pupil being edited, and which of its parts a person placed rather than the model. */
interface Draft { pupil: Pupil; ownCentre: boolean; ownContour: boolean }
