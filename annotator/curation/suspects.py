"""Has a model that never saw a label give its own answer, and ranks the labels by how wrong they look."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from sqlalchemy import bindparam, func, select, update

from annotator.curation.quality_scan import embeddings_of
from annotator.db.datasets import read_frames
from annotator.db.frame_summary import update_frames
from annotator.db.labels import stored_proposals
from annotator.db.tables import Dataset, Frame, Revision
from annotator.label import LabelledFrame
from annotator.media.store import digest_of
from annotator.models.history import get_architecture
from annotator.models.proposals import store_predictions
from annotator.pipeline.folds import read_folds
from annotator.progress import Progress
from annotator.workspace import Workspace, results_folder, weights_folder
from ml.config import STARTERS
from ml.inference.prediction import Proposal, predict_stream, pupils_of
from ml.inference.runners import has_gpu
from ml.models.registry import ARCHITECTURES, DEFAULT_MODEL
from ml.parallel import chunks
from ml.pupil import EYES
from ml.quality.duplicates import nearest
from ml.quality.suspects import Case, disagreement, rank
from ml.shapes import Array

_LOOK_ALIKES, _LEAST_LIKENESS = 6, 0.7
_CHANGED_SINCE = select(Revision.id).where(Revision.frame_id == Frame.id, Revision.id > bindparam("newest")).exists()


def rank_suspects(workspace: Workspace, dataset: Dataset, cores: int, progress: Progress) -> str:
    """Returns which models judged."""
    with workspace.database.reading() as session:
        newest = session.scalar(select(func.max(Revision.id))) or 0
        frames = [frame for frame in read_frames(session, dataset) if len(frame.labels) == len(EYES[dataset.kind])]
        judged = dict(session.execute(select(Frame.id, Frame.judged_by).where(Frame.dataset_id == dataset.id)).all())
        embeddings = embeddings_of(session, dataset, [frame.id for frame in frames])
    by_starter, done = 0, 0
    for name, folder, own in _judges(workspace.root, dataset, frames):
        by_starter += len(own) * (folder.parent == STARTERS)
        mark = digest_of(b"".join(path.read_bytes() for path in sorted(folder.glob("*.onnx"))))[:12]
        due = [frame for frame in own if judged[frame.id] != mark]
        done += len(own) - len(due)
        for some in _answers(workspace, dataset, name, folder, due, cores):
            progress("Asking the model about each label", (done := done + len(some)) / len(frames))
            with workspace.database.writing(durable=False) as session:
                labelled = (
                    select(Frame.id).where(Frame.id.in_(some), Frame.labelled).order_by(Frame.id).with_for_update()
                )
                some = {id_: some[id_] for id_ in session.scalars(labelled)}
                store_predictions(session, some, None)
                update_frames(session, [{"frame": id_, "judged_by": mark} for id_ in some])

    progress("Ranking the labels", 0)
    cases = list(_cases(workspace, frames, embeddings))
    rows = [
        {
            "frame": frame.id,
            "newest": newest,
            "reason": doubt.reason,
            "disagreement": disagreement(case.labels, pupils_of(dict(case.guesses))),
            "confidence": min((each.confidence or 0 for each in case.guesses.values()), default=None),
            "suspicion": None if all(label.reviewed for label in frame.labels.values()) else doubt.odds,
        }
        for frame, case, doubt in zip(frames, cases, rank(cases), strict=True)
    ]
    for part in chunks(rows):
        with workspace.database.writing(durable=False) as session:
            session.connection().execute(update(Frame).where(Frame.id == bindparam("frame"), ~_CHANGED_SINCE), part)
    if not frames:
        return "There are no labels to judge."
    if by_starter == len(frames):
        return "The starter judged the labels. After `dvc repro` the folds' models do, which know this data better."
    return "The folds' models judged the labels" + (
        f", and the starter {by_starter:,} of other subjects." if by_starter else "."
    )


def _judges(
    root: Path, dataset: Dataset, frames: Sequence[LabelledFrame]
) -> Iterator[tuple[str, Path, list[LabelledFrame]]]:
    """The model of a frame's fold if there is one, and never the live model, which has learned the labels' faults."""
    names, results = (dataset.architecture, *ARCHITECTURES), results_folder(root, dataset.name)
    # Its predictions are there only while folds and weights belong together.
    name = next((each for each in names if (results / each / "predictions.csv").exists()), None)
    folds, shares = read_folds(root, dataset.name) if name else None, defaultdict(list)
    for frame in frames:
        shares[folds.fold_of(frame) if folds else None].append(frame)
    for fold, own in shares.items():
        folder = weights_folder(root, dataset.name, name, fold) if name and fold is not None else None
        yield (
            (name, folder, own)
            if name and folder and (folder / "habit.json").exists()
            else (DEFAULT_MODEL, STARTERS / dataset.kind, own)
        )


def _answers(
    workspace: Workspace, dataset: Dataset, name: str, folder: Path, frames: Sequence[LabelledFrame], cores: int
) -> Iterator[dict[int, Proposal]]:
    def read(frame: tuple[int, str, int]) -> Array:
        return workspace.frames.grey(*frame[1:])

    if frames:
        model = get_architecture(name).load(folder, dataset.kind, gpu=True)
        after_fork = None if has_gpu() else lambda: None
        items = ((frame.id, frame.digest, frame.index) for frame in frames)
        for some in chunks(predict_stream(model, items, read, cores if len(frames) > 200 else 1, after_fork), 500):
            yield {frame[0]: proposal for frame, proposal in some}


def _cases(workspace: Workspace, frames: Sequence[LabelledFrame], embeddings: Array) -> Iterator[Case]:
    others, similarity = nearest(embeddings, _LOOK_ALIKES, _LEAST_LIKENESS)
    for some in chunks(enumerate(frames)):
        with workspace.database.reading() as session:
            proposals = stored_proposals(session, [frame.id for _, frame in some])
        for place, frame in some:
            alike = [
                pair for pair in zip(others[place].tolist(), similarity[place].tolist(), strict=True) if pair[0] >= 0
            ]
            moment = (frame.path, frame.index) if frame.index or frame.time is not None else None
            yield Case(frame.subject or "", frame.pupils, proposals[frame.id].eyes, frame.width, moment, alike)
