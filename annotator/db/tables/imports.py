"""Each import that changed a dataset, with what undoing it takes."""

from datetime import datetime
from typing import Any, NotRequired, TypedDict

from sqlalchemy import JSON, ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from annotator.db.tables.base import Record, now


class ImportDetails(TypedDict):
    frames: int  # that it added
    labels: int
    predictions: int
    made_dataset: bool
    places: dict[str, str]  # the prefix of the images from each folder or zip, by a hash of where that lay
    subjects: list[int]  # the ids of those that it added
    fuller_files: list[str]  # the digests of the files that gave back pages which an erasure had taken out
    recordings: NotRequired[list[int]]  # the ids of those that it added
    listed: NotRequired[list[int]]  # once it is undone: the frames that had been listed from those since
    last_listed_id: NotRequired[int]  # the highest of them


class KnownFrameChange(TypedDict):
    """What an import did to a frame that was there, besides adding revisions."""

    brought_back: NotRequired[bool]  # after an undo had left it out
    set: NotRequired[dict[str, str]]  # the hash of the new value of each field that changed
    attributes: NotRequired[dict[str, str]]  # This and the rest are as they were before.
    imported_fields: NotRequired[dict[str, list[str]]]
    predictions: NotRequired[list[dict[str, Any]]]  # the imported ones


class Import(Record):
    __tablename__ = "imports"
    dataset_id: Mapped[int] = mapped_column(ForeignKey("datasets.id"), index=True)
    save_id: Mapped[str]  # of its revisions
    user: Mapped[str | None]  # None on the command line
    sources: Mapped[list[str]] = mapped_column(JSON)  # the names of the first files or folders
    details: Mapped[ImportDetails] = mapped_column(JSON)
    # Imports take turns and no id is given out twice, so its new frames are the dataset's between these. 0 for none.
    first_frame_id: Mapped[int] = mapped_column(default=0)
    last_frame_id: Mapped[int] = mapped_column(default=0)
    created_at: Mapped[datetime] = mapped_column(default=now)
    undone_at: Mapped[datetime | None]
    open_frames: Mapped[int] = mapped_column(default=0)  # that its undoing left, since somebody had them open

    def has_added(self, dataset_id: int, frame_id: int) -> bool:
        return dataset_id == self.dataset_id and self.first_frame_id <= frame_id <= self.last_frame_id

    @property
    def can_be_undone(self) -> bool:
        return not self.undone_at or self.open_frames > 0


class ImportedAgain(Record):
    """A frame that an import had too, though it was there before."""

    __tablename__ = "imported_again"
    __table_args__ = (UniqueConstraint("frame_id", "import_id"),)
    frame_id: Mapped[int] = mapped_column(ForeignKey("frames.id"))
    import_id: Mapped[int] = mapped_column(ForeignKey("imports.id"), index=True)
    # Its subject before. Not by name, which must not outlive an erasure.
    subject_id: Mapped[int | None] = mapped_column(ForeignKey("subjects.id", ondelete="SET NULL"))
    change: Mapped[KnownFrameChange | None] = mapped_column(JSON(none_as_null=True))
