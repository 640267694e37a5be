"""The work of each kind of job. Each imports what it needs when it runs, so that a job starts quickly."""

import os
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

from annotator.accounts.users import get_user
from annotator.db.datasets import get_dataset
from annotator.db.tables import Job, JobKind
from annotator.durable import replacing
from annotator.progress import Progress
from annotator.runtime import core_count, use_threads
from annotator.wording import counted
from annotator.workspace import Workspace, output_folder

_LIVE_STEPS = 800  # on one core, a minute or so of `fast`, and five of a paper's model


def _import(workspace: Workspace, job: Job, progress: Progress) -> str:
    from annotator.importing.options import Options
    from annotator.importing.run import import_paths

    given = job.arguments
    with chdir(workspace.uploads / given["upload"]):  # so that errors name files as the uploader knows them
        return import_paths(
            workspace, list(map(Path, given["paths"])), given["dataset"], Options.checked(**given), progress
        ).text()


def _propose(workspace: Workspace, job: Job, progress: Progress) -> str:
    from annotator.models.proposals import propose_all

    assert job.dataset
    done, lost = propose_all(workspace, job.dataset, core_count(), progress, leads=not job.part)
    trouble = f" {counted(lost, 'frame')} cannot be read: `annotator check` says why." if lost else ""
    return f"Proposals for {counted(done, 'frame')}.{trouble}"


def _train(workspace: Workspace, job: Job, progress: Progress) -> str:
    from annotator.models.retraining import trained_by
    from annotator.models.train import train_dataset

    assert job.dataset
    if hasattr(os, "SCHED_IDLE"):  # Unlike a nice process, an idle one gives way the instant that another wakes.
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    use_threads(max(1, core_count() // 2))
    model = train_dataset(workspace, job.dataset, trained_by(job), _LIVE_STEPS, progress)
    return f"{model.title}, {'takes over' if model.passed else 'is worse and is set aside'}. {model.verdict}"


def _fold(workspace: Workspace, job: Job, progress: Progress) -> str:
    from annotator.pipeline.train import train_one

    given = job.arguments
    use_threads(1)
    title = given["title"]
    folder = output_folder(workspace, job.id) / f"attempt-{job.attempt}"
    train_one(
        workspace.root, given["dataset"], given["model"], given["fold"], folder, lambda done: progress(title, done)
    )
    return f"{title} is trained."


def _survey(workspace: Workspace, job: Job, progress: Progress) -> str:
    from annotator.curation.quality_scan import group_duplicates, measure_frames
    from annotator.curation.suspects import rank_suspects

    assert job.dataset
    cores = core_count() if "user" in job.arguments else max(1, core_count() // 2)  # Somebody waits, or nobody does.
    measure_frames(workspace, job.dataset, cores, progress)
    groups = group_duplicates(workspace, job.dataset, progress)
    return f"Found {counted(groups, 'group')} of duplicates. {rank_suspects(workspace, job.dataset, cores, progress)}"


def _edit(workspace: Workspace, job: Job, progress: Progress) -> str:
    from annotator.curation import edits

    with workspace.database.reading() as session:
        dataset, user = get_dataset(session, job.arguments["dataset"]), get_user(session, job.arguments["user"])
        wanted = edits.Request.model_validate(job.arguments["request"]) if "request" in job.arguments else None
        ids = edits.chosen_frames(session, dataset, wanted) if wanted else []
    if not wanted:
        return edits.undo(workspace, dataset, user, job.arguments["undo"], progress)
    return edits.apply(workspace, dataset, user, wanted, ids, progress).summary


def _erase(workspace: Workspace, job: Job, progress: Progress) -> str:
    from annotator.admin.erasure import erase_subject

    with workspace.database.reading() as session:
        dataset = get_dataset(session, job.arguments["dataset"])
    return erase_subject(workspace, dataset, job.arguments["subject"], progress)


def _version(workspace: Workspace, job: Job, progress: Progress) -> str:
    from annotator.pipeline.versions import name_version

    return name_version(workspace, job.arguments["name"], job.arguments["message"], job.arguments["user"], progress)


def _changes(workspace: Workspace, job: Job, progress: Progress) -> str:
    from annotator.pipeline.changes import compare

    given = job.arguments
    return compare(
        workspace, given["dataset"], given["old"], given["new"], output_folder(workspace, job.id) / "changes.html"
    )


def _export(workspace: Workspace, job: Job, progress: Progress) -> str:
    from annotator.exporting.destinations import export_zip
    from annotator.exporting.selection import Selection

    selection = Selection(**job.arguments["selection"])
    name = "-".join(filter(None, (selection.dataset, selection.version))).replace("/", "-")
    with replacing(output_folder(workspace, job.id) / f"{name}.zip") as draft, draft.open("wb") as file:
        file.writelines(export_zip(workspace, selection, progress))
    return f"{name}.zip is ready."


WORK: dict[JobKind, Callable[[Workspace, Job, Progress], str]] = {
    JobKind.IMPORT: _import,
    JobKind.PROPOSE: _propose,
    JobKind.TRAIN: _train,
    JobKind.FOLD: _fold,
    JobKind.QUALITY_SCAN: _survey,
    JobKind.EDIT: _edit,
    JobKind.ERASE: _erase,
    JobKind.VERSION: _version,
    JobKind.CHANGES: _changes,
    JobKind.EXPORT: _export,
}
