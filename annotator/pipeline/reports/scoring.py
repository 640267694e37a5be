"""Predictions, scored against the labels: as a whole, and split in several ways."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Self

from annotator.formats.table import read_table
from annotator.label import UNTOUCHED, LabelledFrame
from annotator.media.store import digest_of
from annotator.pipeline.folds import Folds
from annotator.pipeline.reports.summary import Run, Scores
from ml.geometry.regions import label_kind
from ml.inference.prediction import Proposal, pupils_of
from ml.metrics.bootstrap import intervals, sketches
from ml.metrics.scores import Eyes, FrameScore, relative_errors, summarise, sums
from ml.pupil import Eye, Kind, Prediction, State

_KEY_LENGTH = 3  # hex digits


@dataclass(frozen=True, slots=True)
class ScoredFrame:
    frame: LabelledFrame
    subject: str
    predictions: Eyes
    confidence: float
    score: FrameScore
    on_face: bool

    @classmethod
    def of(cls, frame: LabelledFrame, subject: str, proposal: Proposal, kind: Kind) -> Self:
        pupils, on_face = pupils_of(proposal), kind == Kind.FACE
        confidence = min((prediction.confidence or 0 for prediction in proposal.values()), default=0)
        return cls(frame, subject, pupils, confidence, FrameScore.of(frame.pupils, pupils, on_face), on_face)

    @property
    def error(self) -> float:
        """The worst centre's error, as `relative_errors` gives it. Bare centres all get one size, to rank by pixels."""
        return max(relative_errors(self.frame.pupils, self.predictions, {}, self.on_face).values(), default=0)

    @property
    def wrong_state(self) -> tuple[State, State | None] | None:
        """The first labelled state that was missed, and what was predicted for it."""
        return next((pair for pair in self.score.states if pair[0] != pair[1]), None)


def read_scored(path: Path, frames: Sequence[LabelledFrame], kind: Kind, folds: Folds) -> list[ScoredFrame]:
    """Score each labelled frame by the pipeline's table of predictions."""
    table, scored = read_table(path), []
    for frame in frames:
        if frame.labels:
            rows = table.get((frame.path, frame.index), {})
            has_two_eyes = label_kind(kind, frame.regions) == Kind.FACE
            proposal = {
                eye if has_two_eyes else Eye.ONLY: Prediction(row.label.pupil, row.confidence)
                for eye, row in rows.items()
            }
            scored.append(ScoredFrame.of(frame, folds.group_of(frame), proposal, kind))
    return scored


def states_in(frames: Iterable[ScoredFrame]) -> Counter[State]:
    return Counter(labelled for scored in frames for labelled, _ in scored.score.states)


def scores_of(frames: Sequence[ScoredFrame], all_states: Collection[State] = ()) -> Scores:
    """Score the frames. If they lack one of `all_states`, give each recall, since their mean would not compare."""
    subjects = list(_scores_by(frames, lambda scored: scored.subject).values())
    bounds = intervals(subjects) if len(subjects) > 1 else {}
    rounded = {metric: (round(low, 3), round(high, 3)) for metric, (low, high) in bounds.items() if math.isfinite(low)}
    scores = Scores(values=summarise([scored.score for scored in frames]), intervals=rounded)
    if (totals := states_in(frames)) and totals.keys() < set(all_states):
        hits = Counter(labelled for scored in frames for labelled, called in scored.score.states if labelled == called)
        scores.recalls = {state: round(100 * hits[state] / totals[state], 3) for state in State if state in totals}
        del scores.values["state"]
        scores.intervals.pop("state", None)
    return scores


def count_accepted(frames: Iterable[LabelledFrame]) -> int:
    return sum(label.source in UNTOUCHED for frame in frames for label in frame.labels.values())


def scores_without_accepted(frames: Sequence[ScoredFrame]) -> Scores | None:
    """Score only the labels that are not some model's own predictions. Return None if none was accepted."""
    if not count_accepted(scored.frame for scored in frames):
        return None
    corrected = []
    for scored in frames:
        labels = scored.frame.labels
        if kept := {eye: label.pupil for eye, label in labels.items() if label.source not in UNTOUCHED}:
            is_whole = len(kept) == len(labels)
            corrected.append(scored if is_whole else replace(scored, score=FrameScore.of(kept, scored.predictions)))
    return scores_of(corrected, states_in(frames))


def run_of(frames: Sequence[ScoredFrame], first_frames: Mapping[str, LabelledFrame]) -> Run:
    """Sum up a model's scores. Each subject's first frame, labelled or not, identifies it from version to version."""
    # Keys go into git, where a name's hash would give way to guessing. An image cannot be guessed.
    keys = {subject: digest_of(f"{frame.digest} {frame.index}".encode()) for subject, frame in first_frames.items()}
    buckets = _scores_by(frames, lambda scored: keys[scored.subject][:_KEY_LENGTH])
    return Run(
        overall=scores_of(frames),
        corrected=scores_without_accepted(frames),
        sums={key: sums(scores).round(4).tolist() for key, scores in buckets.items()},
        sketches={
            metric: {key: errors.round(3).tolist() for key, errors in by_key.items()}
            for metric, by_key in sketches(buckets).items()
        },
    )


def group_by(frames: Iterable[ScoredFrame], key: Callable[[ScoredFrame], str]) -> dict[str, list[ScoredFrame]]:
    return {name: list(group) for name, group in groupby(sorted(frames, key=key), key)}


def _scores_by(frames: Iterable[ScoredFrame], key: Callable[[ScoredFrame], str]) -> dict[str, list[FrameScore]]:
    return {name: [scored.score for scored in group] for name, group in group_by(frames, key).items()}
