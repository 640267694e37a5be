"""What an imported label does to the labels that an eye already has."""

from collections.abc import Sequence
from dataclasses import replace

from annotator.label import Label
from ml.pupil import Pupil, State

_PARTS = ("state", "centre", "ellipse", "contour")


def merged(label: Label, history: Sequence[Label]) -> Label | None:
    """The revision to add, given the earlier ones from old to new.

    None for what any of them already said, so that an old table undoes no later correction.
    """
    if label.pupil.is_empty or any(_says_nothing_new(label, earlier) for earlier in history):
        return None
    new, old = label.pupil, history[-1].pupil if history else Pupil()
    unsaid = {part: getattr(old, part) for part in _PARTS if getattr(new, part) is None}
    if any(getattr(old, part) not in (None, getattr(new, part)) for part in _PARTS if part not in unsaid):
        # It contradicts the old label, whose shapes then cannot be trusted.
        unsaid = {"state": State.OPEN} if old.state == State.OPEN and not new.state else {}
    return replace(label, pupil=replace(new, **unsaid))


def _says_nothing_new(label: Label, earlier: Label) -> bool:
    same = all(getattr(label.pupil, part) in (None, getattr(earlier.pupil, part)) for part in _PARTS)
    return same and label.labeller in (None, earlier.labeller) and label.reviewed <= earlier.reviewed
