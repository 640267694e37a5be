"""Reads a snapshot from a folder or from a git commit."""

import gzip
import json
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import IO, Any, Self, TypeVar

from pydantic import TypeAdapter, ValidationError

from annotator.errors import UserError, first_fault
from annotator.label import TIME, Label, LabelledFrame
from annotator.media.images import read_grey
from annotator.media.recent import RecentFiles
from annotator.media.store import digest_in, digest_of
from annotator.versioning.committed_files import open_committed
from annotator.versioning.redaction import Redaction
from annotator.versioning.snapshots import layout
from annotator.versioning.snapshots.field_history import unerased_attributes
from annotator.versioning.snapshots.layout import (
    FieldHistory,
    FrameKey,
    FrameRow,
    Manifest,
    Notes,
    RecordingRow,
    RevisionRow,
)
from annotator.versioning.snapshots.unlisted import UnlistedRows
from annotator.versioning.snapshots.whole_videos import NO_ID, WholeVideo
from annotator.workspace import snapshot_folder
from ml.geometry.regions import from_text, label_kind
from ml.pupil import Array, Eye, Prediction

Parsed = TypeVar("Parsed")
_FRAMES = TypeAdapter(list[FrameRow])
_REVISIONS = TypeAdapter(list[RevisionRow])


class NotFetchedError(UserError):
    """A commit's files are in neither DVC's cache nor a remote."""


class Snapshot:
    """A snapshot that is open for reading. Use it in a `with`, which closes the zips."""

    def __init__(self, folder: Path, file_system: Any = None) -> None:
        """Open the folder on the local file system, or on one of fsspec's."""
        self._folder = folder
        self._file_system = file_system
        self._opened = ExitStack()
        self.read = RecentFiles(self._read)  # an image, by its digest
        self.redaction = Redaction()  # what `frames` leaves out
        with self._file(folder / layout.MANIFEST) as file:
            content = file.read()
            layout.check_format(json.loads(content).get("format", 0), folder)
            self.manifest = TypeAdapter(Manifest).validate_json(content)
        self.name, self.kind = self.manifest.name, self.manifest.kind
        self.regions = from_text(self.manifest.regions)
        self.label_kind = label_kind(self.kind, self.regions)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def frame_rows(self) -> Iterator[FrameRow]:
        return chain.from_iterable(self._parsed(_FRAMES, self.manifest.frames))

    def revision_rows(self, skipping: Collection[str] = ()) -> Iterator[RevisionRow]:
        """Yield the revisions from old to new, but for those in the files to skip."""
        names = [name for name in self.manifest.history if name not in skipping]
        return chain.from_iterable(self._parsed(_REVISIONS, names))

    def field_history(self) -> FieldHistory:
        pieces = self._parsed(TypeAdapter(FieldHistory), self.manifest.trails)
        return {frame_hash: fields for piece in pieces for frame_hash, fields in piece.items()}

    def notes(self) -> Notes:
        with self._file(self._folder.with_name(f"{self._folder.name}.notes.json")) as file:
            return TypeAdapter(Notes).validate_json(file.read())

    def frames(self) -> list[LabelledFrame]:
        """Return the listed frames that are not left out, with their current labels. A frame's id is its position.

        A recording's frame that was only opened counts as unlisted, so that no fold or score depends on it.
        """
        return self._contents[0]

    def recordings(self) -> dict[str, WholeVideo]:
        return self._contents[1]

    def video_frames(self, path: str) -> list[LabelledFrame]:
        """Return a recording's listed frames, in their order in time."""
        return self._by_recording[path]

    @contextmanager
    def open_file(self, digest: str) -> Iterator[IO[bytes]]:
        """Open a recording's file or its index, which is checked first."""
        path = self._folder / layout.recording_file(digest)
        with ExitStack() as stack:
            with self._explaining_errors(path):
                if digest_in(file := stack.enter_context(self._open(path))) != digest:
                    raise ValueError("it is not what its name says")
            file.seek(0)
            yield file

    def attribute_names(self) -> list[str]:
        names = {name for frame in self.frames() for name in frame.attributes}
        return sorted(names | {TIME for frame in self.frames() if frame.time is not None})

    def subject_names(self) -> set[str]:
        return {frame.subject for frame in self.frames() if frame.subject}

    def attribute_values(self, name: str) -> set[str]:
        return {frame.attributes[name] for frame in self.frames() if name in frame.attributes}

    def count(self) -> int:
        return len(self.frames())

    def has_image(self, digest: str) -> bool:
        return digest in self._images

    def _read(self, digest: str) -> bytes:
        with self._explaining_errors(self._folder / "images"):
            content = self._images[digest].read(digest)
            if digest_of(content) != digest:
                raise ValueError(f"{digest} is not what its name says")
        return content

    def proposals(self, frame_ids: list[int]) -> dict[int, dict[Eye, Prediction]]:
        return {}

    def tracked(self, path: str, indices: list[int]) -> dict[int, dict[Eye, Prediction]]:
        return {}

    def grey(self, frame: LabelledFrame) -> Array:
        return read_grey(self.read(frame.digest), frame.index)

    def open_images(self) -> None:
        """Open the zips, which must be done before several threads read."""
        self._images  # noqa: B018

    @cached_property
    def _contents(self) -> tuple[list[LabelledFrame], dict[str, WholeVideo]]:
        rows, revisions, recordings = self._redacted()
        labels: dict[FrameKey, dict[Eye, Label]] = {}
        for revision in revisions:
            if not revision.in_conflict:
                labels.setdefault((revision.path, revision.index), {})[revision.eye] = revision.label
        unlisted = UnlistedRows(recordings, rows := list(rows) if recordings else rows)
        frames, listed = [], {row.path: list[int]() for row in recordings}
        for position, row in enumerate(rows):
            current = {eye: label for eye, label in labels.get(row.key, {}).items() if not label.pupil.is_empty}
            if current or not unlisted.is_like_them(row):
                listed.get(row.path, []).append(row.index)
                if not row.left_out:
                    frames.append(self._as_frame(position, row, current))
        usual = {path: self._as_frame(NO_ID, row, {}) for path, row in unlisted.usual.items() if not row.left_out}
        videos = (WholeVideo(row, listed[row.path], usual.get(row.path), self.open_file) for row in recordings)
        return frames, {video.stored.path: video for video in videos}

    @cached_property
    def _by_recording(self) -> dict[str, list[LabelledFrame]]:
        found = defaultdict(list)
        for frame in self.frames():
            if frame.path in self.recordings():
                found[frame.path].append(frame)
        return {path: sorted(found[path], key=lambda frame: frame.index) for path in self.recordings()}

    def _as_frame(self, frame_id: int, row: FrameRow, labels: dict[Eye, Label]) -> LabelledFrame:
        image, regions = (row.path, row.index, row.digest, row.width, row.height), from_text(row.regions)
        return LabelledFrame(frame_id, *image, row.time, row.subject, row.attributes, labels, regions or self.regions)

    def _redacted(self) -> tuple[Iterable[FrameRow], Iterable[RevisionRow], list[RecordingRow]]:
        if not (redaction := self.redaction):
            return self.frame_rows(), self.revision_rows(), self.manifest.recordings
        kept, paths = [], set()
        for row in self.frame_rows():
            if redaction.hides_frame(row.key, row.subject, row.digest):
                paths.add(row.path)
            else:
                kept.append(row)
        hides = redaction.erased.has_recording
        recordings = [
            each for each in self.manifest.recordings if not hides(each.path, each.digest, each.path in paths)
        ]
        history = self.field_history() if redaction.erased.values_again else {}
        rows = (
            replace(
                row,
                subject=redaction.subject_of(row.key, row.subject),
                attributes=unerased_attributes(redaction.erased, row.key, row.attributes, history),
            )
            for row in kept
        )
        revisions = (row for row in self.revision_rows() if not redaction.hides_revision(row.key[:2], *row.key[2:]))
        return rows, revisions, recordings

    @cached_property
    def _images(self) -> dict[str, zipfile.ZipFile]:
        """Map each image's digest to the zip that holds it."""
        packs = (self._zip(self._folder / pack.file) for pack in self.manifest.images)
        return {digest: pack for pack in packs for digest in pack.namelist()}

    def _parsed(self, adapter: TypeAdapter[Parsed], names: list[str]) -> Iterator[Parsed]:
        for name in names:
            with self._file(self._folder / name) as file:
                parsed = adapter.validate_json(gzip.decompress(file.read()))
            yield parsed

    def _zip(self, path: Path) -> zipfile.ZipFile:
        with self._explaining_errors(path):
            return zipfile.ZipFile(self._opened.enter_context(self._open(path)))

    def _open(self, path: Path) -> IO[bytes]:
        file: IO[bytes] = self._file_system.open(str(path), "rb") if self._file_system else path.open("rb")
        return file

    @contextmanager
    def _file(self, path: Path) -> Iterator[IO[bytes]]:
        with self._explaining_errors(path), self._open(path) as file:
            yield file

    @contextmanager
    def _explaining_errors(self, path: Path) -> Iterator[None]:
        remedy = "`dvc pull --all-tags`" if self._file_system else "`dvc pull`"
        try:
            yield
        except FileNotFoundError as error:
            if self._file_system:
                raise NotFetchedError from error  # `open_commit` knows the commit, and adds the message.
            raise UserError(f"{path} is missing. Fetch it with {remedy}.") from error
        except (ValueError, KeyError, EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
            cause = first_fault(error) if isinstance(error, ValidationError) else error
            raise UserError(f"{path} is damaged ({cause}). Delete it, and fetch it again with {remedy}.") from error


@contextmanager
def open_commit(root: Path, ref: str, name: str) -> Iterator[Snapshot]:
    """Open a commit's snapshot from DVC's cache, or else from its remote. The working folder is not touched."""
    from dvc.exceptions import DvcException

    missing = (
        f"The files of {name} in {ref.removeprefix('refs/tags/')} are not in DVC's cache, and no remote gave them. "
        "Run `dvc pull --all-tags`, after `dvc push --all-tags` where that version was made. "
        "`dvc gc` without --all-tags deletes them."
    )
    try:
        with open_committed(root, ref) as files, Snapshot(snapshot_folder(Path("/"), name), files) as snapshot:
            yield snapshot
    except DvcException as error:
        raise NotFetchedError(f"{missing} DVC says: {error}") from error
    except NotFetchedError as error:
        raise NotFetchedError(missing) from error
