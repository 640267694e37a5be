"""Where previews are kept. They show frames, so each goes when it is used, with an erasure, or after a day."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from pydantic import TypeAdapter

from annotator.durable import write_whole
from annotator.media.store import digest_of
from annotator.workspace import Workspace


@dataclass(frozen=True)
class PreviewRequest:
    key: str
    user_id: int
    dataset: str
    paths: list[str]
    fields: list[tuple[str, str]]  # of the form, as it was sent
    job: int  # that makes the preview for those


class WaitingUpload:
    """Files that a person has sent for a preview, and is yet to import or discard."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        self.name, self.folder = name, workspace.previews / name
        self.files, self._request = self.folder / "files", self.folder / "request.json"

    def request(self) -> PreviewRequest | None:
        with suppress(FileNotFoundError):
            return TypeAdapter(PreviewRequest).validate_json(self._request.read_bytes())
        return None

    def save_request(self, request: PreviewRequest) -> None:
        write_whole(self._request, json.dumps(asdict(request)))

    def preview_file(self, job_id: int) -> Path:
        return self.folder / f"preview-{job_id}.json"

    def delete(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def waiting_uploads(workspace: Workspace) -> Iterator[tuple[WaitingUpload, PreviewRequest]]:
    uploads = (WaitingUpload(workspace, folder.name) for folder in workspace.previews.glob("*"))
    return ((upload, request) for upload in uploads if (request := upload.request()))


def new_dry_run_folder(workspace: Workspace) -> Path:
    """Make a folder for the page of a dry run, outside the workspace, which only this user can open."""
    return Path(tempfile.mkdtemp(prefix=_dry_run_prefix(workspace)))


def dry_run_folders(workspace: Workspace) -> list[Path]:
    return list(Path(tempfile.gettempdir()).glob(f"{_dry_run_prefix(workspace)}*"))


def delete_dry_runs(workspace: Workspace) -> None:
    for folder in dry_run_folders(workspace):
        shutil.rmtree(folder, ignore_errors=True)


def delete_previews(workspace: Workspace, dataset: str) -> None:
    """Delete all of the dataset's. There is no telling whom an upload shows until it is imported."""
    delete_dry_runs(workspace)
    for upload, request in waiting_uploads(workspace):
        if request.dataset == dataset:
            upload.delete()


def _dry_run_prefix(workspace: Workspace) -> str:
    return f"annotator-preview-{digest_of(bytes(workspace.root))[:12]}-"
