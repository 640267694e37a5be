"""Curation's findings as tables, for the command line and for download."""

from collections.abc import Iterator, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.filters import Filter, passing_ids
from annotator.db.frames import STORED_PAGE
from annotator.db.tables import Dataset, Frame, Subject
from annotator.formats.spreadsheet import as_text, csv_lines

Rows = Iterator[Sequence[object]]
_LEAST_LISTED = 0.002  # odds; the table goes further down than the grid's suspects


def suspect_rows(session: Session, dataset: Dataset) -> Rows:
    yield "image", "reason", "frame", "subject", "chance"
    query = select(Frame.path, Frame.reason, Frame.index, Frame.time, Subject.name, Frame.suspicion).outerjoin(Subject)
    query = query.where(*Filter().conditions(session, dataset), Frame.suspicion >= _LEAST_LISTED)
    for path, reason, index, time, subject, odds in session.execute(query.order_by(Frame.suspicion.desc(), Frame.id)):
        yield path, reason, _frame(index, time), subject, round(odds / (1 + odds), 4) if odds else 0


def duplicate_rows(session: Session, dataset: Dataset) -> Rows:
    yield "image", "group", "frame", "subject", "across_subjects", "same_as"
    across = passing_ids(session, dataset, [Filter({"twins": "across"})])
    columns = Frame.id, Frame.path, Frame.duplicate_group, Frame.index, Frame.time, Subject.name
    query = select(*columns, Frame.digest, STORED_PAGE).outerjoin(Subject).order_by(Frame.duplicate_group, Frame.id)
    rows = session.execute(query.where(*Filter({"twins": "any"}).conditions(session, dataset)))
    firsts: dict[tuple[str, int], str] = {}
    for frame_id, path, group, index, time, subject, digest, page in rows:
        is_across = "true" if frame_id in across else None
        yield path, group, _frame(index, time), subject, is_across, firsts.get((digest, page))
        firsts.setdefault((digest, page), path)


def as_csv(rows: Rows) -> Iterator[str]:
    return csv_lines([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def _frame(index: int, time: float | None) -> int | None:
    return index if index or time is not None else None
