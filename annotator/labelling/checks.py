"""Which frames go to two people, and which are shown without a proposal. It is the same ones each time."""

from typing import Any

from annotator.records.tables import Dataset

_STEPS = 1000


def wants_two(dataset: Dataset, turn: Any) -> Any:
    """`turn` is a frame's, or the column."""
    return turn % _STEPS < round(dataset.overlap * _STEPS)


def is_blind(dataset: Dataset, turn: Any) -> Any:
    return turn // _STEPS % _STEPS < round(dataset.blind * _STEPS)
