"""A row of the table: what a label file says about one eye of one frame."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from annotator.label import TIME, Label, LabelledFrame, Source
from ml.pupil import EYES, PARTS, Eye, Kind, Points, Prediction, Pupil, State

UNLABELLED = Label(Pupil())
SIDE = "eye"  # In a set of close-ups, which eye a frame shows is kept as the attribute of this name.
PATH = "imported_as"  # in an export's list of frames, the column of a frame's own path, where `image` is its file
TIMESTAMP = "timestamp"  # on the recorder's own clock
# What a trace adds to the table, after the time.
TRACE_COLUMNS = (
    *("diameter", "area", "blink", "valid", "diameter_filled"),
    *("x_mm", "y_mm", "diameter_mm", "area_mm2", TIMESTAMP),
)


@dataclass(frozen=True, slots=True)
class Row:
    image: str
    index: int = 0
    subject: str | None = None
    eye: Eye = Eye.ONLY
    label: Label = UNLABELLED
    confidence: float | None = None
    attributes: Mapping[str, str] = field(default_factory=dict)
    mask: str | None = None
    number: int = field(default=0, compare=False)  # as a spreadsheet shows it
    has_index: bool = field(default=False, compare=False)  # It is given even if it is 0, as for a video's first frame.
    copy_of: str | None = field(default=None, compare=False)  # the exported pupil that it is, by `shape_check.checksum`

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as plain values. An import pickles each row twice, and frozen dataclasses are five times as slow."""
        label, parts = self.label, self.label.pupil.parts()
        shapes = {name: (s.packed,) if isinstance(s, Points) else s.numbers() for name, s in parts.items()}
        plain_label = str(label.pupil.state or ""), shapes, label.source.value, label.labeller, label.reviewed
        rest = self.confidence, self.attributes, self.mask, self.number, self.has_index, self.copy_of
        return _unpickle, (self.image, self.index, self.subject, self.eye.value, plain_label, rest)


def _unpickle(image: str, index: int, subject: str | None, eye: str, plain_label: Any, rest: Any) -> Row:
    state, shapes, source, labeller, reviewed = plain_label
    parts: dict[str, Any] = {name: PARTS[name](*arguments) for name, arguments in shapes.items()}
    label = Label(Pupil(State(state) if state else None, **parts), Source(source), labeller, reviewed)
    return Row(image, index, subject, Eye(eye), label, *rest)


def label_rows(frames: Iterable[LabelledFrame], kind: Kind) -> Iterator[Row]:
    for frame in frames:
        is_video = frame.time is not None
        attributes = frame.attributes | {TIME: str(frame.time)} if is_video else frame.attributes
        for eye in EYES[kind]:
            label = frame.labels.get(eye, UNLABELLED)
            if label.pupil.contour and not label.pupil.centre:
                label = replace(label, pupil=label.pupil.centred())
            side = Eye(frame.attributes.get(SIDE, eye))
            yield Row(frame.path, frame.index, frame.subject, side, label, None, attributes, has_index=is_video)


def predicted(prediction: Prediction | None) -> tuple[Label, float | None]:
    """Return the label and confidence of a prediction's row. A face that was not found gets empty rows."""
    if prediction is None:
        return Label(Pupil(), Source.PREDICTED), None
    return Label(prediction.pupil, Source.PREDICTED), prediction.confidence
