"""Background work, and who is there to do it."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import JSON, ForeignKey, Index, String
from sqlalchemy.orm import Mapped, mapped_column, relationship

from annotator.db.tables.base import Record, now, partial_index
from annotator.db.tables.frames import Dataset


class JobStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Job(Record):
    """The record of a piece of work. The broker carries only its id."""

    __tablename__ = "jobs"
    __table_args__ = (
        partial_index(
            "ix_jobs_one_active", "status IN ('queued', 'running')", "dataset_id", "kind", "part", unique=True
        ),
        Index(None, "dataset_id", "kind", "id"),
    )
    kind: Mapped[str] = mapped_column(String(16))
    dataset_id: Mapped[int | None] = mapped_column(ForeignKey("datasets.id"))  # None for an import, which may make one
    part: Mapped[int] = mapped_column(default=0, server_default="0")  # of work that is shared among workers
    arguments: Mapped[dict[str, Any]]
    status: Mapped[JobStatus] = mapped_column(default=JobStatus.QUEUED, index=True)
    progress: Mapped[float] = mapped_column(default=0)
    message: Mapped[str] = mapped_column(default="")
    attempt: Mapped[int] = mapped_column(default=0)
    deaths: Mapped[int] = mapped_column(default=0)
    heartbeat_at: Mapped[datetime | None]
    claimed_frames: Mapped[list[int] | None] = mapped_column(JSON(none_as_null=True))  # which other parts leave alone
    created_at: Mapped[datetime] = mapped_column(default=now)
    finished_at: Mapped[datetime | None]

    dataset: Mapped[Dataset | None] = relationship(lazy="selectin", viewonly=True)

    @property
    def title(self) -> str:
        return "check" if self.kind == "survey" else self.kind

    @property
    def is_active(self) -> bool:
        return self.status in (JobStatus.QUEUED, JobStatus.RUNNING)


class WorkerHeartbeat(Record):
    __tablename__ = "workers"
    worker: Mapped[str]
    queue: Mapped[str]  # A worker has a row for each that it takes.
    heartbeat_at: Mapped[datetime] = mapped_column(default=now)
