"""Deletes the exports and pages of changes that jobs have left for download, if they hold somebody who was erased."""

import posixpath
import shutil
import zipfile
from pathlib import Path

from sqlalchemy import update

from annotator.admin.erasing.mentions import jobs_of
from annotator.admin.erasing.results import page_shows
from annotator.db.tables import Dataset, Job, JobStatus
from annotator.errors import UserError
from annotator.formats import frame_list, table
from annotator.formats.rows import PATH
from annotator.formats.spreadsheet import Spreadsheet
from annotator.media.paths import still_of
from annotator.versioning.redaction import Redaction
from annotator.workspace import Workspace, output_folder, output_of


def delete_downloads(workspace: Workspace, dataset: Dataset, redaction: Redaction | None) -> None:
    """Delete those that hold what was erased, or without a `redaction` all. A job that is running fails by itself."""
    with workspace.database.reading() as session:
        jobs = [job for job in jobs_of(session, dataset, dataset.name) if not job.is_active]
    for job in jobs:
        file = output_of(workspace, job.id)
        if file and redaction is not None:
            if not _holds(file, redaction):
                continue
            with workspace.database.writing() as session:
                query = update(Job).where(Job.id == job.id, Job.status == JobStatus.DONE)
                session.execute(query.values(message="Its file held a subject who was erased since, so it is deleted."))
        shutil.rmtree(output_folder(workspace, job.id), ignore_errors=True)


def _holds(file: Path, redaction: Redaction) -> bool:
    if file.suffix == ".html":
        return page_shows(file.read_bytes(), redaction)
    try:
        with zipfile.ZipFile(file) as archive:
            names = (table.FILE_NAME, frame_list.FILE_NAME)
            lists = [name for name in archive.namelist() if posixpath.basename(name) in names]
            return not lists or any(_lists_erased(archive, name, redaction) for name in lists)
    except (zipfile.BadZipFile, UserError):  # There is no telling.
        return True


def _lists_erased(archive: zipfile.ZipFile, name: str, redaction: Redaction) -> bool:
    with archive.open(name) as file:
        sheet = Spreadsheet(file, "image")
        for _, cells in sheet:
            row = dict(zip(sheet.header, cells, strict=False))
            path, subject = row.get(PATH) or row["image"], row.get("subject", "")
            key = still_of(path) or (path, int(row.get("frame") or 0))
            if (
                redaction.hides_frame(key, subject)
                or redaction.hides_subject(subject)
                or redaction.went_with_recording(key)
            ):
                return True
    return False
