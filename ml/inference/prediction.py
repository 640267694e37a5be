"""From whole frames to proposals, with any model of single eyes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from ml.geometry.edges import refine
from ml.geometry.levels import usable_levels
from ml.inference.calibration import Calibration
from ml.inference.faces import FaceDetector, Region, region_around
from ml.parallel import chunks, in_order
from ml.pupil import Array, Eye, Kind, Point, Prediction, Pupil, State

Proposal = dict[Eye, Prediction]
Item = TypeVar("Item")

BATCH_FRAMES = 32
_BATCH_PIXELS = 30_000_000
_UNKNOWN_REGION = 1 / 6  # of the frame: an eye's region where no face was found
_NOT_GREY = "Give a list of grey frames, each of two dimensions. One has the shape {}."


class EyeModel(Protocol):
    def __call__(self, images: Sequence[Array]) -> list[Prediction]: ...

    def fit_at(self, image: Array, point: Point) -> Pupil: ...


@dataclass(frozen=True)
class Proposer:
    kind: Kind
    eye_model: EyeModel
    find_eyes: FaceDetector
    calibration: Calibration

    def __call__(self, frames: Iterable[Array]) -> list[Proposal]:
        """Propose for grey frames of any depth. One in which no face is found gets an empty proposal."""
        proposals: list[Proposal] = []
        waiting: list[tuple[Proposal, Eye, Region, Point]] = []
        pixels = 0
        for frame in map(usable_levels, frames):
            if frame.ndim != 2:
                raise ValueError(_NOT_GREY.format(frame.shape))
            proposals.append({})
            regions = self.find_eyes(frame) if self.kind == Kind.FACE else {Eye.ONLY: Region(frame, 0, 0)}
            waiting += [(proposals[-1], eye, region, self._origin(frame, region)) for eye, region in regions.items()]
            if (pixels := pixels + frame.size) > _BATCH_PIXELS:
                self._fill(waiting)
                waiting, pixels = [], 0
        self._fill(waiting)
        return proposals

    def fit_at(self, frame: Array, point: Point) -> Pupil:
        """Return the pupil that a person has clicked in."""
        region = Region(frame, 0, 0)
        if self.kind == Kind.FACE:
            sides = [len(found.image) for found in self.find_eyes(frame).values()]
            region = region_around(frame, point, max(sides, default=_UNKNOWN_REGION * max(frame.shape)))
        pupil = self.eye_model.fit_at(region.image, Point(point.x - region.left, point.y - region.top))
        return self._finished([region], [pupil])[0].moved(*self._origin(frame, region)).rounded()

    def _origin(self, frame: Array, region: Region) -> Point:
        dx, dy = self.calibration.offset_on(frame)
        return Point(region.left + dx, region.top + dy)

    def _fill(self, waiting: Sequence[tuple[Proposal, Eye, Region, Point]]) -> None:
        regions = [region for _, _, region, _ in waiting]
        predictions = self.eye_model([region.image for region in regions]) if regions else []
        pupils = self._finished(regions, [prediction.pupil for prediction in predictions])
        for (proposal, eye, _, origin), pupil, prediction in zip(waiting, pupils, predictions, strict=True):
            confidence = self.calibration.calibrated(prediction.confidence or 0)
            proposal[eye] = Prediction(pupil.moved(*origin).rounded(), confidence, prediction.state_chance)

    def _finished(self, regions: Sequence[Region], pupils: Sequence[Pupil]) -> list[Pupil]:
        """Refine the shapes, and drop those that nobody could check: an unseen pupil's, or one a few pixels wide."""
        if self.kind == Kind.FACE:
            return [Pupil(pupil.state, pupil.centre) for pupil in pupils]
        shown = [pupil if pupil.state == State.OPEN else Pupil(pupil.state) for pupil in pupils]
        return refine([region.image for region in regions], shown, self.calibration.edge_share)


def predict_stream(
    model: Proposer,
    items: Iterable[Item],
    read: Callable[[Item], Array],
    cores: int,
    after_fork: Callable[[], None] | None = None,
) -> Iterator[tuple[Item, Proposal]]:
    """Yield each item with the proposal for its frame. `cores` and `after_fork` are as for `in_order`."""
    batches = chunks(items, BATCH_FRAMES)
    for batch, proposals in in_order(lambda batch: model(map(read, batch)), batches, cores, after_fork):
        yield from zip(batch, proposals, strict=True)


def pupils_of(proposal: Proposal) -> dict[Eye, Pupil]:
    return {eye: prediction.pupil for eye, prediction in proposal.items()}
