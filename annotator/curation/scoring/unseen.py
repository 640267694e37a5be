"""Sets apart the frames that a model has learned from, under whatever name and in whatever file they are now."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.curation.quality_scan import embeddings_of
from annotator.db.datasets import all_datasets
from annotator.db.erasures import erased_in
from annotator.db.frames import STORED_PAGE
from annotator.db.tables import Dataset, Frame, Subject
from annotator.errors import UserError
from annotator.label import LabelledFrame
from annotator.models.learned import image_mark
from annotator.progress import Progress
from annotator.workspace import Workspace
from ml.pupil import Array
from ml.quality.copies import is_copy
from ml.quality.duplicates import DUPLICATE, nearest
from ml.quality.embedding import embedding

_NEIGHBOURS = 4  # of a frame, among which its original is looked for


@dataclass(frozen=True)
class Unseen:
    frames: list[LabelledFrame]
    known_subjects: set[str]  # of which the model has learned other frames


class _Image(NamedTuple):
    frame_id: int
    digest: str
    page: int
    subject: str | None


def unseen_among(
    workspace: Workspace, dataset: Dataset, frames: Sequence[LabelledFrame], marks: set[str], progress: Progress
) -> Unseen:
    """Return the frames that have none of the `marks`, and are no copy of a frame of the workspace that has one."""
    if not marks:
        return Unseen(list(frames), set())
    with workspace.database.reading() as session:
        of_its_kind = [each for each in all_datasets(session) if each.kind == dataset.kind]
        by_dataset = {each: _learned_in(session, each, marks) for each in of_its_kind}
    datasets = [each for each, images in by_dataset.items() if images or each.id == dataset.id]
    learned = [image for images in by_dataset.values() for image in images]
    seen = {image.frame_id for image in learned}
    others = [_Image(frame.id, frame.digest, frame.index, frame.subject) for frame in frames if frame.id not in seen]
    if learned and others:
        embeddings = _embeddings(workspace, datasets, [*learned, *others], progress)
        learned += _copies(workspace, learned, others, embeddings, progress)
        seen = {image.frame_id for image in learned}
    subjects = {image.subject for image in learned if image.subject}
    return Unseen([frame for frame in frames if frame.id not in seen], subjects)


def _learned_in(session: Session, dataset: Dataset, marks: set[str]) -> list[_Image]:
    earlier_digests = defaultdict(list)  # of a file from which an erasure has taken pages
    for before, after in erased_in(session, dataset).rewritten.items():
        earlier_digests[after].append(before)
    query = select(Frame.id, Frame.digest, STORED_PAGE, Subject.name).outerjoin(Subject)
    images = map(_Image._make, session.execute(query.where(Frame.dataset_id == dataset.id)))
    return [
        image
        for image in images
        if any(image_mark(digest, image.page) in marks for digest in earlier_digests.get(image.digest, [image.digest]))
    ]


def _embeddings(
    workspace: Workspace, datasets: Sequence[Dataset], images: Sequence[_Image], progress: Progress
) -> Array:
    """Return each image's embedding: the quality scan's where that has run, and zeros if it cannot be read."""
    ids = [image.frame_id for image in images]
    with workspace.database.reading() as session:
        embeddings: Array = reduce(np.add, (embeddings_of(session, dataset, ids) for dataset in datasets))
    missing = np.flatnonzero(~embeddings.any(axis=1)).tolist()
    for done, row in enumerate(missing):
        progress("Looking at the frames", done / len(missing))
        with suppress(UserError):
            embeddings[row] = embedding(_grey(workspace, images[row]))
    return embeddings


def _copies(
    workspace: Workspace, learned: Sequence[_Image], others: Sequence[_Image], embeddings: Array, progress: Progress
) -> list[_Image]:
    """Return those of the `others` that are a learned frame saved anew. The `embeddings` are of both, in this order."""
    neighbours, _ = nearest(embeddings, _NEIGHBOURS, DUPLICATE)
    copies = []
    for done, (image, rows) in enumerate(zip(others, neighbours[len(learned) :], strict=True)):
        progress("Looking for copies of the frames that it has learned", done / len(others))
        if originals := [learned[row] for row in rows if 0 <= row < len(learned)]:
            with suppress(UserError):
                pixels = _grey(workspace, image)
                if any(is_copy(pixels, _grey(workspace, original)) for original in originals):
                    copies.append(image)
    return copies


def _grey(workspace: Workspace, image: _Image) -> Array:
    return workspace.frames.grey(image.digest, image.page)
