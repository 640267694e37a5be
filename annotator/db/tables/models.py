"""The models of each dataset."""

from datetime import datetime

from sqlalchemy import ForeignKey, true
from sqlalchemy.orm import Mapped, mapped_column

from annotator.db.tables.base import Record, now
from annotator.wording import counted


class Model(Record):
    """A dataset's newest model that has passed the gate is the one that proposes. Its first is the starter."""

    __tablename__ = "models"
    dataset_id: Mapped[int] = mapped_column(ForeignKey("datasets.id"), index=True)
    architecture: Mapped[str]
    folder: Mapped[str | None]  # under the workspace's models; None for the starter
    label_count: Mapped[int] = mapped_column(default=0)
    last_revision_id: Mapped[int] = mapped_column(default=0)  # the newest label that existed when training began
    steps: Mapped[int] = mapped_column(default=0)
    seconds: Mapped[float] = mapped_column(default=0)
    passed: Mapped[bool] = mapped_column(default=True, server_default=true())
    verdict: Mapped[str] = mapped_column(default="", server_default="")
    created_at: Mapped[datetime] = mapped_column(default=now)

    @property
    def title(self) -> str:
        return f"{self.architecture}, trained on {counted(self.label_count, 'label')}" if self.folder else "starter"
