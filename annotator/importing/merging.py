"""What an imported label does to the labels that an eye already has."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from annotator.label import Label
from ml.pupil import State
from ml.shapes import Ellipse, Point, Polygon

_PARTS = ("state", "centre", "ellipse", "contour")
_ROUNDING = 0.005  # pixels, by which a shape may have moved on its way through another format


def merged(label: Label, history: Sequence[Label]) -> Label | None:
    """The revision to add, given the earlier ones from old to new.

    None for what any of them already said, so that an old table undoes no later correction.
    """
    if label.pupil.is_empty or any(_says_nothing_new(label, earlier) for earlier in history):
        return None
    if not history:
        return label
    new, old = label.pupil, history[-1].pupil
    unsaid = {part: getattr(old, part) for part in _PARTS if getattr(new, part) is None}
    shows_pupil = old.state in (State.CLOSED, State.HIDDEN) and (new.ellipse or new.contour) and not new.state
    if shows_pupil or not all(_agrees(getattr(old, part), getattr(new, part)) for part in _PARTS if part not in unsaid):
        # It contradicts the old label, whose shapes then cannot be trusted.
        unsaid = {"state": State.OPEN} if old.state == State.OPEN and not new.state else {}
    return replace(label, pupil=replace(new, **unsaid))


def _says_nothing_new(label: Label, earlier: Label) -> bool:
    same = all(_agrees(getattr(label.pupil, part), getattr(earlier.pupil, part)) for part in _PARTS)
    return same and label.labeller in (None, earlier.labeller) and label.reviewed <= earlier.reviewed


def _agrees(part: object, other: object) -> bool:
    """Whether it is not said, or is the other."""
    if part is None or part == other:
        return True
    if isinstance(part, Polygon) and isinstance(other, Polygon):
        return len(part.packed) == len(other.packed) and bool(np.abs(part.points - other.points).max() <= _ROUNDING)
    if isinstance(part, Ellipse) and isinstance(other, Ellipse):
        return all(abs(a - b) <= _ROUNDING for a, b in zip(_form(part), _form(other), strict=True))
    return isinstance(part, Point) and isinstance(other, Point) and math.dist(part, other) <= _ROUNDING


def _form(e: Ellipse) -> tuple[complex, ...]:
    """The same for an ellipse whose radii are swapped and that is turned by a quarter."""
    return complex(e.cx, e.cy), (e.rx + e.ry) / 2, cmath.rect((e.rx - e.ry) / 2, 2 * math.radians(e.angle))
