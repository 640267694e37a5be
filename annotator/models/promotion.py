"""The gate: whether a new model takes over from the present one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.tables import Dataset, Revision
from annotator.models.history import current_model, folder_of, get_architecture, newest_model
from annotator.wording import counted
from annotator.workspace import Workspace
from ml.config import STARTERS
from ml.data.samples import Sample
from ml.inference.prediction import pupils_of
from ml.metrics.matching import are_right, costs
from ml.metrics.scores import Eyes
from ml.models.registry import DEFAULT_MODEL
from ml.pupil import Kind
from ml.recipes.calibrated import predict_samples, trial_of
from ml.recipes.promotion import is_no_worse

# In mean cost: the first model of a sort that the owner asked for need only be in sight of the present one.
_READY = 0.1


@dataclass(frozen=True)
class Incumbent:
    architecture: str
    folder: Path
    title: str
    seen: frozenset[int] = frozenset()  # the frames it was trained on

    @classmethod
    def of(cls, workspace: Workspace, session: Session, dataset: Dataset, architecture: str) -> Self:
        """The model that a new one of this sort would replace."""
        model = newest_model(session, dataset, architecture) or current_model(session, dataset)
        folder, seen = trial_of(folder_of(workspace, model, dataset.kind))
        if seen is None:
            older = Revision.dataset_id == dataset.id, Revision.id <= model.last_revision_id
            seen = set(session.scalars(select(Revision.frame_id).where(*older)))
        return cls(model.architecture, folder, f"model {model.id}" if model.folder else "the starter", frozenset(seen))


def judge(
    architecture: str, folder: Path, kind: Kind, incumbent: Incumbent, tried: Sequence[Sample]
) -> tuple[bool, str]:
    """Whether the model in a folder passes, and why. `tried` are samples that it had not seen at its trial."""
    if not tried:
        return True, "Too few labels to compare on."
    unseen = [sample for sample in tried if sample.time not in incumbent.seen]
    if not unseen or not incumbent.folder.is_dir():
        incumbent, unseen = Incumbent(DEFAULT_MODEL, STARTERS / kind, "the starter"), list(tried)
    own_predictions, incumbent_predictions = (
        list(map(pupils_of, predict_samples(get_architecture(name).load(place, kind), unseen)))
        for name, place in ((architecture, trial_of(folder)[0]), (incumbent.architecture, incumbent.folder))
    )
    (own, right), (other, incumbent_right) = (
        _results(unseen, found, incumbent_predictions) for found in (own_predictions, incumbent_predictions)
    )
    passed = (
        is_no_worse(own, other) if architecture == incumbent.architecture else np.mean(own) <= np.mean(other) + _READY
    )
    error, incumbent_error = (round(100 * float(np.mean(each)), 1) for each in (own, other))
    close = ", which is close enough" if passed and error > incumbent_error else ""
    return bool(passed), (
        f"On {counted(len(own), 'unseen label')} it has {right} right, against {incumbent_right} for "
        f"{incumbent.title}. Their errors are {error} and {incumbent_error} of 100{close}."
    )


def _results(samples: Sequence[Sample], found: Sequence[Eyes], sizes: Sequence[Eyes]) -> tuple[list[float], int]:
    """Each eye's cost, and how many are right."""
    each, right = [], 0
    for sample, guesses, sized in zip(samples, found, sizes, strict=True):
        each += costs(sample.pupils, guesses, sample.accepted, sized)
        right += sum(are_right(sample.pupils, guesses).values())
    return each, right
