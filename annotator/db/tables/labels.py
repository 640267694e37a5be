"""Revisions of labels, flags and predictions."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint, false
from sqlalchemy.orm import Mapped, mapped_column, relationship

from annotator.db.tables.accounts import User
from annotator.db.tables.base import Record, now, partial_index
from annotator.db.tables.frames import Frame
from annotator.label import Source
from ml.pupil import Eye, State


class PupilColumns:
    frame_id: Mapped[int] = mapped_column(ForeignKey("frames.id"))
    eye: Mapped[Eye]
    state: Mapped[State | None]
    x: Mapped[float | None]
    y: Mapped[float | None]
    cx: Mapped[float | None]
    cy: Mapped[float | None]
    rx: Mapped[float | None]
    ry: Mapped[float | None]
    angle: Mapped[float | None]
    contour: Mapped[bytes | None]
    parts: Mapped[dict[str, Any] | None]  # the numbers of each of the `NAMED_PARTS` that is said


class Revision(PupilColumns, Record):
    """Only ever added to. An eye's label is its newest revision not in conflict; an empty one withdraws it."""

    __tablename__ = "revisions"
    __table_args__ = (
        UniqueConstraint("frame_id", "eye", "save_id"),
        Index(None, "dataset_id", "user_id", "id"),
        partial_index("ix_revisions_aside", "in_conflict = true", "dataset_id", "id"),
        Index(None, "dataset_id", "id"),
    )
    dataset_id: Mapped[int] = mapped_column(ForeignKey("datasets.id"))
    source: Mapped[Source]
    labeller: Mapped[str | None]
    reviewed: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime] = mapped_column(default=now)
    # The rest is known only for labels made here, not for imported ones.
    user_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"))
    save_id: Mapped[str | None]  # chosen by the browser, so that a save sent twice counts once
    seconds: Mapped[float | None]
    proposal: Mapped[dict[str, Any] | None]  # what was on screen: a copy, since predictions are replaced
    in_conflict: Mapped[bool] = mapped_column(default=False)  # made without having seen someone else's
    is_opinion: Mapped[bool] = mapped_column(server_default=false())  # in conflict on purpose: a second opinion


class Flag(Record):
    """A remark on a frame, for somebody else to look at."""

    __tablename__ = "flags"
    frame_id: Mapped[int] = mapped_column(ForeignKey("frames.id"), index=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    save_id: Mapped[str] = mapped_column(unique=True)
    comment: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now)
    sends_back: Mapped[bool] = mapped_column(default=False, server_default=false())  # to the frame's labeller
    resolved_at: Mapped[datetime | None]
    resolved_by: Mapped[str | None]  # the id of that save or edit; its own `save_id` if its writer undid it

    frame: Mapped[Frame] = relationship(viewonly=True)
    user: Mapped[User] = relationship(lazy="joined", innerjoin=True, viewonly=True)


class StoredPrediction(PupilColumns, Record):
    __tablename__ = "predictions"
    __table_args__ = (UniqueConstraint("frame_id", "eye"),)
    model_id: Mapped[int | None] = mapped_column(ForeignKey("models.id"))  # None if imported, or beside a label
    confidence: Mapped[float | None]
    state_chance: Mapped[float | None]
