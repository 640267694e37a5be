"""`frames.csv`, beside an export in another tool's format: the table without shapes, for what that format lacks."""

from collections.abc import Iterable
from dataclasses import replace

from annotator.formats import shape_check, table
from annotator.formats.rows import PATH, Row, label_rows
from annotator.formats.writing import BaseWriter, File, Item
from ml.pupil import EYES, Pupil

FILE_NAME = "frames.csv"


def recognises(head: bytes) -> bool:
    return PATH.encode() in head.lower()


class FrameList:
    def __init__(self, writer: BaseWriter) -> None:
        self._writer = writer
        self._table = table.Writer(writer.kind, [PATH, shape_check.COLUMN, *writer.attributes])

    def add(self, item: Item, name: str) -> None:
        rows, kind = [], self._writer.kind
        for eye, row in zip(EYES[kind], label_rows([item.frame], kind), strict=True):
            label = replace(row.label, pupil=Pupil(row.label.pupil.state))
            attributes = {**row.attributes, PATH: name}
            if not (pupil := row.label.pupil).is_empty:
                kept = self._writer.kept(pupil, item.frame.width, item.frame.height)
                attributes[shape_check.COLUMN] = shape_check.cell(pupil, kept)
            rows.append(Row(item.file, 0, row.subject, row.eye, label, item.confidences.get(eye), attributes))
        self._table.add_rows(rows)

    def finish(self) -> Iterable[File]:
        return [(FILE_NAME, pieces) for _, pieces in self._table.finish()]
