"""What a page shows of one model beside its overall scores: their parts, the curves, and the worst frames."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from heapq import nlargest
from operator import attrgetter

from annotator.errors import UserError
from annotator.label import LabelledFrame
from annotator.media.drawing import Drawing, draw
from annotator.pipeline.reports.scoring import ScoredFrame, group_by, scores_of, states_in
from annotator.pipeline.reports.summary import Scores
from ml.metrics.scores import error_curve, pixel_error_curve
from ml.pupil import Array, Kind, State

_MAX_VALUES = 20  # of an attribute that scores are split by
_MAX_SUBJECTS = 300  # listed, the largest
_WORST_CENTRES = 30
_WORST_STATES = 18

Split = Mapping[str, Sequence[ScoredFrame]]


@dataclass(frozen=True)
class Details:
    splits: dict[str, dict[str, Scores]]  # by the table's title and the row's
    curve: list[tuple[float, float]]
    pixel_curve: list[tuple[float, float]]
    confusion: Counter[tuple[State, State | None]]
    centres: list[tuple[ScoredFrame, bool, Drawing]]  # with whether a pupil was predicted at all
    states: list[tuple[ScoredFrame, Drawing]]
    all_states = tuple(State)


def details_of(
    frames: Sequence[ScoredFrame], kind: Kind, grey: Callable[[LabelledFrame], Array], more_splits: Mapping[str, Split]
) -> Details:
    def drawn(chosen: Iterable[ScoredFrame]) -> Iterable[tuple[ScoredFrame, Drawing]]:
        for scored in chosen:
            labels, predictions = list(scored.frame.pupils.values()), list(scored.predictions.values())
            with suppress(UserError):  # A table is scored without the images, so one may be missing.
                yield scored, draw(grey(scored.frame), labels, predictions, kind=kind)

    all_states, scores = states_in(frames), [scored.score for scored in frames]
    splits = {**more_splits, **_by_attribute(frames), **_by_subject(frames)}
    centres = (scored for scored in nlargest(_WORST_CENTRES, frames, key=attrgetter("error")) if scored.error)
    states = nlargest(_WORST_STATES, (scored for scored in frames if scored.wrong_state), key=attrgetter("confidence"))
    return Details(
        splits={title: {row: scores_of(rows[row], all_states) for row in rows} for title, rows in splits.items()},
        curve=error_curve(scores),
        pixel_curve=pixel_error_curve(scores),
        confusion=Counter(pair for score in scores for pair in score.states),
        centres=[(scored, math.isfinite(scored.error), drawing) for scored, drawing in drawn(centres)],
        states=list(drawn(states)),
    )


def _by_attribute(frames: Sequence[ScoredFrame]) -> dict[str, Split]:
    def split(name: str) -> Split:
        return group_by(frames, lambda scored: scored.frame.attributes.get(name, "not said"))

    values = Counter(name for name, _ in {pair for scored in frames for pair in scored.frame.attributes.items()})
    return {f"Attribute {name}": split(name) for name in sorted(values) if values[name] <= _MAX_VALUES}


def _by_subject(frames: Sequence[ScoredFrame]) -> dict[str, Split]:
    subjects = group_by(frames, attrgetter("subject"))
    largest = nlargest(_MAX_SUBJECTS, subjects, key=lambda subject: len(subjects[subject]))
    title = "Subject" if len(largest) == len(subjects) else f"Subject, the {len(largest)} largest of {len(subjects):,}"
    return {title: {subject or "not said": subjects[subject] for subject in sorted(largest)}}
