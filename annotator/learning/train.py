"""Trains on a dataset's labels and keeps the result."""

import math
import secrets
import shutil
import time
from functools import partial

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from annotator.datasets import read_frames
from annotator.durable import sync
from annotator.errors import UserError
from annotator.learning.choice import choose_architecture, put_to_work
from annotator.learning.examples import Examples, Lesson, train_model
from annotator.learning.models import get_architecture
from annotator.progress import Progress
from annotator.records.tables import Dataset, Model, Revision
from annotator.workspace import Workspace
from ml.course import Course

_SAVING_SECONDS = 2.5  # kept back from a time limit, to write the model and exit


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
    """The model's row is written after its files, so a half-written model is never used.

    Unless told to `choose` it, the model proposes only if it is the dataset's choice, which may change meanwhile.
    """
    started = time.monotonic()
    get_architecture(name)
    with workspace.database.reading() as session:
        newest = last_revision_id(session, dataset)
        examples = Examples(
            Lesson(
                partial(workspace.frames.grey, frame.digest, frame.index),
                {eye: label.pupil for eye, label in frame.labels.items()},
            )
            for frame in read_frames(session, dataset)
            if frame.labels
        )
    if not examples:
        raise UserError(f"The dataset {dataset.name!r} has no labels to train on. Label or import some first.")

    folder = workspace.models / f"{dataset.name}-{name}-{secrets.token_hex(4)}"
    try:
        course = Course(dataset.kind, most_steps, 0, deadline - _SAVING_SECONDS, partial(progress, f"Training {name}"))
        if not (steps := train_model(name, examples, folder, course)):
            raise UserError("The time was up before training began. Allow more --seconds.")
        for path in (*folder.rglob("*"), folder, workspace.models):
            sync(path)
        course.progress(1)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    model = Model(dataset_id=dataset.id, architecture=name, folder=folder.name, label_count=len(examples))
    model.last_revision_id, model.steps, model.seconds = newest, steps, time.monotonic() - started
    with workspace.database.writing() as session:
        session.add(model)
        if choose:
            choose_architecture(session, dataset, name)
        put_to_work(session, dataset)
    return model
