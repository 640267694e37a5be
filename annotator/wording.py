"""Words, and numbers in sentences."""

import unicodedata
from collections.abc import Sequence
from itertools import groupby

_LONGEST_LISTED = 80  # characters


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(name[:_LONGEST_LISTED] for name in names[:most]) + more


def listed_numbers(numbers: Sequence[int], most: int = 5) -> str:
    """List sorted numbers, with a range for each run of them."""
    runs = (list(run) for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return listed([f"{run[0][1]} to {run[-1][1]}" if run[1:] else str(run[0][1]) for run in runs], most)


def composed(name: str) -> str:
    """Normalise a name. A Mac may store an ë as two characters, which would make two subjects of one."""
    return unicodedata.normalize("NFC", name)


def caseless(name: str) -> str:
    """Return what all spellings of a name share, whatever their case, spacing and Unicode form."""
    folded = unicodedata.normalize("NFKD", name).casefold()
    return " ".join(unicodedata.normalize("NFKC", folded).split())
