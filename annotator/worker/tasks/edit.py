"""Changes many frames, or undoes that."""

from annotator.accounts.users import get_user
from annotator.curation import edits
from annotator.db.datasets import get_dataset
from annotator.db.tables import Job
from annotator.jobs.kinds import EditJob
from annotator.messages.curation import describe_result
from annotator.progress import Progress
from annotator.workspace import Workspace


def run(workspace: Workspace, job: Job, arguments: EditJob, progress: Progress) -> str:
    with workspace.database.reading() as session:
        dataset, user = get_dataset(session, arguments.dataset), get_user(session, arguments.user)
        wanted = edits.EditRequest.model_validate(arguments.request) if arguments.request else None
        ids = edits.chosen_frames(session, dataset, wanted) if wanted else []
    if not wanted:
        return describe_result(edits.undo(workspace, dataset, user, arguments.undo or 0, progress))
    return describe_result(edits.apply(workspace, dataset, user, wanted, ids, progress))
