"""Labelled frames as training examples, decoded when first drawn, and a model's training on them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from annotator.errors import UserError
from annotator.learning.models import get_architecture
from ml.course import Course, NothingToLearnError
from ml.faces import eye_example
from ml.pupil import Array, Example, Eye, Pupil

_CACHE_BYTES = 1_000_000_000  # Past this, frames are decoded each time they are drawn.


@dataclass(frozen=True, slots=True)
class Lesson:
    read: Callable[[], Array]
    pupils: Mapping[Eye, Pupil]


class Examples(Sequence[Example]):
    def __init__(self, lessons: Iterable[Lesson]) -> None:
        self._eyes = [(lesson, eye) for lesson in lessons for eye in lesson.pupils]
        self._cache: dict[int, Example | None] = {}
        self._cached_bytes = 0

    def __len__(self) -> int:
        return len(self._eyes)

    def __getitem__(self, index: int) -> Example:  # type: ignore[override]
        """An eye that cannot be found on its face is passed over for the next."""
        if index >= len(self):
            raise IndexError(index)
        for step in range(len(self)):
            if example := self._example((index + step) % len(self)):
                return example
        raise UserError("No face was found in the labelled frames. Place both eyes' centres on some of them.")

    def _example(self, index: int) -> Example | None:
        if index in self._cache:
            return self._cache[index]
        lesson, eye = self._eyes[index]
        frame = lesson.read()
        example = Example(frame, lesson.pupils[eye]) if eye == Eye.ONLY else eye_example(frame, lesson.pupils, eye)
        if self._cached_bytes < _CACHE_BYTES:
            self._cache[index] = example
            self._cached_bytes += example.image.nbytes if example else 0
        return example


def train_model(name: str, examples: Sequence[Example], folder: Path, course: Course) -> int:
    """Returns the steps taken."""
    try:
        return get_architecture(name).train(examples, folder, course)
    except NothingToLearnError as error:
        raise UserError(
            f"{name} learns where pupils are, and no label here has a centre or an outline. Place some, or use fast."
        ) from error
