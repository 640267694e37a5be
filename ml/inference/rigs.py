"""Predicts with what is known of the rig that took a frame: the regions of its eyes, and priors for them.

A prior comes from labels or, where there are none, from the confident ones among a recording's first frames.
"""

import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple, TypeVar

from ml.geometry.regions import MOST_REGIONS, CropRegion, Regions, all_fit, by_eye
from ml.inference.faces import regions_at
from ml.inference.measuring import measure_on_edges
from ml.inference.prediction import BATCH_FRAMES, BATCH_PIXELS, Proposal, Proposer
from ml.inference.priors import Prior, prior_from
from ml.parallel import chunks, in_order
from ml.pupil import Array, Eye, Kind, Point, Prediction, Pupil, State

Priors = Mapping[Eye, Prior]  # each in the pixels of that eye's region
Item = TypeVar("Item")

FIRST_FRAMES = 12  # of a recording, from which it gets priors of its own; a shorter one would pay too much for them
_CONFIDENT = 0.9
_ENOUGH_CONFIDENT, _FEWEST_AGREEING = 4, 3
_STILL = 0.04  # of the frame's side: how far from their middle the pupils of a rig that stands still lie
_SMALL_FRAME = 192  # pixels a side, up to which no eye is too small for a first look


@dataclass(frozen=True)
class Rig:
    regions: Regions = ()
    label_priors: Priors = field(default_factory=dict)
    own_priors: Callable[[], Priors] | None = None  # They cost predictions, which labels or small frames spare.
    is_recording: bool = False  # Its pupils are measured on their edge, since frames are compared with the next.


class _View(NamedTuple):
    """A region of a frame, on its way through the model."""

    image: Array
    eye: Eye
    region: CropRegion
    rig: Rig
    proposal: Proposal  # the frame's


def propose(model: Proposer, frames: Iterable[tuple[Array, Rig]]) -> list[Proposal]:
    """Propose for grey frames, in the coordinates of the whole frame. One that lacks its regions gets no proposal."""
    proposals: list[Proposal] = []
    waiting: list[_View] = []
    pixels = 0
    for frame, rig in frames:
        proposals.append({})
        if not all_fit(rig.regions, frame):
            continue
        if model.kind == Kind.FACE and len(rig.regions) == MOST_REGIONS:
            [proposals[-1]] = _with_eyes_at(model, rig.regions)([frame])
            continue
        regions = regions_in(frame, rig.regions)
        waiting += [_View(region.cut(frame), eye, region, rig, proposals[-1]) for eye, region in regions.items()]
        if (pixels := pixels + frame.size) > BATCH_PIXELS:
            _fill(model, waiting)
            waiting, pixels = [], 0
    _fill(model, waiting)
    return proposals


def propose_stream(
    model: Proposer,
    items: Iterable[Item],
    read: Callable[[Item], tuple[Array, Rig]],
    cores: int,
    after_fork: Callable[[], None] | None = None,
) -> Iterator[tuple[Item, Proposal]]:
    """Yield each item with the proposal for its frame. `cores` and `after_fork` are as for `in_order`."""
    batches = chunks(items, BATCH_FRAMES)
    for batch, proposals in in_order(lambda batch: propose(model, map(read, batch)), batches, cores, after_fork):
        yield from zip(batch, proposals, strict=True)


def fits_at(model: Proposer, frame: Array, rig: Rig, point: Point) -> list[Pupil]:
    """Return the pupils that a person may have clicked in, the likeliest first. A click may be outside the regions."""
    if model.kind == Kind.FACE and len(rig.regions) == MOST_REGIONS:
        return _with_eyes_at(model, rig.regions).fits_at(frame, point)
    regions = regions_in(frame, rig.regions)
    if not (around := [eye for eye, region in regions.items() if region.contains(point)]):
        return model.fits_at(frame, point)
    eye = min(around, key=lambda eye: regions[eye].centre.distance(point))
    left, top, *_ = regions[eye]
    # A click corrects the model, so what the model has told itself of the recording is no guide to it.
    fits = model.fits_at(regions[eye].cut(frame), point.moved(-left, -top), rig.label_priors.get(eye))
    return [pupil.moved(left, top).rounded() for pupil in fits]


def priors_from_labels(labelled: Iterable[tuple[Array, Mapping[Eye, Pupil]]], regions: Regions) -> Priors:
    """Return the priors that labelled frames give. Where they disagree, the first is right: the camera has moved."""
    known: dict[Eye, list[tuple[Array, Pupil]]] = {}
    for frame, pupils in labelled:
        for eye, region in regions_in(frame, regions).items():
            known.setdefault(eye, []).extend(
                (region.cut(frame), pupil.moved(-region.left, -region.top))
                for pupil in pupils.values()
                if pupil.state != State.CLOSED and (place := pupil.place()) and region.contains(place)
            )
    priors = {}
    for eye, pairs in known.items():
        if first := prior_from(pairs[:1]):
            priors[eye] = prior_from(pair for pair in pairs if _is_in_place(first, pair[1])) or first
    return priors


def priors_from_frames(model: Proposer, frames: Iterable[Array], count: int, regions: Regions) -> Priors:
    """Return the priors that the confident ones among the first of a recording's `count` frames give.

    There are none unless those have the eye in one place. That is plain after a few, so unrelated frames cost little.
    """
    confident: dict[Eye, list[tuple[Array, Prediction]]] = {eye: [] for eye in by_eye(regions) or [Eye.ONLY]}
    for batch in chunks(islice(frames, FIRST_FRAMES) if count >= FIRST_FRAMES else (), _ENOUGH_CONFIDENT):
        views = [(eye, region.cut(frame)) for frame in batch for eye, region in regions_in(frame, regions).items()]
        for (eye, image), proposal in zip(views, model(image for _, image in views), strict=True):
            if (found := proposal[Eye.ONLY]).pupil.ellipse and (found.confidence or 0) >= _CONFIDENT:
                confident[eye].append((image, found))
        if all(len(pairs) >= _ENOUGH_CONFIDENT for pairs in confident.values()):
            break
    return {eye: prior for eye, pairs in confident.items() if (prior := _prior_if_still(pairs))}


def _prior_if_still(pairs: Sequence[tuple[Array, Prediction]]) -> Prior | None:
    if not (prior := prior_from((image, found.pupil) for image, found in pairs)):
        return None
    reach = _STILL * max(prior.width, prior.height)
    agreeing = [
        found
        for image, found in pairs
        if (shape := found.pupil.ellipse) and shape.centre.distance(prior.centre) <= reach
        if prior.suits(image) and prior.is_like(image, shape)
    ]
    if len(agreeing) < _FEWEST_AGREEING:
        return None
    radii = [found.eye_radius for found in agreeing if found.eye_radius]
    return replace(prior, eye_radius=statistics.median(radii) if radii else None, is_from_labels=False)


def _fill(model: Proposer, views: Sequence[_View]) -> None:
    found = model([view.image for view in views], map(_prior_of, views) if model.kind == Kind.EYE else ())
    recorded = [(view.image, proposal) for view, proposal in zip(views, found, strict=True) if view.rig.is_recording]
    measure_on_edges(recorded, model.calibration)
    for view, proposal in zip(views, found, strict=True):
        for eye, prediction in proposal.items():
            view.proposal[view.eye if eye == Eye.ONLY else eye] = _in_frame(prediction, view.region)


def _prior_of(view: _View) -> Prior | None:
    if view.eye in view.rig.label_priors or not view.rig.own_priors or max(view.image.shape) <= _SMALL_FRAME:
        return view.rig.label_priors.get(view.eye)
    return view.rig.own_priors().get(view.eye)


def _in_frame(prediction: Prediction, region: CropRegion) -> Prediction:
    if not (region.left or region.top):
        return prediction
    return replace(prediction, pupil=prediction.pupil.moved(region.left, region.top).rounded())


def regions_in(frame: Array, regions: Regions) -> dict[Eye, CropRegion]:
    """Return each eye's region, which without any is the whole frame. A frame that lacks one of them has none."""
    whole = CropRegion(0, 0, frame.shape[1], frame.shape[0])
    return by_eye(regions or (whole,)) if all_fit(regions, frame) else {}


def _with_eyes_at(model: Proposer, regions: Regions) -> Proposer:
    """Return a model of faces that takes the eyes to be in the middle of these regions, and looks for no face."""
    eyes = by_eye(regions)
    return replace(model, find_eyes=lambda frame: regions_at(frame, eyes[Eye.RIGHT].centre, eyes[Eye.LEFT].centre))


def _is_in_place(prior: Prior, pupil: Pupil) -> bool:
    return (place := pupil.place()) is not None and prior.is_near(place)
