"""Writes frames' rows. A row summarises the frame's labels, or else its proposal, so that lists need no other table."""

import hashlib
import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import bindparam, case, func, insert, select, update
from sqlalchemy.orm import Session

from annotator.db.tables import Erasure, Frame, Import, Recording
from annotator.label import UNTOUCHED, Label, are_all_eyes
from ml.parallel import chunks
from ml.pupil import Eye, Prediction, Pupil, State

STORED_PAGE = case((Frame.time.is_(None), Frame.index), else_=0)  # A video's frame is stored by itself.
_DIGESTS_PER_QUERY = 20_000
_UPDATE = update(Frame).where(Frame.id == bindparam("frame"))
_UPDATE_UNLABELLED = _UPDATE.where(Frame.source.is_(None))


def add_frames(session: Session, rows: list[dict[str, Any]]) -> None:
    """Insert frames, and give each its place in the shuffle."""
    rows = [row | {"shuffle_key": shuffle_key(row["path"], row["index"])} for row in rows]
    if rows and session.get_bind().dialect.name == "sqlite":
        # SQLite would give a deleted frame's id to a new one, and a save that was still on its way would land on that.
        newest, deleted = session.scalar(select(func.max(Frame.id))) or 0, last_deleted_frame_id(session)
        if deleted > newest:
            session.connection().execute(insert(Frame), rows.pop(0) | {"id": deleted + 1})
    if rows:
        session.connection().execute(insert(Frame), rows)


def last_deleted_frame_id(session: Session) -> int:
    """Return an id that none is above of the frames that erasures and undone imports have taken away."""
    columns = Erasure.last_frame_id, Import.last_frame_id, Import.details["last_listed_id"].as_integer()
    return max(session.scalar(select(func.max(column))) or 0 for column in columns)


def shuffle_key(path: str, index: int) -> int:
    """Return a frame's place in the shuffle, which it has before it is listed."""
    return int.from_bytes(_hash(path, index)[:4]) >> 1


def update_frames(session: Session, rows: Sequence[Mapping[str, Any]]) -> None:
    """Update frames. Each row has the same columns, and the frame's id as `frame`."""
    if rows:
        session.connection().execute(_UPDATE, rows)


def lock_frames(session: Session, frame_ids: Iterable[int], *conditions: Any) -> list[int]:
    """Return the ids of those that exist, and hold off other writers. The fixed order prevents deadlocks."""
    query = select(Frame.id).where(Frame.id.in_(list(frame_ids)), *conditions)
    return list(session.scalars(query.order_by(Frame.id).with_for_update()))


def unused_digests(session: Session, digests: Iterable[str]) -> set[str]:
    """Return those that no frame or recording of any dataset has."""
    unused = set(digests) - recorded_digests(session)
    for batch in chunks(sorted(unused), _DIGESTS_PER_QUERY):
        unused.difference_update(session.scalars(select(Frame.digest).where(Frame.digest.in_(batch))))
    return unused


def recorded_digests(session: Session) -> set[str]:
    """Return those of all recordings' files."""
    return {digest for both in session.execute(select(Recording.digest, Recording.index_digest)) for digest in both}


def summary_columns(labels: Mapping[Eye, Label]) -> dict[str, Any]:
    """Summarise a frame's labels. Of a face's two, one that a person drew speaks for both."""
    eyes = [eye for eye, label in labels.items() if not label.pupil.is_empty]
    present = [labels[eye] for eye in eyes]
    first = min(present, key=lambda label: label.source in UNTOUCHED, default=None)
    return pupil_summary([label.pupil for label in present]) | {
        "labelled": are_all_eyes(eyes),
        "source": first.source if first else None,
        "labeller": first.labeller if first else None,
        "reviewed": bool(present) and all(label.reviewed for label in present),
        "suspicion": None,  # until the next quality scan
        "disagreement": None,
    }


def show_proposals(session: Session, proposals: Mapping[int, Mapping[Eye, Prediction]]) -> None:
    """Summarise these proposals in the rows of the frames that have no label."""
    rows = [
        {"frame": frame_id, "confidence": min((eye.confidence or 0 for eye in eyes.values()), default=None)}
        | pupil_summary([eye.pupil for eye in eyes.values()])
        for frame_id, eyes in proposals.items()
    ]
    if rows:
        session.connection().execute(_UPDATE_UNLABELLED, rows)


def frame_mark(path: str, index: int) -> str:
    """Return the hash by which an erased frame is known again, without its path being kept."""
    return _hash(path, index).hex()[-16:]


def video_mark(path: str) -> str:
    """Return the same for a video as a whole."""
    return frame_mark(path, -1)


def pupil_summary(pupils: Sequence[Pupil]) -> dict[str, Any]:
    """Summarise a frame's eyes. A face is closed if either is; its place and size are their mean."""
    states = {pupil.state for pupil in pupils}
    centres = [centre for pupil in pupils if (centre := pupil.place())]
    sizes = [extent.diameter for pupil in pupils if (extent := pupil.extent())]
    return {
        "state": next((state for state in (State.CLOSED, State.HIDDEN, State.OPEN) if state in states), None),
        "x": statistics.fmean([centre.x for centre in centres]) if centres else None,
        "y": statistics.fmean([centre.y for centre in centres]) if centres else None,
        "size": statistics.fmean(sizes) if sizes else None,
    }


def _hash(path: str, index: int) -> bytes:
    return hashlib.sha256(f"{path}#{index}".encode()).digest()
