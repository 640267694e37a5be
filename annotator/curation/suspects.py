"""Compares each label with the prediction of a model that never saw it, and ranks the labels by how wrong they look."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import bindparam, func, select, update

from annotator.curation.quality_scan import embeddings_of
from annotator.db.datasets import read_frames
from annotator.db.frames import lock_frames, update_frames
from annotator.db.labels import stored_proposals
from annotator.db.tables import Dataset, Frame, Revision
from annotator.label import LabelledFrame
from annotator.models.architectures import get_architecture
from annotator.models.proposals import store_predictions
from annotator.pipeline.folds import read_folds
from annotator.progress import Progress
from annotator.workspace import PREDICTIONS, Workspace, results_folder, weights_folder
from ml.config import STARTERS
from ml.inference.model_folder import ModelFolder
from ml.inference.prediction import Proposal, predict_stream, pupils_of
from ml.inference.runners import has_gpu
from ml.models.registry import ARCHITECTURES, DEFAULT_MODEL
from ml.parallel import chunks
from ml.pupil import EYES, Array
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


def rank_suspects(workspace: Workspace, dataset: Dataset, cores: int, progress: Progress) -> SuspectScan:
    with workspace.database.reading() as session:
        newest = session.scalar(select(func.max(Revision.id))) or 0
        frames = [frame for frame in read_frames(session, dataset) if len(frame.labels) == len(EYES[dataset.kind])]
        judged = dict(session.execute(select(Frame.id, Frame.judged_by).where(Frame.dataset_id == dataset.id)).all())
        embeddings = embeddings_of(session, dataset, [frame.id for frame in frames])
    judges, done = _frames_by_judge(workspace.root, dataset, frames), 0
    for (architecture, folder), share in judges.items():
        fingerprint = ModelFolder(folder).fingerprint()
        due = [frame for frame in share if judged[frame.id] != fingerprint]
        done += len(share) - len(due)
        for proposals in _predict(workspace, dataset, (architecture, folder), due, cores) if due else ():
            done += len(proposals)
            progress("Asking the model about each label", done / len(frames))
            with workspace.database.writing(durable=False) as session:
                ids = lock_frames(session, proposals, Frame.labelled)
                store_predictions(session, {frame_id: proposals[frame_id] for frame_id in ids}, None)
                update_frames(session, [{"frame": frame_id, "judged_by": fingerprint} for frame_id in ids])
    progress("Ranking the labels", 0)
    cases = list(_cases(workspace, frames, embeddings))
    rows = [
        {
            "frame": frame.id,
            "newest": newest,
            "reason": suspicion.reason,
            "disagreement": disagreement(case.labels, pupils_of(dict(case.predictions))),
            "confidence": min((prediction.confidence or 0 for prediction in case.predictions.values()), default=None),
            "suspicion": None if all(label.reviewed for label in frame.labels.values()) else suspicion.odds,
        }
        for frame, case, suspicion in zip(frames, cases, rank(cases), strict=True)
    ]
    for chunk in chunks(rows):
        with workspace.database.writing(durable=False) as session:
            session.connection().execute(_STORE_RANK, chunk)
    return SuspectScan(len(frames), len(judges.get((DEFAULT_MODEL, STARTERS / dataset.kind), ())))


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
    def read(frame: tuple[int, str, int]) -> Array:
        return workspace.frames.grey(*frame[1:])

    model = get_architecture(judge[0]).load(judge[1], dataset.kind, gpu=True)
    after_fork = None if has_gpu() else lambda: None
    items = ((frame.id, frame.digest, frame.index) for frame in frames)
    found = predict_stream(model, items, read, cores if len(frames) > _WORTH_PROCESSES else 1, after_fork)
    return (dict(chunk) for chunk in chunks(((frame[0], proposal) for frame, proposal in found), _CHUNK))


def _cases(workspace: Workspace, frames: Sequence[LabelledFrame], embeddings: Array) -> Iterator[Case]:
    neighbours, similarities = nearest(embeddings, _NEIGHBOURS, _LEAST_SIMILARITY)
    for chunk in chunks(enumerate(frames)):
        with workspace.database.reading() as session:
            proposals = stored_proposals(session, [frame.id for _, frame in chunk])
        for index, frame in chunk:
            pairs = zip(neighbours[index].tolist(), similarities[index].tolist(), strict=True)
            similar = [(other, similarity) for other, similarity in pairs if other >= 0]
            moment = (frame.path, frame.index) if frame.index or frame.time is not None else None
            yield Case(frame.subject or "", frame.pupils, proposals[frame.id].eyes, frame.width, moment, similar)
