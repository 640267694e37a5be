"""Recordings that are kept as they came, and the proposals for all their frames."""

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from annotator.db.tables.base import Record

PART_FRAMES = 1024  # of a `TrackPart`


class Recording(Record):
    """A whole video. Only some of its frames are listed, as a `Frame` of the same path; see db/recordings.py."""

    __tablename__ = "recordings"
    __table_args__ = (UniqueConstraint("dataset_id", "path"), {"sqlite_autoincrement": True})
    dataset_id: Mapped[int] = mapped_column(ForeignKey("datasets.id"))
    path: Mapped[str]
    digest: Mapped[str]  # of the file, in the frame store
    index_digest: Mapped[str]  # of its `VideoIndex`, which is there too
    width: Mapped[int]
    height: Mapped[int]
    frames: Mapped[int]
    damaged: Mapped[int]  # those among them that its import could not decode
    seconds: Mapped[float]  # the last one's time


class TrackPart(Record):
    """The proposals for `PART_FRAMES` consecutive frames."""

    __tablename__ = "track_parts"
    __table_args__ = (UniqueConstraint("recording_id", "number"),)
    recording_id: Mapped[int] = mapped_column(ForeignKey("recordings.id"))
    number: Mapped[int]
    model_id: Mapped[int] = mapped_column(ForeignKey("models.id"))
    proposal_key: Mapped[int]  # as a frame's
    track: Mapped[bytes] = mapped_column(deferred=True)  # see ml/inference/tracks.py


class Anchor(Record):
    """The proposals that following the pupil away from a label has given. They count while that label stands."""

    __tablename__ = "anchors"
    recording_id: Mapped[int] = mapped_column(ForeignKey("recordings.id"), index=True)
    frame_id: Mapped[int] = mapped_column(ForeignKey("frames.id"), unique=True)
    label_key: Mapped[int]  # stands for the label
    model_id: Mapped[int] = mapped_column(ForeignKey("models.id"))
    proposal_key: Mapped[int]  # of the track that it was compared with
    start: Mapped[int]  # its first frame's index
    stop: Mapped[int]
    track: Mapped[bytes | None]  # says nothing where the recording's own stands; None if that is everywhere
