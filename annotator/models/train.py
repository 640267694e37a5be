"""Trains on a dataset's labels, and keeps the result."""

import math
import shutil
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from annotator.db.datasets import read_frames, tally
from annotator.db.tables import Dataset, Model, ModelOrigin, Revision
from annotator.errors import UserError
from annotator.label import UNTOUCHED, LabelledFrame
from annotator.models.activation import activate, choose_architecture
from annotator.models.ancestry import lineage_of, record_ancestors
from annotator.models.architectures import get_architecture
from annotator.models.history import base_model, new_model, sync_model
from annotator.models.inheritance import TrainingStart, training_start
from annotator.models.labelled_regions import samples_in_regions
from annotator.models.learned import learned_by_model, marks_of, record_learned
from annotator.models.promotion import Contender, Incumbent, decide_promotion
from annotator.models.sheet_labels import with_sheets_sampled
from annotator.progress import Progress
from annotator.wording import counted
from annotator.workspace import Workspace
from ml.config import NothingToLearnError, TrainConfig, UnreadableFrameError
from ml.data.samples import Sample
from ml.models.registry import DEFAULT_MODEL
from ml.pupil import Array, Kind
from ml.recipes.calibrated import train_and_calibrate

_CLOSING_SECONDS = 0.6  # kept back from a time limit, to record the model and exit
_LEAST_TRAINING_SECONDS = 8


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
    threads: int = 1,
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
        start = training_start(workspace, session, dataset, name)
        frames = [frame for frame in read_frames(session, dataset, only_labelled=True) if frame.labels]
        if name == DEFAULT_MODEL:  # The others begin from nothing, and need every label.
            frames = with_sheets_sampled(frames, tally(session, dataset).left)
    if not frames:
        raise UserError(f"The dataset {dataset.name!r} has no labels to train on. Label or import some first.")
    inherited = learned_by_model(workspace, start.model) if start.model else set()
    samples = [
        sample
        for frame in frames
        for sample in samples_of(partial(read, frame), frame, dataset.kind, frame.subject, inherited or ())
    ]

    model, folder = new_model(workspace, dataset, name, sum(len(sample.pupils) for sample in samples))
    model.origin, model.last_revision_id = ModelOrigin.TRAINING, revision_id
    report = partial(progress, f"Training {name}")
    deadline -= _CLOSING_SECONDS
    config = TrainConfig(dataset.kind, most_steps, deadline=deadline, progress=report, threads=threads, base=start.fast)
    try:
        result = train_and_calibrate(architecture, samples, folder, config, incumbent.seen, start.paper)
        if not result.steps:
            needed = time.monotonic() - started + _LEAST_TRAINING_SECONDS
            raise UserError(f"The time was up before training began. Allow --seconds {needed:.0f} or more.")
        model.status, model.comparison = decide_promotion(Contender(name, folder, dataset.kind), result, incumbent)
        record_learned(folder, frames, inherited if start.base else ())
        if start.base:
            model.base_id = start.base.id
            record_ancestors(folder, lineage_of(workspace, start.base))
        sync_model(folder)
        report(1)
        model.label_count -= sum(len(frame.labels) for frame in unreadable.values())
        model.steps, model.seconds = result.steps, time.monotonic() - started
        _add_model(workspace, dataset, model, start, choose)
    except BaseException as error:
        shutil.rmtree(folder, ignore_errors=True)
        if isinstance(error, NothingToLearnError) and unreadable:
            first = next(iter(unreadable.values())).title
            cause = f"the stored images of {counted(len(unreadable), 'labelled frame')} are missing or damaged"
            raise UserError(f"{name} cannot be trained: {cause}, such as {first}. Import them again.") from error
        if isinstance(error, NothingToLearnError | UnreadableFrameError):
            raise UserError(f"{name} cannot be trained on {dataset.name!r}: {error}") from error
        raise
    return Training(model, sorted(frame.title for frame in unreadable.values()))


def samples_of(
    read: Callable[[], Array], frame: LabelledFrame, kind: Kind, subject: str | None, inherited: Collection[str] = ()
) -> list[Sample]:
    """Return a frame as a sample of each region. `inherited` marks the frames that the inherited model has learned."""
    accepted = frozenset(eye for eye, label in frame.labels.items() if label.source in UNTOUCHED)
    is_inherited = bool(inherited) and any(mark in inherited for mark in marks_of([frame]))
    return samples_in_regions(Sample(read, frame.pupils, subject, frame.id, accepted, is_inherited), frame, kind)


def _add_model(workspace: Workspace, dataset: Dataset, model: Model, start: TrainingStart, choose: bool) -> None:
    with workspace.database.writing() as session:
        base = base_model(session, dataset)
        if (base and base.id) != (start.model and start.model.id):  # A purge may have deleted it.
            raise UserError(f"The model that {dataset.name} starts from has changed during the training. Train again.")
        session.add(model)
        if choose:
            choose_architecture(session, dataset, model.architecture)
        activate(session, dataset)
