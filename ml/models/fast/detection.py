"""Finds the eye, then the pupil in it, by running the detector on ever nearer views."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ml.geometry.window import View, Window, cut_all, to_frames
from ml.inference.runners import Runner
from ml.models.fast import layout
from ml.parallel import chunks
from ml.pupil import Array, Point

_MOST_ZOOMS = 3
_PUPIL_VIEW = 1.3  # of the segmenter's crop
_MOST_RUNNERS_UP, _RUNNER_UP_GAP = 2, 4  # The gap is in logits.
_TILE_OVERLAP = 0.25
_PLAIN_STATE = 2.0  # logits between the likeliest state and the next
_OTHER_ZOOM = 0.9


class Detection(NamedTuple):
    """What the detector made of one view. Lengths are in the frame's pixels."""

    image: Array
    view: Window
    centre: Point
    radius: float
    eye_radius: float
    state_logits: Array
    presence_logit: float
    maps: Array

    @property
    def presence(self) -> float:
        """The chance that an eye is in view."""
        return 0.5 + 0.5 * math.tanh(self.presence_logit / 2)

    def doubted(self, logits: float) -> "Detection":
        return self._replace(presence_logit=self.presence_logit - logits)

    @property
    def is_far(self) -> bool:
        """Whether the eye is too small in this view for its pupil and state to be trusted."""
        return self.eye_radius < layout.SMALL_EYE * self.view.side

    def crop(self) -> Window:
        return layout.crop_window(*self.centre, self.radius)

    def eye_view(self) -> Window:
        return layout.eye_window(*self.centre, self.eye_radius)

    def pupil_view(self) -> Window:
        return replace(crop := self.crop(), side=_PUPIL_VIEW * crop.side)

    def runners_up(self) -> list["Detection"]:
        """Return the view's next likeliest places, if any come near this one."""
        others, maps = list[Detection](), self.maps.copy()
        heat, least = maps[0], maps[0].max() - _RUNNER_UP_GAP
        for _ in range(_MOST_RUNNERS_UP):
            row, column = divmod(int(heat.argmax()), len(heat))
            heat[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2] = -np.inf
            if heat.max() > least:
                others += _read(
                    [(self.image, self.view)], maps[None].copy(), self.state_logits[None], [self.presence_logit]
                )
        return others


def detect(detector: Runner, views: Sequence[View]) -> list[Detection]:
    detections = []
    for batch in chunks(views, layout.BATCH_VIEWS):
        maps, state_logits, presence = detector(cut_all(batch, layout.FRAME_PIXELS))
        detections += _read(batch, maps, state_logits, presence.tolist())
    return detections


def zoom_in(detector: Runner, detections: Sequence[Detection]) -> list[Detection]:
    """Look again at each eye that is far, until it fills enough of the view. Doubt from afar carries over."""
    nearest = list(detections)
    for _ in range(_MOST_ZOOMS):
        far = {i: (each.image, each.eye_view()) for i, each in enumerate(nearest) if each.is_far}
        for i, nearer in zip(far, detect(detector, list(far.values())), strict=True):
            nearest[i] = nearer.doubted(max(-nearest[i].presence_logit, 0))
    return nearest


def reconsider(detector: Runner, detections: Sequence[Detection]) -> list[Detection]:
    """Where the state is in doubt, average it with that of the mirrored view."""
    if not detections:
        return []
    logits = np.sort([each.state_logits for each in detections])
    unsure = {i: detections[i] for i in np.flatnonzero(logits[:, -1] - logits[:, -2] < _PLAIN_STATE).tolist()}
    views = [(e.image, replace(e.view, side=_OTHER_ZOOM * e.view.side, stretch=-1)) for e in unsure.values()]
    for (i, first), second in zip(unsure.items(), detect(detector, views), strict=True):
        unsure[i] = first._replace(state_logits=(first.state_logits + second.state_logits) / 2)
    return [unsure.get(i, each) for i, each in enumerate(detections)]


def tiles(image: Array, side: float) -> list[View]:
    """Cover the image with overlapping views of that side."""

    def middles(length: int) -> list[float]:
        count = 1 + math.ceil(max(length - side, 0) / (side * (1 - _TILE_OVERLAP)))
        return [length / 2] if count == 1 else np.linspace(side / 2, length - side / 2, count).tolist()

    return [(image, Window(x - 0.5, y - 0.5, side)) for y in middles(image.shape[0]) for x in middles(image.shape[1])]


def _read(views: Sequence[View], maps: Array, state_logits: Array, presences: Sequence[float]) -> list[Detection]:
    centres, radii, eye_radii = layout.read_peaks(maps)
    places = to_frames([window for _, window in views], centres @ [[1], [1j]])[:, 0].tolist()
    outputs = zip(views, places, radii.tolist(), eye_radii.tolist(), state_logits, presences, maps, strict=True)
    return [
        Detection(image, window, Point(place.real, place.imag), radius * window.side, eye_radius * window.side, *others)
        for (image, window), place, radius, eye_radius, *others in outputs
    ]
