"""The models of each dataset."""

from datetime import datetime
from enum import StrEnum
from typing import NotRequired, TypedDict

from sqlalchemy import JSON, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from annotator.db.tables.base import Record, now
from annotator.wording import counted


class ModelStatus(StrEnum):
    PROMOTED = "promoted"
    REJECTED = "rejected"  # It was worse than the incumbent.
    DELETED = "deleted"  # Its row stays, since frames name the model that proposed for them.


class ModelOrigin(StrEnum):
    TRAINING = "training"
    PIPELINE = "pipeline"
    SELECTED = "selected"  # an earlier model that a user picked
    REACTIVATED = "reactivated"  # an earlier model that took over after a deletion or a change of architecture
    INHERITED = "inherited"  # a copy of a model from elsewhere, which the dataset's later trainings begin from


class ModelSource(StrEnum):
    DATASET = "dataset"
    FOLDER = "folder"


class ComparisonMethod(StrEnum):
    HELD_OUT = "held out"  # on labels that neither model had seen
    CROSS_VALIDATED = "cross-validated"  # the same, with a model for each half of them in place of the new one
    LEARNED = "learned"  # on the labels that they were trained on


class Comparison(TypedDict):
    """How a new model and the incumbent did on the same labels. Errors run from 0 to 100."""

    labels: int
    correct: int
    error: float
    incumbent_id: int | None  # None for the starter
    incumbent_correct: int
    incumbent_error: float
    method: NotRequired[ComparisonMethod]  # 0.3.0 had only HELD_OUT, and stored none
    both_fail: NotRequired[bool]  # The new model is set aside, though it is no worse.


class Model(Record):
    """A dataset's newest promoted model is the one that proposes. Its first is the starter."""

    __tablename__ = "models"
    dataset_id: Mapped[int] = mapped_column(ForeignKey("datasets.id"), index=True)
    architecture: Mapped[str]
    folder: Mapped[str | None]  # under the workspace's models; None for the starter
    label_count: Mapped[int] = mapped_column(default=0)
    last_revision_id: Mapped[int] = mapped_column(default=0)  # the newest label that existed when training began
    steps: Mapped[int] = mapped_column(default=0)
    seconds: Mapped[float] = mapped_column(default=0)
    status: Mapped[ModelStatus] = mapped_column(server_default=ModelStatus.PROMOTED)
    origin: Mapped[ModelOrigin | None]  # None for a dataset's first model, and where it was not recorded
    copy_of: Mapped[int | None]  # the id of the earlier model, if this one is selected or reactivated
    source: Mapped[ModelSource | None]  # of its files, if they were inherited
    base_id: Mapped[int | None]  # the inherited model that it was trained from, or the other dataset's that it copies
    comparison: Mapped[Comparison | None] = mapped_column(JSON(none_as_null=True))
    created_at: Mapped[datetime] = mapped_column(default=now)

    @property
    def title(self) -> str:
        if self.source:  # It names no dataset, since labellers see it who may have no role in that one.
            where = "another dataset" if self.source == ModelSource.DATASET else "an exported folder"
            return f"{self.architecture}, from {where}"
        return f"{self.architecture}, trained on {counted(self.label_count, 'label')}" if self.folder else "starter"
