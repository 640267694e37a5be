"""Prediction over any number of frames."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from ml.prediction import Proposal, Proposer
from ml.processes import in_order
from ml.pupil import Array

Item = TypeVar("Item")

_BATCH_FRAMES = 32


def predict_stream(
    model: Proposer,
    items: Iterable[Item],
    read: Callable[[Item], Array],
    cores: int,
    after_fork: Callable[[], None] | None = None,
) -> Iterator[tuple[Item, Proposal]]:
    """`cores` and `after_fork` are as for `in_order`."""
    remaining = iter(items)
    batches = iter(lambda: list(islice(remaining, _BATCH_FRAMES)), [])
    for batch, proposals in in_order(lambda batch: model(map(read, batch)), batches, cores, after_fork):
        yield from zip(batch, proposals, strict=True)
