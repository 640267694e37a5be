"""Decides, with nobody asking, when to propose and when to retrain."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from annotator.datasets import all_datasets
from annotator.jobs.ledger import IS_ACTIVE, enqueue, last_job
from annotator.jobs.outputs import clear_old_outputs
from annotator.jobs.retraining import next_training, request_training
from annotator.learning.models import current_model
from annotator.learning.proposals import needs_proposals
from annotator.learning.train import last_revision_id
from annotator.records.tables import Dataset, Frame, Job, JobKind, Model
from annotator.workspace import Workspace

_MOST_TRAININGS = 2  # at once, which leaves a worker's other slots to imports and proposals


class Planner:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._proposed: dict[int, dict[str, int | None]] = {}

    def plan(self) -> None:
        clear_old_outputs(self._workspace)
        with self._workspace.database.reading() as session:
            proposals, trainings = [], []
            for dataset in all_datasets(session):
                model = current_model(session, dataset)
                if arguments := self._proposals_due(session, dataset, model):
                    proposals.append((dataset, arguments))
                name, frames_to_go = next_training(session, dataset)
                if not frames_to_go:
                    trainings.append((last_revision_id(session, dataset), dataset, name))
            busy = set(session.scalars(select(Job.dataset_id).where(IS_ACTIVE, Job.kind == JobKind.TRAIN)))
        for dataset, arguments in proposals:
            enqueue(self._workspace, JobKind.PROPOSE, dataset, arguments)
        # The set that was labelled last is the one that somebody is waiting on.
        waiting = [
            (dataset, name) for _, dataset, name in sorted(trainings, key=lambda t: -t[0]) if dataset.id not in busy
        ]
        for dataset, name in waiting[: max(0, _MOST_TRAININGS - len(busy))]:
            request_training(self._workspace, dataset, name)

    def _proposals_due(self, session: Session, dataset: Dataset, model: Model) -> dict[str, int | None] | None:
        """A job's arguments record what called for it, so one that was cancelled or failed is not asked again."""
        newest_frame = session.scalar(select(func.max(Frame.id)).where(Frame.dataset_id == dataset.id))
        arguments = {"model": model.id, "frame": newest_frame}
        last = last_job(session, dataset, JobKind.PROPOSE)
        if self._proposed.get(dataset.id) == arguments or (last and (last.is_active or last.arguments == arguments)):
            return None
        if needs_proposals(session, model):
            return arguments
        self._proposed[dataset.id] = arguments
        return None
