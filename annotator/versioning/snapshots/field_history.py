"""Tells whose subject, attribute or leaving out is the later, when two copies of a frame differ.

Unlike labels these fields have no revisions. So each has a history: hashes of the values that snapshots have found it
with, the last being the present one. A copy whose history contains all of another's has moved on from that one.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from annotator.db.frames import frame_mark
from annotator.media.store import digest_of
from annotator.versioning.snapshots.layout import FieldHistory, FrameRow

_ATTRIBUTE = "attribute "
_HASH_LENGTH = 8


@dataclass
class Merge:
    history: FieldHistory
    changed: list[FrameRow] = field(default_factory=list)  # as they are with the snapshot's later values
    disputed: int = 0  # frames in which both have changed the same field; the value from here stands


def updated(history: FieldHistory, frames: Iterable[FrameRow]) -> FieldHistory:
    """Return the history of these frames alone, with each field's ending in the value that the frame has."""
    result = {}
    for frame in frames:
        frame_hash, values = frame_mark(*frame.key), _values(frame)
        result[frame_hash] = fields = dict(history.get(frame_hash, {}))
        for name in fields.keys() | values.keys():
            earlier, present = fields.get(name, []), _hash(values.get(name))
            if earlier[-1:] != [present]:
                fields[name] = [*earlier, present]
    return result


def changed_only(history: FieldHistory) -> FieldHistory:
    """Return only what `updated` cannot tell from the frames themselves."""
    result = {}
    for frame_hash, fields in history.items():
        if changed := {name: hashes for name, hashes in fields.items() if len(hashes) > 1}:
            result[frame_hash] = changed
    return result


def merge(
    here: Sequence[FrameRow], history_here: FieldHistory, there: Sequence[FrameRow], history_there: FieldHistory
) -> Merge:
    merged = Merge(updated(history_here, here))
    history_there = updated(history_there, there)
    frames_there = {frame.key: frame for frame in there}
    for frame in here:
        frame_hash = frame_mark(*frame.key)
        fields = merged.history[frame_hash]
        if frame.key not in frames_there or fields == history_there[frame_hash]:
            continue
        values, values_there = _values(frame), _values(frames_there[frame.key])
        is_disputed = False
        for name, theirs in history_there[frame_hash].items():
            ours = fields.get(name, [])
            if _is_subsequence(ours, theirs):
                fields[name] = theirs
                values[name] = values_there.get(name)
            elif not _is_subsequence(theirs, ours):
                fields[name] = theirs + ours  # So that the other copy gives way when it restores.
                is_disputed |= ours[-1] != theirs[-1]
        if is_disputed:
            merged.disputed += 1
        if (later := _with_values(frame, values)) != frame:
            merged.changed.append(later)
    return merged


def _values(frame: FrameRow) -> dict[str, Any]:
    values = {"subject": frame.subject, "left out": frame.left_out or None}
    values |= {_ATTRIBUTE + name: value for name, value in frame.attributes.items()}
    return {name: value for name, value in values.items() if value is not None}


def _with_values(frame: FrameRow, values: dict[str, Any]) -> FrameRow:
    named = ((name, value) for name, value in values.items() if name.startswith(_ATTRIBUTE) and value is not None)
    attributes = {name.removeprefix(_ATTRIBUTE): value for name, value in named}
    return replace(frame, subject=values.get("subject"), left_out=bool(values.get("left out")), attributes=attributes)


@lru_cache(4096)
def _hash(value: str | bool | None) -> str:
    return "" if value is None else digest_of(str(value).encode())[:_HASH_LENGTH]


def _is_subsequence(part: list[str], whole: list[str]) -> bool:
    remaining = iter(whole)
    return all(item in remaining for item in part)
