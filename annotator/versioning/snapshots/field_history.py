"""Tells whose value is the later, when two copies differ in a frame's subject, the guide, or another such field.

Unlike labels these fields have no revisions. So each has a history: hashes of the values that snapshots have found it
with, the last being the present one. A copy whose history contains all of another's has moved on from that one.
A change also bears a random suffix, or leaving a frame out here would pass for what was done and undone elsewhere.
"""

import secrets
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from annotator.db.erasures import Erased
from annotator.db.frames import frame_mark
from annotator.db.imported_fields import NO_VALUE, SUBJECT, Fields, as_fields, attributes_in, value_hash
from annotator.versioning.snapshots.layout import FieldHistory, FrameKey, FrameRow

Values = dict[str, dict[str, Any]]  # with the keys of a `FieldHistory`; a field without a value is absent
_LEFT_OUT = "left out"
_REGIONS = "regions"
_SUFFIX_BYTES = 4
_CHANGE = "@"  # between a hash and its suffix


@dataclass
class Merge:
    history: FieldHistory
    later: Values = field(default_factory=dict)  # all fields of whatever has a later value in the snapshot
    disputed: set[str] = field(default_factory=set)  # Both have changed the same field; the value from here stands.


def updated(history: FieldHistory, values: Values) -> FieldHistory:
    """Return the history of these keys alone, with each field's ending in its present value."""
    result, suffix = {}, _CHANGE + secrets.token_hex(_SUFFIX_BYTES)
    for key, present in values.items():
        if key not in history:
            result[key] = _unchanged(present)
            continue
        result[key] = fields = dict(history[key])
        for name in fields.keys() | present.keys():
            earlier, value = fields.get(name, []), _hash(present.get(name))
            if not earlier or _hash_in(earlier[-1]) != value:
                fields[name] = [*earlier, value + suffix]
    return result


def changed_only(history: FieldHistory) -> FieldHistory:
    """Return only what cannot be told from the present values."""
    result = {}
    for key, unsorted in history.items():
        fields = sorted(unsorted.items())
        if changed := {name: entries for name, entries in fields if len(entries) > 1 or _CHANGE in entries[0]}:
            result[key] = changed
    return result


def merge(here: Values, history_here: FieldHistory, there: Values, history_there: FieldHistory) -> Merge:
    merged = Merge(updated(history_here, here))
    for key in here.keys() & there.keys():
        fields, values = merged.history[key], dict(here[key])
        for name, theirs in (_unchanged(there[key]) | history_there.get(key, {})).items():
            ours = fields.get(name, [])
            if ours == theirs:
                continue
            if _is_part_of(ours, theirs):
                fields[name] = theirs
                values[name] = there[key].get(name)
            elif not _is_part_of(theirs, ours):
                fields[name] = theirs + ours  # So that the other copy gives way when it restores.
                if here[key].get(name) != there[key].get(name):
                    merged.disputed.add(key)
        if (later := present_only(values)) != here[key]:
            merged.later[key] = later
    return merged


def frame_values(frames: Iterable[FrameRow]) -> Values:
    return {frame_mark(*frame.key): _fields_of(frame) for frame in frames}


def with_values(frame: FrameRow, values: dict[str, Any]) -> FrameRow:
    attributes = attributes_in({name: value for name, value in values.items() if name not in (_LEFT_OUT, _REGIONS)})
    subject, regions = values.get(SUBJECT), values.get(_REGIONS)
    return replace(frame, subject=subject, left_out=_LEFT_OUT in values, attributes=attributes, regions=regions)


def with_only(frame: FrameRow, names: Collection[str]) -> FrameRow:
    """Return the frame without its other fields."""
    return with_values(frame, {name: value for name, value in _fields_of(frame).items() if name in names})


def change_marks(history: FieldHistory, keys: Iterable[str]) -> list[str]:
    """Return what each change to the fields of these keys is known by. That tells nothing of its value."""
    entries = ((key, entry) for key in keys for entries in history.get(key, {}).values() for entry in entries)
    return sorted({_change_mark(key, entry) for key, entry in entries if _CHANGE in entry})


def changed_since(history: FieldHistory, key: str, marks: Collection[str]) -> dict[str, list[str]]:
    """Return the history of those of the key's fields whose last change is not among these."""
    return {
        name: entries
        for name, entries in history.get(key, {}).items()
        if _CHANGE in entries[-1] and _change_mark(key, entries[-1]) not in marks
    }


def unerased_attributes(erased: Erased, key: FrameKey, attributes: Fields, history: FieldHistory) -> Fields:
    """Return a frame's attributes in a version, without those that it had before it was erased and imported again."""
    if not erased.values_again or (mark := frame_mark(*key)) not in erased.values_again:
        return attributes
    changed, imported = changed_since(history, mark, erased.changes), erased.values_again[mark]
    fields = as_fields(None, attributes).items()
    return attributes_in({name: each for name, each in fields if name in changed or (name, _hash(each)) in imported})


def present_only(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _fields_of(frame: FrameRow) -> dict[str, Any]:
    fields = as_fields(frame.subject, frame.attributes)
    if frame.regions:
        fields[_REGIONS] = frame.regions
    return {**fields, _LEFT_OUT: True} if frame.left_out else fields


def _change_mark(key: str, entry: str) -> str:
    return key + _CHANGE + entry.partition(_CHANGE)[2]


def _unchanged(fields: dict[str, Any]) -> dict[str, list[str]]:
    return {name: [_hash(value)] for name, value in fields.items()}


def _hash(value: str | bool | None) -> str:
    return NO_VALUE if value is None else value_hash(str(value))


def _hash_in(entry: str) -> str:
    return entry.partition(_CHANGE)[0]


def _is_part_of(part: list[str], whole: list[str]) -> bool:
    """Whether the entries occur in this order. A value that a copy began with stands for any change to that value."""
    remaining = iter(whole)
    return all(any(entry in (other, _hash_in(other)) for other in remaining) for entry in part)
