"""How likely each label is to be wrong, and why.

Every test gives odds, so that a stray centre, a wrong size and a wrong state can be ranked together.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ml.metrics.scores import GOOD_ERROR, Eyes, relative_errors
from ml.pupil import Eye, Prediction, Pupil, State
from ml.quality.duplicates import SAME_PICTURE
from ml.shapes import Array, Point

_PRIOR = 0.01  # odds of each sort of fault, before any evidence
_PLAIN = 30.0  # odds, for a label that contradicts itself
_COPIED = 30  # times likelier to be wrong, if it is exactly its neighbour's and the model sees a change
_NEAR_IN_TIME = 3  # frames
_FEW = 30  # labels, at which a subject's own calibration counts as much as the dataset's


@dataclass(frozen=True, slots=True)
class Case:
    subject: str
    labels: Eyes
    guesses: Mapping[Eye, Prediction]  # of a model that has not seen the subject
    width: int
    moment: tuple[str, int] | None = None  # in a video
    alike: Sequence[tuple[int, float]] = field(default_factory=list)  # other cases, with their similarity


class Doubt(NamedTuple):
    odds: float
    reason: str


class _Gap(NamedTuple):
    """Between a label and the model's answer."""

    case: int
    eye: Eye
    centre: float  # in diameters
    size: float  # the logarithm of the ratio; NaN where one has none


def rank(cases: Sequence[Case]) -> list[Doubt]:
    """For each case, its odds of any fault, and the likeliest one."""
    doubts: list[list[Doubt]] = [[] for _ in cases]
    for test in (_shapes, _states, _contradictions, _jumps, _twins):
        for place, doubt in test(cases):
            doubts[place].append(doubt)
    return [Doubt(sum(each.odds for each in own), max(own).reason if own else "") for own in doubts]


def disagreement(labels: Eyes, guesses: Eyes) -> float:
    """The worst centre's error in diameters, up to 1, which a different state counts as."""
    differs = any(label.state not in (None, guesses.get(eye, Pupil()).state) for eye, label in labels.items())
    return min(1, max([float(differs), *relative_errors(labels, guesses).values()]))


def _pupils(case: Case) -> dict[Eye, Pupil]:
    return {eye: guess.pupil for eye, guess in case.guesses.items()}


def _shapes(cases: Sequence[Case]) -> Iterator[tuple[int, Doubt]]:
    gaps = [
        _Gap(place, eye, error, _size_ratio(case.labels[eye], case.guesses[eye].pupil))
        for place, case in enumerate(cases)
        for eye, error in relative_errors(case.labels, _pupils(case)).items()
        if math.isfinite(error)
    ]
    subjects = [cases[gap.case].subject for gap in gaps]
    centres, sizes = np.array([gap.centre for gap in gaps]), np.array([gap.size for gap in gaps])
    # Labs, and their labellers, differ in where they draw the edge and in how steadily.
    sizes -= _usual(sizes, subjects, 0)
    centre_scales, size_scales = _usual(centres, subjects, 0.02), _usual(np.abs(sizes), subjects, 0.04)
    for gap, size, centre_scale, size_scale in zip(gaps, sizes.tolist(), centre_scales, size_scales, strict=True):
        case = cases[gap.case]
        unsure = max(1 - (case.guesses[gap.eye].confidence or 0), 0.004)
        is_copy = _is_copy(cases, gap)
        off = _PRIOR * _COPIED**is_copy / (unsure + (1 + (gap.centre / max(2.5 * centre_scale, 0.02)) ** 2) ** -3 * 60)
        copied = ", and is a copy of its neighbour's" * is_copy
        what = (
            f"{50 * gap.centre:.0f}% of the distance between the eyes"
            if len(case.labels) == 2
            else f"{gap.centre:.0%} of the diameter"
        )
        yield gap.case, Doubt(off, f"{_whose(gap.eye)}centre is {what} from the model's{copied}")
        if not math.isnan(size):
            odds = _PRIOR / (unsure + (1 + (size / max(3 * size_scale, 0.03)) ** 2) ** -3.5 * 12)
            how = f"{abs(math.expm1(size)):.0%} {'larger' if size > 0 else 'smaller'}"
            yield gap.case, Doubt(odds, f"{_whose(gap.eye)}pupil is {how} than the model expects")


def _size_ratio(label: Pupil, guess: Pupil) -> float:
    """Outline against outline, or else ellipse against ellipse: under a lid the two differ."""
    own, other = (each.contour.circle() if label.contour and each.contour else each.ellipse for each in (label, guess))
    return math.log(own.rx * own.ry / (other.rx * other.ry)) / 2 if own and other else math.nan


def _usual(values: Array, subjects: Sequence[str], prior: float) -> Array:
    """Each value's subject's median, drawn toward the whole set's where it has few."""

    def drawn(some: Array, toward: float, weight: float) -> float:
        known = some[np.isfinite(some)]
        return float(len(known) * np.median(known) + weight * toward) / (len(known) + weight) if len(known) else toward

    places: defaultdict[str, list[int]] = defaultdict(list)
    for place, subject in enumerate(subjects):
        places[subject].append(place)
    overall, usual = drawn(values, prior, 5), np.zeros(len(values))
    for own in places.values():
        usual[own] = drawn(values[own], overall, _FEW / 3)
    return usual


def _is_copy(cases: Sequence[Case], gap: _Gap) -> bool:
    """Its neighbour has the very same label, and fits it clearly better."""
    label = cases[gap.case].labels[gap.eye]
    for other in (*cases[max(0, gap.case - 1) : gap.case], *cases[gap.case + 1 : gap.case + 2]):
        if other.labels.get(gap.eye) == label and relative_errors(other.labels, _pupils(other))[gap.eye] < gap.centre:
            return True
    return False


def _states(cases: Sequence[Case]) -> Iterator[tuple[int, Doubt]]:
    """The model's word, weighed against that of the labels on frames that look the same or lie beside it."""
    for place, case in enumerate(cases):
        for eye, label in case.labels.items():
            if not label.state or not (guess := case.guesses.get(eye)):
                continue
            sure = min(max(guess.state_chance or guess.confidence or 0.5, 0.5), 0.995)
            against = math.log(sure / (1 - sure)) * (-1 if guess.pupil.state == label.state else 1)
            beside = [(other, 0.9) for other in (place - 1, place + 1) if 0 <= other < len(cases)]
            votes = [
                (min(max((similarity - 0.7) / 0.25, 0), 1), -1 if theirs.state == label.state else 1)
                for other, similarity in (*case.alike, *beside)
                if cases[other].subject == case.subject and (theirs := cases[other].labels.get(eye)) and theirs.state
            ]
            others = sum(weight * vote for weight, vote in votes) / (1 + sum(weight for weight, _ in votes))
            odds = _PRIOR * math.exp(against + 4.5 * others)
            why = (
                f"the model is {sure:.0%} sure that it is {guess.pupil.state}"
                if against > 0
                else "frames like it are not"
            )
            yield place, Doubt(odds, f"{_whose(eye)}label says {label.state}, but {why}")


def _contradictions(cases: Sequence[Case]) -> Iterator[tuple[int, Doubt]]:
    unseen = [label for case in cases for label in case.labels.values() if label.state in (State.CLOSED, State.HIDDEN)]
    outlines_are_usual = sum(bool(label.contour) for label in unseen) > len(unseen) / 2 > _FEW
    for place, case in enumerate(cases):
        for eye, label in case.labels.items():
            if label.centre and label.contour and not _is_inside(label.centre, label.contour.points):
                # The whole pupil's centre may lie under a lid.
                is_covered = label.ellipse and label.ellipse.reach(label.centre) < 0.3
                yield place, Doubt(_PRIOR if is_covered else _PLAIN, f"{_whose(eye)}centre lies outside its contour")
            if label.state == State.CLOSED and label.contour and not outlines_are_usual:
                yield place, Doubt(_PLAIN, f"{_whose(eye)}label says closed, but has a visible outline")
        left, right = (case.labels.get(eye, Pupil()).place() for eye in (Eye.LEFT, Eye.RIGHT))
        if left and right and left.x < right.x - abs(left.y - right.y):
            is_seen_upright = Eye.LEFT in case.guesses
            yield (
                place,
                Doubt(
                    1e3 if is_seen_upright else _PLAIN,
                    "left and right seem swapped: the subject's left eye is on the image's right",
                ),
            )


def _is_inside(point: Point, outline: Array) -> bool:
    (x0, y0), (x1, y1) = outline.T, np.roll(outline, -1, axis=0).T
    return bool(
        np.count_nonzero(
            ((y0 > point.y) != (y1 > point.y))
            & (((point.x - x0) * (y1 - y0) < (point.y - y0) * (x1 - x0)) == (y1 > y0))
        )
        % 2
    )


def _jumps(cases: Sequence[Case]) -> Iterator[tuple[int, Doubt]]:
    """Away and back again within a few frames. A saccade does not come back."""
    in_order = sorted((case.moment, place) for place, case in enumerate(cases) if case.moment)
    for (start, before), (_, place), (stop, after) in zip(in_order, in_order[1:], in_order[2:], strict=False):
        if start[0] == stop[0] and stop[1] - start[1] <= 2 * _NEAR_IN_TIME:
            own, first, last = (cases[each].labels for each in (place, before, after))
            away, back, across = (relative_errors(*pair) for pair in ((own, first), (own, last), (first, last)))
            for eye in away.keys() & across.keys():
                if 1.5 * GOOD_ERROR + 2 * across[eye] < (jump := min(away[eye], back[eye])) < math.inf:
                    yield (
                        place,
                        Doubt(
                            _unless_backed(cases[place], 100),
                            f"{_whose(eye)}centre jumps by {jump:.0%} of the diameter and back",
                        ),
                    )


def _twins(cases: Sequence[Case]) -> Iterator[tuple[int, Doubt]]:
    for place, case in enumerate(cases):
        for other in (cases[each] for each, similarity in case.alike if similarity >= SAME_PICTURE):
            scale = case.width / other.width
            theirs = {eye: Pupil(each.state, each.place()).resized(scale, scale) for eye, each in other.labels.items()}
            states = any(
                theirs.get(eye, Pupil()).state not in (None, label.state)
                for eye, label in case.labels.items()
                if label.state
            )
            if states or any(
                2 * GOOD_ERROR < error < math.inf for error in relative_errors(case.labels, theirs).values()
            ):
                yield place, Doubt(_unless_backed(case, 30), "a twin of this frame has a different label")
                break


def _unless_backed(case: Case, times: float) -> float:
    """A model that sees the same as the label all but clears it."""
    return _PRIOR * (1 if disagreement(case.labels, _pupils(case)) <= GOOD_ERROR else times)


def _whose(eye: Eye) -> str:
    return "the " if eye == Eye.ONLY else f"the {eye} eye's "
