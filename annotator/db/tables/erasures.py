"""What is remembered of erased frames."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from annotator.db.tables.base import Record, now


class Erasure(Record):
    """Keeps a restore from bringing erased frames back."""

    __tablename__ = "erasures"
    dataset_id: Mapped[int] = mapped_column(ForeignKey("datasets.id"))
    last_frame_id: Mapped[int]
    created_at: Mapped[datetime] = mapped_column(default=now)
    frames: Mapped[dict[str, Any]]
