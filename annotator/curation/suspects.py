"""Compares each label with the prediction of a model that never saw it, and ranks the labels by how wrong they look."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import bindparam, func, select, update

from annotator.curation.quality_scan import embeddings_of
from annotator.db.changes import mark_changed
from annotator.db.datasets import read_frames
from annotator.db.predictions import judged_predictions, store_judged
from annotator.db.tables import Dataset, Frame, Revision
from annotator.errors import UserError
from annotator.label import LabelledFrame, are_all_eyes
from annotator.models.architectures import get_architecture
from annotator.pipeline.folds import read_folds
from annotator.progress import Progress
from annotator.workspace import PREDICTIONS, Workspace, results_folder, weights_folder
from ml.config import STARTERS
from ml.geometry.regions import Regions
from ml.inference.model_folder import ModelFolder
from ml.inference.prediction import BATCH_FRAMES, Proposal
from ml.inference.rigs import Rig, propose
from ml.inference.runners import has_gpu
from ml.models.registry import ARCHITECTURES, DEFAULT_MODEL
from ml.parallel import chunks, in_order
from ml.pupil import Array, Kind
from ml.quality.duplicates import nearest
from ml.quality.suspects import Case, disagreement, rank

_NEIGHBOURS, _LEAST_SIMILARITY = 6, 0.7  # of the frames that a label is compared with
_WORTH_PROCESSES = 200  # frames
_CHUNK = 500  # frames a transaction
_CHANGED_SINCE = select(Revision.id).where(Revision.frame_id == Frame.id, Revision.id > bindparam("newest")).exists()
_STORE_RANK = update(Frame).where(Frame.id == bindparam("frame"), ~_CHANGED_SINCE)

_Judge = tuple[str, Path]  # a model's architecture and folder


@dataclass(frozen=True)
class SuspectScan:
    frames: int
    by_starter: int  # of them; the folds' models judged the rest
    unreadable: list[str]  # the titles of labelled frames that could not be judged


def rank_suspects(workspace: Workspace, dataset: Dataset, cores: int, progress: Progress) -> SuspectScan:
    with workspace.database.reading() as session:
        newest = session.scalar(select(func.max(Revision.id))) or 0
        frames = [frame for frame in read_frames(session, dataset) if are_all_eyes(frame.labels)]
        judged = dict(session.execute(select(Frame.id, Frame.judged_by).where(Frame.dataset_id == dataset.id)).all())
    judges, done, unreadable = _frames_by_judge(workspace.root, dataset, frames), 0, set[int]()
    for (architecture, folder), share in judges.items():
        fingerprint = ModelFolder(folder).fingerprint()
        due = [frame for frame in share if judged[frame.id] != fingerprint]
        done += len(share) - len(due)
        unreadable.update(frame.id for frame in due)  # until each has its prediction
        for proposals in _predict(workspace, dataset, (architecture, folder), due, cores) if due else ():
            unreadable -= proposals.keys()
            done += len(proposals)
            progress("Asking the model about each label", done / len(frames))
            with workspace.database.writing(durable=False) as session:
                store_judged(session, proposals, fingerprint)
    progress("Ranking the labels", 0)
    titles = [frame.title for frame in frames if frame.id in unreadable]
    frames = [frame for frame in frames if frame.id not in unreadable]
    with workspace.database.reading() as session:
        embeddings = embeddings_of(session, dataset, [frame.id for frame in frames])
    cases = list(_cases(workspace, frames, embeddings, dataset.kind == Kind.FACE))
    rows = [
        {
            "frame": frame.id,
            "newest": newest,
            "reason": suspicion.reason,
            "disagreement": disagreement(case),
            "confidence": min((prediction.confidence or 0 for prediction in case.predictions.values()), default=None),
            "suspicion": None if all(label.reviewed for label in frame.labels.values()) else suspicion.odds,
        }
        for frame, case, suspicion in zip(frames, cases, rank(cases), strict=True)
    ]
    for chunk in chunks(rows):
        with workspace.database.writing(durable=False) as session:
            session.connection().execute(_STORE_RANK, chunk)
    with workspace.database.writing(durable=False) as session:
        mark_changed(session, dataset)
    by_starter = judges.get((DEFAULT_MODEL, STARTERS / dataset.kind), [])
    return SuspectScan(len(frames), sum(frame.id not in unreadable for frame in by_starter), titles)


def _frames_by_judge(root: Path, dataset: Dataset, frames: list[LabelledFrame]) -> dict[_Judge, list[LabelledFrame]]:
    """Give each frame its fold's model or else the starter, never the live model, which has learned the faults."""
    starter, results = (DEFAULT_MODEL, STARTERS / dataset.kind), results_folder(root, dataset.name)
    # A model's predictions are there only while its folds and weights belong together.
    evaluated = [name for name in (dataset.architecture, *ARCHITECTURES) if (results / name / PREDICTIONS).exists()]
    if not evaluated:
        return {starter: frames}
    folds, shares = read_folds(root, dataset.name), defaultdict(list)
    folders = {fold: weights_folder(root, dataset.name, evaluated[0], fold) for fold in folds.numbers}
    judges = {fold: (evaluated[0], folder) for fold, folder in folders.items() if ModelFolder(folder).is_trained}
    for frame in frames:
        fold = folds.fold_of(frame)
        shares[starter if fold is None else judges.get(fold, starter)].append(frame)
    return shares


def _predict(
    workspace: Workspace, dataset: Dataset, judge: _Judge, frames: Sequence[LabelledFrame], cores: int
) -> Iterator[dict[int, Proposal]]:
    """Yield predictions by frame, a chunk at a time. A frame that cannot be read has none."""
    model = get_architecture(judge[0]).load(judge[1], dataset.kind, gpu=True)

    def predict(batch: Sequence[tuple[int, str, int, Regions]]) -> dict[int, Proposal]:
        ids = []

        def images() -> Iterator[tuple[Array, Rig]]:
            for frame_id, digest, index, regions in batch:
                with suppress(UserError):
                    image = workspace.frames.grey(digest, index)
                    ids.append(frame_id)
                    yield image, Rig(regions)

        proposals = propose(model, images())
        return dict(zip(ids, proposals, strict=True))

    after_fork = None if has_gpu() else lambda: None
    batches = chunks(((frame.id, frame.digest, frame.index, frame.regions) for frame in frames), BATCH_FRAMES)
    found = in_order(predict, batches, cores if len(frames) > _WORTH_PROCESSES else 1, after_fork)
    return map(dict, chunks((pair for _, proposals in found for pair in proposals.items()), _CHUNK))


def _cases(workspace: Workspace, frames: Sequence[LabelledFrame], embeddings: Array, on_face: bool) -> Iterator[Case]:
    neighbours, similarities = nearest(embeddings, _NEIGHBOURS, _LEAST_SIMILARITY)
    for chunk in chunks(enumerate(frames)):
        with workspace.database.reading() as session:
            predictions = judged_predictions(session, [frame.id for _, frame in chunk])
        for index, frame in chunk:
            pairs = zip(neighbours[index].tolist(), similarities[index].tolist(), strict=True)
            similar = [(other, similarity) for other, similarity in pairs if other >= 0]
            moment = (frame.path, frame.index) if frame.index or frame.time is not None else None
            yield Case(frame.subject or "", frame.pupils, predictions[frame.id], frame.width, moment, similar, on_face)
