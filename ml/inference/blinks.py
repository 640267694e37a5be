"""Blinks, from the states of a recording's frames."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import TypeVar

from ml.pupil import State

Frame = TypeVar("Frame")

_FLICKER = 0.05  # seconds; an eye that seems open for no longer has not opened
_LONGEST_STRETCH = 2000  # frames that are held back


def in_blinks(frames: Iterable[tuple[Frame, float, Sequence[State | None]]]) -> Iterator[tuple[Frame, bool]]:
    """Take each frame with its time and its eyes' states, and say whether it is part of a blink.

    A blink is a stretch in which no pupil is seen, and an eye is closed at some point: while a lid passes, the pupil is
    only hidden.
    """
    stretch: list[Frame] = []
    open_since: list[Frame] = []  # the open frames since the stretch's end
    end, has_closed = 0.0, False
    for frame, time, states in frames:
        is_unseen = State.OPEN not in states and any(states)
        has_opened = time - end > _FLICKER and (open_since or not is_unseen)
        if stretch and (has_opened or len(stretch) > _LONGEST_STRETCH):
            yield from zip(stretch, repeat(has_closed))
            yield from zip(open_since, repeat(False))
            stretch, open_since, has_closed = [], [], False
        if is_unseen:
            stretch += [*open_since, frame]
            open_since.clear()
            end = time
            has_closed |= State.CLOSED in states
        elif stretch:
            open_since.append(frame)
        else:
            yield frame, False
    yield from zip(stretch, repeat(has_closed))
    yield from zip(open_since, repeat(False))
