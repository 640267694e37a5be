"""Adds frames, and knows which have been erased."""

import hashlib
from typing import Any

from sqlalchemy import func, insert, select
from sqlalchemy.orm import Session

from annotator.db.tables import Dataset, Erasure, Frame


def add_frames(session: Session, rows: list[dict[str, Any]]) -> None:
    """Each gets its place in the shuffle."""
    rows = [row | {"shuffle_key": int.from_bytes(_hash(row["path"], row["index"])[:4]) >> 1} for row in rows]
    if rows and session.get_bind().dialect.name == "sqlite":
        # SQLite would give an erased frame's id to a new one, and a save that was still on its way would land on that.
        erased, newest = (session.scalar(select(func.max(column))) or 0 for column in (Erasure.last_frame_id, Frame.id))
        if erased > newest:
            session.connection().execute(insert(Frame), rows.pop(0) | {"id": erased + 1})
    if rows:
        session.connection().execute(insert(Frame), rows)


def frame_mark(path: str, index: int) -> str:
    """By which an erased frame is known again, without its path being kept."""
    return _hash(path, index).hex()[-16:]


def erased_marks(session: Session, dataset: Dataset) -> set[str]:
    return {
        mark
        for each in session.scalars(select(Erasure.frames).where(Erasure.dataset_id == dataset.id))
        for mark in each["marks"]
    }


def _hash(path: str, index: int) -> bytes:
    return hashlib.sha256(f"{path}#{index}".encode()).digest()
