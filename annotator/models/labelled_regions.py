"""Trains and scores on labelled frames as a model meets them in use: in their regions."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from annotator.errors import UserError
from annotator.label import LabelledFrame
from annotator.media.origins import Origin
from ml.data.samples import Sample
from ml.geometry.regions import MOST_REGIONS, CropRegion, Regions, by_eye
from ml.inference.prediction import Proposal, Proposer
from ml.inference.rigs import Priors, Rig, priors_from_frames, propose_stream
from ml.pupil import Array, Eye, Kind


def samples_in_regions(sample: Sample, frame: LabelledFrame, kind: Kind) -> list[Sample]:
    """Cut a frame's sample to its region. Two close-ups give a sample for each eye that has a label."""
    regions = by_eye(frame.regions)
    if kind == Kind.FACE or len(regions) < MOST_REGIONS:  # A face's two regions say no more than its labels do.
        return [_cut(sample, frame, regions.get(Eye.ONLY))]
    samples = []
    for eye, pupil in sample.pupils.items():
        accepted = frozenset([Eye.ONLY] if eye in sample.accepted else [])
        one_eye = replace(sample, pupils={Eye.ONLY: pupil}, accepted=accepted)
        # An imported label may have its own idea of left and right.
        around = [each for each in (regions[eye], *frame.regions) if (place := pupil.place()) and each.contains(place)]
        samples.append(_cut(one_eye, frame, around[0] if around else regions[eye]))
    return samples


def _cut(sample: Sample, frame: LabelledFrame, region: CropRegion | None) -> Sample:
    """Return it whole if the frame lacks the region, or a pupil is labelled outside it."""
    places = filter(None, (pupil.place() for pupil in sample.pupils.values()))
    if not (region and region.fits(frame.width, frame.height) and all(map(region.contains, places))):
        return sample
    pupils = {eye: pupil.moved(-region.left, -region.top) for eye, pupil in sample.pupils.items()}
    return replace(sample, read=lambda: region.cut(sample.read()).copy(), pupils=pupils)  # A view would keep the frame.


def rigs_of(model: Proposer, frames: Sequence[LabelledFrame], grey: Callable[[LabelledFrame], Array]) -> dict[int, Rig]:
    """Return the frames' rigs, by id, as `predict` would find them. No label has a part in them."""
    paged = {frame.path for frame in frames if frame.index or frame.time is not None}
    by_series = defaultdict[Origin, list[LabelledFrame]](list)
    for frame in frames:
        by_series[Origin.of(frame.subject, frame.path, frame.path in paged).series].append(frame)

    def readable(series: Origin) -> Iterator[Array]:
        for frame in by_series[series]:
            with suppress(UserError):  # It is named when its own turn comes.
                yield grey(frame)

    @cache
    def own_priors(series: Origin, regions: Regions) -> Priors:
        return priors_from_frames(model, readable(series), len(by_series[series]), regions)

    return {
        frame.id: Rig(frame.regions, own_priors=partial(own_priors, series, frame.regions), is_recording=series.is_file)
        for series, members in by_series.items()
        for frame in members
    }


def propose_for(
    model: Proposer, frames: Sequence[LabelledFrame], grey: Callable[[LabelledFrame], Array], cores: int
) -> Iterator[tuple[LabelledFrame, Proposal]]:
    rigs = rigs_of(model, frames, grey)
    return propose_stream(model, frames, lambda frame: (grey(frame), rigs[frame.id]), cores)
