"""Trains on a dataset's labels, and keeps the result."""

import math
import shutil
import time
from collections.abc import Callable, Mapping
from functools import partial

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from annotator.db.datasets import read_frames
from annotator.db.tables import Dataset, Model, ModelOrigin, Revision
from annotator.errors import UserError
from annotator.label import UNTOUCHED, Label
from annotator.models.activation import activate, choose_architecture
from annotator.models.architectures import get_architecture
from annotator.models.history import new_model, sync_model
from annotator.models.promotion import Incumbent, decide_promotion
from annotator.progress import Progress
from annotator.workspace import Workspace
from ml.config import NothingToLearnError, TrainConfig
from ml.data.samples import Sample
from ml.pupil import Array, Eye
from ml.recipes.calibrated import train_and_calibrate

_CLOSING_SECONDS = 2.5  # kept back from a time limit, to write the model and exit
_COMPARING_SECONDS = 0.004  # kept back for each sample, to compare two models on a share of them
_MOST_TIMED_SAMPLES = 1000  # beyond which that share stops growing
_LEAST_TRAINING_SECONDS = 10


def last_revision_id(session: Session, dataset: Dataset) -> int:
    return session.scalar(select(func.max(Revision.id)).where(Revision.dataset_id == dataset.id)) or 0


def train_dataset(
    workspace: Workspace,
    dataset: Dataset,
    name: str,
    most_steps: int,
    progress: Progress,
    deadline: float = math.inf,
    choose: bool = False,
) -> Model:
    """Train a model, which takes over if promoted and of the chosen architecture. `choose` makes it the chosen one."""
    started = time.monotonic()
    architecture = get_architecture(name)
    with workspace.database.reading() as session:
        revision_id = last_revision_id(session, dataset)
        incumbent = Incumbent.of(workspace, session, dataset, name)
        samples = [
            sample_of(partial(workspace.frames.grey, frame.digest, frame.index), frame.labels, frame.subject, frame.id)
            for frame in read_frames(session, dataset)
            if frame.labels
        ]
    if not samples:
        raise UserError(f"The dataset {dataset.name!r} has no labels to train on. Label or import some first.")

    model, folder = new_model(workspace, dataset, name, sum(len(sample.pupils) for sample in samples))
    model.origin = ModelOrigin.TRAINING
    model.last_revision_id = revision_id
    deadline -= _CLOSING_SECONDS + _COMPARING_SECONDS * min(len(samples), _MOST_TIMED_SAMPLES)
    config = TrainConfig(dataset.kind, most_steps, deadline=deadline, progress=partial(progress, f"Training {name}"))
    try:
        model.steps, validation = train_and_calibrate(architecture, samples, folder, config, incumbent.seen)
        if not model.steps:
            needed = time.monotonic() - started + _LEAST_TRAINING_SECONDS
            raise UserError(f"The time was up before training began. Allow --seconds {needed:.0f} or more.")
        model.status, model.comparison = decide_promotion(name, folder, dataset.kind, incumbent, validation)
        sync_model(folder)
        config.progress(1)
    except BaseException as error:
        shutil.rmtree(folder, ignore_errors=True)
        if isinstance(error, NothingToLearnError):
            raise UserError(f"{name} cannot be trained on {dataset.name!r}: {error}") from error
        raise
    model.seconds = time.monotonic() - started
    with workspace.database.writing() as session:
        session.add(model)
        if choose:
            choose_architecture(session, dataset, name)
        activate(session, dataset)
    return model


def sample_of(read: Callable[[], Array], labels: Mapping[Eye, Label], subject: str | None, frame_id: int) -> Sample:
    accepted = frozenset(eye for eye, label in labels.items() if label.source in UNTOUCHED)
    return Sample(read, {eye: label.pupil for eye, label in labels.items()}, subject, frame_id, accepted)
