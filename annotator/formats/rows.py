"""What a label file says about one eye of one frame."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from annotator.label import TIME, Label, Source
from ml.pupil import EYES, Eye, Kind, Prediction, Pupil, State
from ml.shapes import Ellipse, Point, Polygon

if TYPE_CHECKING:
    from annotator.label import LabelledFrame

UNLABELLED = Label(Pupil())
SIDE = "eye"  # In a set of close-ups, which eye a frame shows is kept as the attribute of this name.
PATH = "imported_as"  # in an export's list of frames, the column of a frame's own path, where `image` is its file
TRACE_COLUMNS = ("diameter", "area", "blink", "x_mm", "y_mm", "diameter_mm", "area_mm2")  # what `predict` adds to it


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
    row: int = field(default=0, compare=False)
    has_index: bool = field(default=False, compare=False)  # It is said even if it is 0, as for a video's first frame.
    copy_of: str | None = field(default=None, compare=False)  # the exported pupil that it is, by `shape_check.name_of`

    def __reduce__(self) -> tuple[Any, ...]:
        """An import pickles each entry twice, which for frozen dataclasses is otherwise five times as slow."""
        label, pupil, e = self.label, self.label.pupil, self.label.pupil.ellipse
        shapes = (
            pupil.centre and tuple(pupil.centre),
            e and (e.cx, e.cy, e.rx, e.ry, e.angle),
            pupil.contour and pupil.contour.packed,
        )
        said = pupil.state and pupil.state.value, *shapes, label.source.value, label.labeller, label.reviewed
        rest = self.confidence, self.attributes, self.mask, self.row, self.has_index, self.copy_of
        return _unpickled, (self.image, self.index, self.subject, self.eye.value, said, rest)


def _unpickled(image: str, index: int, subject: str | None, eye: str, said: Any, rest: Any) -> Row:
    state, centre, ellipse, contour, source, labeller, reviewed = said
    pupil = Pupil(
        state and State(state), centre and Point(*centre), ellipse and Ellipse(*ellipse), contour and Polygon(contour)
    )
    return Row(image, index, subject, Eye(eye), Label(pupil, Source(source), labeller, reviewed), *rest)


def label_rows(frames: Iterable["LabelledFrame"], kind: Kind) -> Iterator[Row]:
    for frame in frames:
        is_video = frame.time is not None
        attributes = frame.attributes | {TIME: str(frame.time)} if is_video else frame.attributes
        for eye in EYES[kind]:
            label = frame.labels.get(eye, UNLABELLED)
            side = Eye(frame.attributes.get(SIDE, eye))
            yield Row(frame.path, frame.index, frame.subject, side, label, None, attributes, has_index=is_video)


def predicted(prediction: Prediction | None) -> tuple[Label, float | None]:
    """The label and confidence of a prediction's entry. A face that was not found gets empty rows."""
    if prediction is None:
        return Label(Pupil(), Source.PREDICTED), None
    return Label(prediction.pupil, Source.PREDICTED), prediction.confidence
