"""The kinds of job, each with its arguments. Its task is the module that `task` names in `annotator.worker.tasks`."""

from typing import Any, ClassVar

from pydantic import BaseModel

from ml.models.registry import DEFAULT_MODEL


class JobArguments(BaseModel):
    kind: ClassVar[str]  # as it is stored
    task: ClassVar[str]
    queue: ClassVar[str] = "other"

    dataset: str = ""
    user: str = ""  # who asked for it, if anybody did
    back: str = ""  # the page that they asked from


class ImportJob(JobArguments):
    kind, task = "import", "import_files"

    upload: str  # a folder of the workspace's uploads
    paths: list[str]
    options: dict[str, Any]


class ProposeJob(JobArguments):
    kind, task, queue = "propose", "propose", "predict"

    # The newest of each when it was queued, so that a cancelled job is not queued again for the same cause.
    model: int
    frame: int | None
    edit: int | None
    parts: int = 1


class TrainJob(JobArguments):
    kind, task, queue = "train", "train", "train"

    model: str = DEFAULT_MODEL
    revision: int  # the newest when it was queued


class FoldJob(JobArguments):
    kind, task, queue = "fold", "train_fold", "train"

    model: str
    fold: int | None  # None for the final model
    title: str


class QualityScanJob(JobArguments):
    kind, task, queue = "survey", "quality_scan", "predict"

    frame: int | None = None  # the newest when it was queued


class EditJob(JobArguments):
    kind, task = "edit", "edit"

    request: dict[str, Any] | None = None
    undo: int | None = None  # in place of a request


class EraseJob(JobArguments):
    kind, task = "erase", "erase"

    subject: str


class VersionJob(JobArguments):
    kind, task = "version", "version"

    name: str
    message: str


class ChangesJob(JobArguments):
    kind, task = "changes", "changes"

    old: str
    new: str | None


class ExportJob(JobArguments):
    kind, task = "export", "export"

    selection: dict[str, Any]


JOB_KINDS = {each.kind: each for each in JobArguments.__subclasses__()}
