"""Writes an export as a zip."""

from annotator.db.tables import Job
from annotator.durable import replacing
from annotator.exporting.destinations import export_zip
from annotator.exporting.selection import Selection
from annotator.jobs.kinds import ExportJob
from annotator.progress import Progress
from annotator.workspace import Workspace, output_folder


def run(workspace: Workspace, job: Job, arguments: ExportJob, progress: Progress) -> str:
    selection = Selection(**arguments.selection)
    name = "-".join(filter(None, (selection.dataset, selection.version))).replace("/", "-")
    with replacing(output_folder(workspace, job.id) / f"{name}.zip") as draft, draft.open("wb") as file:
        file.writelines(export_zip(workspace, selection, progress))
    return f"{name}.zip is ready."
