"""From grey images of single eyes to predictions, with the `fast` model."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ml.geometry.window import Window, cut_all
from ml.inference.runners import Runner, choose_runner
from ml.metrics.scores import GOOD_ERROR
from ml.models.fast import layout
from ml.models.fast.face_predictor import FacePredictor
from ml.models.fast.shapes import Look, look_at, softmax
from ml.pupil import Kind, Prediction, Pupil, State
from ml.shapes import Array, Point

_SURE = 0.9
# A crop that is too tight makes a soft pupil look like an iris, with a pupil somewhere inside. So it is widened, by
# each factor in turn, while the sureness is below the number beside it.
_WIDER = ((1.6, _SURE), (2.8, 0.7), (5, 0.7))
_WIDEST = 2.5  # sides of the frame
_CLICK_RADII = np.geomspace(0.012, 0.3, 10)  # tried around a click, in sides of the frame
_CLICK_FINALISTS = 4
_CLICK_ZOOMS = (0.9, 1.1, 1.35)  # The winner's centre is averaged over these, mirrored and not.
_CLICK_SPREAD = 0.125  # diameters, along each axis, of a click in the pupil's inner half


def load(folder: Path, kind: Kind, gpu: bool = False) -> "FastPredictor | FacePredictor":
    runners = [choose_runner(folder, name, kind, gpu, __package__) for name in layout.NETWORKS[kind]]
    return FastPredictor(*runners) if kind == Kind.EYE else FacePredictor(*runners)


class FastPredictor:
    def __init__(self, locator: Runner, outliner: Runner) -> None:
        self._locator, self._outliner = locator, outliner

    def __call__(self, images: Sequence[Array]) -> list[Prediction]:
        """An eye that is not open gets only a centre, the best guess at one."""
        frames = [Window.around(image) for image in images]
        maps, frame_logits = self._locator(cut_all(list(zip(images, frames, strict=True)), layout.FRAME_PIXELS))
        centres, radii = layout.read_cells(maps, maps[:, 0].reshape(len(maps), -1).argmax(axis=1))
        looks = self._look(
            [
                (image, layout.crop_window(*Point(*frame.to_frame(centre)), radius * frame.side))
                for image, frame, centre, radius in zip(images, frames, centres, radii, strict=True)
            ]
        )
        chances = softmax(0.65 * frame_logits + 0.35 * np.array([look.state_logits for look in looks]))
        states = [layout.STATES[best] for best in chances.argmax(axis=1)]

        opened = [i for i, state in enumerate(states) if state == State.OPEN]
        crops = [look.crop for look in looks]
        for zoom, sure in _WIDER:
            doubts = [i for i in opened if looks[i].sureness < sure and zoom * crops[i].side < _WIDEST * frames[i].side]
            wider = self._look([(images[i], replace(crops[i], side=zoom * crops[i].side)) for i in doubts])
            for i, look in zip(doubts, wider, strict=True):
                looks[i] = max(looks[i], look, key=lambda each: each.sureness)
        for i, look in zip(opened, self._recentre([looks[i] for i in opened]), strict=True):
            looks[i] = look
        return [
            Prediction(
                look.pupil(state),
                float(chance.max() * (look.sureness if state == State.OPEN else 1)),
                float(chance.max()),
            )
            for look, state, chance in zip(looks, states, chances, strict=True)
        ]

    def fit_at(self, image: Array, point: Point) -> Pupil:
        """The pupil that a person has clicked in: of the shapes seen at several scales, the surest around the point."""

        def merit(look: Look) -> float:
            if not look.ellipse:
                return 0
            return look.sureness / (1 + (float(look.ellipse.reach(point)) / 0.95) ** 12)

        looks = self._look([(image, layout.crop_window(*point, radius * max(image.shape))) for radius in _CLICK_RADII])
        finalists = self._recentre(self._recentre(sorted(looks, key=merit)[-_CLICK_FINALISTS:]))
        best = max(finalists, key=merit)
        crops = [replace(best.crop, side=best.crop.side * zoom, stretch=s) for zoom in _CLICK_ZOOMS for s in (1, -1)]
        views = [best, *self._look([(image, crop) for crop in crops])]
        if (weights := np.array([merit(view) for view in views])).sum() < 1e-6:
            return Pupil(State.OPEN, point)
        centre = np.average(np.array([view.centre for view in views]), axis=0, weights=weights)
        centre += _trust_in_click(float(np.mean([view.sureness for view in views]))) * (point - centre)
        return best.pupil(State.OPEN).moved(*(centre - best.centre).tolist())

    def _recentre(self, looks: Sequence[Look]) -> list[Look]:
        better = {i: (look.image, crop) for i, look in enumerate(looks) if (crop := look.better_crop())}
        again = dict(zip(better, self._look(list(better.values())), strict=True))
        return [again.get(i, look) for i, look in enumerate(looks)]

    def _look(self, views: Sequence[tuple[Array, Window]]) -> list[Look]:
        return look_at(self._outliner, views)


def _trust_in_click(sureness: float) -> float:
    """The click is a second estimate of the centre. It counts by variance, so only where the model is unsure."""
    variance = GOOD_ERROR**2 / (-2 * math.log1p(-min(max(sureness, 1e-3), 0.999)))
    return variance / (variance + _CLICK_SPREAD**2) if sureness < _SURE else 0
