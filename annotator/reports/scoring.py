"""A model's out-of-fold table, scored against the snapshot: as a whole, and split in several ways."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from annotator.datasets import LabelledFrame
from annotator.formats.table import read_table
from annotator.frames.store import digest_of
from annotator.label import UNTOUCHED
from annotator.pipeline.folds import Folds
from annotator.reports.summary import Run, Scores
from ml.bootstrap import intervals
from ml.metrics import Eyes, Outcome, relative_errors, summarise, sums
from ml.pupil import Eye, Kind

_HASH_DIGITS = 3


@dataclass(frozen=True, slots=True)
class Scored:
    frame: LabelledFrame
    subject: str
    guesses: Eyes
    outcome: Outcome

    @property
    def error(self) -> float:
        """The worst centre's, in diameters; on a face, in half the distance between the eyes."""
        return max(relative_errors(self.frame.pupils, self.guesses).values(), default=0)

    @property
    def wrong_state(self) -> str:
        wrong = (pair for pair in self.outcome.states if pair[0] != pair[1])
        return next((f"{labelled}, called {guess or 'nothing'}" for labelled, guess in wrong), "")


def read_scored(path: Path, frames: Sequence[LabelledFrame], kind: Kind, folds: Folds) -> list[tuple[Scored, float]]:
    """Each labelled frame, with its prediction's confidence."""
    predictions, found = read_table(path), []
    for frame in frames:
        if frame.labels:
            entries = predictions.get((frame.path, frame.index), {})
            guesses = {eye if kind == Kind.FACE else Eye.ONLY: entry.label.pupil for eye, entry in entries.items()}
            scored = Scored(frame, folds.group_of(frame), guesses, Outcome.of(frame.pupils, guesses))
            found.append((scored, min((entry.confidence or 0 for entry in entries.values()), default=0)))
    return found


def scores_of(frames: Sequence[Scored]) -> Scores:
    subjects = [[each.outcome for each in own] for own in split(frames, lambda each: each.subject).values()]
    bounds = intervals(subjects) if len(subjects) > 1 else {}
    rounded = {metric: (round(low, 3), round(high, 3)) for metric, (low, high) in bounds.items() if math.isfinite(low)}
    return Scores(values=summarise([each.outcome for each in frames]), intervals=rounded)


def run_of(frames: Sequence[Scored]) -> Run:
    corrected = []
    for each in frames:
        if kept := {eye: label.pupil for eye, label in each.frame.labels.items() if label.source not in UNTOUCHED}:
            outcome = each.outcome if len(kept) == len(each.frame.labels) else Outcome.of(kept, each.guesses)
            corrected.append(Scored(each.frame, each.subject, each.guesses, outcome))
    has_accepted = any(label.source in UNTOUCHED for each in frames for label in each.frame.labels.values())
    buckets = split(frames, lambda each: digest_of(each.subject.encode())[:_HASH_DIGITS])
    return Run(
        overall=scores_of(frames),
        corrected=scores_of(corrected) if has_accepted else None,
        sums={name: sums([each.outcome for each in own]).round(4).tolist() for name, own in buckets.items()},
    )


def split(frames: Iterable[Scored], key: Callable[[Scored], str]) -> dict[str, list[Scored]]:
    parts: defaultdict[str, list[Scored]] = defaultdict(list)
    for each in frames:
        parts[key(each)].append(each)
    return dict(sorted(parts.items()))
