"""Decides what becomes of the recordings, when an import is undone."""

from collections.abc import Container, Sequence

from sqlalchemy import ColumnElement, false, or_, select, update
from sqlalchemy.orm import Session

from annotator.db.frames import frame_mark
from annotator.db.imports import is_added_by
from annotator.db.recordings import frames_of, unlisted_frame
from annotator.db.tables import Frame, Import, ImportedAgain, Recording
from annotator.media.recordings import sample_indices
from ml.parallel import chunks


def recordings_added(session: Session, record: Import, recordings: Sequence[Recording]) -> list[Recording]:
    """Return those that the import has added, or brought back after an undo had left them out."""
    query = select(Frame.path, ImportedAgain.change).join(ImportedAgain).where(ImportedAgain.import_id == record.id)
    again = session.execute(query.where(Frame.time.is_not(None))).all() if recordings else []
    back = {path for path, change in again if "brought_back" in (change or {})}
    # A restored backup may give an erased recording's id to another.
    paths = {path for path, _ in again}.union(session.scalars(select(Frame.path).where(is_added_by(record)).distinct()))
    ids = record.details.get("recordings", ())
    return [each for each in recordings if each.path in back or (each.id in ids and each.path in paths)]


def is_frame_of(recordings: Sequence[Recording]) -> ColumnElement[bool]:
    if not recordings:
        return false()
    return (Frame.dataset_id == recordings[0].dataset_id) & Frame.path.in_([each.path for each in recordings])


def note_listed(session: Session, record: Import, recordings: Sequence[Recording]) -> list[int]:
    """Return the frames that have been listed from its recordings since. The record keeps them, as they may go."""
    known = select(ImportedAgain.frame_id).where(ImportedAgain.import_id == record.id)
    since = select(Frame.id).where(is_frame_of(recordings), ~or_(is_added_by(record), Frame.id.in_(known)))
    if listed := sorted({*record.details.get("listed", ()), *session.scalars(since)}):
        record.details = record.details | {"listed": listed, "last_listed_id": listed[-1]}
    return listed


def is_in_snapshots(session: Session, recording: Recording, in_snapshots: Container[str]) -> bool:
    """Go by its sample. `in_snapshots` has the marks of the frames that were ever in one."""
    sample = select(Frame.index).where(frames_of(recording), Frame.index.in_(sample_indices(recording.frames)))
    return all(frame_mark(recording.path, index) in in_snapshots for index in session.scalars(sample))


def close_holes(session: Session, recording: Recording, frame_ids: Sequence[int]) -> int:
    """Bring these frames back if the rest of the recording stays, since they are part of it. Count them."""
    if unlisted_frame(session, recording).left_out:
        return 0
    left_out = set(session.scalars(select(Frame.id).where(frames_of(recording), Frame.left_out_by_undo)))
    for chunk in chunks(holes := left_out.intersection(frame_ids)):
        back = update(Frame).where(Frame.id.in_(chunk)).values(left_out=False, left_out_by_undo=False)
        session.connection().execute(back)
    return len(holes)
