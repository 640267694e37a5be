"""What a snapshot's folder holds. `dataset.json` lists the other files, and is written last.

Frames and revisions are gzipped JSON arrays, a thousand to a file, and images are in zips. Every file is named for
its contents and never changed, so a new snapshot adds to DVC's cache little more than what is new.
"""

import json
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from annotator.label import Label, Source
from ml.pupil import Eye, Kind, Pupil, State, parts_from
from ml.shapes import Ellipse, Point, Polygon

FORMAT_VERSION = 2
MANIFEST = "dataset.json"

# What a `RevisionRow` has just as the database does.
PLAIN_COLUMNS = (
    *("eye", "created_at", "source", "state", "labeller", "reviewed"),
    *("save_id", "seconds", "proposal", "in_conflict"),
)

FrameKey = tuple[str, int]
RevisionKey = tuple[str, int, Eye, datetime]  # Unlike an id, it is the same in every copy of the dataset.
FieldHistory = dict[str, dict[str, list[str]]]  # by a frame's mark, then by what describes it; see trails.py


def stored_format(folder: Path) -> int | None:
    return int(json.loads((folder / MANIFEST).read_bytes())["format"]) if (folder / MANIFEST).exists() else None


@dataclass(frozen=True)
class Pack:
    """A zip of `count` images, named by digest: the dataset's `first` and those that follow it."""

    file: str
    first: str
    count: int


@dataclass(frozen=True)
class Manifest:
    format: int
    name: str
    kind: Kind
    frames: list[str] = field(default_factory=list)
    history: list[str] = field(default_factory=list)
    images: list[Pack] = field(default_factory=list)
    trails: list[str] = field(default_factory=list)  # none until a frame's subject or the like has changed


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


@dataclass(frozen=True)
class Notes:
    guide: str | None = None
    flags: list[FlagRow] = field(default_factory=list)
