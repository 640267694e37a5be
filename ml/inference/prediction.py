"""From whole frames to proposals, with any model of single eyes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import NamedTuple, Protocol, TypeVar

from ml.geometry.edges import refine
from ml.geometry.levels import usable_levels
from ml.inference.calibration import Calibration
from ml.inference.faces import FaceDetector, Region, region_around
from ml.inference.priors import Prior
from ml.parallel import chunks, in_order
from ml.pupil import Array, Eye, Kind, Point, Prediction, Pupil, State

Proposal = dict[Eye, Prediction]
Item = TypeVar("Item")

BATCH_FRAMES = 32
BATCH_PIXELS = 30_000_000
_UNKNOWN_REGION = 1 / 6  # of the frame: an eye's region where no face was found
_NOT_GREY = "Give a list of grey frames, each of two dimensions. One has the shape {}."


class EyeModel(Protocol):
    def __call__(self, images: Sequence[Array], priors: Sequence[Prior | None] = ()) -> list[Prediction]: ...

    def fits_at(self, image: Array, point: Point, prior: Prior | None = None) -> list[Pupil]: ...


class _Waiting(NamedTuple):
    proposal: Proposal
    eye: Eye
    region: Region
    origin: Point
    prior: Prior | None


@dataclass(frozen=True)
class Proposer:
    kind: Kind
    eye_model: EyeModel
    find_eyes: FaceDetector
    calibration: Calibration

    def __call__(self, frames: Iterable[Array], priors: Iterable[Prior | None] = ()) -> list[Proposal]:
        """Propose for grey frames of any depth. One in which no face is found gets an empty proposal.

        Each frame's prior is taken after the frame itself. It counts only for a close-up of the size that it is for.
        """
        proposals: list[Proposal] = []
        waiting: list[_Waiting] = []
        pixels = 0
        for frame, prior in zip(map(usable_levels, frames), chain(priors, repeat(None)), strict=False):
            if frame.ndim != 2:
                raise ValueError(_NOT_GREY.format(frame.shape))
            proposals.append({})
            regions = self.find_eyes(frame) if self.kind == Kind.FACE else {Eye.ONLY: Region(frame, 0, 0)}
            for eye, region in regions.items():
                waiting.append(
                    _Waiting(proposals[-1], eye, region, self._origin(frame, region), self._if_apt(prior, frame))
                )
            if (pixels := pixels + frame.size) > BATCH_PIXELS:
                self._fill(waiting)
                waiting, pixels = [], 0
        self._fill(waiting)
        return proposals

    def fits_at(self, frame: Array, point: Point, prior: Prior | None = None) -> list[Pupil]:
        """Return the pupils that a person may have clicked in: at least one, and the likeliest first."""
        region = Region(frame, 0, 0)
        if self.kind == Kind.FACE:
            sides = [len(found.image) for found in self.find_eyes(frame).values()]
            region = region_around(frame, point, max(sides, default=_UNKNOWN_REGION * max(frame.shape)))
        pupils = self.eye_model.fits_at(
            region.image, point.moved(-region.left, -region.top), self._if_apt(prior, frame)
        )
        origin = self._origin(frame, region)
        return [pupil.moved(*origin).rounded() for pupil in self._finished([region] * len(pupils), pupils)]

    def _if_apt(self, prior: Prior | None, frame: Array) -> Prior | None:
        return prior if prior and self.kind == Kind.EYE and prior.suits(frame) else None

    def _origin(self, frame: Array, region: Region) -> Point:
        dx, dy = self.calibration.offset_on(frame)
        return Point(region.left + dx, region.top + dy)

    def _fill(self, waiting: Sequence[_Waiting]) -> None:
        if not waiting:
            return
        regions = [each.region for each in waiting]
        predictions = self.eye_model([region.image for region in regions], [each.prior for each in waiting])
        pupils = self._finished(regions, [prediction.pupil for prediction in predictions])
        for each, pupil, prediction in zip(waiting, pupils, predictions, strict=True):
            confidence = self.calibration.calibrated(prediction.confidence or 0)
            placed = pupil.moved(*each.origin) if any(each.origin) else pupil
            each.proposal[each.eye] = Prediction(
                placed.rounded(), confidence, prediction.state_chance, prediction.eye_radius
            )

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
