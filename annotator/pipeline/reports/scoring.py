"""A model's out-of-fold table, scored against the snapshot: as a whole, and split in several ways."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from annotator.formats.table import read_table
from annotator.label import UNTOUCHED, LabelledFrame
from annotator.media.store import digest_of
from annotator.pipeline.folds import Folds
from annotator.pipeline.reports.summary import Run, Scores
from ml.metrics.bootstrap import intervals, sketch
from ml.metrics.scores import Eyes, FrameScore, relative_errors, summarise, sums
from ml.pupil import Eye, Kind, State

_KEY_LENGTH = 3  # hex digits


@dataclass(frozen=True, slots=True)
class ScoredFrame:
    frame: LabelledFrame
    subject: str
    predictions: Eyes
    confidence: float
    score: FrameScore

    @property
    def error(self) -> float:
        """The worst centre's error, in diameters; on a face, in half the distance between the eyes."""
        return max(relative_errors(self.frame.pupils, self.predictions).values(), default=0)

    @property
    def wrong_state(self) -> tuple[State, State | None] | None:
        """The first labelled state that was missed, and what was predicted for it."""
        return next((pair for pair in self.score.states if pair[0] != pair[1]), None)


def read_scored(path: Path, frames: Sequence[LabelledFrame], kind: Kind, folds: Folds) -> list[ScoredFrame]:
    """Score each labelled frame by the table of predictions."""
    table, scored = read_table(path), []
    for frame in frames:
        if frame.labels:
            rows = table.get((frame.path, frame.index), {})
            pupils = {eye if kind == Kind.FACE else Eye.ONLY: row.label.pupil for eye, row in rows.items()}
            confidence = min((row.confidence or 0 for row in rows.values()), default=0)
            score = FrameScore.of(frame.pupils, pupils)
            scored.append(ScoredFrame(frame, folds.group_of(frame), pupils, confidence, score))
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


def run_of(frames: Sequence[ScoredFrame], first_frames: Mapping[str, LabelledFrame]) -> Run:
    """Sum up a model's scores. Each subject's first frame, labelled or not, identifies it from version to version."""
    corrected = []
    for scored in frames:
        labels = scored.frame.labels
        if kept := {eye: label.pupil for eye, label in labels.items() if label.source not in UNTOUCHED}:
            is_whole = len(kept) == len(labels)
            corrected.append(scored if is_whole else replace(scored, score=FrameScore.of(kept, scored.predictions)))
    has_accepted = any(label.source in UNTOUCHED for scored in frames for label in scored.frame.labels.values())
    # Keys go into git, where a name's hash would give way to guessing. An image cannot be guessed.
    keys = {subject: digest_of(f"{frame.digest} {frame.index}".encode()) for subject, frame in first_frames.items()}
    buckets = _scores_by(frames, lambda scored: keys[scored.subject][:_KEY_LENGTH])
    return Run(
        overall=scores_of(frames),
        corrected=scores_of(corrected, states_in(frames)) if has_accepted else None,
        sums={key: sums(scores).round(4).tolist() for key, scores in buckets.items()},
        errors={key: errors.round(5).tolist() for key, scores in buckets.items() if len(errors := sketch(scores))},
    )


def group_by(frames: Iterable[ScoredFrame], key: Callable[[ScoredFrame], str]) -> dict[str, list[ScoredFrame]]:
    return {name: list(group) for name, group in groupby(sorted(frames, key=key), key)}


def _scores_by(frames: Iterable[ScoredFrame], key: Callable[[ScoredFrame], str]) -> dict[str, list[FrameScore]]:
    return {name: [scored.score for scored in group] for name, group in group_by(frames, key).items()}
