"""A model's out-of-fold table, scored against the snapshot: as a whole, and split in several ways."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from annotator.formats.table import read_table
from annotator.label import UNTOUCHED, LabelledFrame
from annotator.media.store import digest_of
from annotator.pipeline.folds import Folds
from annotator.pipeline.reports.summary import Run, Scores
from ml.metrics.bootstrap import intervals, sketch
from ml.metrics.scores import Eyes, FrameScore, relative_errors, summarise, sums
from ml.pupil import Eye, Kind, State

_HASH_DIGITS = 3


@dataclass(frozen=True, slots=True)
class Scored:
    frame: LabelledFrame
    subject: str
    guesses: Eyes
    outcome: FrameScore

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
            scored = Scored(frame, folds.group_of(frame), guesses, FrameScore.of(frame.pupils, guesses))
            found.append((scored, min((entry.confidence or 0 for entry in entries.values()), default=0)))
    return found


def states_in(frames: Iterable[Scored]) -> Counter[State]:
    return Counter(labelled for each in frames for labelled, _ in each.outcome.states)


def scores_of(frames: Sequence[Scored], states: Collection[State] = ()) -> Scores:
    """`states` are those of the whole that this is a part of. A mean over fewer of them would not compare."""
    subjects = [[each.outcome for each in own] for own in split(frames, lambda each: each.subject).values()]
    bounds = intervals(subjects) if len(subjects) > 1 else {}
    rounded = {metric: (round(low, 3), round(high, 3)) for metric, (low, high) in bounds.items() if math.isfinite(low)}
    scores = Scores(values=summarise([each.outcome for each in frames]), intervals=rounded)
    if (own := states_in(frames)) and own.keys() < set(states):
        hits = Counter(labelled for each in frames for labelled, guess in each.outcome.states if labelled == guess)
        scores.recalls = {state.value: round(100 * hits[state] / own[state], 3) for state in State if state in own}
        del scores.values["state"]
        scores.intervals.pop("state", None)
    return scores


def run_of(frames: Sequence[Scored], firsts: Mapping[str, LabelledFrame]) -> Run:
    """`firsts` has each subject's first frame, labelled or not, which stays the same from version to version."""
    corrected = []
    for each in frames:
        if kept := {eye: label.pupil for eye, label in each.frame.labels.items() if label.source not in UNTOUCHED}:
            outcome = each.outcome if len(kept) == len(each.frame.labels) else FrameScore.of(kept, each.guesses)
            corrected.append(Scored(each.frame, each.subject, each.guesses, outcome))
    has_accepted = any(label.source in UNTOUCHED for each in frames for label in each.frame.labels.values())
    # Keys go into git, where a name's hash would give way to guessing. An image cannot be guessed.
    keys = {name: digest_of(f"{frame.digest} {frame.index}".encode())[:_HASH_DIGITS] for name, frame in firsts.items()}
    buckets = {
        key: [each.outcome for each in own] for key, own in split(frames, lambda each: keys[each.subject]).items()
    }
    return Run(
        overall=scores_of(frames),
        corrected=scores_of(corrected, states_in(frames)) if has_accepted else None,
        sums={key: sums(own).round(4).tolist() for key, own in buckets.items()},
        errors={key: errors.round(5).tolist() for key, own in buckets.items() if len(errors := sketch(own))},
    )


def split(frames: Iterable[Scored], key: Callable[[Scored], str]) -> dict[str, list[Scored]]:
    parts: defaultdict[str, list[Scored]] = defaultdict(list)
    for each in frames:
        parts[key(each)].append(each)
    return dict(sorted(parts.items()))
