"""`frames.csv`, beside an export in another tool's format: the table without shapes, for what that format lacks."""

from collections.abc import Iterable, Mapping

from annotator.formats import shape_check, table
from annotator.formats.rows import PATH, Row, label_rows
from annotator.formats.writing import BaseWriter, File, Item
from annotator.label import Label
from ml.pupil import EYES, Pupil, State

FILE_NAME = "frames.csv"
_OWN_COLUMNS = (PATH, shape_check.COLUMN)
_ONLY_STATE = {state: Pupil(state) for state in (None, *State)}
_ESCAPE = "attribute:"  # in front of an attribute's name that would be taken for one of those


def recognises(head: bytes) -> bool:
    return PATH.encode() in head.lower()


def own_attributes(cells: Mapping[str, str]) -> dict[str, str]:
    """Return the frame's attributes among a row's further cells."""
    return {name.removeprefix(_ESCAPE): value for name, value in cells.items() if name not in _OWN_COLUMNS}


def _column(attribute: str) -> str:
    is_reserved = attribute.lower() in _OWN_COLUMNS or attribute.startswith(_ESCAPE)
    return _ESCAPE + attribute if is_reserved else attribute


class FrameList:
    def __init__(self, writer: BaseWriter) -> None:
        self._writer = writer
        self._table = table.Writer(writer.kind, [*_OWN_COLUMNS, *map(_column, writer.attributes)])

    def add(self, item: Item, name: str) -> None:
        rows, kind = [], self._writer.kind
        for eye, row in zip(EYES[kind], label_rows([item.frame], kind), strict=True):
            label = Label(_ONLY_STATE[row.label.pupil.state], row.label.source, row.label.labeller, row.label.reviewed)
            attributes = {_column(attribute): value for attribute, value in row.attributes.items()} | {PATH: name}
            if not (pupil := item.frame.labels.get(eye, row.label).pupil).is_empty:
                kept = self._writer.kept(pupil, item.frame.width, item.frame.height)
                attributes[shape_check.COLUMN] = shape_check.cell(pupil, kept)
            rows.append(Row(item.file, 0, row.subject, row.eye, label, item.confidences.get(eye), attributes))
        self._table.add_rows(rows)

    def finish(self) -> Iterable[File]:
        return [(FILE_NAME, pieces) for _, pieces in self._table.finish()]
