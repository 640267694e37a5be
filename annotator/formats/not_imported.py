"""The account of what an import did not take, and why."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal

Item = Literal["shape", "point", "row", "page", "file"]
Count = Callable[[Item, str, str, int], None]  # what, the reason, the remedy and how many, at a place that it knows
_MOST_NAMED = 5  # files of a group


@dataclass(slots=True)
class Group:
    """Items that were not imported, all for one reason."""

    what: Item
    reason: str  # a clause that follows "not imported:", as in "the class 'tail' is not used"
    remedy: str  # a sentence, without its full stop
    place: str  # of the first
    count: int = 0
    files: list[str] = field(default_factory=list)  # the first few, where the items are files


class NotImported:
    def __init__(self) -> None:
        self._groups: dict[tuple[Item, str], Group] = {}
        self.total = 0

    def add(self, what: Item, reason: str, remedy: str, place: str, count: int = 1) -> None:
        if count:
            group = self._groups.setdefault((what, reason), Group(what, reason, remedy, place))
            group.count += count
            self.total += count
            if what == "file" and len(group.files) < _MOST_NAMED:
                group.files.append(place)

    def update(self, other: "NotImported") -> None:
        for group in other:
            self.add(group.what, group.reason, group.remedy, group.place, group.count)

    def __iter__(self) -> Iterator[Group]:
        return iter(self._groups.values())

    def __len__(self) -> int:
        return len(self._groups)
