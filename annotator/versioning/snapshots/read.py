"""Reads a snapshot of any released format, from a folder or from a version."""

import gzip
import json
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Self, TypeVar

from pydantic import TypeAdapter, ValidationError

from annotator.errors import UserError, first_fault
from annotator.label import TIME, Label, LabelledFrame
from annotator.media.images import read_grey
from annotator.media.store import digest_of
from annotator.versioning.snapshots.layout import (
    FORMAT_VERSION,
    MANIFEST,
    FieldHistory,
    FrameKey,
    FrameRow,
    Manifest,
    Notes,
    RevisionRow,
)
from annotator.workspace import snapshot_folder
from ml.pupil import Eye, Prediction
from ml.shapes import Array

Parsed = TypeVar("Parsed")
_FRAMES, _REVISIONS = TypeAdapter(list[FrameRow]), TypeAdapter(list[RevisionRow])


class NotFetchedError(Exception):
    """A version's file is in neither DVC's cache nor a remote. Whoever opened the version can say which it is."""


class Snapshot:
    """Use it in a `with`, which closes the zips."""

    def __init__(self, folder: Path, files: Any = None) -> None:
        """`files` is a file system, as fsspec has them, in place of the local one."""
        self._folder, self._files, self._opened = folder, files, ExitStack()
        with self._file(folder / MANIFEST) as file:
            if (stored := json.loads(content := file.read()).get("format", 0)) == 1:
                raise UserError(f"{folder} has snapshot format 1. Restore it with pupil-annotator 0.3 first.")
            if stored > FORMAT_VERSION:
                raise UserError(f"{folder} was made by a newer pupil-annotator. Upgrade to open it.")
            self.manifest = TypeAdapter(Manifest).validate_json(content)
        self.name, self.kind = self.manifest.name, self.manifest.kind

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def frame_rows(self) -> Iterator[FrameRow]:
        return self._rows(_FRAMES.validate_json, self.manifest.frames, ())

    def revision_rows(self, without: Collection[str] = ()) -> Iterator[RevisionRow]:
        """From old to new."""
        return self._rows(_REVISIONS.validate_json, self.manifest.history, without)

    def trails(self) -> FieldHistory:
        parts = self._rows(lambda content: [TypeAdapter(FieldHistory).validate_json(content)], self.manifest.trails, ())
        return {mark: own for part in parts for mark, own in part.items()}

    def notes(self) -> Notes:
        with self._file(self._folder.with_name(f"{self._folder.name}.notes.json")) as file:
            return TypeAdapter(Notes).validate_json(file.read())

    def frames(self) -> list[LabelledFrame]:
        """With the labels that stand, and without the frames that were left out. An id is a place in the order."""
        return self._labelled

    def attribute_names(self) -> list[str]:
        names = {name for frame in self.frames() for name in frame.attributes}
        return sorted(names | {TIME for frame in self.frames() if frame.time is not None})

    def count(self) -> int:
        return len(self.frames())

    def read(self, digest: str) -> bytes:
        with self._explained(self._folder / "images"):
            pack, member = self._images[digest]
            if digest_of(content := pack.read(member)) != digest:
                raise ValueError(f"{member} is not what its name says")
        return content

    def proposals(self, frame_ids: list[int]) -> dict[int, dict[Eye, Prediction]]:
        return {}

    def grey(self, frame: LabelledFrame) -> Array:
        return read_grey(self.read(frame.digest), frame.index)

    def open_images(self) -> None:
        """Call before reading from several threads."""
        self._images  # noqa: B018

    @cached_property
    def _labelled(self) -> list[LabelledFrame]:
        labels: dict[FrameKey, dict[Eye, Label]] = {}
        for row in self.revision_rows():
            if not row.in_conflict:
                labels.setdefault((row.path, row.index), {})[row.eye] = row.label
        return [
            LabelledFrame(
                *(place, row.path, row.index, row.digest, row.width, row.height, row.time, row.subject, row.attributes),
                {eye: label for eye, label in labels.get(row.key, {}).items() if not label.pupil.is_empty},
            )
            for place, row in enumerate(self.frame_rows())
            if not row.left_out
        ]

    @cached_property
    def _images(self) -> dict[str, tuple[zipfile.ZipFile, str]]:
        """By digest."""
        packs = (self._zip(self._folder / pack.file) for pack in self.manifest.images)
        return {name: (pack, name) for pack in packs for name in pack.namelist()}

    def _rows(
        self, parse: Callable[[bytes], list[Parsed]], names: list[str], without: Collection[str]
    ) -> Iterator[Parsed]:
        for name in names:
            if name not in without:
                with self._file(self._folder / name) as file:
                    rows = parse(gzip.decompress(file.read()))
                yield from rows

    def _zip(self, path: Path) -> zipfile.ZipFile:
        with self._explained(path):
            return zipfile.ZipFile(self._opened.enter_context(self._open(path)))

    def _open(self, path: Path) -> IO[bytes]:
        file: IO[bytes] = self._files.open(str(path), "rb") if self._files else path.open("rb")
        return file

    @contextmanager
    def _file(self, path: Path) -> Iterator[IO[bytes]]:
        with self._explained(path), self._open(path) as file:
            yield file

    @contextmanager
    def _explained(self, path: Path) -> Iterator[None]:
        mend = "`dvc pull --all-tags`" if self._files else "`dvc pull`"
        try:
            yield
        except FileNotFoundError as error:
            if self._files:
                raise NotFetchedError from error
            raise UserError(f"{path} is missing. Fetch it with {mend}.") from error
        except (ValueError, KeyError, EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
            cause = first_fault(error) if isinstance(error, ValidationError) else error
            raise UserError(f"{path} is damaged ({cause}). Delete it, and fetch it again with {mend}.") from error


@contextmanager
def open_commit(root: Path, ref: str, name: str) -> Iterator[Snapshot]:
    """From DVC's cache, or failing that from its remote. The working folder is not touched."""
    from dvc.api import DVCFileSystem
    from dvc.exceptions import DvcException
    from dvc_data.index import DataIndexDirError

    missing = (
        f"The files of {name} in {ref.removeprefix('refs/tags/')} are not in DVC's cache, and no remote gave them. "
        "Run `dvc pull --all-tags`, after `dvc push --all-tags` where that version was made. "
        "`dvc gc` without --all-tags deletes them."
    )
    try:
        files = DVCFileSystem(str(root), rev=ref, skip_instance_cache=True)
        with files.repo, Snapshot(snapshot_folder(Path("/"), name), files) as snapshot:
            yield snapshot
    except (DvcException, DataIndexDirError) as error:
        raise UserError(f"{missing} DVC says: {error}") from error
    except NotFetchedError as error:
        raise UserError(missing) from error
