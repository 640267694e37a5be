"""The files behind a path that a user names: an image, a label file, a folder or a zip."""

import os
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from annotator.errors import UserError, at
from annotator.formats.entry import Entry, Reader
from annotator.frames.images import SUFFIXES
from annotator.frames.paths import clean_path

MAX_FILE_BYTES = 1_000_000_000
MAX_EXPANSION = 200  # times a zip's size, once it unpacks to more than MAX_FILE_BYTES
_LABEL_SUFFIXES = (".csv", ".tsv")


class Bundle(ABC):
    """Names are clean paths, relative to the label file if there is one."""

    path: Path
    names: list[str]  # the files that were offered, hidden ones aside
    label_file: str | None = None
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
        if size > MAX_FILE_BYTES:
            raise UserError(f"it has {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}")
        try:
            with self._open(name) as file:
                yield file
        except (OSError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError) as error:
            raise UserError(f"it cannot be read ({error})") from error

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            return file.read()

    @property
    def images(self) -> list[str]:
        return [name for name in self.names if name.lower().endswith(SUFFIXES)]


@contextmanager
def open_bundle(path: Path, label_file_name: str) -> Iterator[Bundle]:
    suffix = path.suffix.lower()
    if not path.exists():
        raise UserError(f"{path}: there is no such file or folder")
    if path.is_dir():
        with at(path):
            files = {clean_path(str(file.relative_to(path))): file for file in _walk(path)}
        yield _Folder(path, path, files, _find(list(files), label_file_name))
    elif suffix in SUFFIXES + _LABEL_SUFFIXES:
        name = clean_path(path.name)
        yield _Folder(path, path.parent, {name: path}, None if suffix in SUFFIXES else name)
    elif suffix == ".zip":
        try:
            archive = zipfile.ZipFile(path)
        except (zipfile.BadZipFile, UnicodeDecodeError, NotImplementedError) as error:
            raise UserError(f"{path}: the zip is corrupt or truncated ({error})") from error
        with archive:
            with at(path):
                bundle = _Zip(path, archive, label_file_name)
            yield bundle
    else:
        raise UserError(f"{path}: give a folder, a .zip, a .csv table or an image ({', '.join(SUFFIXES)})")


def read_entries(bundle: Bundle, read: Reader, frames_only: bool) -> list[Entry]:
    entries = []
    if bundle.label_file:
        with at(bundle.place(bundle.label_file)), bundle.open(bundle.label_file) as file:
            entries = list(read(file, frames_only))
    if not entries and not bundle.images:
        raise UserError(f"{bundle.path}: it holds no images and no labels")
    return entries


def unlisted_images(bundle: Bundle, entries: Sequence[Entry]) -> list[str]:
    """The images that no row names become unlabelled frames, except those that lie among masks."""
    images, masks = {entry.image for entry in entries}, {entry.mask for entry in entries if entry.mask}
    mask_folders = {mask.rpartition("/")[0] for mask in masks} - {image.rpartition("/")[0] for image in images}
    named = images | masks
    return [name for name in bundle.images if name not in named and name.rpartition("/")[0] not in mask_folders]


class _Folder(Bundle):
    def __init__(self, path: Path, root: Path, files: dict[str, Path], label_file: str | None) -> None:
        self.path, self.names, self.label_file = path, sorted(files), label_file
        self._root, self._files, self.folder_name = root, files, root.resolve().name

    def place(self, name: str) -> str:
        return str(self._file(name))

    def size(self, name: str) -> int | None:
        file = self._file(name)
        return file.stat().st_size if file.is_file() else None

    def _open(self, name: str) -> IO[bytes]:
        return self._file(name).open("rb")

    def _file(self, name: str) -> Path:
        return self._files.get(name) or self._root / name


class _Zip(Bundle):
    def __init__(self, path: Path, archive: zipfile.ZipFile, label_file_name: str) -> None:
        members: dict[str, zipfile.ZipInfo] = {}
        for member in archive.infolist():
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
            name.partition("/")[0] for name in names if "/" in name or name.lower().endswith(SUFFIXES + _LABEL_SUFFIXES)
        }
        top = f"{min(tops)}/" if len(tops) == 1 and min(tops) not in members else ""
        self.path, self.names = path, sorted(name.removeprefix(top) for name in names if name.startswith(top))
        self.label_file = _find(self.names, label_file_name)
        self.folder_name = top.removesuffix("/")
        self.kept_folder = "" if self.label_file else self.folder_name  # It is often the subject's name.
        self._archive, self._members, self._top = archive, members, top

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


def _find(names: list[str], wanted: str) -> str | None:
    return next((name for name in names if name.lower() == wanted.lower()), None)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _walk(root: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise error

    for folder, folders, files in os.walk(root, onerror=refuse, followlinks=True):
        here = Path(folder)
        # A link to a folder above would never end.
        folders[:] = [
            n for n in folders if not _is_hidden(n) and not here.resolve().is_relative_to((here / n).resolve())
        ]
        yield from (here / name for name in files if not _is_hidden(name))
