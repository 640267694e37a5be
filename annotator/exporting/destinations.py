"""Where an export goes: into a folder, whole or not at all, or into a streamed zip."""

import io
import shutil
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from annotator.errors import UserError
from annotator.exporting.files import export_files
from annotator.exporting.selection import Selection
from annotator.formats import LABEL_SUFFIXES
from annotator.progress import Progress, silent
from annotator.wording import counted
from annotator.workspace import Workspace

_DRAFT = ".partial"
_ZIP_PIECE = 1 << 18  # bytes


def export_folder(workspace: Workspace, selection: Selection, folder: Path, progress: Progress = silent) -> str:
    """The folder appears, or fills, when the export is complete. Returns what it holds."""
    folder, counts = folder.resolve(), Counter[str]()
    # An empty folder may be a mount, or somebody's current one, so it is filled rather than replaced.
    draft = folder / _DRAFT if folder.is_dir() else folder.with_name(f".{folder.name}{_DRAFT}")
    with workspace.lock("export"):
        shutil.rmtree(draft, ignore_errors=True)  # what a killed export left
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise UserError(f"{folder} is not empty. Export into a new folder.")
        try:
            _write(draft, export_files(workspace, selection, progress, counts))
            if draft.parent != folder:
                draft.rename(folder)
            else:
                for part in sorted(draft.iterdir(), key=lambda part: part.name.endswith(LABEL_SUFFIXES)):
                    part.rename(folder / part.name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return " and ".join(counted(count, noun) for noun, count in counts.items() if count) or "nothing"


def _write(folder: Path, files: Iterable[tuple[str, Iterable[bytes]]]) -> None:
    made = set()
    for name, pieces in files:
        if (inside := name.rpartition("/")[0]) not in made:
            (folder / inside).mkdir(parents=True, exist_ok=True)
            made.add(inside)
        with open(f"{folder}/{name}", "xb") as file:  # noqa: PTH123  (Making a Path takes as long as a small file.)
            file.writelines(pieces)


def export_zip(workspace: Workspace, selection: Selection, progress: Progress = silent) -> Iterator[bytes]:
    outlet = _Outlet()
    with zipfile.ZipFile(outlet, "w") as archive:
        for name, pieces in export_files(workspace, selection, progress, Counter()):
            with archive.open(f"{selection.dataset}/{name}", "w", force_zip64=True) as member:
                for piece in pieces:
                    member.write(piece)
                    if len(outlet.waiting) > _ZIP_PIECE:
                        yield outlet.drain()
    yield outlet.drain()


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
