"""The tables. A change here needs a migration; a test compares the two."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, ClassVar

from sqlalchemy import JSON, Double, Enum, ForeignKey, Index, MetaData, UniqueConstraint, false, text, true
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from annotator.label import Source
from annotator.wording import counted
from ml.pupil import Eye, Kind, State
from ml.registry import DEFAULT_MODEL

TURNS = 2**31
UNPLACED = 1e29  # A frame that waits longer has no place in the teaching order yet.
TWIN_DELAY = 1e4  # times as long, a frame waits there if it is not the first of its twins
LEAST_SUSPICION = 0.05  # odds, from which a label is called suspect


def now() -> datetime:
    """Stored times are UTC."""
    return datetime.now(UTC).replace(tzinfo=None)


class JobKind(StrEnum):
    IMPORT = "import"
    PROPOSE = "propose"
    TRAIN = "train"
    VERSION = "version"
    CHANGES = "changes"
    EXPORT = "export"
    FOLD = "fold"
    SURVEY = "survey"
    EDIT = "edit"
    ERASE = "erase"


class JobStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Errand(StrEnum):
    """What is wanted of a frame, besides a first label."""

    AGAIN = "again"  # It was sent to the queue, or back to its labeller.
    SECOND = "second"  # another person's opinion
    DISPUTED = "disputed"  # a reviewer's word, since the two differ


class Role(StrEnum):
    """Each may do all that the ones before it may."""

    LABELLER = "labeller"
    REVIEWER = "reviewer"
    OWNER = "owner"


class Record(DeclarativeBase):
    # SQLite alters a table by copying it, which needs every constraint to have a name.
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        float: Double,
        dict[str, Any]: JSON(none_as_null=True),
        **{
            choice: Enum(choice, native_enum=False, length=16, values_callable=lambda members: list(map(str, members)))
            for choice in list[Any]((Errand, Eye, JobKind, JobStatus, Kind, Role, Source, State))
        },
    }
    id: Mapped[int] = mapped_column(primary_key=True, sort_order=-1)


def _partial_index(name: str, condition: str, *columns: str, unique: bool = False) -> Index:
    return Index(name, *columns, unique=unique, sqlite_where=text(condition), postgresql_where=text(condition))


class Home(Record):
    """In PostgreSQL, one row that says whose database it is. Copies go without it."""

    __tablename__ = "homes"
    identity: Mapped[str]  # a workspace's


class User(Record):
    __tablename__ = "users"
    name: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[datetime] = mapped_column(default=now)
    is_admin: Mapped[bool] = mapped_column(default=False, server_default=false())  # owns every dataset
    password_hash: Mapped[str | None]
    removed_at: Mapped[datetime | None]  # The row stays, for the labels' sake.


class Member(Record):
    __tablename__ = "members"
    __table_args__ = (UniqueConstraint("user_id", "dataset_id"),)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    dataset_id: Mapped[int] = mapped_column(ForeignKey("datasets.id"))
    role: Mapped[Role]


class Token(Record):
    """For a program or a signed-in browser, which then acts as its user."""

    __tablename__ = "tokens"
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    name: Mapped[str | None]  # None for a browser's
    token_hash: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[datetime] = mapped_column(default=now)


class Guess(Record):
    """A recent try at a password."""

    __tablename__ = "guesses"
    key: Mapped[str] = mapped_column(index=True)  # a hash of the name, or of the address
    created_at: Mapped[datetime] = mapped_column(default=now)


class SignInLink(Record):
    __tablename__ = "sign_in_links"
    token_hash: Mapped[str] = mapped_column(unique=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    expires_at: Mapped[datetime]


class Dataset(Record):
    __tablename__ = "datasets"
    name: Mapped[str] = mapped_column(unique=True)
    kind: Mapped[Kind]
    guide: Mapped[str | None]  # None for the standard one
    architecture: Mapped[str] = mapped_column(default=DEFAULT_MODEL, server_default=DEFAULT_MODEL)  # the chosen model
    overlap: Mapped[float] = mapped_column(default=0, server_default="0")  # the share of frames that go to two people
    blind: Mapped[float] = mapped_column(default=0, server_default="0")  # the share shown without a proposal
    created_at: Mapped[datetime] = mapped_column(default=now)


class Subject(Record):
    __tablename__ = "subjects"
    __table_args__ = (UniqueConstraint("dataset_id", "name"),)
    dataset_id: Mapped[int] = mapped_column(ForeignKey("datasets.id"))
    name: Mapped[str]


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


class Frame(Record):
    __tablename__ = "frames"
    __table_args__ = (
        UniqueConstraint("dataset_id", "path", "index"),
        Index(None, "dataset_id", "labelled", "turn", "id"),
        Index(None, "dataset_id", "labelled", "wait", "turn"),
        Index(None, "dataset_id", "id"),
        Index(None, "subject_id"),
        # Pages count from these, without reading a row.
        Index("ix_frames_counted", "dataset_id", "left_out", "labelled", "labeller", "reviewed", "errand"),
        _partial_index("ix_frames_of_videos", "time IS NOT NULL", "dataset_id", "left_out", "path", "labelled", "time"),
        _partial_index("ix_frames_twins", "twin IS NOT NULL", "dataset_id", "left_out", "twin", "subject_id"),
        _partial_index("ix_frames_judged", "suspicion IS NOT NULL", "dataset_id", "left_out", "suspicion"),
        _partial_index("ix_frames_errands", "errand IS NOT NULL", "dataset_id", "errand", "id"),
        _partial_index(
            "ix_frames_assigned", "assignee_id IS NOT NULL", "dataset_id", "assignee_id", "labelled", "wait", "turn"
        ),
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
    turn: Mapped[int]  # its place in the shuffle, below TURNS
    wait: Mapped[float] = mapped_column(server_default="1e30")  # its place in the teaching order; last until it has one
    labelled: Mapped[bool] = mapped_column(default=False)  # every eye has a label
    left_out: Mapped[bool] = mapped_column(default=False, server_default=false())  # of the queue, training and exports
    doubted: Mapped[bool] = mapped_column(default=False)  # marked wrong on a sheet, so never offered on one again
    proposed_by: Mapped[int | None] = mapped_column(ForeignKey("models.id"))  # even if that model found no face
    # Copies of what its labels say, or else its proposal; see records/standing.py.
    state: Mapped[State | None]
    x: Mapped[float | None]
    y: Mapped[float | None]
    size: Mapped[float | None]  # the pupil's diameter
    source: Mapped[Source | None]  # None without a label
    labeller: Mapped[str | None]
    reviewed: Mapped[bool] = mapped_column(default=False, server_default=false())
    confidence: Mapped[float | None]
    errand: Mapped[Errand | None]
    assignee_id: Mapped[int | None]  # a user's
    # What curation has found; None until it has looked.
    brightness: Mapped[float | None]
    blur: Mapped[float | None]
    twin: Mapped[int | None]  # the id of the first frame of its group
    disagreement: Mapped[float | None]
    suspicion: Mapped[float | None]  # the odds that its label is wrong
    reason: Mapped[str | None]
    judged_by: Mapped[str | None]  # a hash of the model whose answer its label was compared with

    subject: Mapped[Subject | None] = relationship(lazy="joined", viewonly=True)

    @property
    def title(self) -> str:
        return f"{self.path}, frame {self.index}" if self.index or self.time is not None else self.path

    @property
    def doubt(self) -> str | None:
        """Why its label is suspect, if it is."""
        return self.reason if (self.suspicion or 0) >= LEAST_SUSPICION else None


class Look(Record):
    __tablename__ = "looks"
    frame_id: Mapped[int] = mapped_column(ForeignKey("frames.id"), unique=True)
    signature: Mapped[bytes]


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
    summary: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now)
    undone_at: Mapped[datetime | None]
    changes: Mapped[dict[str, Any]]


class Erasure(Record):
    """Keeps a restore from bringing erased frames back."""

    __tablename__ = "erasures"
    dataset_id: Mapped[int] = mapped_column(ForeignKey("datasets.id"))
    last_frame_id: Mapped[int]
    created_at: Mapped[datetime] = mapped_column(default=now)
    frames: Mapped[dict[str, Any]]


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


class Revision(PupilColumns, Record):
    """Only ever added to. An eye's label is its newest revision not in conflict; an empty one withdraws it."""

    __tablename__ = "revisions"
    __table_args__ = (
        UniqueConstraint("frame_id", "eye", "save_id"),
        Index(None, "dataset_id", "user_id", "id"),
        _partial_index("ix_revisions_aside", "in_conflict = true", "dataset_id", "id"),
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


class Flag(Record):
    """A labeller's remark on a frame, for somebody else to look at."""

    __tablename__ = "flags"
    frame_id: Mapped[int] = mapped_column(ForeignKey("frames.id"), index=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    save_id: Mapped[str] = mapped_column(unique=True)
    comment: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now)
    resolved_at: Mapped[datetime | None]

    frame: Mapped[Frame] = relationship(viewonly=True)
    user: Mapped[User] = relationship(lazy="joined", innerjoin=True, viewonly=True)


class StoredPrediction(PupilColumns, Record):
    __tablename__ = "predictions"
    __table_args__ = (UniqueConstraint("frame_id", "eye"),)
    model_id: Mapped[int | None] = mapped_column(ForeignKey("models.id"))  # None if imported, or beside a label
    confidence: Mapped[float | None]
    state_chance: Mapped[float | None]


class Job(Record):
    """The record of work. The broker only wakes a worker."""

    __tablename__ = "jobs"
    __table_args__ = (
        _partial_index(
            "ix_jobs_one_active", "status IN ('queued', 'running')", "dataset_id", "kind", "part", unique=True
        ),
        Index(None, "dataset_id", "kind", "id"),
    )
    kind: Mapped[JobKind]
    dataset_id: Mapped[int | None] = mapped_column(ForeignKey("datasets.id"))  # None for an import, which may make one
    part: Mapped[int] = mapped_column(default=0, server_default="0")  # of work that is shared among workers
    arguments: Mapped[dict[str, Any]]
    status: Mapped[JobStatus] = mapped_column(default=JobStatus.QUEUED, index=True)
    progress: Mapped[float] = mapped_column(default=0)
    message: Mapped[str] = mapped_column(default="")
    attempt: Mapped[int] = mapped_column(default=0)
    deaths: Mapped[int] = mapped_column(default=0)
    heartbeat_at: Mapped[datetime | None]  # while queued: when a worker was last woken for it
    created_at: Mapped[datetime] = mapped_column(default=now)
    finished_at: Mapped[datetime | None]

    dataset: Mapped[Dataset | None] = relationship(lazy="selectin", viewonly=True)

    @property
    def title(self) -> str:
        return "check" if self.kind == JobKind.SURVEY else self.kind

    @property
    def is_active(self) -> bool:
        return self.status in (JobStatus.QUEUED, JobStatus.RUNNING)
