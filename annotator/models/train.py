"""Trains on a dataset's labels, and keeps the result."""

import math
import shutil
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from annotator.db.datasets import read_frames
from annotator.db.tables import Dataset, Model, ModelOrigin, Revision
from annotator.errors import UserError
from annotator.label import UNTOUCHED, Label, LabelledFrame
from annotator.models.activation import activate, choose_architecture
from annotator.models.architectures import get_architecture
from annotator.models.history import new_model, sync_model
from annotator.models.promotion import Incumbent, decide_promotion
from annotator.progress import Progress
from annotator.wording import counted
from annotator.workspace import Workspace
from ml.config import NothingToLearnError, TrainConfig, UnreadableFrameError
from ml.data.samples import Sample
from ml.pupil import Array, Eye
from ml.recipes.calibrated import train_and_calibrate

_CLOSING_SECONDS = 2.5  # kept back from a time limit, to write the model and exit
_COMPARING_SECONDS = 0.004  # kept back for each sample, to compare two models on a share of them
_MOST_TIMED_SAMPLES = 1000  # beyond which that share stops growing
_LEAST_TRAINING_SECONDS = 10


@dataclass(frozen=True)
class Training:
    model: Model
    unreadable: list[str]  # the titles of the frames that it went without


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
) -> Training:
    """Train a model, which takes over if promoted and of the chosen architecture. `choose` makes it the chosen one."""
    started = time.monotonic()
    architecture = get_architecture(name)
    unreadable: dict[int, LabelledFrame] = {}

    def read(frame: LabelledFrame) -> Array:
        try:
            return workspace.frames.grey(frame.digest, frame.index)
        except UserError as error:
            unreadable[frame.id] = frame
            raise UnreadableFrameError(f"{frame.title}: {error}") from error

    with workspace.database.reading() as session:
        revision_id = last_revision_id(session, dataset)
        incumbent = Incumbent.of(workspace, session, dataset, name)
        samples = [
            sample_of(partial(read, frame), frame.labels, frame.subject, frame.id)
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
        if isinstance(error, NothingToLearnError) and unreadable:
            first = next(iter(unreadable.values())).title
            cause = f"the stored images of {counted(len(unreadable), 'labelled frame')} are missing or damaged"
            raise UserError(f"{name} cannot be trained: {cause}, such as {first}. Import them again.") from error
        if isinstance(error, NothingToLearnError | UnreadableFrameError):
            raise UserError(f"{name} cannot be trained on {dataset.name!r}: {error}") from error
        raise
    model.label_count -= sum(len(frame.labels) for frame in unreadable.values())
    model.seconds = time.monotonic() - started
    with workspace.database.writing() as session:
        session.add(model)
        if choose:
            choose_architecture(session, dataset, name)
        activate(session, dataset)
    return Training(model, sorted(frame.title for frame in unreadable.values()))


def sample_of(read: Callable[[], Array], labels: Mapping[Eye, Label], subject: str | None, frame_id: int) -> Sample:
    accepted = frozenset(eye for eye, label in labels.items() if label.source in UNTOUCHED)
    return Sample(read, {eye: label.pupil for eye, label in labels.items()}, subject, frame_id, accepted)
