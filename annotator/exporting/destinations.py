"""Where an export goes: into a folder, whole or not at all, or into a streamed zip."""

import io
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from annotator.errors import UserError
from annotator.exporting.files import ExportCounts, export_files
from annotator.exporting.selection import Selection
from annotator.formats import LABEL_SUFFIXES
from annotator.formats.writing import File
from annotator.progress import Progress, silent
from annotator.workspace import Workspace

_DRAFT = ".partial"
_ZIP_PIECE = 1 << 18  # bytes


def export_folder(
    workspace: Workspace, selection: Selection, folder: Path, progress: Progress = silent
) -> ExportCounts:
    """Export to a folder, which appears or fills only when the export is complete."""
    folder, counts = folder.resolve(), ExportCounts()
    # An empty folder may be a mount, or somebody's current one, so it is filled rather than replaced.
    draft = folder / _DRAFT if folder.is_dir() else folder.with_name(f".{folder.name}{_DRAFT}")
    with workspace.lock("export"):
        shutil.rmtree(draft, ignore_errors=True)  # what a killed export left
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise UserError(f"{folder} is not empty. Export into a new folder.")
        try:
            _write(draft, _files(workspace, selection, progress, counts))
            if draft.parent != folder:
                draft.rename(folder)
            else:
                for part in sorted(draft.iterdir(), key=lambda part: part.name.endswith(LABEL_SUFFIXES)):
                    part.rename(folder / part.name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return counts


def _files(workspace: Workspace, selection: Selection, progress: Progress, counts: ExportCounts) -> Iterator[File]:
    if not selection.is_of_traces:
        return export_files(workspace, selection, progress, counts)
    from annotator.exporting.traces.files import trace_files  # It loads the models.

    return trace_files(workspace, selection, progress, counts)


def _write(folder: Path, files: Iterable[File]) -> None:
    made = set()
    for name, pieces in files:
        if (inside := name.rpartition("/")[0]) not in made:
            (folder / inside).mkdir(parents=True, exist_ok=True)
            made.add(inside)
        with open(f"{folder}/{name}", "xb") as file:  # noqa: PTH123  (Making a Path takes as long as a small file.)
            file.writelines(pieces)


def export_zip(workspace: Workspace, selection: Selection, progress: Progress = silent) -> Iterator[bytes]:
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w") as archive:
        for name, pieces in _files(workspace, selection, progress, ExportCounts()):
            with archive.open(f"{selection.dataset}/{name}", "w", force_zip64=True) as member:
                for piece in pieces:
                    member.write(piece)
                    if len(pipe.waiting) > _ZIP_PIECE:
                        yield pipe.drain()
    yield pipe.drain()


class _Pipe(io.RawIOBase):
    """A file that cannot seek, so that zipfile writes straight through."""

    def __init__(self) -> None:
        self.waiting = bytearray()

    def write(self, content: bytes) -> int:  # type: ignore[override]
        self.waiting += content
        return len(content)

    def drain(self) -> bytes:
        content, self.waiting = bytes(self.waiting), bytearray()
        return content
