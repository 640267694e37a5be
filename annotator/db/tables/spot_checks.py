"""Spot checks: random samples of proposals that people have looked at."""

from datetime import datetime

from sqlalchemy import JSON, ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from annotator.db.tables.base import Record, now


class SpotCheck(Record):
    """Of one video, or of a whole dataset. Only the latest attempt is kept."""

    __tablename__ = "spot_checks"
    __table_args__ = ({"sqlite_autoincrement": True},)
    dataset_id: Mapped[int] = mapped_column(ForeignKey("datasets.id"), index=True)
    path: Mapped[str | None]  # None for the whole dataset
    attempt: Mapped[int]  # from 1
    seed: Mapped[int]  # of the order in which its frames are drawn
    last_frame_id: Mapped[int]  # It holds nothing of the files that came later.
    proposals: Mapped[bytes] = mapped_column(deferred=True)  # as they were at its start, a packed `Population`
    created_at: Mapped[datetime] = mapped_column(default=now)


class CheckedSheet(Record):
    """One person's verdict on consecutive draws. Those that are in neither list were not shown."""

    __tablename__ = "checked_sheets"
    __table_args__ = (UniqueConstraint("spot_check_id", "user_id", "start"),)
    spot_check_id: Mapped[int] = mapped_column(ForeignKey("spot_checks.id"))
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    start: Mapped[int]
    stop: Mapped[int]
    right: Mapped[list[int]] = mapped_column(JSON)
    wrong: Mapped[list[int]] = mapped_column(JSON)
