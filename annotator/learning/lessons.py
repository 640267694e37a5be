"""A frame's labels, as a model learns from them."""

from collections.abc import Callable, Mapping

from annotator.label import UNTOUCHED, Label
from ml.lessons import Lesson
from ml.pupil import Array, Eye


def lesson_of(read: Callable[[], Array], labels: Mapping[Eye, Label], subject: str | None, time: int) -> Lesson:
    accepted = frozenset(eye for eye, label in labels.items() if label.source in UNTOUCHED)
    return Lesson(read, {eye: label.pupil for eye, label in labels.items()}, subject, time, accepted)
