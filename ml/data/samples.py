"""Labelled frames, and their eyes as training examples, decoded when first drawn."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from ml.config import NothingToLearnError, UnreadableFrameError
from ml.inference.calibration import Calibration
from ml.inference.faces import FaceDetector, region_around, region_side
from ml.pupil import Array, Example, Eye, Pupil, State

_MARGIN = 0.4  # of a region's side
_CACHE_BYTES = 1_000_000_000  # Past this, frames are decoded each time they are drawn.


@dataclass(frozen=True, slots=True)
class Sample:
    read: Callable[[], Array]
    pupils: Mapping[Eye, Pupil]
    subject: str | None
    time: int  # any number that grows along a recording; it is also the id by which a model remembers the sample
    accepted: frozenset[Eye] = frozenset()  # whose label is a proposal that nobody touched
    is_inherited: bool = False  # The model that training begins from has learned this frame, so it validates nothing.

    def is_readable(self) -> bool:
        try:
            self.read()
        except UnreadableFrameError:
            return False
        return True


class EyeDataset(Sequence[Example]):
    """The samples' eyes. Mirrored, the calibration's offset would be noise, so it is taken out of the labels."""

    def __init__(self, samples: Iterable[Sample], calibration: Calibration, find_eyes: FaceDetector) -> None:
        self._calibration, self._find_eyes = calibration, find_eyes
        self._eyes = [(sample, eye) for sample in samples for eye in sample.pupils]
        self._cache: dict[int, Example | None] = {}
        self._cached_bytes = 0

    def __len__(self) -> int:
        return len(self._eyes)

    def __getitem__(self, index: int) -> Example:  # type: ignore[override]
        """Return an eye, or the next one if its frame cannot be read or it cannot be found on its face."""
        if index >= len(self):
            raise IndexError(index)
        for step in range(len(self)):
            if example := self._example((index + step) % len(self)):
                return example
        raise NothingToLearnError("no face was found in the labelled frames. Place both eyes' centres on some of them.")

    def _example(self, index: int) -> Example | None:
        if index in self._cache:
            return self._cache[index]
        sample, eye = self._eyes[index]
        try:
            frame, pupils = sample.read(), sample.pupils
        except UnreadableFrameError:
            self._cache[index] = None
            return None
        if any(offset := self._calibration.offset_on(frame)):
            pupils = {side: pupil.moved(-offset[0], -offset[1]) for side, pupil in pupils.items()}
        if pupils[eye].contour and not pupils[eye].state:  # Its outline is visible, so a proposal has to show it.
            pupils = {**pupils, eye: replace(pupils[eye], state=State.OPEN)}
        example = Example(frame, pupils[eye]) if eye == Eye.ONLY else eye_example(frame, pupils, eye, self._find_eyes)
        if self._cached_bytes < _CACHE_BYTES:
            self._cache[index] = example
            self._cached_bytes += example.image.nbytes if example else 0
        return example


def eye_example(frame: Array, labels: Mapping[Eye, Pupil], eye: Eye, find_eyes: FaceDetector) -> Example | None:
    """Cut out a labelled eye as the face detector would. Return None if neither labels nor detector place it."""
    pupil = labels[eye]
    centres = [label.centre for label in labels.values() if label.centre]
    if not (pupil.centre and len(centres) == 2):
        region = find_eyes(frame).get(eye)
        return Example(region.image, pupil.moved(-region.left, -region.top)) if region else None
    side = region_side(*centres)
    margin = round(_MARGIN * side)
    wide = region_around(frame, pupil.centre, side + 2 * margin)
    return Example(wide.image, pupil.moved(-wide.left, -wide.top), margin)
