"""What the quality scan keeps beside the frames."""

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from annotator.db.tables.base import Record
from annotator.db.tables.labels import PupilColumns


class JudgePrediction(PupilColumns, Record):
    """The prediction that a label was compared with, on a frame whose place in `predictions` an import has taken."""

    __tablename__ = "judge_predictions"
    __table_args__ = (UniqueConstraint("frame_id", "eye"),)
    frame_id: Mapped[int] = mapped_column(ForeignKey("frames.id", ondelete="CASCADE"))
    confidence: Mapped[float | None]
    state_chance: Mapped[float | None]
