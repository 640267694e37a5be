"""The files behind a path that a user names: an image, a label file, a folder or a zip."""

import os
import posixpath
import re
import stat
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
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
_DATA_SUFFIXES = (*MEDIA_SUFFIXES, *LABEL_SUFFIXES, ".yaml")
_ROW_OF_NUMBERS = re.compile(rb"(?m)^(?:[^\s,;]+[\t ,;]+)?-?[\d.]+(?:[\t ,;]+-?\d[\d.e+-]*)+[\t ,;]*\r?$")
_SNIFFED_BYTES = 4096
_UNREADABLE = OSError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError
_FOLDER_ICON = "Icon\r"  # which macOS hides, and Google Drive and Dropbox leave in every folder
_ZIP_ENCRYPTED, _ZIP_UTF8 = 0x1, 0x800  # a member's flags

NamedContent = tuple[str, bytes]


class Archive(ABC):
    """Its files go by names, which are clean paths."""

    is_label_file = False  # It is one, given alone.
    is_zip = False
    notes_beside: Sequence[str] = ()  # a zip's only folder, and so not among its names

    def __init__(self, path: Path, names: Iterable[str], folder_name: str, outer_folders: str) -> None:
        self.path = path
        self.names = sorted(names)  # of the files that were offered, hidden ones left out
        self.folder_name = folder_name  # of the folder that names count from
        self.outer_folders = outer_folders  # the path that leads up to its names
        # These are asked once for each label file, of which there may be one for each image.
        self.ending, self.nearest, self.above = cache(self._ending), cache(self._nearest), cache(self._above)
        self.media = self.ending(MEDIA_SUFFIXES)

    @abstractmethod
    def place(self, name: str) -> str:
        """Return how an error names the file."""

    @abstractmethod
    def size(self, name: str) -> int | None:
        """Return its bytes, or None if there is no such file."""

    @abstractmethod
    def _open(self, name: str) -> IO[bytes]: ...

    def reopen(self) -> None:  # noqa: B027
        """Open it anew, since a forked process must not share a position in a file."""

    def pass_over(self, names: set[str]) -> None:
        """Take these off the lists of its files. They can still be read by name."""
        if names:
            self.names, self.media = ([name for name in old if name not in names] for old in (self.names, self.media))
            self.ending.cache_clear()

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        if (size := self.size(name)) is None:
            raise UserError("there is no such file")
        if size > (limit := MAX_VIDEO_BYTES if is_video(name) else MAX_FILE_BYTES):
            raise UserError(f"it has {size:,} bytes, and the limit is {limit:,}")
        try:
            with self._open(name) as file:
                yield file
        except _UNREADABLE as error:
            raise UserError(f"it cannot be read ({error})") from error

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.read()

    def _ending(self, suffixes: tuple[str, ...]) -> list[str]:
        return [name for name in self.names if name.lower().endswith(suffixes)]

    def _nearest(self, folder: str, names: tuple[str, ...]) -> NamedContent | None:
        """Return a file of such a name from the folder, or from the first one above that has one."""
        for name in names:
            if self.size(path := posixpath.join(folder, name)) is not None:
                return path, self.read(path)
        return self.nearest(posixpath.dirname(folder), names) if folder else None

    def _above(self, folder: str, suffixes: tuple[str, ...]) -> tuple[NamedContent, ...]:
        """Return all such files in the folder and those above it, the nearest first."""
        found = tuple((name, self.read(name)) for name in self.ending(suffixes) if posixpath.dirname(name) == folder)
        return found + (self.above(posixpath.dirname(folder), suffixes) if folder else ())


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
        suffixes = " ".join(MEDIA_SUFFIXES + LABEL_SUFFIXES)
        raise UserError(f"{path}: give a folder, a .zip, an image, a video or a label file ({suffixes})")


def is_derived(name: str) -> bool:
    """Tell whether it is a mask or a crop that an export made."""
    return not {MASKS, CROPS}.isdisjoint(name.split("/")[:2])


class _Folder(Archive):
    def __init__(self, path: Path, root: Path, files: Iterable[str]) -> None:
        names: dict[str, str] = {}
        for file in files:
            if (first := names.setdefault(clean_path(file), file)) != file:
                raise UserError(f"{first!a} and {file!a} are two spellings of one path. Rename one")
        super().__init__(path, names, root.resolve().name, str(root.resolve()))
        self._root = root
        self._spelled = {name: file for name, file in names.items() if name != file}  # where the disk differs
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
            if (name := _member_name(member)).endswith(_FOLDER_ICON):
                continue
            name = clean_path(name)
            if member.flag_bits & _ZIP_ENCRYPTED:
                raise UserError("the zip has a password. Unpack it, and import the folder")
            if not member.is_dir() and members.setdefault(name, member).CRC != member.CRC:
                raise UserError(f"the zip holds two different files named {name!r}")
        unpacked = sum(member.file_size for member in members.values())
        if unpacked > max(MAX_FILE_BYTES, MAX_EXPANSION * path.stat().st_size):
            raise UserError(f"it unpacks to {unpacked:,} bytes, over {MAX_EXPANSION} times its size")
        names = [name for name in members if not any(map(is_hidden, name.split("/")))]
        # A zip of one folder is that folder. Notes beside it do not count.
        tops = {name.partition("/")[0] for name in names if "/" in name or not _is_note(zip_file, members[name])}
        top = f"{min(tops)}/" if len(tops) == 1 and min(tops) not in members else ""
        inside = (name.removeprefix(top) for name in names if name.startswith(top))
        outer_folders = posixpath.normpath(f"{path.resolve().with_suffix('')}/{top}")
        super().__init__(path, inside, top.removesuffix("/"), outer_folders)
        self._file, self._members, self._top = zip_file, members, top
        self.notes_beside = [name for name in names if not name.startswith(top)]

    def reopen(self) -> None:
        self._file = zipfile.ZipFile(self.path)

    def place(self, name: str) -> str:
        return f"{self.path}: {self._top}{name}"

    def size(self, name: str) -> int | None:
        member = self._members.get(self._top + name)
        return member.file_size if member else None

    def _open(self, name: str) -> IO[bytes]:
        return self._file.open(self._members[self._top + name])


def _is_note(zip_file: zipfile.ZipFile, member: zipfile.ZipInfo) -> bool:
    """Tell whether the file holds neither frames nor labels. A text file holds labels if it has rows of numbers."""
    if not member.filename.lower().endswith(".txt"):
        return not member.filename.lower().endswith(_DATA_SUFFIXES)
    with suppress(*_UNREADABLE), zip_file.open(member) as file:
        return not _ROW_OF_NUMBERS.search(file.read(_SNIFFED_BYTES))
    return False


def _member_name(member: zipfile.ZipInfo) -> str:
    """Decode the name. macOS and Linux write UTF-8 without setting the flag that says so."""
    flagged = member.flag_bits & _ZIP_UTF8
    return member.filename if flagged else member.orig_filename.encode("cp437").decode(errors="replace")


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", _FOLDER_ICON)


def _walk(root: Path) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise error

    for folder, folders, files in os.walk(root, onerror=refuse, followlinks=True):
        here = Path(folder)
        loops = {name for name in folders if here.resolve().is_relative_to((here / name).resolve())}  # links upwards
        folders[:] = [name for name in folders if not is_hidden(name) and name not in loops]
        inside = "" if here == root else f"{here.relative_to(root)}/"
        yield from (inside + name for name in files if not is_hidden(name))
