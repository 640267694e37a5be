"""A dataset's labels and images, as a folder or as a streamed zip. Predictions are never in it."""

import io
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from annotator.datasets import LabelledFrame
from annotator.errors import UserError, at
from annotator.formats import get_format
from annotator.formats.entry import label_entries
from annotator.progress import Progress, silent
from annotator.versions.contents import open_contents
from annotator.workspace import Workspace

_DRAFT = ".partial"
_ZIP_PIECE = 1 << 18  # bytes


@dataclass(frozen=True)
class Selection:
    dataset: str
    format_name: str = "table"
    labelled_only: bool = False
    version: str | None = None


def export_folder(workspace: Workspace, selection: Selection, folder: Path, progress: Progress = silent) -> None:
    """The folder appears, or fills, when the export is complete."""
    folder = folder.resolve()
    # An empty folder may be a mount, or somebody's current one, so it is filled rather than replaced.
    draft = folder / _DRAFT if folder.is_dir() else folder.with_name(f".{folder.name}{_DRAFT}")
    with workspace.lock("export"):
        shutil.rmtree(draft, ignore_errors=True)  # what a killed export left
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise UserError(f"{folder} is not empty. Export into a new folder.")
        try:
            _write(draft, _files(workspace, selection, progress))
            if draft.parent != folder:
                draft.rename(folder)
            else:
                for part in sorted(
                    draft.iterdir(), key=lambda part: part.name == get_format(selection.format_name).file_name
                ):
                    part.rename(folder / part.name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _write(folder: Path, files: Iterable[tuple[str, Iterable[bytes]]]) -> None:
    made = set()
    for name, pieces in files:
        path = folder / name
        if path.parent not in made:
            path.parent.mkdir(parents=True, exist_ok=True)
            made.add(path.parent)
        with path.open("xb") as file:
            file.writelines(pieces)


def export_zip(workspace: Workspace, selection: Selection, progress: Progress = silent) -> Iterator[bytes]:
    outlet = _Outlet()
    with zipfile.ZipFile(outlet, "w") as archive:
        for name, pieces in _files(workspace, selection, progress):
            with archive.open(f"{selection.dataset}/{name}", "w", force_zip64=True) as member:
                for piece in pieces:
                    member.write(piece)
                    if len(outlet.waiting) > _ZIP_PIECE:
                        yield outlet.drain()
    yield outlet.drain()


def _files(workspace: Workspace, selection: Selection, progress: Progress) -> Iterator[tuple[str, Iterable[bytes]]]:
    label_format, images = get_format(selection.format_name), {}
    with open_contents(workspace, selection.dataset, selection.version) as contents:
        total = contents.count()

        def chosen() -> Iterator[LabelledFrame]:
            for done, frame in enumerate(contents.frames(), 1):
                progress("Writing labels", done / total)
                if frame.labels or not selection.labelled_only:
                    images[frame.path] = frame.digest
                    yield frame

        lines = label_format.write(label_entries(chosen(), contents.kind), contents.attribute_names())
        yield label_format.file_name, map(str.encode, lines)
        for done, (path, digest) in enumerate(images.items(), 1):
            progress("Writing images", done / len(images))
            with at(path):
                content = contents.read(digest)
            yield path, [content]


class _Outlet(io.RawIOBase):
    """A file that cannot seek, so that zipfile writes straight through."""

    def __init__(self) -> None:
        self.waiting = bytearray()

    def write(self, content: bytes) -> int:  # type: ignore[override]
        self.waiting += content
        return len(content)

    def drain(self) -> bytes:
        content, self.waiting = bytes(self.waiting), bytearray()
        return content
