"""Who holds which frame, and what it takes to undo a change."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from annotator.db.tables.base import Record, now


class Lease(Record):
    __tablename__ = "leases"
    frame_id: Mapped[int] = mapped_column(ForeignKey("frames.id"), unique=True)
    holder: Mapped[str]
    until: Mapped[float]  # seconds since 1970


class Edit(Record):
    """A change to many frames, with what undoing it takes."""

    __tablename__ = "edits"
    dataset_id: Mapped[int] = mapped_column(ForeignKey("datasets.id"))
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    description: Mapped[dict[str, Any] | None]  # an `EditDescription`; None once an erasure has touched it
    created_at: Mapped[datetime] = mapped_column(default=now)
    undone_at: Mapped[datetime | None]
    changes: Mapped[dict[str, Any]]
