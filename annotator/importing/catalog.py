"""The images and videos that an import is offered or the dataset has, and what label files say of each.

It is a scratch database, so that an import's memory does not grow with its labels.
"""

import pickle
import posixpath
import sqlite3
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from annotator.errors import UserError
from annotator.media.paths import is_video

KNOWN = -1  # in place of a archive's number: the dataset has it
_MOST_COMPARED = 200
REPLACEMENT = (
    "the dataset already has another image at the path {!r}, and never replaces one. To keep both, "
    "import again with a prefix (--prefix FOLDER)"
)


class Media(NamedTuple):
    archive: int
    name: str  # in its archive
    path: str  # in the dataset


class Catalog:
    def __init__(self) -> None:
        self._db = sqlite3.connect("", isolation_level=None)
        self._db.executescript("""
            PRAGMA journal_mode = OFF; PRAGMA cache_size = -16000;
            CREATE TABLE media (archive, name, path, key, is_video, is_frame DEFAULT 1, UNIQUE (name, archive));
            CREATE INDEX by_key ON media (key); CREATE INDEX by_path ON media (path);
            CREATE INDEX videos ON media (archive) WHERE is_video;
            CREATE TABLE turns (turn INTEGER PRIMARY KEY, path UNIQUE);
            CREATE TABLE notes (path, note);
            CREATE TABLE staged (batch);
            BEGIN;
        """)

    def close(self) -> None:
        self._db.close()

    def offer(self, media: Iterable[Media]) -> None:
        rows = ((*each, _key(each.name), is_video(each.name)) for each in media)
        self._db.executemany(
            "INSERT OR IGNORE INTO media (archive, name, path, key, is_video) VALUES (?, ?, ?, ?, ?)", rows
        )

    def rename(self, archive: int, name: str, path: str) -> None:
        self._db.execute("UPDATE media SET path = ? WHERE name = ? AND archive = ?", (path, name, archive))

    def set_aside(self, archive: int, names: Iterable[str]) -> None:
        """They become frames only if a label names them."""
        self._db.executemany(
            "UPDATE media SET is_frame = 0 WHERE name = ? AND archive = ?", ((n, archive) for n in names)
        )

    def exactly(self, archive: int, name: str) -> Media | None:
        return next(iter(self._media("name = ? AND archive = ?", name, archive)), None)

    def like(self, reference: str, archive: int, hint: str = "") -> Media | None:
        """The file whose path ends with the reference, or is its end. The archive's own go first, the dataset's last.

        A reference that ends in .* fits any suffix. Of several, one in a folder that `hint` mentions is meant.
        """
        key, suffix = _key(reference), posixpath.splitext(reference)[1].lower()
        ends = [key[: place + 1] for place, sign in enumerate(key[:-1]) if sign == "/"]
        for where in (
            ("key = ?", key),
            ("key > ? AND key < ?", key, f"{key[:-1]}0"),
            *(("key = ?", end) for end in ends[::-1]),
        ):
            found = [each for each in self._media(*where) if suffix == ".*" or each.name.lower().endswith(suffix)]
            if not (found := _nearest(found, archive)):
                continue
            hinted = [each for each in found if _is_hinted(each.name, key.count("/"), hint)]
            if len({each.path for each in hinted or found}) > 1:
                raise UserError(
                    f"{reference!r} could be {found[0].name!r} or {found[1].name!r}. Import each folder by itself, "
                    f"with --prefix"
                )
            return (hinted or found)[0]
        return None

    def only_video(self, archive: int) -> Media | None:
        return found[0] if len(found := _nearest(self._media("is_video"), archive)) == 1 else None

    def has_path(self, path: str) -> bool:
        return bool(self._media("path = ?", path))

    def offers_video(self) -> bool:
        return bool(self._media("is_video AND archive >= 0"))

    def offers_tiff(self) -> bool:
        return bool(self._media("bundle >= 0 AND (name LIKE '%.tif' OR name LIKE '%.tiff')"))

    def folders(self) -> set[str]:
        return {path.rpartition("/")[0] for (path,) in self._db.execute("SELECT path FROM media")}

    def note(self, path: str, note: Any) -> None:
        self._db.execute("INSERT INTO notes VALUES (?, ?)", (path, pickle.dumps(note)))

    def line_up(self) -> int:
        """Those that labels name come first. Returns how many files there are."""
        self._db.execute("CREATE INDEX notes_by_path ON notes (path)")
        self._db.execute("INSERT INTO turns (path) SELECT path FROM notes GROUP BY path ORDER BY min(rowid)")
        self._db.execute(
            "INSERT OR IGNORE INTO turns (path) SELECT path FROM media WHERE archive >= 0 AND is_frame ORDER BY rowid"
        )
        return int(self._db.execute("SELECT count(*) FROM turns").fetchone()[0])

    def in_turn(self) -> Iterator[tuple[str, list[Media], list[bytes]]]:
        """Each path, with the files that are offered for it, and its notes still pickled."""
        rows = self._db.execute("SELECT path, note FROM turns LEFT JOIN notes USING (path) ORDER BY turn, notes.rowid")
        for path, notes in groupby(rows, lambda row: row[0]):
            yield path, self._media("path = ? AND archive >= 0", path), [note for _, note in notes if note]

    def stage(self, batch: bytes) -> None:
        self._db.execute("INSERT INTO staged VALUES (?)", (batch,))

    def staged(self) -> Iterator[Any]:
        for (batch,) in self._db.execute("SELECT batch FROM staged ORDER BY rowid"):
            yield from pickle.loads(batch)

    def _media(self, condition: str, *values: object) -> list[Media]:
        query = f"SELECT archive, name, path FROM media WHERE {condition} LIMIT {_MOST_COMPARED}"
        return list(map(Media._make, self._db.execute(query, values)))


def _key(name: str) -> str:
    """From the file's name outwards, so that paths with the same end lie together."""
    return "/".join(posixpath.splitext(name)[0].split("/")[::-1]) + "/"


def _nearest(found: list[Media], archive: int) -> list[Media]:
    return (
        [each for each in found if each.archive == archive]
        or [each for each in found if each.archive != KNOWN]
        or found
    )


def _is_hinted(name: str, depth: int, hint: str) -> bool:
    """As `instances_val.json` is about `images/val/`."""
    return any(folder in hint for folder in name.split("/")[:-depth][-1:])


class Picture(NamedTuple):
    digest: str
    width: int
    height: int
    time: float | None = None


Pictures = dict[int, Picture]  # by index
