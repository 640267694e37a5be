"""From whole frames to proposals, with any model of single eyes."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Protocol, TypeVar

from ml.faces import Region, find_eyes
from ml.pupil import Array, Eye, Kind, Point, Prediction, Pupil, State

Proposal = dict[Eye, Prediction]
Item = TypeVar("Item")

_BATCH_FRAMES = 32
_BATCH_PIXELS = 30_000_000


class EyeModel(Protocol):
    def __call__(self, images: Sequence[Array]) -> list[Prediction]: ...

    def fit_at(self, image: Array, point: Point) -> Pupil: ...


def predict(model: EyeModel, kind: Kind, frames: Iterable[Array]) -> list[Proposal]:
    """A frame in which no face is found gets an empty proposal."""
    proposals: list[Proposal] = []
    waiting: list[tuple[Proposal, Eye, Region]] = []

    def flush() -> None:
        found = model([region.image for _, _, region in waiting]) if waiting else []
        for (proposal, eye, region), prediction in zip(waiting, found, strict=True):
            pupil = _as_proposed(prediction.pupil, kind).moved(region.left, region.top)
            proposal[eye] = Prediction(pupil.rounded(), prediction.confidence)
        waiting.clear()

    held = 0
    for frame in frames:
        proposals.append({})
        regions = find_eyes(frame) if kind == Kind.FACE else {Eye.ONLY: Region(frame, 0, 0)}
        waiting += [(proposals[-1], eye, region) for eye, region in regions.items()]
        if (held := held + frame.size) > _BATCH_PIXELS:
            flush()
            held = 0
    flush()
    return proposals


def predict_stream(
    model: EyeModel, kind: Kind, items: Iterable[Item], read: Callable[[Item], Array], threads: int
) -> Iterator[tuple[Item, Proposal]]:
    """Reads and predicts in batches on several threads. Keeps the order, and only a few batches in memory."""

    def work(batch: list[Item]) -> list[tuple[Item, Proposal]]:
        return list(zip(batch, predict(model, kind, map(read, batch)), strict=True))

    remaining = iter(items)
    running: deque[Future[list[tuple[Item, Proposal]]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        while batch := list(islice(remaining, _BATCH_FRAMES)):
            running.append(pool.submit(work, batch))
            if len(running) > 2 * threads:
                yield from running.popleft().result()
        while running:
            yield from running.popleft().result()


def _as_proposed(pupil: Pupil, kind: Kind) -> Pupil:
    """Leaves out what a person could not check: the shape of an unseen pupil, or of one a few pixels wide."""
    if kind == Kind.FACE:
        return Pupil(pupil.state, pupil.centre)
    return pupil if pupil.state == State.OPEN else Pupil(pupil.state)
