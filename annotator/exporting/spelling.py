"""Checks the subjects and attributes that an export names, since a mistyped one would leave frames out unnoticed."""

from collections.abc import Collection
from difflib import get_close_matches

from annotator.db.filters import NONE, Filter
from annotator.errors import UserError
from annotator.versioning.contents import Contents
from annotator.wording import composed

_MOST_LISTED = 10


def as_stored(chosen: Filter, contents: Contents, attributes: Collection[str]) -> Filter:
    """Return the filter with its names spelled as the frames have them, however their accents were typed."""
    values = dict(chosen.values)
    if typed := values.get("subject"):
        known = contents.subject_names()
        values["subject"] = [name for each in typed for name in _spellings(each, known, "the subject")]
    if pairs := values.get("attribute"):
        values["attribute"] = [stored for pair in pairs for stored in _pairs(pair, contents, attributes)]
    return Filter(values, chosen.sort)


def _pairs(pair: str, contents: Contents, attributes: Collection[str]) -> list[str]:
    typed_name, sign, typed_value = pair.partition("=")
    if not sign:  # which the filter itself explains
        return [pair]
    name = _spellings(typed_name, attributes, "the attribute")[0]
    return [f"{name}={value}" for value in _spellings(typed_value, contents.attribute_values(name), f"the {name}")]


def _spellings(typed: str, known: Collection[str], what: str) -> list[str]:
    if found := [name for name in (NONE, *known) if composed(name) == composed(typed)]:
        return found
    if len(known) <= _MOST_LISTED:
        advice = f"They have: {', '.join(sorted(known)) or 'none'}."
    else:
        advice = f"The nearest are: {', '.join(get_close_matches(typed, known, cutoff=0))}."
    raise UserError(f"No frame has {what} {typed!r}. {advice}")
