"""The images and videos that an import is offered or the dataset has, and what label files say of each.

It is a scratch database, so that an import's memory does not grow with its labels.
"""

import pickle
import posixpath
import sqlite3
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from annotator.errors import UserError
from annotator.formats.rows import Row
from annotator.media.paths import is_video
from ml.pupil import Eye, Kind

KNOWN = -1  # in place of an archive's number: the dataset has it
_MOST_COMPARED = 200
REPLACEMENT = (
    "the dataset already has another image at the path {!r}, and never replaces one. To keep both, "
    "import again with a prefix (--prefix FOLDER)"
)


class Media(NamedTuple):
    archive: int
    name: str  # in its archive
    path: str  # in the dataset


class Picture(NamedTuple):
    digest: str
    width: int
    height: int
    time: float | None = None


Pictures = dict[int, Picture]  # by index


class IncomingRecording(NamedTuple):
    """The columns of a `Recording`, and whether the import has given it a clock."""

    path: str
    digest: str
    index_digest: str
    width: int
    height: int
    frames: int
    damaged: int
    seconds: float
    has_clock: bool


class IncomingFrame(NamedTuple):
    path: str
    index: int  # type: ignore[assignment]
    picture: Picture
    attributes: dict[str, str]  # that its path gives, perhaps with the subject, or a row for its whole video
    subject: str | None
    rows: dict[Eye, Row]

    def misfit(self, kind: Kind) -> str | None:
        """Say why its labels cannot go into a dataset of this kind."""
        if kind == Kind.EYE and len(self.rows) > 1:
            return "it has labels for two eyes, and a close-up has one"
        if kind == Kind.FACE and Eye.ONLY in self.rows and not self.rows[Eye.ONLY].label.pupil.is_empty:
            return "its label does not say left or right, and a face has two eyes"
        return None


class Catalog:
    def __init__(self) -> None:
        self._db = sqlite3.connect("", isolation_level=None)
        self._db.executescript("""
            PRAGMA journal_mode = OFF; PRAGMA cache_size = -16000;
            CREATE TABLE media (archive, name, path, key, is_video, is_frame, UNIQUE (name, archive));
            CREATE INDEX by_key ON media (key); CREATE INDEX by_path ON media (path);
            CREATE INDEX videos ON media (archive) WHERE is_video;
            CREATE TABLE queue (id INTEGER PRIMARY KEY, path UNIQUE);
            CREATE TABLE annotations (path, annotation);
            CREATE TABLE staged (batch);
            BEGIN;
        """)

    def close(self) -> None:
        self._db.close()

    def offer(self, media: Iterable[Media]) -> None:
        rows = ((*file, _key(file.name), is_video(file.name)) for file in media)
        self._db.executemany("INSERT OR IGNORE INTO media VALUES (?, ?, ?, ?, ?, TRUE)", rows)

    def rename(self, archive: int, name: str, path: str) -> None:
        self._db.execute("UPDATE media SET path = ? WHERE name = ? AND archive = ?", (path, name, archive))

    def exclude(self, archive: int, names: Iterable[str]) -> None:
        """Let these become frames only if a label names them."""
        rows = ((name, archive) for name in names)
        self._db.executemany("UPDATE media SET is_frame = FALSE WHERE name = ? AND archive = ?", rows)

    def exactly(self, archive: int, name: str) -> Media | None:
        return next(iter(self._media("name = ? AND archive = ?", name, archive)), None)

    def like(self, reference: str, archive: int, hint: str = "", within: tuple[str, ...] = ("",)) -> Media | None:
        """Find the file whose path ends with the reference, or is its end: in the archive first, in the dataset last.

        A reference that ends in .* fits any suffix. Of several, one in a folder that `hint` mentions is meant.
        Of the dataset's frames, only those count whose path begins with one of `within`.
        """
        key, suffix = _key(reference), posixpath.splitext(reference)[1].lower()
        conditions = [("key = ?", key), ("key > ? AND key < ?", key, f"{key[:-1]}0")]  # "0" comes right after "/"
        conditions += [("key = ?", key[: end + 1]) for end in range(len(key) - 1) if key[end] == "/"][::-1]
        for where in conditions:
            found = [file for file in self._media(*where) if suffix == ".*" or file.name.lower().endswith(suffix)]
            found = [file for file in found if file.archive != KNOWN or file.path.startswith(within)]
            if not (found := _nearest(found, archive)):
                continue
            hinted = [file for file in found if _is_hinted(file.name, key.count("/"), hint)]
            if len({file.path for file in hinted or found}) > 1:
                advice = "Import each folder by itself, with --prefix"
                raise UserError(f"{reference!r} could be {found[0].name!r} or {found[1].name!r}. {advice}")
            return (hinted or found)[0]
        return None

    def namesakes(self, reference: str, archive: int) -> list[Media]:
        """Return the archive's files of that name, in any folder and with any suffix."""
        key = _key(posixpath.basename(reference))
        return self._media("key > ? AND key < ? AND archive = ?", key, f"{key[:-1]}0", archive)

    def only_video(self, archive: int) -> Media | None:
        return found[0] if len(found := _nearest(self._media("is_video"), archive)) == 1 else None

    def frames_of(self, archive: int) -> Iterator[str]:
        """Yield the names of the archive's files that become frames, whether a label names them or not."""
        return (
            name for (name,) in self._db.execute("SELECT name FROM media WHERE archive = ? AND is_frame", [archive])
        )

    def has_path(self, path: str) -> bool:
        return bool(self._media("path = ?", path))

    def offers_video(self) -> bool:
        return bool(self._media("is_video AND archive >= 0"))

    def count_videos(self) -> int:
        return len(self._media("is_video AND is_frame AND archive >= 0"))

    def has_queued_video(self) -> bool:
        return bool(self._media("is_video AND archive >= 0 AND path IN (SELECT path FROM queue)"))

    def offers_tiff(self) -> bool:
        return bool(self._media("archive >= 0 AND (name LIKE '%.tif' OR name LIKE '%.tiff')"))

    def folders(self) -> set[str]:
        return {path.rpartition("/")[0] for (path,) in self._db.execute("SELECT path FROM media")}

    def annotate(self, path: str, annotation: object) -> None:
        self._db.execute("INSERT INTO annotations VALUES (?, ?)", (path, pickle.dumps(annotation)))

    def fill_queue(self) -> int:
        """Put the paths in the order of loading, those that labels name first, and return how many there are."""
        self._db.execute("CREATE INDEX annotations_by_path ON annotations (path)")
        add = "INSERT OR IGNORE INTO queue (path) SELECT path FROM"
        self._db.execute(f"{add} annotations GROUP BY path ORDER BY min(rowid)")
        self._db.execute(f"{add} media WHERE archive >= 0 AND is_frame ORDER BY rowid")
        return int(self._db.execute("SELECT count(*) FROM queue").fetchone()[0])

    def queue(self) -> Iterator[tuple[str, list[Media], list[bytes]]]:
        """Yield each path, with the files that are offered for it, and its annotations still pickled."""
        query = "SELECT path, annotation FROM queue LEFT JOIN annotations USING (path) ORDER BY id, annotations.rowid"
        for path, rows in groupby(self._db.execute(query), lambda row: row[0]):
            yield path, self._media("path = ? AND archive >= 0", path), [pickled for _, pickled in rows if pickled]

    def stage(self, batch: bytes) -> None:
        self._db.execute("INSERT INTO staged VALUES (?)", (batch,))

    def staged(self) -> Iterator[IncomingFrame]:
        for (batch,) in self._db.execute("SELECT batch FROM staged ORDER BY rowid"):
            yield from pickle.loads(batch)

    def _media(self, condition: str, *values: object) -> list[Media]:
        query = f"SELECT archive, name, path FROM media WHERE {condition} LIMIT {_MOST_COMPARED}"
        return list(map(Media._make, self._db.execute(query, values)))


def _key(name: str) -> str:
    """Reverse the path, from the file's name outwards, so that paths with the same end lie together."""
    return "/".join(posixpath.splitext(name)[0].split("/")[::-1]) + "/"


def _nearest(found: list[Media], archive: int) -> list[Media]:
    offered = [file for file in found if file.archive != KNOWN]
    return [file for file in found if file.archive == archive] or offered or found


def _is_hinted(name: str, depth: int, hint: str) -> bool:
    """Tell whether the hint mentions its folder, as `instances_val.json` does `images/val/`."""
    return any(folder in hint for folder in name.split("/")[:-depth][-1:])
