"""Recordings, and what their unlisted frames are like.

A recording's frame is listed, with a row and a lossless image of its own, once somebody opens it or a label names it.
Its import lists an even sample. The unlisted frames go with that sample, so whatever changes, undoes, versions or
restores the fields of frames does so for them too.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from annotator.db.imported_fields import ImportedFields, as_fields
from annotator.db.tables import Dataset, Frame, Recording, Subject
from annotator.media.recordings import sample_indices

Value = TypeVar("Value")


@dataclass(frozen=True)
class UnlistedFrame:
    """Any of a recording's. It has the `ORIGIN_COLUMNS`."""

    path: str
    width: int
    height: int
    subject_id: int | None
    subject: str | None
    attributes: dict[str, str]
    regions: str | None
    imported_fields: ImportedFields
    left_out: bool
    index: int = 0
    time: float = 0


def recordings_of(session: Session, dataset: Dataset) -> list[Recording]:
    return list(session.scalars(select(Recording).where(Recording.dataset_id == dataset.id).order_by(Recording.id)))


def lock_recordings(session: Session, dataset: Dataset) -> list[Recording]:
    """Return them, and hold off listing. Do so before locking frames or subjects, as a listing does."""
    query = select(Recording).where(Recording.dataset_id == dataset.id).order_by(Recording.id)
    return list(session.scalars(query.with_for_update()))


def find_recording(session: Session, dataset: Dataset, path: str) -> Recording | None:
    return session.scalar(select(Recording).where(Recording.dataset_id == dataset.id, Recording.path == path))


def frames_of(recording: Recording) -> ColumnElement[bool]:
    """Choose its listed frames."""
    return (Frame.dataset_id == recording.dataset_id) & (Frame.path == recording.path)


def listed_indices(session: Session, recording: Recording) -> Sequence[int]:
    return session.scalars(select(Frame.index).where(frames_of(recording))).all()


def unlisted_frame(session: Session, recording: Recording) -> UnlistedFrame:
    columns = Frame.subject_id, Subject.name, Frame.attributes, Frame.regions, Frame.imported_fields, Frame.left_out
    query = select(*columns).outerjoin(Subject).where(frames_of(recording))
    sample = session.execute(query.where(Frame.index.in_(sample_indices(recording.frames)))).all()
    subject_id, subject = majority((row.subject_id, row.name) for row in sample) or (None, None)
    attributes = shared_attributes([row.attributes for row in sample])
    imported = next((row.imported_fields for row in sample if row.subject_id == subject_id), None) or {}
    return UnlistedFrame(
        *(recording.path, recording.width, recording.height, subject_id, subject, attributes),
        regions=majority(row.regions for row in sample),
        imported_fields={name: imported[name] for name in as_fields(subject, attributes) if name in imported},
        left_out=all(row.left_out for row in sample),
    )


def majority(values: Iterable[Value]) -> Value | None:
    """Return what more than half of the sample has, as its subject or its regions."""
    counts = Counter(values)
    return next((value for value, count in counts.items() if 2 * count > counts.total()), None)


def shared_attributes(sample: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """Return those that the whole sample has. One that varies, such as the gaze, is not known of other frames."""
    first = sample[0] if sample else {}
    return {name: value for name, value in first.items() if all(other.get(name) == value for other in sample)}


def count_unlisted(session: Session, dataset: Dataset, with_left_out: bool = False) -> int:
    listed = select(func.count()).where(Frame.dataset_id == Recording.dataset_id, Frame.path == Recording.path)
    unlisted = Recording.frames - Recording.damaged - listed.scalar_subquery()
    has_left_out = listed.where(Frame.left_out).scalar_subquery() > 0
    rows: Any = session.execute(select(Recording, unlisted, has_left_out).where(Recording.dataset_id == dataset.id))
    return sum(
        count
        for recording, count, may_be_out in rows.all()
        if with_left_out or not (may_be_out and unlisted_frame(session, recording).left_out)
    )
