"""Sets apart the frames that a model has learned from, under whatever name and in whatever file they are now."""

import posixpath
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
from annotator.media.paths import is_video
from annotator.media.regions import crop_of
from annotator.models.learned import image_mark
from annotator.progress import Progress
from annotator.workspace import Workspace
from ml.pupil import Array
from ml.quality.copies import is_copy, is_other_cut
from ml.quality.duplicates import DUPLICATE, nearest
from ml.quality.embedding import embedding

_NEIGHBOURS = 4  # of a frame, among which its original is looked for


@dataclass(frozen=True)
class Unseen:
    frames: list[LabelledFrame]
    known_subjects: set[str]  # of which the model has learned other frames
    known_paths: set[str]  # of the dataset's files of which it has

    def is_of_known_subject(self, frame: LabelledFrame) -> bool:
        """Tell whether the model has learned other frames of its subject, or of its recording."""
        return frame.subject in self.known_subjects or frame.path in self.known_paths


class _Image(NamedTuple):
    frame_id: int
    digest: str
    page: int  # of its stored file
    subject: str | None
    path: str
    number: int  # its index in a video or a multi-page file


def unseen_among(
    workspace: Workspace, dataset: Dataset, frames: Sequence[LabelledFrame], marks: set[str], progress: Progress
) -> Unseen:
    """Return the frames that have none of the `marks`, and are no copy of a frame of the workspace that has one."""
    if not marks:
        return Unseen(list(frames), set(), set())
    with workspace.database.reading() as session:
        of_its_kind = [each for each in all_datasets(session) if each.kind == dataset.kind]
        by_dataset = {each: _learned_in(session, each, marks) for each in of_its_kind}
    datasets = [each for each, images in by_dataset.items() if images or each.id == dataset.id]
    learned = [image for images in by_dataset.values() for image in images]
    seen = {image.frame_id for image in learned}
    others = [_image_of(frame) for frame in frames if frame.id not in seen]
    if learned and others:
        embeddings = _embeddings(workspace, datasets, [*learned, *others], progress)
        learned += _copies(workspace, learned, others, embeddings, progress)
        learned += _other_cuts(workspace, learned, others)
        seen = {image.frame_id for image in learned}
    paths = {frame.path for frame in frames if frame.id in seen}
    subjects = {image.subject for image in learned if image.subject}
    return Unseen([frame for frame in frames if frame.id not in seen], subjects, paths)


def _image_of(frame: LabelledFrame) -> _Image:
    page = frame.index if frame.time is None else 0
    return _Image(frame.id, frame.digest, page, frame.subject, frame.path, frame.index)


def _learned_in(session: Session, dataset: Dataset, marks: set[str]) -> list[_Image]:
    earlier_digests = defaultdict(list)  # of a file from which an erasure has taken pages
    for before, after in erased_in(session, dataset).rewritten.items():
        earlier_digests[after].append(before)
    query = select(Frame.id, Frame.digest, STORED_PAGE, Subject.name, Frame.path, Frame.index).outerjoin(Subject)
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


def _other_cuts(workspace: Workspace, learned: Sequence[_Image], others: Sequence[_Image]) -> list[_Image]:
    """Return those of the `others` that show a learned frame of a video, whole where that was cut or cut otherwise."""
    by_moment = defaultdict(list)
    for original in learned:
        if is_video(original.path):
            by_moment[posixpath.basename(original.path), original.number].append(original)
    found = []
    for image in others:
        originals = by_moment.get((posixpath.basename(image.path), image.number), ())
        cut_otherwise = (original for original in originals if crop_of(original.path) != crop_of(image.path))
        with suppress(UserError):
            if any(_share_pixels(workspace, image, original) for original in cut_otherwise):
                found.append(image)
    return found


def _share_pixels(workspace: Workspace, *images: _Image) -> bool:
    first, second = (_grey(workspace, image) for image in images)
    corners = [crop[:2] if (crop := crop_of(image.path)) else (0, 0) for image in images]
    dx, dy = np.subtract(corners[1], corners[0]).tolist()
    return is_other_cut(first, second, dx, dy)


def _grey(workspace: Workspace, image: _Image) -> Array:
    return workspace.frames.grey(image.digest, image.page)
