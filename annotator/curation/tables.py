"""Curation's findings as tables, for the command line and for download."""

from collections.abc import Iterator, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.filters import Filter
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
    across = set(
        session.scalars(
            select(Frame.duplicate_group).where(*Filter(twins="across").conditions(session, dataset)).distinct()
        )
    )
    query = select(Frame.path, Frame.duplicate_group, Frame.index, Frame.time, Subject.name, Frame.digest).outerjoin(
        Subject
    )
    query = query.where(*Filter(twins="any").conditions(session, dataset)).order_by(Frame.duplicate_group, Frame.id)
    firsts: dict[tuple[str, int], str] = {}
    for path, twin, index, time, subject, digest in session.execute(query):
        picture = digest, index * (time is None)
        yield path, twin, _frame(index, time), subject, "true" if twin in across else None, firsts.get(picture)
        firsts.setdefault(picture, path)


def as_csv(rows: Rows) -> Iterator[str]:
    return csv_lines([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def _frame(index: int, time: float | None) -> int | None:
    return index if index or time is not None else None
