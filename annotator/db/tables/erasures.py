"""What is remembered of erased frames."""

from datetime import datetime
from typing import NotRequired, TypedDict

from sqlalchemy import JSON, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from annotator.db.tables.base import Record, now


class ErasureRecord(TypedDict):
    """Hashes and ids, but no name or path. Release 0.3.0 kept only the `marks`."""

    marks: list[str]  # of the frames
    subjects: NotRequired[list[str]]  # the marks of their names
    entries: NotRequired[list[str]]  # the marks of the revisions and flags
    changes: NotRequired[list[str]]  # the marks of the changes to their fields that snapshots had found
    rewritten: NotRequired[dict[str, str]]  # the digest of each file that lost pages, and of the one in its place
    models: NotRequired[list[int]]  # that had learned from the labels
    shared: NotRequired[dict[str, int]]  # by other dataset, how many of its frames had the same files
    lookalikes: NotRequired[list[int]]  # frames that stay, and are duplicates of an erased one
    mentions: NotRequired[list[int]]  # frames that stay, and have the name in some text
    videos: NotRequired[list[str]]  # the marks of those that lost a frame, and so must not come back whole
    recordings: NotRequired[list[str]]  # the marks of those among them that were whole, and of which nothing stays
    unlisted: NotRequired[int]  # how many unlisted frames went with the recordings
    unfinished: NotRequired[list[str]]  # There until all is cleared: the digests of the files that are yet to go.


class Erasure(Record):
    """Keeps a restore or a version from bringing erased frames back."""

    __tablename__ = "erasures"
    dataset_id: Mapped[int] = mapped_column(ForeignKey("datasets.id"))
    last_frame_id: Mapped[int]
    created_at: Mapped[datetime] = mapped_column(default=now)
    frames: Mapped[ErasureRecord] = mapped_column(JSON(none_as_null=True))
