"""The account of what an import did not take, and why."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

Item = Literal["shape", "point", "row", "page", "file"]


@dataclass(slots=True)
class Group:
    """Items that were not imported, all for one reason."""

    what: Item
    reason: str  # a clause that follows "not imported:", as in "the class 'tail' is not used"
    remedy: str  # a sentence, without its full stop
    place: str  # of the first
    count: int = 0


class NotImported:
    def __init__(self) -> None:
        self._groups: dict[tuple[Item, str], Group] = {}

    def add(self, what: Item, reason: str, remedy: str, place: str, count: int = 1) -> None:
        if count:
            self._groups.setdefault((what, reason), Group(what, reason, remedy, place)).count += count

    def update(self, other: "NotImported") -> None:
        for group in other:
            self.add(group.what, group.reason, group.remedy, group.place, group.count)

    def __iter__(self) -> Iterator[Group]:
        return iter(self._groups.values())

    def __len__(self) -> int:
        return len(self._groups)
