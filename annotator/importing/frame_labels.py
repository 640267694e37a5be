"""From all that label files say of one frame to a row for each eye, checked against the image."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from annotator.errors import UserError, at
from annotator.formats import frame_list, shape_check
from annotator.formats.archives import Archive
from annotator.formats.assembly import HIDDEN_PREDICTION, AssembledPupil, assemble
from annotator.formats.classes import ClassMeanings
from annotator.formats.not_imported import Count, Item, NotImported
from annotator.formats.reading import ImageAnnotation, LabelFile
from annotator.formats.rows import Row
from annotator.importing.catalog import IncomingFrame, Picture
from annotator.importing.options import Options
from annotator.label import TIME, Label, Source, check_pupil
from annotator.wording import composed
from ml.pupil import Eye, Pupil, State

_MAX_SECONDS = 1e9
_STALE = "it was left behind when another shape of its pupil was moved", "To keep it, move it along with that one"
_TABLE_FIRST = "a table describes the same eye", "To take these, import them afterwards by themselves"


class FileAnnotation(NamedTuple):
    """An annotation, with the file that it is from."""

    archive: Archive
    file: str
    is_frame_list: bool
    annotation: ImageAnnotation

    @property
    def where(self) -> str:
        return ": ".join(filter(None, (self.archive.place(self.file), self.annotation.position)))

    @property
    def is_prediction(self) -> bool:
        row = self.annotation.row
        return self.annotation.optional or bool(row and row.label.source == Source.PREDICTED)

    def finished(self, picture: Picture, account: NotImported) -> "FileAnnotation":
        if not (finish := self.annotation.finish):
            return self
        with at(self.where):
            file = LabelFile(self.archive, self.file, account=account)
            return self._replace(annotation=finish(self.annotation, file, picture.width, picture.height))


Annotations = Sequence[FileAnnotation]


def with_labels(
    frame: IncomingFrame,
    annotations: Annotations,
    general: Annotations,
    meanings: ClassMeanings,
    options: Options,
    account: NotImported,
) -> IncomingFrame:
    """Add the rows, subject and time that its annotations give. The `general` ones describe a whole video."""
    if not options.frames_only:
        annotations = [found.finished(frame.picture, account) for found in annotations]

    def count(what: Item, reason: str, remedy: str, number: int) -> None:
        if number:
            account.add(what, reason, remedy, foreign[-1].where, number)

    rows: dict[Eye, Row] = {}
    for found in annotations:
        if (row := found.annotation.row) and not found.is_frame_list:
            with at(found.where):
                row = _checked(row, frame.picture, options)
                if (first := rows.setdefault(row.eye, row)) is not row and first != replace(row, image=first.image):
                    fault = f"row {first.number} already describes this eye of {row.image}, differently"
                    raise UserError(f"{fault}. Keep one")
    if foreign := [found for found in annotations if not found.annotation.row or found.is_frame_list]:
        with at(f"{foreign[-1].where}: {frame.path}"):
            assembled = _foreign_rows(foreign, frame, meanings, count)
            count("row", *_TABLE_FIRST, sum(row.eye in rows and not row.label.pupil.is_empty for row in assembled))
            rows = {row.eye: _checked(row, frame.picture, options) for row in assembled} | rows
    named = ((found.annotation.row or found.annotation).subject for found in (*annotations, *general))
    subject, *others = dict.fromkeys(map(composed, filter(None, named))) or [None]
    if others:
        conflict = f"the subject is {others[0]!r}, but {subject!r} in another row for this frame"
        raise UserError(f"{annotations[-1].where}: {conflict}")
    attributes = dict(frame.attributes)
    for found in general:
        attributes |= found.annotation.row.attributes if found.annotation.row else {}
    return IncomingFrame(frame.path, frame.index, _timed(frame.picture, rows.values()), attributes, subject, rows)


def _checked(row: Row, picture: Picture, options: Options) -> Row:
    check_pupil(row.label.pupil, picture.width, picture.height)
    return replace(row, label=Label(row.label.pupil, Source.PREDICTED)) if options.as_predictions else row


def _foreign_rows(sources: Annotations, frame: IncomingFrame, meanings: ClassMeanings, count: Count) -> list[Row]:
    """Join another tool's shapes with the rows that an export's list of frames has for them."""
    annotations, (_, width, height, _) = [found.annotation for found in sources], frame.picture
    if size := next((a.size for a in annotations if a.size not in (None, (width, height))), None):
        hint = " Its EXIF rotation may have been ignored by the tool that made them." if size == (height, width) else ""
        raise UserError(f"its labels were drawn on {size[0]} x {size[1]} pixels, and it has {width} x {height}.{hint}")
    _check_one_image(sources)
    listed = {annotation.row.eye: annotation.row for annotation in annotations if annotation.row}
    shapes = [shape for annotation in annotations for shape in annotation.shapes]
    drawn = assemble(shapes, meanings, width, height, count) if shapes else {}
    for annotation in annotations:
        for eye, pupil in (annotation.pupils or {}).items():
            first = drawn.setdefault(eye, AssembledPupil(pupil, annotation.predicted, None))
            if first.predicted != annotation.predicted:
                count("shape", *HIDDEN_PREDICTION, 1)
                drawn[eye] = first if annotation.predicted else AssembledPupil(pupil, False, None)
            elif first.pupil != pupil:
                raise UserError("another label file describes this pupil too, differently. Keep one")
    if len(listed) == len(drawn) == 1:  # A close-up's side is in the list alone.
        drawn = dict(zip(listed, drawn.values(), strict=True))
    labeller = next((annotation.labeller for annotation in annotations if annotation.labeller), None)
    return [
        _joined(listed.get(eye) or Row(frame.path, eye=eye), drawn.get(eye), labeller, count) for eye in listed | drawn
    ]


def _joined(listed: Row, drawn: AssembledPupil | None, labeller: str | None, count: Count) -> Row:
    label, confidence, copy_of = listed.label, listed.confidence, None
    is_label = label.source != Source.PREDICTED
    if drawn and drawn.predicted and is_label and not label.pupil.is_empty:
        count("shape", *HIDDEN_PREDICTION, 1)
        drawn = None
    if is_label and (check := listed.attributes.get(shape_check.COLUMN)):
        pupil = drawn.pupil if drawn else Pupil()
        copy_of = shape_check.original_of(check, pupil) if pupil.state in (None, label.pupil.state) else None
        if not copy_of:  # It was edited, so what the list says of it no longer holds.
            is_open = label.pupil.state == State.OPEN and pupil.place() is not None
            label = Label(Pupil(State.OPEN if is_open else None))
            if drawn:
                drawn = drawn._replace(pupil=shape_check.without_stale_shapes(check, pupil))
                count("shape", *_STALE, len(pupil.parts()) - len(drawn.pupil.parts()))
    if drawn:
        source = label.source if is_label else Source.IMPORTED
        pupil = drawn.pupil if drawn.pupil.state else replace(drawn.pupil, state=label.pupil.state)
        is_approved = label.reviewed and bool(copy_of) and not drawn.predicted
        label = Label(pupil, Source.PREDICTED if drawn.predicted else source, labeller or label.labeller, is_approved)
        confidence = drawn.confidence if confidence is None else confidence
    attributes = frame_list.own_attributes(listed.attributes)
    return Row(listed.image, 0, None, listed.eye, label, confidence, attributes, copy_of=copy_of)


def _check_one_image(sources: Annotations) -> None:
    """Refuse the labels of two images. They can find the same frame, since paths need only end alike."""
    firsts: dict[Archive, str] = {}
    for archive, _, _, annotation in sources:
        if any(not shape.predicted for shape in annotation.shapes):
            reference = annotation.references[0].replace("\\", "/")
            shorter, longer = sorted((firsts.setdefault(archive, reference), reference), key=len)
            if not f"/{longer}".endswith(f"/{shorter}"):
                advice = "Import the images with their folders, so that their paths tell them apart"
                raise UserError(f"the labels of both {shorter!r} and {longer!r} fit this frame. {advice}")


def _timed(picture: Picture, rows: Iterable[Row]) -> Picture:
    """Give a video's frame the table's time, which is exact where the video of an export may have rounded it."""
    if picture.time is not None:
        for row in rows:
            with suppress(ValueError):
                time = float(row.attributes.get(TIME, "").replace(",", "."))
                return picture._replace(time=time) if 0 <= time < _MAX_SECONDS else picture
    return picture
