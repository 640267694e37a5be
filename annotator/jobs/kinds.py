"""The kinds of job. A new one takes a class here, and a module in `annotator.worker.tasks` that does the work."""

from typing import Any, ClassVar

from pydantic import BaseModel

from annotator.runtime import core_count
from ml.models.registry import DEFAULT_MODEL

JOB_KINDS: dict[str, type["JobArguments"]] = {}


class JobArguments(BaseModel):
    kind: ClassVar[str]  # as it is stored, in up to 16 characters
    task: ClassVar[str]  # the name of its module
    queue: ClassVar[str] = "other"
    most_at_once: ClassVar[int] = 2  # in one worker. It is 1 for a job that uses every core.
    private: ClassVar[tuple[str, ...]] = ()  # arguments that may name a subject, and are deleted when the job ends
    upload_argument: ClassVar[str | None] = None  # names a folder of uploads, which is deleted when the job ends

    dataset: str = ""
    user: str = ""  # who asked for it, if anybody did
    back: str = ""  # the page that they asked from

    def __init_subclass__(cls) -> None:
        JOB_KINDS[cls.kind] = cls

    @classmethod
    def task_name(cls) -> str:
        return f"annotator.{cls.task}"


class ImportJob(JobArguments):
    kind, task = "import", "import_files"
    private = ("options",)
    upload_argument = "upload"

    upload: str
    paths: list[str]
    options: dict[str, Any]


class PreviewJob(JobArguments):
    kind, task = "preview", "preview"
    private = ("paths", "options")

    upload: str  # among those that wait, where it stays when the job ends
    paths: list[str]
    options: dict[str, Any]


class UndoImportJob(JobArguments):
    kind, task = "undo", "undo_import"

    number: int


class ProposeJob(JobArguments):
    kind, task, queue = "propose", "propose", "predict"
    most_at_once = 1

    # The newest of each when it was queued, so that a cancelled job is not queued again for the same cause.
    model: int
    frame: int | None
    edit: int | None


class TrackJob(JobArguments):
    kind, task, queue = "track", "track", "predict"
    most_at_once = 1

    cause: int  # stands for the work that was due when it was queued


class TrainJob(JobArguments):
    kind, task, queue = "train", "train", "train"

    model: str = DEFAULT_MODEL
    revision: int  # the newest when it was queued


class FoldJob(JobArguments):
    kind, task, queue = "fold", "train_fold", "train"
    most_at_once = core_count()

    model: str
    fold: int | None  # None for the final model
    title: str


class QualityScanJob(JobArguments):
    kind, task, queue = "survey", "quality_scan", "predict"
    most_at_once = 1

    frame: int | None = None  # the newest when the scheduler queued it


class EditJob(JobArguments):
    kind, task = "edit", "edit"

    request: dict[str, Any] | None = None
    undo: int | None = None  # in place of a request


class EraseJob(JobArguments):
    kind, task = "erase", "erase"
    private = ("subject",)

    mark: str = ""  # of the subject's name, which is not stored. Without one, it finishes what was cut short.
    subject: str = ""  # in place of that, in a job that 0.3.0 has queued


class PurgeJob(JobArguments):
    kind, task = "purge", "purge"

    with_remotes: bool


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


class ScoreJob(JobArguments):
    kind, task = "score", "score"
    private = ("table",)
    upload_argument = "upload"

    model: int | None = None  # its id; None for a table of predictions
    upload: str = ""
    table: str = ""  # its name in the upload
