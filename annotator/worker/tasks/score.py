"""Scores a model, or an uploaded table of predictions."""

from contextlib import chdir
from pathlib import Path

from annotator.curation.scoring.models import open_numbered
from annotator.curation.scoring.page import write_page
from annotator.curation.scoring.run import score_model, score_table
from annotator.db.datasets import get_dataset
from annotator.db.erasures import last_erasure_id
from annotator.db.tables import Job
from annotator.errors import UserError
from annotator.jobs.kinds import ScoreJob
from annotator.messages.scores import describe_score, score_in_brief, titled_scores
from annotator.progress import Progress
from annotator.workspace import Workspace, output_folder


def run(workspace: Workspace, job: Job, arguments: ScoreJob, progress: Progress) -> str:
    with workspace.database.reading() as session:
        dataset, erasure_id = get_dataset(session, arguments.dataset), last_erasure_id(session, arguments.dataset)
    if arguments.model is None:
        with chdir(workspace.uploads / arguments.upload):  # so that errors name the file as the uploader knows it
            scoring = score_table(workspace, dataset, Path(arguments.table))
    else:
        scoring = score_model(workspace, dataset, open_numbered(workspace, dataset, arguments.model), progress)
    page, summary = output_folder(workspace, job.id) / "score.html", scoring.summary
    write_page(workspace, dataset, scoring, page, describe_score(summary), titled_scores(summary))
    with workspace.database.reading() as session:
        if last_erasure_id(session, dataset.name) != erasure_id:  # An erasure clears only finished jobs' pages.
            page.unlink(missing_ok=True)
            raise UserError("A subject was erased meanwhile. Score again.")
    return score_in_brief(summary)
