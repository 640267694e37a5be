"""Clears away what has outlived its use, or what a killed process has left. Most of it holds frames."""

import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from sqlalchemy import delete, select

from annotator.db.leases import delete_expired
from annotator.db.tables import Job, Model, WorkerHeartbeat, now
from annotator.importing.waiting import dry_run_folders
from annotator.jobs.queue import IS_ACTIVE, upload_folder
from annotator.jobs.workers import LONGEST_SILENCE
from annotator.workspace import Workspace
from ml.inference.model_folder import ModelFolder

_DAY = 24 * 3600


def clean_up(workspace: Workspace) -> None:
    with workspace.database.writing(durable=False) as session:
        delete_expired(session)
        session.execute(delete(WorkerHeartbeat).where(WorkerHeartbeat.heartbeat_at < now() - LONGEST_SILENCE))
        models = set(session.scalars(select(Model.folder)))
        uploads = {upload_folder(workspace, job) for job in session.scalars(select(Job).where(IS_ACTIVE))}
    # An upload has no row until it has arrived, nor has a model until it is trained.
    left_uploads = [upload for upload in _older(workspace.uploads.glob("*"), _DAY) if upload not in uploads]
    unknown_models = [model for model in _older(workspace.models.glob("*"), 7 * _DAY) if model.name not in models]
    left_models = [model for model in unknown_models if not ModelFolder(model).is_trained]
    previews = _older((*workspace.previews.glob("*"), *dry_run_folders(workspace)), _DAY)
    for folder in (*_older(workspace.outputs.glob("*"), _DAY), *previews, *left_uploads, *left_models):
        shutil.rmtree(folder, ignore_errors=True)


def _older(folders: Iterable[Path], seconds: float) -> Iterator[Path]:
    for folder in folders:
        with suppress(FileNotFoundError):
            if time.time() - folder.stat().st_mtime > seconds:
                yield folder
