"""Decides, with nobody asking, when to propose and when to retrain."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from annotator.datasets import all_datasets
from annotator.jobs.ledger import IS_ACTIVE, cancel, enqueue
from annotator.learning.choice import architecture_to_train, choose_architecture, put_to_work
from annotator.learning.models import current_model, newest_model
from annotator.learning.proposals import needs_proposals
from annotator.learning.train import last_revision_id
from annotator.records.tables import Dataset, Frame, Job, JobKind, Model, Revision
from annotator.workspace import Workspace
from ml.registry import DEFAULT_MODEL

LABELS_PER_RETRAINING = 20
_GROWTH_PER_RETRAINING = 0.1  # A large set retrains when it has grown by this share.
_GROWTH_FROM_SCRATCH = 0.5  # These models take five times as long, and up to 100 MB each.
_MOST_TRAININGS = 2  # at once, which leaves a worker's other slots to imports and proposals


class Planner:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._proposed: dict[int, dict[str, int | None]] = {}

    def plan(self) -> None:
        with self._workspace.database.reading() as session:
            proposals, trainings = [], []
            for dataset in all_datasets(session):
                model = current_model(session, dataset)
                if arguments := self._proposals_due(session, dataset, model):
                    proposals.append((dataset, arguments))
                if labels_until_training(session, dataset, model) == 0:
                    trainings.append((last_revision_id(session, dataset), dataset))
            busy = set(session.scalars(select(Job.dataset_id).where(IS_ACTIVE, Job.kind == JobKind.TRAIN)))
        for dataset, arguments in proposals:
            enqueue(self._workspace, JobKind.PROPOSE, dataset, arguments)
        # The set that was labelled last is the one that somebody is waiting on.
        waiting = [dataset for _, dataset in sorted(trainings, key=lambda t: -t[0]) if dataset.id not in busy]
        for dataset in waiting[: max(0, _MOST_TRAININGS - len(busy))]:
            request_training(self._workspace, dataset)

    def _proposals_due(self, session: Session, dataset: Dataset, model: Model) -> dict[str, int | None] | None:
        """A job's arguments record what called for it, so one that was cancelled or failed is not asked again."""
        newest_frame = session.scalar(select(func.max(Frame.id)).where(Frame.dataset_id == dataset.id))
        arguments = {"model": model.id, "frame": newest_frame}
        last = _last_job(session, dataset, JobKind.PROPOSE)
        if self._proposed.get(dataset.id) == arguments or (last and (last.is_active or last.arguments == arguments)):
            return None
        if needs_proposals(session, model):
            return arguments
        self._proposed[dataset.id] = arguments
        return None


def labels_until_training(session: Session, dataset: Dataset, model: Model) -> int:
    """Counts from the last attempt to train, so that a cancelled one stays cancelled."""
    last = _last_job(session, dataset, JobKind.TRAIN)
    since = max(model.last_revision_id, last.arguments["revision"] if last else 0)
    growth = _GROWTH_PER_RETRAINING if model.architecture == DEFAULT_MODEL else _GROWTH_FROM_SCRATCH
    needed = max(LABELS_PER_RETRAINING, round(growth * model.label_count))
    new = select(Revision.frame_id).where(Revision.dataset_id == dataset.id, Revision.id > since).distinct()
    return needed - (session.scalar(select(func.count()).select_from(new.limit(needed).subquery())) or 0)


def request_training(workspace: Workspace, dataset: Dataset, name: str | None = None) -> Job | None:
    with workspace.database.reading() as session:
        name, revision = name or architecture_to_train(session, dataset), last_revision_id(session, dataset)
    return enqueue(workspace, JobKind.TRAIN, dataset, {"revision": revision, "model": name})


def switch_model(workspace: Workspace, dataset: Dataset, name: str) -> None:
    """Stops training what is no longer wanted, and starts on the new choice if it is untrained and can be."""
    with workspace.database.writing() as session:
        choose_architecture(session, dataset, name)
        put_to_work(session, dataset)
        wanted = architecture_to_train(session, session.get_one(Dataset, dataset.id))
        untrained, last = not newest_model(session, dataset, wanted), _last_job(session, dataset, JobKind.TRAIN)
    if last and last.arguments.get("model") not in (name, wanted):
        cancel(workspace, last.id)
    if untrained:
        request_training(workspace, dataset, wanted)


def _last_job(session: Session, dataset: Dataset, kind: JobKind) -> Job | None:
    return session.scalar(
        select(Job).where(Job.dataset_id == dataset.id, Job.kind == kind).order_by(Job.id.desc()).limit(1)
    )
