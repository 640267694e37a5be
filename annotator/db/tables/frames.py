"""Datasets and their frames."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint, column, false, true
from sqlalchemy.orm import Mapped, mapped_column, relationship

from annotator.db.tables.base import Record, now, partial_index
from annotator.label import Source, frame_title
from ml.geometry.regions import from_text, label_kind
from ml.models.registry import DEFAULT_MODEL
from ml.pupil import Kind, State

SHUFFLE_KEYS = 2**31
UNRANKED = 1e29  # A frame with a higher `queue_rank` has no place in the order of active learning yet.
DUPLICATE_DELAY = 1e4  # multiplies the rank of a frame that is not the first of its duplicates
LEAST_SUSPICION = 0.05  # odds, from which a label is called suspect
OFFERED = -1  # the `proposal_key` of a duplicate's label that stands in for a proposal
_REVIEW_COLUMNS = ("requeued", "disputed", "awaits_opinion")
_BY_RANK = ("labelled", "queue_rank", "shuffle_key")
_TEACHES = "teacher_rank IS NOT NULL"
_BY_TEACHER_RANK = ("width", "height", "teacher_rank", "shuffle_key")


class Dataset(Record):
    __tablename__ = "datasets"
    name: Mapped[str] = mapped_column(unique=True)
    kind: Mapped[Kind]
    guide: Mapped[str | None]  # None for the standard one
    architecture: Mapped[str] = mapped_column(default=DEFAULT_MODEL, server_default=DEFAULT_MODEL)  # the chosen model
    overlap: Mapped[float] = mapped_column(default=0, server_default="0")  # the share of frames that go to two people
    blind: Mapped[float] = mapped_column(default=0, server_default="0")  # the share shown without a proposal
    change_count: Mapped[int] = mapped_column(server_default="0")  # see db/changes.py
    regions: Mapped[str | None]  # of the frames that have none of their own; see db/regions.py
    created_at: Mapped[datetime] = mapped_column(default=now)

    @property
    def label_kind(self) -> Kind:
        """The kind whose eyes its labels have. Its models are always of its own kind."""
        return label_kind(self.kind, from_text(self.regions))


class Subject(Record):
    __tablename__ = "subjects"
    __table_args__ = (UniqueConstraint("dataset_id", "name"),)
    dataset_id: Mapped[int] = mapped_column(ForeignKey("datasets.id"))
    name: Mapped[str]


class Frame(Record):
    __tablename__ = "frames"
    __table_args__ = (
        UniqueConstraint("dataset_id", "path", "index"),
        Index(None, "dataset_id", "labelled", "shuffle_key", "id"),
        Index(None, "dataset_id", *_BY_RANK),
        Index(None, "dataset_id", "id"),
        Index(None, "subject_id"),
        # Pages count from these, without reading a row.
        Index(
            "ix_frames_counted", "dataset_id", "left_out", "labelled", "labeller", "reviewed", "requeued", "disputed"
        ),
        partial_index("ix_frames_of_videos", "time IS NOT NULL", "dataset_id", "left_out", "path", "labelled", "time"),
        partial_index("ix_frames_twins", "twin IS NOT NULL", "dataset_id", "left_out", "duplicate_group", "subject_id"),
        partial_index("ix_frames_judged", "suspicion IS NOT NULL", "dataset_id", "left_out", "suspicion"),
        *(partial_index(f"ix_frames_{name}", column(name) == true(), "dataset_id", "id") for name in _REVIEW_COLUMNS),
        partial_index("ix_frames_doubted", column("doubted") == true(), "dataset_id", "labelled", "id"),
        partial_index("ix_frames_assigned", "assignee_id IS NOT NULL", "dataset_id", "assignee_id", *_BY_RANK),
        partial_index("ix_frames_imported_predictions", column("has_imported_predictions") == true(), "dataset_id"),
        partial_index("ix_frames_with_regions", "regions IS NOT NULL", "dataset_id"),
        partial_index("ix_frames_later_pages", '"index" > 0 AND time IS NULL', "dataset_id", "path"),
        partial_index("ix_frames_teachers_of_subjects", _TEACHES, "dataset_id", "subject_id", *_BY_TEACHER_RANK),
        partial_index("ix_frames_teachers_of_files", _TEACHES, "dataset_id", "path", *_BY_TEACHER_RANK),
    )
    dataset_id: Mapped[int] = mapped_column(ForeignKey("datasets.id"))
    path: Mapped[str]
    index: Mapped[int]  # the page, in a file that has several, or the frame of a video
    time: Mapped[float | None]  # seconds into its video. Such a frame is stored by itself, as a PNG.
    digest: Mapped[str]  # of the file, in the frame store
    width: Mapped[int]
    height: Mapped[int]
    subject_id: Mapped[int | None] = mapped_column(ForeignKey("subjects.id"))
    attributes: Mapped[dict[str, Any]]
    regions: Mapped[str | None]  # those of its recording or subject, where they are not the dataset's
    imported_fields: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)  # see db/imported_fields.py
    shuffle_key: Mapped[int] = mapped_column("turn", key="shuffle_key")  # below SHUFFLE_KEYS
    queue_rank: Mapped[float] = mapped_column("wait", key="queue_rank", server_default="1e30")  # by active learning
    labelled: Mapped[bool] = mapped_column(default=False)  # every eye has a label
    left_out: Mapped[bool] = mapped_column(default=False, server_default=false())  # of the queue, training and exports
    left_out_by_undo: Mapped[bool] = mapped_column(server_default=false())  # of its import; another brings it back
    doubted: Mapped[bool] = mapped_column(default=False)  # marked wrong on a sheet, so never offered on one again
    proposed_by: Mapped[int | None] = mapped_column(ForeignKey("models.id"))  # even if that model found no face
    proposal_key: Mapped[int | None]  # for the regions and labels that its proposal rests on; see db/teachers.py
    has_imported_predictions: Mapped[bool] = mapped_column(server_default=false())  # which no model replaces
    # The summary of its labels, or else of its proposal; see db/frames.py.
    state: Mapped[State | None]
    x: Mapped[float | None]
    y: Mapped[float | None]
    size: Mapped[float | None]  # the pupil's diameter
    source: Mapped[Source | None]  # None without a label
    labeller: Mapped[str | None]
    reviewed: Mapped[bool] = mapped_column(default=False, server_default=false())
    confidence: Mapped[float | None]
    teacher_rank: Mapped[float | None]  # None if its label tells nothing of other frames; see db/teacher_ranks.py
    # Its review state; see db/review.py.
    requeued: Mapped[bool] = mapped_column(server_default=false())
    disputed: Mapped[bool] = mapped_column(server_default=false())
    awaits_opinion: Mapped[bool] = mapped_column(server_default=false())
    assignee_id: Mapped[int | None]  # a user's
    # What the quality scan has found; None until it has run.
    brightness: Mapped[float | None]
    blur: Mapped[float | None]
    duplicate_group: Mapped[int | None] = mapped_column("twin", key="duplicate_group")  # the id of its first frame
    disagreement: Mapped[float | None]
    suspicion: Mapped[float | None]  # the odds that its label is wrong
    reason: Mapped[str | None]
    judged_by: Mapped[str | None]  # a hash of the model whose answer its label was compared with

    subject: Mapped[Subject | None] = relationship(lazy="joined", viewonly=True)

    @property
    def title(self) -> str:
        return frame_title(self.path, self.index, self.time)

    @property
    def suspect_reason(self) -> str | None:
        """Why its label is suspect, if it is."""
        return self.reason if (self.suspicion or 0) >= LEAST_SUSPICION else None


class FrameEmbedding(Record):
    __tablename__ = "looks"
    frame_id: Mapped[int] = mapped_column(ForeignKey("frames.id"), unique=True)
    embedding: Mapped[bytes] = mapped_column("signature", key="embedding")
