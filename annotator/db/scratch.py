"""Filters frames that are in no database, as a version's are, by the same queries as those that are."""

from collections.abc import Iterable

from sqlalchemy import create_engine
from sqlalchemy.orm import Session

from annotator.db.datasets import add_dataset, subject_ids
from annotator.db.filters import Filter, passing_ids
from annotator.db.frames import add_frames
from annotator.db.labels import NewRevision, add_revisions
from annotator.db.tables import Record
from annotator.label import LabelledFrame
from ml.parallel import chunks
from ml.pupil import Kind

_COPIED = ("path", "index", "digest", "width", "height", "time", "attributes")


def passing_in_scratch(kind: Kind, frames: Iterable[LabelledFrame], filters: Iterable[Filter]) -> set[int]:
    """Return the ids of the frames that pass all of the filters. They count from 0, and rows from 1."""
    engine = create_engine("sqlite://")
    try:
        Record.metadata.create_all(engine)
        with Session(engine) as session:
            dataset = add_dataset(session, "scratch", kind)
            for batch in chunks(frames):
                subjects = subject_ids(session, dataset, {frame.subject for frame in batch if frame.subject})
                rows, revisions = [], []
                for frame in batch:
                    ids = {
                        "id": frame.id + 1,
                        "dataset_id": dataset.id,
                        "subject_id": subjects.get(frame.subject or ""),
                    }
                    rows.append(ids | {name: getattr(frame, name) for name in _COPIED})
                    revisions += [NewRevision(frame.id + 1, eye, label) for eye, label in frame.labels.items()]
                add_frames(session, rows)
                add_revisions(session, dataset, revisions)
            return {row_id - 1 for row_id in passing_ids(session, dataset, filters)}
    finally:
        engine.dispose()
