"""Frames that are drawn when first asked for, so that a short run pays only for those it sees."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeVar

from ml.config import TrainConfig
from ml.pupil import Example, Kind
from ml.synthetic.eyes import random_eye
from ml.synthetic.faces import random_face_eye

RENDERERS = {Kind.EYE: random_eye, Kind.FACE: random_face_eye}
_REPLAY_FRAMES = 600
Item = TypeVar("Item")


class Rendered(Sequence[Item]):
    def __init__(self, draw: Callable[[int], Item], count: int) -> None:
        self._draw, self._seeds = cache(draw), range(count)

    def __len__(self) -> int:
        return len(self._seeds)

    def __getitem__(self, index: int) -> Item:  # type: ignore[override]
        return self._draw(self._seeds[index])


def replay(config: TrainConfig) -> Sequence[Example]:
    """Return the rendered eyes to mix into a training run."""
    return Rendered(RENDERERS[config.kind], min(_REPLAY_FRAMES, 2 * config.steps))
