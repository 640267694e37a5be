"""How likely each label is to be wrong, and why.

Every check gives odds, so that a stray centre, a wrong size and a wrong state can be ranked together.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from ml.metrics.scores import GOOD_ERROR, Eyes, relative_errors
from ml.pupil import Array, Eye, Point, Polygon, Prediction, Pupil, State
from ml.quality.duplicates import SAME_PICTURE

_PRIOR = 0.01  # odds of each type of fault, before any evidence
_CONTRADICTION, _SWAPPED = 30.0, 1e3  # odds: of a label that contradicts itself, and of swapped eyes on an upright face
_COPIED = 30  # times likelier to be wrong, if it is exactly its neighbour's and the model sees a change
_JUMPS, _UNLIKE_DUPLICATE = 100, 30  # times likelier, if the model disagrees too
_LEAST_UNCERTAINTY = 0.004
_NEAR_IN_TIME = 3  # frames
_NEIGHBOUR_SIMILARITY = 0.9  # assumed of the frames before and after
_PRIOR_LABELS, _DATASET_LABELS = 5, 10  # how many labels the prior is worth to a dataset, and a dataset to a subject
_FEWEST_OUTLINED = 30  # unseen pupils, for outlining them to count as the lab's practice


@dataclass(frozen=True, slots=True)
class Case:
    """A labelled frame."""

    subject: str
    labels: Eyes
    predictions: Mapping[Eye, Prediction]  # of a model that has not seen the subject
    width: int
    moment: tuple[str, int] | None = None  # the video, and the frame's index in it
    alike: Sequence[tuple[int, float]] = ()  # the indices of other cases, with their similarity
    on_face: bool = True  # or else two eyes are two close-ups

    def predicted_pupils(self) -> Eyes:
        return {eye: prediction.pupil for eye, prediction in self.predictions.items()}

    def errors(self, others: Eyes | None = None) -> dict[Eye, float]:
        """Return the `relative_errors` of other pupils, by default the predicted ones."""
        return relative_errors(self.labels, self.predicted_pupils() if others is None else others, on_face=self.on_face)


class Suspicion(NamedTuple):
    odds: float
    reason: str


Findings = Iterator[tuple[int, Suspicion]]  # each with the index of its case


def rank(cases: Sequence[Case]) -> list[Suspicion]:
    """Return each case's odds of any fault, with the reason for the likeliest."""
    by_case: list[list[Suspicion]] = [[] for _ in cases]
    for check in (_shapes, _states, _contradictions, _jumps, _duplicates):
        for index, suspicion in check(cases):
            by_case[index].append(suspicion)
    return [Suspicion(sum(odds for odds, _ in found), max(found).reason if found else "") for found in by_case]


def disagreement(case: Case) -> float:
    """Return the worst centre's error in diameters, up to 1, which a different state counts as."""
    predictions = case.predicted_pupils()
    if any(label.state not in (None, predictions.get(eye, Pupil()).state) for eye, label in case.labels.items()):
        return 1.0
    return min(1, max(case.errors().values(), default=0.0))


def _shapes(cases: Sequence[Case]) -> Findings:
    """Find centres and sizes that are unusually far from the model's."""
    errors = {
        (index, eye): error
        for index, case in enumerate(cases)
        for eye, error in case.errors().items()
        if math.isfinite(error)
    }
    subjects = [cases[index].subject for index, _ in errors]
    sizes = np.array([_log_size_ratio(cases[i].labels[eye], cases[i].predictions[eye].pupil) for i, eye in errors])
    # Labs, and their labellers, differ in where they draw the edge and in how steadily.
    sizes -= _usual(sizes, subjects, 0)
    error_scales = np.maximum(2.5 * _usual(np.array(list(errors.values())), subjects, 0.02), 0.02)
    size_scales = np.maximum(3 * _usual(np.abs(sizes), subjects, 0.04), 0.03)
    for (index, eye), size, error_scale, size_scale in zip(errors, sizes, error_scales, size_scales, strict=True):
        error = errors[index, eye]
        uncertainty = max(1 - (cases[index].predictions[eye].confidence or 0), _LEAST_UNCERTAINTY)
        prior, reason = _PRIOR, f"{error:.0%} of the diameter from the model's"
        if cases[index].on_face and len(cases[index].labels) == 2:
            reason = f"{50 * error:.0f}% of the distance between the eyes from the model's"
        if _is_copy(cases, index, eye, error):
            prior *= _COPIED
            reason += ", and is a copy of its neighbour's"
        odds = prior / (uncertainty + (1 + (error / error_scale) ** 2) ** -3 * 60)
        yield index, Suspicion(odds, f"{_whose(eye)}centre is {reason}")
        if not math.isnan(size):
            odds = _PRIOR / (uncertainty + (1 + (size / size_scale) ** 2) ** -3.5 * 12)
            difference = f"{abs(math.expm1(size)):.0%} {'larger' if size > 0 else 'smaller'}"
            yield index, Suspicion(odds, f"{_whose(eye)}pupil is {difference} than the model expects")


def _log_size_ratio(label: Pupil, prediction: Pupil) -> float:
    """Compare outline with outline, or else ellipse with ellipse: under a lid the two differ. NaN if one has none."""
    a, b = (p.contour.circle() if label.contour and p.contour else p.ellipse for p in (label, prediction))
    return math.log(a.diameter / b.diameter) if a and b else math.nan


def _usual(values: Array, subjects: Sequence[str], prior: float) -> Array:
    """Return each value's subject's median, shrunk toward the whole set's where the subject has few."""

    def shrunk(group: Array, toward: float, weight: float) -> float:
        known = group[np.isfinite(group)]
        return float(len(known) * np.median(known) + weight * toward) / (len(known) + weight) if len(known) else toward

    by_subject: defaultdict[str, list[int]] = defaultdict(list)
    for index, subject in enumerate(subjects):
        by_subject[subject].append(index)
    overall = shrunk(values, prior, _PRIOR_LABELS)
    usual = np.zeros(len(values))
    for indices in by_subject.values():
        usual[indices] = shrunk(values[indices], overall, _DATASET_LABELS)
    return usual


def _neighbours(cases: Sequence[Case], index: int) -> list[int]:
    return [other for other in (index - 1, index + 1) if 0 <= other < len(cases)]


def _is_copy(cases: Sequence[Case], index: int, eye: Eye, error: float) -> bool:
    """Say whether a neighbour has the very same label, and fits it better."""
    same = (cases[i] for i in _neighbours(cases, index) if cases[i].labels.get(eye) == cases[index].labels[eye])
    return any(other.errors()[eye] < error for other in same)


def _states(cases: Sequence[Case]) -> Findings:
    """Weigh each state against the model's, and against the labels of frames that look the same or lie beside it."""
    for index, case in enumerate(cases):
        similar = [*case.alike, *((other, _NEIGHBOUR_SIMILARITY) for other in _neighbours(cases, index))]
        for eye, label in case.labels.items():
            if not label.state or not (prediction := case.predictions.get(eye)):
                continue
            chance = min(max(prediction.state_chance or prediction.confidence or 0.5, 0.5), 0.995)
            against = math.log(chance / (1 - chance)) * (-1 if prediction.pupil.state == label.state else 1)
            votes = [
                (min(max((similarity - 0.7) / 0.25, 0), 1), -1 if theirs.state == label.state else 1)
                for other, similarity in similar
                if cases[other].subject == case.subject and (theirs := cases[other].labels.get(eye)) and theirs.state
            ]
            others = sum(weight * vote for weight, vote in votes) / (1 + sum(weight for weight, _ in votes))
            odds = _PRIOR * math.exp(against + 4.5 * others)
            by_model = f"the model is {chance:.0%} sure that it is {prediction.pupil.state}"
            reason = by_model if against > 0 else "frames like it are not"
            yield index, Suspicion(odds, f"{_whose(eye)}label says {label.state}, but {reason}")


def _contradictions(cases: Sequence[Case]) -> Findings:
    unseen = [label for case in cases for label in case.labels.values() if label.state in (State.CLOSED, State.HIDDEN)]
    outlines_are_usual = len([label for label in unseen if label.contour]) > len(unseen) / 2 > _FEWEST_OUTLINED
    for index, case in enumerate(cases):
        for eye, label in case.labels.items():
            if label.centre and label.contour and not _is_inside(label.centre, label.contour):
                # The whole pupil's centre may lie under a lid.
                odds = _PRIOR if label.ellipse and label.ellipse.reach(label.centre) < 0.3 else _CONTRADICTION
                yield index, Suspicion(odds, f"{_whose(eye)}centre lies outside its contour")
            if label.state == State.CLOSED and label.contour and not outlines_are_usual:
                yield index, Suspicion(_CONTRADICTION, f"{_whose(eye)}label says closed, but has a visible outline")
        left, right = (case.labels.get(eye, Pupil()).place() for eye in (Eye.LEFT, Eye.RIGHT))
        if left and right and left.x < right.x - abs(left.y - right.y):
            odds = _SWAPPED if Eye.LEFT in case.predictions else _CONTRADICTION
            yield index, Suspicion(odds, "left and right seem swapped: the subject's left eye is on the image's right")


def _is_inside(point: Point, outline: Polygon) -> bool:
    # With the point as the origin, OpenCV's float32 is exact enough on a frame of any size.
    return cv2.pointPolygonTest((outline.points - point).astype(np.float32), (0, 0), measureDist=False) >= 0


def _jumps(cases: Sequence[Case]) -> Findings:
    """Find centres that go away and back again within a few frames. A saccade does not come back."""
    in_order = sorted((case.moment, index) for index, case in enumerate(cases) if case.moment)
    for (start, before), (_, index), (stop, after) in zip(in_order, in_order[1:], in_order[2:], strict=False):
        if start[0] == stop[0] and stop[1] - start[1] <= 2 * _NEAR_IN_TIME:
            first, middle, last = (cases[i] for i in (before, index, after))
            away, back, across = middle.errors(first.labels), middle.errors(last.labels), first.errors(last.labels)
            for eye in away.keys() & across.keys():
                if 1.5 * GOOD_ERROR + 2 * across[eye] < (jump := min(away[eye], back[eye])) < math.inf:
                    odds = _odds_unless_backed(cases[index], _JUMPS)
                    yield index, Suspicion(odds, f"{_whose(eye)}centre jumps by {jump:.0%} of the diameter and back")


def _duplicates(cases: Sequence[Case]) -> Findings:
    for index, case in enumerate(cases):
        if any(_labels_differ(case, cases[other]) for other, similarity in case.alike if similarity >= SAME_PICTURE):
            odds = _odds_unless_backed(case, _UNLIKE_DUPLICATE)
            yield index, Suspicion(odds, "a duplicate of this frame has a different label")


def _labels_differ(case: Case, other: Case) -> bool:
    scale = case.width / other.width
    theirs = {eye: Pupil(label.state, label.place()).resized(scale, scale) for eye, label in other.labels.items()}
    states = ((label.state, theirs.get(eye, Pupil()).state) for eye, label in case.labels.items())
    if any(first and second and first != second for first, second in states):
        return True
    return any(2 * GOOD_ERROR < error < math.inf for error in case.errors(theirs).values())


def _odds_unless_backed(case: Case, factor: float) -> float:
    """Raise the prior by a factor, unless the model sees the same as the label, which all but clears it."""
    return _PRIOR if disagreement(case) <= GOOD_ERROR else _PRIOR * factor


def _whose(eye: Eye) -> str:
    return "the " if eye == Eye.ONLY else f"the {eye} eye's "
