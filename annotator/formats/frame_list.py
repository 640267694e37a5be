"""`frames.csv`, beside an export in another tool's format: the table without shapes, for what that format lacks."""

from collections.abc import Iterable

from annotator.formats import shape_check, table
from annotator.formats.rows import PATH, Row, label_rows
from annotator.formats.writing import BaseWriter, File, Item
from annotator.label import Label
from ml.pupil import EYES, Pupil

FILE_NAME = "frames.csv"


def recognises(head: bytes) -> bool:
    return PATH.encode() in head.lower()


class FrameList:
    def __init__(self, writer: BaseWriter) -> None:
        self._kind, self._kept = writer.kind, writer.kept
        self._table = table.Writer(writer.kind, [PATH, shape_check.COLUMN, *writer.attributes])

    def add(self, item: Item, name: str) -> None:
        rows = []
        for eye, entry in zip(EYES[self._kind], label_rows([item.frame], self._kind), strict=True):
            label = Label(Pupil(entry.label.pupil.state), entry.label.source, entry.label.labeller)
            more = {**entry.attributes, PATH: name}
            if not (pupil := entry.label.pupil).is_empty:
                kept = self._kept(pupil, item.frame.width, item.frame.height)
                more[shape_check.COLUMN] = shape_check.written(pupil, kept)
            rows.append(Row(item.file, 0, entry.subject, entry.eye, label, item.confidences.get(eye), more))
        self._table.add_rows(rows)

    def finish(self) -> Iterable[File]:
        return [(FILE_NAME, pieces) for _, pieces in self._table.finish()]
