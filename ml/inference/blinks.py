"""Blinks, from the states of a recording's frames."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from ml.pupil import State

Frame = TypeVar("Frame")

_FLICKER = 0.05  # seconds; an eye that seems open for no longer has not opened
_LONGEST_WAIT = 2000  # frames


def in_blinks(frames: Iterable[tuple[Frame, float, Sequence[State | None]]]) -> Iterator[tuple[Frame, bool]]:
    """Takes each frame with its time and its eyes' states, and says whether it is part of a blink.

    A blink is a stretch in which no pupil is seen, and an eye is closed at some point: while a lid passes, the pupil is
    only hidden.
    """
    stretch: list[Frame] = []
    after: list[Frame] = []  # open since the stretch's end
    end, has_closed = 0.0, False
    for frame, time, states in frames:
        is_unseen = State.OPEN not in states and any(states)
        if stretch and (time - end > _FLICKER and (after or not is_unseen) or len(stretch) > _LONGEST_WAIT):  # noqa: RUF021
            yield from (*((each, has_closed) for each in stretch), *((each, False) for each in after))
            stretch, after, has_closed = [], [], False
        if is_unseen:
            stretch, after, end, has_closed = [*stretch, *after, frame], [], time, has_closed or State.CLOSED in states
        elif stretch:
            after.append(frame)
        else:
            yield frame, False
    yield from (*((each, has_closed) for each in stretch), *((each, False) for each in after))
