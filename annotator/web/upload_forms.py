"""The form of an upload: its options, its files, and the job that it becomes."""

import errno
import shutil
from pathlib import Path
from typing import Any, TypeVar

from flask import request
from pydantic import field_validator
from sqlalchemy import select
from werkzeug.datastructures import MultiDict

from annotator.db.datasets import NAME_PATTERN, check_name
from annotator.db.tables import Job
from annotator.errors import UserError
from annotator.formats import FORMATS
from annotator.formats.archives import MEDIA_SUFFIXES, is_hidden
from annotator.importing.options import Options
from annotator.jobs.kinds import ImportJob, PreviewJob
from annotator.media.paths import clean_path
from annotator.media.store import digest_of
from annotator.schema import parse_options
from annotator.web import current
from annotator.web.forms import with_lists

UploadJob = TypeVar("UploadJob", ImportJob, PreviewJob)
_LOOSE = "upload"  # the folder in which files that are not zips are imported together, unless they name their own


class UploadForm(Options):
    folder: str | None = None  # the name of the folder that the files were chosen in, which their paths then begin with

    @field_validator("folder")
    @classmethod
    def _one_name(cls, name: str | None) -> str | None:
        if name and ("/" in (name := clean_path(name)) or not name):
            raise UserError(f"{name!r} is not the name of one folder.")
        return name


def form_choices() -> dict[str, Any]:
    owned = current.owned_datasets("upload")
    return {"datasets": owned, "may_create": current.user().is_admin, "formats": FORMATS, "name_pattern": NAME_PATTERN}


def read_form(fields: MultiDict[str, str]) -> tuple[str, UploadForm]:
    """Return the dataset's name and the options, if the user may import there."""
    options = parse_options(UploadForm, with_lists(fields, "regions", "mapping"))
    check_target(dataset := fields.get("dataset", ""))
    return dataset, options


def check_target(dataset: str) -> None:
    check_name(dataset)
    if not current.user().is_admin:  # who alone makes new ones
        current.dataset(dataset)


def job_arguments(kind: type[UploadJob], dataset: str, name: str, paths: list[str], form: UploadForm) -> UploadJob:
    options = form.model_dump(mode="json", exclude={"folder"})
    if any(Path(path).parts[0] == _LOOSE for path in paths) and form.folder != _LOOSE:
        options["keep_folder"] = False  # That folder's name is ours.
    elif form.folder in paths and form.keep_folder is None:
        options["keep_folder"] = True
    return kind(dataset=dataset, user=current.user().name, upload=name, paths=paths, options=options)


def upload_name(key: str) -> str:
    """Return the name of the upload's folder, which is another for each user."""
    return digest_of(f"{current.user().id} {key}".encode())


def job_of_upload(name: str) -> int | None:
    query = select(Job.id).where(Job.kind == ImportJob.kind, Job.arguments["upload"].as_string() == name)
    with current.workspace().database.reading() as session:
        return session.scalar(query)


def receive(form: UploadForm, folder: Path) -> list[str]:
    """Move the request's files into a folder, or none.

    Return what to import: each zip, and the rest as a folder or a lone file.
    """
    try:
        return _move_files(folder, form.folder)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def _move_files(folder: Path, chosen: str | None) -> list[str]:
    zips, loose = list[str](), list[str]()
    for file in request.files.getlist("files"):
        if not (name := clean_path(file.filename or "")) or is_hidden(name.rpartition("/")[2]):
            continue
        is_zip = name.lower().endswith(".zip")
        path = folder / (name if is_zip else f"{chosen or _LOOSE}/{name}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(exist_ok=False)
            Path(file.stream.name).replace(path)
        except OSError as error:
            if error.errno == errno.ENOSPC:  # It is worth sending again.
                raise
            raise UserError(f"{name}: it cannot be stored ({error.strerror})") from error
        (zips if is_zip else loose).append(str(path.relative_to(folder)))
    if not zips and not loose:
        raise UserError("Choose some images, videos, labels, a folder or a zip first.")
    is_folder = len(loose) > 1 or (chosen and any(name.lower().endswith(MEDIA_SUFFIXES) for name in loose))
    return zips + ([chosen or _LOOSE] if is_folder else loose)
