"""Decides whether a new model takes over from the incumbent."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Self

from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.tables import Comparison, ComparisonMethod, Dataset, Model, ModelStatus, Revision
from annotator.models.architectures import get_architecture
from annotator.models.history import base_model, current_model, folder_of, newest_model
from annotator.workspace import Workspace
from ml.config import STARTERS
from ml.data.samples import Sample
from ml.data.splits import FEWEST_FRAMES
from ml.inference.model_folder import ModelFolder
from ml.inference.prediction import Proposal, pupils_of
from ml.metrics.matching import are_right, costs
from ml.models.registry import DEFAULT_MODEL
from ml.pupil import Kind
from ml.recipes.calibrated import TrainResult
from ml.recipes.calibrating import predict_samples
from ml.recipes.promotion import has_learned_nothing, is_no_worse

# In mean cost, how much worse than the incumbent a model may be:
_NEW_ARCHITECTURE_MARGIN = 0.1  # if it is the first of a newly chosen architecture
_LEARNED_MARGIN = 0.05  # on labels that both have learned, which two equally good models fit differently


@dataclass(frozen=True)
class Contender:
    architecture: str
    folder: Path
    kind: Kind
    model_id: int | None = None  # None for the starter, and for the new model

    @classmethod
    def of(cls, workspace: Workspace, model: Model | None, kind: Kind) -> Self:
        """Return a model as it was validated. Without one, or its files, return the starter."""
        if model and model.folder and (folder := folder_of(workspace, model, kind)).is_dir():
            return cls(model.architecture, ModelFolder(folder).trial().path, kind, model.id)
        return cls(DEFAULT_MODEL, STARTERS / kind, kind)

    def predict(self, samples: Sequence[Sample]) -> list[Proposal]:
        return predict_samples(get_architecture(self.architecture).load(self.folder, self.kind), samples)


@dataclass(frozen=True)
class Incumbent:
    model: Contender
    stand_in: Contender  # for where it has seen the labels: the dataset's inherited model, or the starter
    seen: frozenset[int] = frozenset()  # the frames that it was trained on, with the labels that they have now

    @classmethod
    def of(cls, workspace: Workspace, session: Session, dataset: Dataset, architecture: str) -> Self:
        """Return the model that a new one of this architecture would replace."""
        model = newest_model(session, dataset, architecture) or current_model(session, dataset)
        revised = select(Revision.frame_id).where(Revision.dataset_id == dataset.id)
        if (seen := ModelFolder(folder_of(workspace, model, dataset.kind)).training_ids()) is None:
            seen = set(session.scalars(revised.where(Revision.id <= model.last_revision_id)))
        if seen:
            seen -= set(session.scalars(revised.where(Revision.id > model.last_revision_id)))
        stand_in = Contender.of(workspace, base_model(session, dataset), dataset.kind)
        return cls(Contender.of(workspace, model, dataset.kind), stand_in, frozenset(seen))


def decide_promotion(
    new: Contender, result: TrainResult, incumbent: Incumbent
) -> tuple[ModelStatus, Comparison | None]:
    """Compare a new model with the incumbent. Without validation samples it is promoted uncompared."""
    if not result.validation:
        return ModelStatus.PROMOTED, None
    method = ComparisonMethod.CROSS_VALIDATED if result.is_cross_validated else ComparisonMethod.HELD_OUT
    unseen = [i for i, sample in enumerate(result.validation) if sample.time not in incumbent.seen]
    if len(unseen) >= FEWEST_FRAMES:
        samples, proposals = [result.validation[i] for i in unseen], [result.proposals[i] for i in unseen]
        return _compare(new, proposals, incumbent.model, samples, method)
    status, comparison = _compare(new, result.proposals, incumbent.stand_in, result.validation, method)
    if status == ModelStatus.REJECTED or incumbent.model == incumbent.stand_in:
        return status, comparison
    # A training that was cut short may beat the stand-in. It fits the labels less well than the incumbent, though.
    proposals = new.predict(result.validation)
    on_learned = _compare(new, proposals, incumbent.model, result.validation, ComparisonMethod.LEARNED)
    return on_learned if on_learned[0] == ModelStatus.REJECTED else (status, comparison)


def _compare(
    new: Contender, proposals: Sequence[Proposal], old: Contender, samples: Sequence[Sample], method: ComparisonMethod
) -> tuple[ModelStatus, Comparison]:
    old_proposals = old.predict(samples)
    new_costs, correct = _score(samples, proposals, sizes=old_proposals)
    old_costs, old_correct = _score(samples, old_proposals, sizes=old_proposals)
    if new.architecture != old.architecture:
        is_good_enough = fmean(new_costs) <= fmean(old_costs) + _NEW_ARCHITECTURE_MARGIN
    elif method == ComparisonMethod.LEARNED:
        is_good_enough = fmean(new_costs) <= fmean(old_costs) + _LEARNED_MARGIN
    else:
        is_good_enough = is_no_worse(new_costs, old_costs, method == ComparisonMethod.CROSS_VALIDATED)
    both_fail = is_good_enough and has_learned_nothing(new_costs, old_costs)
    comparison = Comparison(
        labels=len(new_costs),
        correct=correct,
        error=round(100 * fmean(new_costs), 1),
        incumbent_id=old.model_id,
        incumbent_correct=old_correct,
        incumbent_error=round(100 * fmean(old_costs), 1),
        method=method,
        both_fail=both_fail,
    )
    return ModelStatus.PROMOTED if is_good_enough and not both_fail else ModelStatus.REJECTED, comparison


def _score(
    samples: Sequence[Sample], proposals: Sequence[Proposal], sizes: Sequence[Proposal]
) -> tuple[list[float], int]:
    """Return each eye's cost, and how many eyes are correct. `sizes` serve where a label has no size."""
    all_costs: list[float] = []
    correct = 0
    for sample, predicted, size in zip(samples, map(pupils_of, proposals), map(pupils_of, sizes), strict=True):
        all_costs += costs(sample.pupils, predicted, sample.accepted, size)
        correct += sum(are_right(sample.pupils, predicted).values())
    return all_costs, correct
