"""What a label file says about one eye of one frame."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING

from annotator.label import Label, Source
from ml.pupil import EYES, Eye, Kind, Prediction, Pupil

if TYPE_CHECKING:
    from annotator.datasets import LabelledFrame

UNLABELLED = Label(Pupil())
SIDE = "eye"  # In a set of close-ups, which eye a frame shows is kept as the attribute of this name.


@dataclass(frozen=True, slots=True)
class Entry:
    image: str
    index: int = 0
    subject: str | None = None
    eye: Eye = Eye.ONLY
    label: Label = UNLABELLED
    confidence: float | None = None
    attributes: Mapping[str, str] = field(default_factory=dict)
    mask: str | None = None
    row: int = field(default=0, compare=False)


Reader = Callable[[IO[bytes], bool], Iterator[Entry]]  # given True, it skips the labels themselves


def label_entries(frames: Iterable["LabelledFrame"], kind: Kind) -> Iterator[Entry]:
    for frame in frames:
        for eye in EYES[kind]:
            label = frame.labels.get(eye, UNLABELLED)
            side = Eye(frame.attributes.get(SIDE, eye))
            yield Entry(frame.path, frame.index, frame.subject, side, label, attributes=frame.attributes)


def predicted(prediction: Prediction | None) -> tuple[Label, float | None]:
    """The label and confidence of a prediction's entry. A face that was not found gets empty rows."""
    if prediction is None:
        return Label(Pupil(), Source.PREDICTED), None
    return Label(prediction.pupil, Source.PREDICTED), prediction.confidence
