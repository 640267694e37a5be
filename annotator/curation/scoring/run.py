"""Scores a model or a table against a dataset's labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from pathlib import Path

from pydantic import BaseModel

from annotator.curation.scoring.models import OpenModel
from annotator.curation.scoring.tables import read_predictions
from annotator.curation.scoring.unseen import unseen_among
from annotator.db.datasets import read_frames
from annotator.db.tables import Dataset
from annotator.errors import UserError
from annotator.label import LabelledFrame
from annotator.models.labelled_regions import rigs_of
from annotator.pipeline.reports.scoring import (
    ScoredFrame,
    count_accepted,
    group_by,
    scores_of,
    scores_without_accepted,
    states_in,
)
from annotator.pipeline.reports.summary import Scores
from annotator.progress import Progress
from annotator.runtime import core_count
from annotator.wording import counted
from annotator.workspace import Workspace
from ml.inference.prediction import Proposer
from ml.inference.rigs import Rig, propose_stream
from ml.pupil import Array


class ScoreSummary(BaseModel):
    """What `annotator score --json` prints. Its counts are of labels, unless their names say otherwise."""

    dataset: str
    model: str | None = None
    predictions: str | None = None  # the table, in place of a model
    labels: int  # that were scored
    accepted: int  # of them, untouched from a model
    of_known_subjects: int = 0  # of them, whose subject the model has learned from in other frames
    unanswered: int = 0  # of them, for which the table has no row
    unknown_rows: int = 0  # of the table, whose image the dataset does not have
    learned: int = 0  # that were left out, since the model has learned from their frames
    unreadable_frames: list[str] = []  # that were left out
    overall: Scores
    without_accepted: Scores | None  # None if none was accepted
    new_subjects: Scores | None = None  # of which the model has learned no frame; None without `of_known_subjects`
    subjects: dict[str, Scores]


@dataclass(frozen=True)
class Scoring:
    summary: ScoreSummary
    frames: list[ScoredFrame]


def score_model(workspace: Workspace, dataset: Dataset, model: OpenModel, progress: Progress) -> Scoring:
    """Score the model on the labelled frames that it has not learned from."""
    if model.learned is None:
        raise UserError(
            f"Nothing says which frames {model.title} has learned from, so a score might flatter it. It is, or was "
            "started from, a model that an earlier release wrote. Export that one again, or train it anew."
        )
    all_frames = _all_frames(workspace, dataset)
    labelled = [frame for frame in all_frames if frame.labels]
    unseen = unseen_among(workspace, dataset, labelled, model.learned, progress)
    if not unseen.frames:
        raise UserError(
            f"There is nothing to score {model.title} on: it has learned from every one of the "
            f"{counted(len(labelled), 'labelled frame')} of {dataset.name}. Label or import others, or score an "
            "earlier model or the one named starter. To cross-validate, make a version or run `dvc repro`."
        )
    unreadable: list[str] = []
    frames = list(_predicted(workspace, model.proposer, unseen.frames, all_frames, unreadable, progress))
    if not frames:
        cause = f"their stored images are missing or damaged, such as that of {unreadable[0]}"
        raise UserError(f"No labelled frame of {dataset.name} can be scored: {cause}. Import them again.")
    summary = _summarise(dataset, frames)
    summary.model, summary.unreadable_frames = model.title, unreadable
    summary.learned = _count_labels(labelled) - _count_labels(unseen.frames)
    if of_known_subjects := [scored.frame for scored in frames if unseen.is_of_known_subject(scored.frame)]:
        of_new_subjects = [
            scored for scored in frames if scored.subject and not unseen.is_of_known_subject(scored.frame)
        ]
        summary.of_known_subjects = _count_labels(of_known_subjects)
        summary.new_subjects = scores_of(of_new_subjects, states_in(frames))
    return Scoring(summary, frames)


def score_table(workspace: Workspace, dataset: Dataset, path: Path) -> Scoring:
    """Score a table of predictions on every labelled frame. One that it has no row for is a miss."""
    all_frames = _all_frames(workspace, dataset)
    table = read_predictions(path, all_frames, dataset.label_kind)
    labelled = (frame for frame in all_frames if frame.labels)
    frames = [
        ScoredFrame.of(frame, frame.subject or "", table.proposals.get(frame.id, {}), dataset.kind)
        for frame in labelled
    ]
    summary = _summarise(dataset, frames)
    for scores in filter(None, (summary.overall, summary.without_accepted, *summary.subjects.values())):
        _drop_metrics(scores, table.unsupported)
    summary.predictions, summary.unknown_rows = str(path), table.unknown_rows
    summary.unanswered = sum(eye not in scored.predictions for scored in frames for eye in scored.frame.labels)
    return Scoring(summary, frames)


def grey_of(workspace: Workspace, frame: LabelledFrame) -> Array:
    return workspace.frames.grey(frame.digest, frame.index)


def _all_frames(workspace: Workspace, dataset: Dataset) -> list[LabelledFrame]:
    with workspace.database.reading() as session:
        frames = list(read_frames(session, dataset))
    if not any(frame.labels for frame in frames):
        raise UserError(f"{dataset.name} has no labels to score against. Label or import some first.")
    return frames


def _predicted(
    workspace: Workspace,
    model: Proposer,
    frames: Sequence[LabelledFrame],
    all_frames: Sequence[LabelledFrame],
    unreadable: list[str],
    progress: Progress,
) -> Iterator[ScoredFrame]:
    """Predict the frames in their regions, with no help from any label. Add those that fail to `unreadable`."""
    grey = partial(grey_of, workspace)
    rigs = rigs_of(model, all_frames, grey)

    def readable() -> Iterator[tuple[LabelledFrame, tuple[Array, Rig]]]:
        for done, frame in enumerate(frames):
            progress("Predicting", done / len(frames))
            try:
                yield frame, (grey(frame), rigs[frame.id])
            except UserError:
                unreadable.append(frame.title)

    for (frame, _), proposal in propose_stream(model, readable(), itemgetter(1), core_count()):
        yield ScoredFrame.of(frame, frame.subject or "", proposal, model.kind)


def _summarise(dataset: Dataset, frames: Sequence[ScoredFrame]) -> ScoreSummary:
    labelled, all_states = [scored.frame for scored in frames], states_in(frames)
    by_subject = group_by(frames, lambda scored: scored.subject)
    return ScoreSummary(
        dataset=dataset.name,
        labels=_count_labels(labelled),
        accepted=count_accepted(labelled),
        overall=scores_of(frames),
        without_accepted=scores_without_accepted(frames),
        subjects={subject: scores_of(own, all_states) for subject, own in by_subject.items() if subject},
    )


def _drop_metrics(scores: Scores, metrics: set[str]) -> None:
    for metric in metrics:
        scores.values.pop(metric, None)
        scores.intervals.pop(metric, None)
    if "state" in metrics:
        scores.recalls.clear()


def _count_labels(frames: Sequence[LabelledFrame]) -> int:
    return sum(len(frame.labels) for frame in frames)
