"""What an imported label does to the labels that an eye already has."""

from collections.abc import Sequence
from dataclasses import replace

from annotator.label import Label
from ml.pupil import NAMED_PARTS, Pupil, State

_ROUNDING = 0.005  # pixels, by which a shape may have moved on its way through another format


def merged_label(label: Label, history: Sequence[Label]) -> Label | None:
    """Return the revision to add, given the earlier ones from old to new.

    It is None for what any of them already said, so that an old table undoes no later correction.
    """
    if label.pupil.is_empty or any(_says_nothing_new(label, earlier) for earlier in history):
        return None
    if not history:
        return label
    new, old = label.pupil, history[-1].pupil
    state, kept = old.state, old.parts()
    if _contradicts(new, old):  # The old pupil cannot be trusted then, but the named parts stand by themselves.
        state = State.OPEN if old.state == State.OPEN else None
        kept = {name: shape for name, shape in kept.items() if name in NAMED_PARTS}
    return replace(label, pupil=Pupil(new.state or state, **kept | new.parts()))


def _contradicts(new: Pupil, old: Pupil) -> bool:
    if old.state and new.state and new.state != old.state:
        return True
    if old.state in (State.CLOSED, State.HIDDEN) and not new.state and (new.ellipse or new.contour):
        return True
    return any(name not in NAMED_PARTS and getattr(old, name) for name in _changed_parts(new, old))


def _says_nothing_new(label: Label, earlier: Label) -> bool:
    is_same = label.pupil.state in (None, earlier.pupil.state) and not _changed_parts(label.pupil, earlier.pupil)
    return is_same and label.labeller in (None, earlier.labeller) and (earlier.reviewed or not label.reviewed)


def _changed_parts(new: Pupil, old: Pupil) -> list[str]:
    """Return the parts of the new pupil that the old one lacks, or has elsewhere."""
    if new.centre and new.contour:  # An export gives an outline's centroid as its centre.
        old = old.centred()
    pairs = ((name, shape, getattr(old, name)) for name, shape in new.parts().items())
    return [name for name, shape, was in pairs if shape != was and (not was or shape.distance(was) > _ROUNDING)]
