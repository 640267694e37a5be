"""What a snapshot's folder holds. `dataset.json` lists the other files, and is written last.

Frames and revisions are gzipped JSON arrays, a thousand to a file, and images are in zips. A recording is its file
and its index, as the frame store has them. Every file is named for its contents and never changed, so a new snapshot
adds to DVC's cache little more than what is new.
"""

import json
from dataclasses import dataclass, field, fields
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from annotator.errors import UserError
from annotator.label import Label, Source
from annotator.versioning import FrameKey as FrameKey
from ml.pupil import Ellipse, Eye, Kind, Point, Polygon, Pupil, State, parts_from

FORMAT_VERSION = 2
MANIFEST = "dataset.json"

RevisionKey = tuple[str, int, Eye, datetime]  # Unlike an id, it is the same in every copy of the dataset.
FieldHistory = dict[str, dict[str, list[str]]]  # by frame or note, then by field; see field_history.py


@dataclass(frozen=True)
class Pack:
    """A zip of `count` images, named by digest: the dataset's `first` and those that follow it."""

    file: str
    first: str
    count: int


@dataclass(frozen=True)
class RecordingRow:
    """The columns of a `Recording`."""

    path: str
    digest: str
    index_digest: str
    width: int
    height: int
    frames: int
    damaged: int
    seconds: float

    @classmethod
    def of(cls, recording: Any) -> Self:
        return cls(*(getattr(recording, column.name) for column in fields(cls)))

    @property
    def digests(self) -> tuple[str, str]:
        return self.digest, self.index_digest


def recording_file(digest: str) -> str:
    return f"recordings/{digest}"


@dataclass
class Manifest:
    format: int
    name: str
    kind: Kind
    frames: list[str] = field(default_factory=list)
    history: list[str] = field(default_factory=list)  # the files of revisions
    images: list[Pack] = field(default_factory=list)
    trails: list[str] = field(default_factory=list)  # of the field history; none until a field has changed
    regions: str | None = None  # of the frames that have none of their own
    recordings: list[RecordingRow] = field(default_factory=list)  # not written if there are none


def check_format(number: int, folder: Path) -> None:
    if number == 1:
        raise UserError(f"{folder} has snapshot format 1. Restore it with pupil-annotator 0.3 first.")
    if number > FORMAT_VERSION:
        raise UserError(f"{folder} was made by a newer pupil-annotator. Upgrade to open it.")


def stored_manifest(folder: Path) -> Manifest | None:
    """Read the manifest, if there is one, without the validators of `Snapshot`, which are slow to build."""
    if not (folder / MANIFEST).exists():
        return None
    said = json.loads((folder / MANIFEST).read_bytes())
    check_format(said["format"], folder)
    recordings = [RecordingRow(**row) for row in said.get("recordings", ())]
    return Manifest(**said | {"images": [Pack(**pack) for pack in said["images"]], "recordings": recordings})


@dataclass(frozen=True, slots=True)
class FrameRow:
    path: str
    index: int
    digest: str
    width: int
    height: int
    time: float | None = None
    subject: str | None = None
    attributes: dict[str, str] = field(default_factory=dict)
    left_out: bool = False
    regions: str | None = None

    @property
    def key(self) -> FrameKey:
        return self.path, self.index


@dataclass(frozen=True, slots=True)
class RevisionRow:
    path: str
    index: int
    eye: Eye
    created_at: datetime
    source: Source
    state: State | None = None
    centre: Point | None = None
    ellipse: Ellipse | None = None
    contour: list[float] | None = None  # x y x y ...
    parts: dict[str, list[float]] | None = None  # the numbers of any other parts, by name
    labeller: str | None = None
    reviewed: bool = False
    user: str | None = None
    save_id: str | None = None
    seconds: float | None = None
    proposal: dict[str, Any] | None = None
    in_conflict: bool = False
    is_opinion: bool = False

    @property
    def key(self) -> RevisionKey:
        return self.path, self.index, self.eye, self.created_at

    @property
    def label(self) -> Label:
        contour = Polygon.from_numbers(self.contour) if self.contour else None
        pupil = Pupil(self.state, self.centre, self.ellipse, contour, **parts_from(self.parts))
        return Label(pupil, self.source, self.labeller, self.reviewed)


@dataclass(frozen=True)
class FlagRow:
    path: str
    index: int
    user: str
    save_id: str
    comment: str
    created_at: datetime
    resolved_at: datetime | None
    resolved_by: str | None = None
    sends_back: bool = False


@dataclass(frozen=True)
class Notes:
    """The file beside the folder."""

    guide: str | None = None
    flags: list[FlagRow] = field(default_factory=list)
    erased: list[str] = field(default_factory=list)  # the marks of frames, for copies that still hold them
    history: FieldHistory | None = None  # of the guide, flags and regions; None if release 0.3 wrote the file
    regions: str | None = None  # as in the manifest, and here to be merged by their history
