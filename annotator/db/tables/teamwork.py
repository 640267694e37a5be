"""Who holds which frame, and what it takes to undo a change."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from annotator.db.tables.base import Record, now


class Lease(Record):
    __tablename__ = "leases"
    __table_args__ = (UniqueConstraint("frame_id", "for_review"),)
    frame_id: Mapped[int] = mapped_column(ForeignKey("frames.id"))
    for_review: Mapped[bool]
    holder: Mapped[str]
    until: Mapped[float]  # seconds since 1970


class ReviewChange(Record):
    """What a save or an edit did to a frame's review state. A save that only adds a label needs none."""

    __tablename__ = "review_changes"
    __table_args__ = (UniqueConstraint("frame_id", "save_id"),)
    frame_id: Mapped[int] = mapped_column(ForeignKey("frames.id"))
    save_id: Mapped[str]
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    seen_revision_id: Mapped[int]  # the newest that the save's sender knew of
    columns: Mapped[dict[str, Any]]  # the old and the new value of each that changed


class Edit(Record):
    """A change to many frames, with what undoing it takes."""

    __tablename__ = "edits"
    dataset_id: Mapped[int] = mapped_column(ForeignKey("datasets.id"))
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    description: Mapped[dict[str, Any] | None]  # an `EditDescription`; None once its frames or subject are erased
    created_at: Mapped[datetime] = mapped_column(default=now)
    undone_at: Mapped[datetime | None]
    changes: Mapped[dict[str, Any]]
