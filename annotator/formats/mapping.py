"""What `--map NAME=PART` says that a class, a point, a column or a mask's value means."""

import re
from collections.abc import Iterable
from fnmatch import translate

from annotator.errors import UserError
from annotator.wording import caseless
from ml.pupil import NAMED_PARTS, State

IGNORE = "ignore"  # the part of a name that is not to be imported
OTHER_PARTS = tuple(dict.fromkeys(("iris", "lids", "glints", *NAMED_PARTS)))  # Only the named parts are stored.
CLASS_PARTS = ("pupil", "centre", "rim", *OTHER_PARTS, "left", "right", *(state.value for state in State), IGNORE)


def split_entry(entry: str) -> tuple[str, str]:
    name, _, part = entry.rpartition("=")
    if not (name.strip() and part.strip()):
        raise UserError(f"--map {entry!r} should be NAME=PART, as in --map 'edge*=rim'.")
    return name.strip(), part.strip().lower()


class NameMap:
    """A NAME fits in any letter case, and may have the wildcards * and ?. It remembers which have fitted."""

    def __init__(self, entries: Iterable[str] = ()) -> None:
        self.parts: dict[str, str] = {}  # by NAME, as it was given
        for name, part in map(split_entry, entries):
            if self.parts.setdefault(name, part) != part:
                raise UserError(f"--map gives {name!r} two meanings, {self.parts[name]} and {part}. Keep one.")
        self._plain = {caseless(name): name for name in self.parts}
        self._patterns = {name: re.compile(translate(caseless(name).replace("[", "[[]"))) for name in self.parts}
        self.applied: dict[str, str] = {}  # the PART of each name that has fitted
        self.asked: set[str] = set()
        self._fitted: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self.parts)

    def get(self, name: str) -> str | None:
        """Return its PART, in lower case. Its own entry outweighs wildcards, and of those the first counts."""
        if not self.parts or name in self.asked:
            return self.applied.get(name)
        self.asked.add(name)
        folded = caseless(name)
        fitting = [given for given, pattern in self._patterns.items() if pattern.match(folded)]
        self._fitted.update(fitting)
        if not fitting:
            return None
        self.applied[name] = self.parts[name if name in self.parts else self._plain.get(folded, fitting[0])]
        return self.applied[name]

    def unfitted(self) -> list[str]:
        return [name for name in self.parts if name not in self._fitted]
