"""The files behind a path that a user names: an image, a label file, a folder or a zip."""

import os
import posixpath
import stat
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO

from annotator.errors import UserError, at
from annotator.formats import LABEL_SUFFIXES
from annotator.media.images import SUFFIXES
from annotator.media.paths import CROPS, MASKS, VIDEO_SUFFIXES, clean_path, is_video

MAX_FILE_BYTES = 1_000_000_000
MAX_EXPANSION = 200  # times a zip's size, once it unpacks to more than MAX_FILE_BYTES
MAX_VIDEO_BYTES = 200_000_000_000
MEDIA_SUFFIXES = SUFFIXES + VIDEO_SUFFIXES


class Archive(ABC):
    """Names are clean paths."""

    path: Path
    names: list[str]  # the files that were offered, hidden ones aside
    is_label_file = False  # It is one, given alone.
    is_zip = False
    outer_folders: str  # the path that leads up to its names
    folder_name: str  # of the folder that names count from
    kept_folder = ""  # what a frame's path has in front of its name

    @abstractmethod
    def place(self, name: str) -> str:
        """How an error names the file."""

    @abstractmethod
    def size(self, name: str) -> int | None:
        """None if there is no such file."""

    @abstractmethod
    def _open(self, name: str) -> IO[bytes]: ...

    def reopen(self) -> None:  # noqa: B027
        """For a forked process, which must not share a position in a file."""

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        if (size := self.size(name)) is None:
            raise UserError("there is no such file")
        if size > (limit := MAX_VIDEO_BYTES if is_video(name) else MAX_FILE_BYTES):
            raise UserError(f"it has {size:,} bytes, and the limit is {limit:,}")
        try:
            with self._open(name) as file:
                yield file
        except (OSError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError) as error:
            raise UserError(f"it cannot be read ({error})") from error

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.read()

    @cached_property
    def media(self) -> list[str]:
        return [name for name in self.names if name.lower().endswith(MEDIA_SUFFIXES)]


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    suffix = path.suffix.lower()
    if not path.exists():
        raise UserError(f"{path}: there is no such file or folder")
    if path.is_dir():
        with at(path):
            folder = _Folder(path, path, _walk(path))
        yield folder
    elif suffix in MEDIA_SUFFIXES + LABEL_SUFFIXES:
        yield _Folder(path, path.parent, [path.name])
    elif suffix == ".zip":
        try:
            zip_file = zipfile.ZipFile(path)
        except (zipfile.BadZipFile, UnicodeDecodeError, NotImplementedError) as error:
            raise UserError(f"{path}: the zip is corrupt or truncated ({error})") from error
        with zip_file:
            with at(path):
                archive = _Zip(path, zip_file)
            yield archive
    else:
        raise UserError(
            f"{path}: give a folder, a .zip, an image, "
            f"a video or a label file ({' '.join(MEDIA_SUFFIXES + LABEL_SUFFIXES)})"
        )


def is_derived(name: str) -> bool:
    return not {MASKS, CROPS}.isdisjoint(name.split("/")[:2])


class _Folder(Archive):
    def __init__(self, path: Path, root: Path, files: Iterable[str]) -> None:
        self.names, self._spelled = [], dict[str, str]()  # where the disk spells a name otherwise
        for file in files:
            self.names.append(name := clean_path(file))
            self._spelled |= {name: file} if name != file else {}
        self.names.sort()
        self.path, self._root, self.folder_name = path, root, root.resolve().name
        self.outer_folders = str(root.resolve())
        self.is_label_file = root != path and not self.media

    def place(self, name: str) -> str:
        return f"{self._root}/{self._spelled.get(name, name)}".removeprefix("./")

    def size(self, name: str) -> int | None:
        try:
            status = os.stat(self.place(name))  # noqa: PTH116  (Making a Path takes as long as reading a small file.)
        except OSError:
            return None
        return status.st_size if stat.S_ISREG(status.st_mode) else None

    def _open(self, name: str) -> IO[bytes]:
        return open(self.place(name), "rb")  # noqa: PTH123


class _Zip(Archive):
    is_zip = True

    def __init__(self, path: Path, zip_file: zipfile.ZipFile) -> None:
        members: dict[str, zipfile.ZipInfo] = {}
        for member in zip_file.infolist():
            name = clean_path(_member_name(member))
            if member.flag_bits & 1:
                raise UserError("the zip has a password. Unpack it, and import the folder")
            if not member.is_dir() and members.setdefault(name, member).CRC != member.CRC:
                raise UserError(f"the zip holds two different files named {name!r}")
        unpacked = sum(member.file_size for member in members.values())
        if unpacked > max(MAX_FILE_BYTES, MAX_EXPANSION * path.stat().st_size):
            raise UserError(f"it unpacks to {unpacked:,} bytes, over {MAX_EXPANSION} times its size")
        names = [name for name in members if not any(map(_is_hidden, name.split("/")))]
        # A zip of one folder is that folder. Notes beside it do not count.
        tops = {
            name.partition("/")[0]
            for name in names
            if "/" in name or name.lower().endswith((*MEDIA_SUFFIXES, ".csv", ".tsv", ".json", ".xml", ".yaml"))
        }
        top = f"{min(tops)}/" if len(tops) == 1 and min(tops) not in members else ""
        self.path, self.names = path, sorted(name.removeprefix(top) for name in names if name.startswith(top))
        self.folder_name = top.removesuffix("/")
        self.outer_folders = posixpath.normpath(f"{path.resolve().with_suffix('')}/{top}")
        self._archive, self._members, self._top = zip_file, members, top

    def reopen(self) -> None:
        self._archive = zipfile.ZipFile(self.path)

    def place(self, name: str) -> str:
        return f"{self.path}: {self._top}{name}"

    def size(self, name: str) -> int | None:
        member = self._members.get(self._top + name)
        return member.file_size if member else None

    def _open(self, name: str) -> IO[bytes]:
        return self._archive.open(self._members[self._top + name])


def _member_name(member: zipfile.ZipInfo) -> str:
    """macOS and Linux write UTF-8 names without setting the flag that says so."""
    flagged = member.flag_bits & 0x800
    return member.filename if flagged else member.orig_filename.encode("cp437").decode(errors="replace")


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _walk(root: Path) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise error

    for folder, folders, files in os.walk(root, onerror=refuse, followlinks=True):
        here = Path(folder)
        # A link to a folder above would never end.
        folders[:] = [
            n for n in folders if not _is_hidden(n) and not here.resolve().is_relative_to((here / n).resolve())
        ]
        inside = "" if here == root else f"{here.relative_to(root)}/"
        yield from (inside + name for name in files if not _is_hidden(name))
