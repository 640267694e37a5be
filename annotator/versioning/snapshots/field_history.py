"""Tells whose subject, attribute or leaving out is the later, when two copies of a frame differ.

Unlike labels these have no revisions. So each has a trail: hashes of the values that snapshots have found it with,
the last being the present one. A copy whose trail holds all of another's has moved on from that one.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from annotator.db.frames import frame_mark
from annotator.media.store import digest_of
from annotator.versioning.snapshots.layout import FieldHistory, FrameRow

_ATTRIBUTE = "attribute "


@dataclass
class Merge:
    trails: FieldHistory
    changed: list[FrameRow] = field(default_factory=list)  # as they are with the snapshot's later values
    disputed: int = 0  # frames in which both have changed the same thing; the value from here stands


def advanced(trails: FieldHistory, frames: Iterable[FrameRow]) -> FieldHistory:
    """The trails of these frames alone, each ending in the value that the frame has."""
    found = {}
    for frame in frames:
        own, values = dict(trails.get(mark := frame_mark(*frame.key), {})), _values(frame)
        for name in own.keys() | values.keys():
            if (trail := own.get(name, []))[-1:] != [step := _step(values.get(name))]:
                own[name] = [*trail, step]
        found[mark] = own
    return found


def changed_only(trails: FieldHistory) -> FieldHistory:
    """What `advanced` cannot tell from the frames themselves."""
    longer = ((mark, {name: each for name, each in own.items() if len(each) > 1}) for mark, own in trails.items())
    return {mark: own for mark, own in longer if own}


def merge(
    here: Sequence[FrameRow], trails: FieldHistory, there: Sequence[FrameRow], trails_there: FieldHistory
) -> Merge:
    merged, others = Merge(advanced(trails, here)), {frame.key: frame for frame in there}
    trails_there = advanced(trails_there, there)
    for frame in here:
        own, other = merged.trails[mark := frame_mark(*frame.key)], trails_there.get(mark, {})
        if own == other or frame.key not in others:
            continue
        values, values_there, is_disputed = _values(frame), _values(others[frame.key]), False
        for name, theirs in other.items():
            if _holds(theirs, ours := own.get(name, [])):
                own[name], values[name] = theirs, values_there.get(name)
            elif not _holds(ours, theirs):
                own[name] = theirs + ours  # So that the other copy gives way when it restores.
                is_disputed |= ours[-1] != theirs[-1]
        merged.disputed += is_disputed
        if (later := _with(frame, values)) != frame:
            merged.changed.append(later)
    return merged


def _values(frame: FrameRow) -> dict[str, Any]:
    values = {"subject": frame.subject, "left out": frame.left_out or None}
    values |= {_ATTRIBUTE + name: value for name, value in frame.attributes.items()}
    return {name: value for name, value in values.items() if value is not None}


def _with(frame: FrameRow, values: dict[str, Any]) -> FrameRow:
    named = ((name, value) for name, value in values.items() if name.startswith(_ATTRIBUTE) and value is not None)
    attributes = {name.removeprefix(_ATTRIBUTE): value for name, value in named}
    return replace(frame, subject=values.get("subject"), left_out=bool(values.get("left out")), attributes=attributes)


@lru_cache(4096)
def _step(value: str | bool | None) -> str:
    return "" if value is None else digest_of(str(value).encode())[:8]


def _holds(trail: list[str], other: list[str]) -> bool:
    """All of its steps, in their order."""
    steps = iter(trail)
    return all(step in steps for step in other)
