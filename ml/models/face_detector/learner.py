"""The loss by which the face detector learns from rendered scenes and from labelled frames."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ml.data.augment import jittered_views, random_affine
from ml.geometry.window import Window, to_cells
from ml.models.face_detector import layout
from ml.models.fast_face.network import Hourglass
from ml.pupil import Array, Eye
from ml.synthetic.faces import Scene
from ml.training.layers import to_tensor
from ml.training.loop import Learner

_MISTAKES = 0.3  # share of the close-ups that show the likeliest place where no face is
_LEAST_ROLL = -0.75 * math.pi  # The angle wraps here, where no camera stands: not upside down, nor on its side.
_LEAST_SPAN = 5.5  # pixels between the eyes, in a view in which the face is to be found


class FaceDetectorLearner(Learner[Scene]):
    """Maps: the logit of the point between the eyes, its offset in x and y, their log distance and their roll.
    Number: the logit that a close-up shows a face."""

    def __init__(self) -> None:
        super().__init__()
        self.face_detector = Hourglass((16, 32, 48, 64), maps=5, numbers=1)

    def forward(self, scenes: Sequence[Scene], rng: np.random.Generator, done: float) -> Tensor:
        images = [scene.image for scene in scenes]
        frames = [random_affine(_search_view(scene, rng), rng, 0.05, 0.2) for scene in scenes]
        maps, _ = self.face_detector(to_tensor(jittered_views(images, frames, layout.FRAME_PIXELS, rng), self))
        loss, on_faces = self._maps_loss(maps, scenes, frames)

        close_ups, shown = [], []
        for scene, frame, predicted, on_face in zip(scenes, frames, maps.detach().cpu().numpy(), on_faces, strict=True):
            shown.append(bool(scene.faces) and rng.random() > _MISTAKES)
            if shown[-1]:
                face = layout.face_window(*_eyes(scene)[rng.integers(len(scene.faces))])
            elif scene.mistake and rng.random() < 0.5:
                face = layout.face_window(*scene.mistake)
            else:
                cell = int(np.where(on_face, -np.inf, predicted[0]).argmax())
                face = layout.face_window(*layout.read_eyes(predicted, cell, frame))
                face = replace(face, rotation=frame.rotation + rng.normal(0, 0.3))
            jittered = random_affine(face, rng, 0.04, 0.14)
            close_ups.append(replace(jittered, rotation=jittered.rotation + face.rotation))
        maps, logits = self.face_detector(to_tensor(jittered_views(images, close_ups, layout.FACE_PIXELS, rng), self))
        loss += 2 * self._maps_loss(maps, scenes, close_ups)[0]
        return loss + 2 * functional.binary_cross_entropy_with_logits(logits[:, 0], to_tensor(np.array(shown), self))

    def _maps_loss(self, maps: Tensor, scenes: Sequence[Scene], windows: Sequence[Window]) -> tuple[Tensor, Array]:
        """Return the loss of the maps, and the cells that lie on a face."""
        cells = maps.shape[-1]
        ys, xs = np.indices((cells, cells))
        targets = np.zeros(tuple(maps.shape), np.float32)
        on_faces = np.zeros((len(maps), cells, cells), bool)
        for target, on_face, scene, window in zip(targets, on_faces, scenes, windows, strict=True):
            for eyes in _eyes(scene):
                one, other = to_cells(window.from_frame(np.array([[e.real, e.imag] for e in eyes])), cells) @ [1, 1j]
                span = (other - one) * math.copysign(1, window.stretch)
                offsets = (one + other) / 2 - xs - 1j * ys
                heat = np.exp(-((np.abs(offsets) / max(0.9, 0.22 * abs(span))) ** 2))
                size = math.log(abs(span) / layout.TYPICAL_SPAN)
                roll = (cmath.phase(span) - _LEAST_ROLL) % math.tau + _LEAST_ROLL
                values = np.broadcast_arrays(heat, offsets.real, offsets.imag, size, roll)
                np.copyto(target, values, where=heat > target[0])
                on_face |= np.abs(offsets) < max(2, 0.8 * abs(span))
        truth = to_tensor(targets, self)
        heat = truth[:, 0]
        # As in a focal loss, the many easy cells count for little.
        entropy = functional.binary_cross_entropy_with_logits(maps[:, 0], heat, reduction="none")
        detection = (entropy * (torch.sigmoid(maps[:, 0]) - heat).abs()).sum()
        scales = to_tensor(np.array([0.7, 0.7, 3, 3]), self)[:, None, None]
        regression = (((maps - truth)[:, 1:].abs() * scales).sum(1) * heat).sum()
        return (2 * detection + regression) / (heat.sum() + 1), on_faces


def _search_view(scene: Scene, rng: np.random.Generator) -> Window:
    """Return the whole scene, or for a distant face a part of it, as large as the search will see it."""
    whole = Window.around(scene.image)
    if not scene.faces:
        return whole
    right, left = _eyes(scene)[0]
    span = abs(left - right) / whole.side * layout.FRAME_PIXELS
    zoom = next((zoom for zoom in layout.ZOOMS if zoom * span >= _LEAST_SPAN), layout.ZOOMS[-1])
    if zoom == 1:
        return whole
    middle = (right + left) / 2 + complex(*rng.uniform(-0.3, 0.3, 2)) * whole.side / zoom
    return Window(middle.real, middle.imag, whole.side / zoom)


def _eyes(scene: Scene) -> list[layout.EyePair]:
    return [(complex(*face[Eye.RIGHT].centre), complex(*face[Eye.LEFT].centre)) for face in scene.faces]  # type: ignore[misc]
