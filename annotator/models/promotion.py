"""Decides whether a new model takes over from the incumbent."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Self

from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.tables import Comparison, Dataset, ModelStatus, Revision
from annotator.models.architectures import get_architecture
from annotator.models.history import current_model, folder_of, newest_model
from annotator.workspace import Workspace
from ml.config import STARTERS
from ml.data.samples import Sample
from ml.inference.model_folder import ModelFolder
from ml.inference.prediction import pupils_of
from ml.metrics.matching import are_right, costs
from ml.metrics.scores import Eyes
from ml.models.registry import DEFAULT_MODEL
from ml.pupil import Kind
from ml.recipes.calibrated import predict_samples
from ml.recipes.promotion import is_no_worse

# In mean cost: how much worse than the incumbent the first model of a newly chosen architecture may be.
_NEW_ARCHITECTURE_MARGIN = 0.1


@dataclass(frozen=True)
class Incumbent:
    architecture: str
    folder: Path
    model_id: int | None = None  # None for the starter
    seen: frozenset[int] = frozenset()  # the frames that it was trained on

    @classmethod
    def of(cls, workspace: Workspace, session: Session, dataset: Dataset, architecture: str) -> Self:
        """Return the model that a new one of this architecture would replace."""
        model = newest_model(session, dataset, architecture) or current_model(session, dataset)
        folder = ModelFolder(folder_of(workspace, model, dataset.kind))
        if (seen := folder.training_ids()) is None:
            older = Revision.dataset_id == dataset.id, Revision.id <= model.last_revision_id
            seen = set(session.scalars(select(Revision.frame_id).where(*older)))
        return cls(model.architecture, folder.trial().path, model.id if model.folder else None, frozenset(seen))


def decide_promotion(
    architecture: str, folder: Path, kind: Kind, incumbent: Incumbent, validation: Sequence[Sample]
) -> tuple[ModelStatus, Comparison | None]:
    """Compare the model in a folder with the incumbent. Without validation samples it is promoted uncompared."""
    if not validation:
        return ModelStatus.PROMOTED, None
    unseen = [sample for sample in validation if sample.time not in incumbent.seen]
    if not unseen or not incumbent.folder.is_dir():
        incumbent = Incumbent(DEFAULT_MODEL, STARTERS / kind)
        unseen = list(validation)
    predictions = _predict(architecture, ModelFolder(folder).trial().path, kind, unseen)
    incumbent_predictions = _predict(incumbent.architecture, incumbent.folder, kind, unseen)
    new_costs, correct = _score(unseen, predictions, sizes=incumbent_predictions)
    incumbent_costs, incumbent_correct = _score(unseen, incumbent_predictions, sizes=incumbent_predictions)
    if architecture == incumbent.architecture:
        is_promoted = is_no_worse(new_costs, incumbent_costs)
    else:
        is_promoted = fmean(new_costs) <= fmean(incumbent_costs) + _NEW_ARCHITECTURE_MARGIN
    comparison = Comparison(
        labels=len(new_costs),
        correct=correct,
        error=round(100 * fmean(new_costs), 1),
        incumbent_id=incumbent.model_id,
        incumbent_correct=incumbent_correct,
        incumbent_error=round(100 * fmean(incumbent_costs), 1),
    )
    return ModelStatus.PROMOTED if is_promoted else ModelStatus.REJECTED, comparison


def _predict(architecture: str, folder: Path, kind: Kind, samples: Sequence[Sample]) -> list[Eyes]:
    return list(map(pupils_of, predict_samples(get_architecture(architecture).load(folder, kind), samples)))


def _score(samples: Sequence[Sample], predictions: Sequence[Eyes], sizes: Sequence[Eyes]) -> tuple[list[float], int]:
    """Return each eye's cost, and how many eyes are correct. `sizes` serve where a label has no size."""
    all_costs: list[float] = []
    correct = 0
    for sample, predicted, size in zip(samples, predictions, sizes, strict=True):
        all_costs += costs(sample.pupils, predicted, sample.accepted, size)
        correct += sum(are_right(sample.pupils, predicted).values())
    return all_costs, correct
