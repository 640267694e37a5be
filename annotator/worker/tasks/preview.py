"""Makes the preview of an upload."""

from contextlib import chdir
from pathlib import Path

from pydantic import TypeAdapter

from annotator.db.tables import Job
from annotator.errors import UserError
from annotator.importing.options import Options
from annotator.importing.preview import preview_import
from annotator.importing.waiting import WaitingUpload
from annotator.jobs.kinds import PreviewJob
from annotator.messages.previews import ShownPreview, shown_preview
from annotator.progress import Progress
from annotator.schema import parse_options
from annotator.workspace import Workspace


def run(workspace: Workspace, job: Job, arguments: PreviewJob, progress: Progress) -> str:
    """A refusal is part of the preview, and not the job's message, so that discarding the upload leaves no name."""
    upload, paths = WaitingUpload(workspace, arguments.upload), list(map(Path, arguments.paths))
    options = parse_options(Options, arguments.options)
    try:
        with chdir(upload.files):  # so that errors name files as the uploader knows them
            try:
                shown = shown_preview(preview_import(workspace, paths, arguments.dataset, options, progress))
            except UserError as error:
                shown = ShownPreview(error=str(error))
        upload.preview_file(job.id).write_bytes(TypeAdapter(ShownPreview).dump_json(shown))
    except FileNotFoundError:
        raise UserError("Its upload was discarded.") from None
    return "The preview is ready."
