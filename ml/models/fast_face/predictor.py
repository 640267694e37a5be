"""From the regions of a face's eyes to predictions, with the `fast` model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ml.geometry.window import Window, cut_all, from_cells
from ml.inference.priors import Prior
from ml.inference.runners import Runner
from ml.models.fast_face import layout
from ml.pupil import Array, Point, Prediction, Pupil, State

# An eye gets a second pass if the first is less confident than this, or finds it further from the crop's middle.
_CONFIDENT, _OFF_CENTRE = 0.95, 0.16
_APART = 0.06  # of a crop's side; where two passes differ by this much, the confidence is halved
_POSITIONS = from_cells(np.arange(layout.CROP_CELLS, dtype=np.float32), layout.CROP_CELLS)


@dataclass(frozen=True)
class FacePredictor:
    segmenter: Runner
    always_twice: bool = False

    def __call__(self, images: Sequence[Array], priors: Sequence[Prior | None] = ()) -> list[Prediction]:
        """Predict each eye region's centre and state. Priors are for close-ups, and go unused."""
        crops = [layout.face_crop(image) for image in images]
        shifts, logits, confidences = self._run(images, crops)
        again = np.flatnonzero(
            self.always_twice | (confidences < _CONFIDENT) | (np.hypot(*shifts.T) > _OFF_CENTRE)
        ).tolist()
        if again:
            mirrored = [_mirrored_at(crops[i], shifts[i]) for i in again]
            moves, second_logits, second_confidences = self._run([images[i] for i in again], mirrored)
            apart = np.hypot(*moves.T) / _APART
            # The second pass saw the eye in the middle, so it is believed where the two disagree.
            shifts[again] += moves * (-1, 1) * np.where(apart > 1, 1, 0.5)[:, None]
            logits[again] = (logits[again] + second_logits) / 2
            confidences[again] = second_confidences / (1 + apart**4)
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        states, chances = logits.argmax(axis=1).tolist(), (1 / weights.sum(axis=1)).tolist()
        pupils = (
            Pupil(layout.STATES[state], Point(crop.x + dx * crop.side, crop.y + dy * crop.side))
            for state, crop, (dx, dy) in zip(states, crops, shifts.tolist(), strict=True)
        )
        return list(map(Prediction, pupils, (confidences * chances).tolist(), chances))

    def fits_at(self, image: Array, point: Point, prior: Prior | None = None) -> list[Pupil]:
        """Return the pupil in `image`, which is a region around the point."""
        return [Pupil(State.OPEN, self([image])[0].pupil.centre)]

    def _run(self, images: Sequence[Array], crops: Sequence[Window]) -> tuple[Array, Array, Array]:
        """Return each crop's centre in window units, its state logits, and the chance that the centre is right."""
        views = list(zip(images, crops, strict=True))
        whole, _, offsets, logits, right = self.segmenter(cut_all(views, layout.CROP_PIXELS))
        weights = np.exp(2 * (whole - whole.max(axis=(1, 2), keepdims=True)))  # as `centroid` does in training
        marginals = np.stack([weights.sum(axis=1), weights.sum(axis=2)], axis=1)
        centroids = (marginals * _POSITIONS).sum(axis=2) / marginals.sum(axis=2)
        return centroids + offsets, logits, 0.5 + 0.5 * np.tanh(right / 2)


def _mirrored_at(crop: Window, shift: Array) -> Window:
    x, y = crop.to_frame(shift).tolist()
    return replace(crop, x=x, y=y, stretch=-1)
