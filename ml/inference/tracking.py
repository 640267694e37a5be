"""Follows pupils along a recording by their edge, and asks the network only now and then, or when the edge is lost.

Each frame is measured on its own pixels; the frame before only says where to start. The network begins every stretch of
`STRETCH` frames, so a stretch gives the same result whoever works on it, and many can go through NumPy side by side.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ml.geometry.edge_fit import SUPPORTED, EdgeFit, fit_edges
from ml.geometry.levels import usable_levels
from ml.inference.measuring import Convention, Measurement, measure
from ml.inference.prediction import Proposal, Proposer
from ml.inference.rigs import Rig, propose, regions_in
from ml.pupil import Array, Ellipse, Eye, Prediction

STRETCH = 32  # frames
_MOST_STRETCHES, _MOST_PIXELS = 32, 60_000_000  # side by side
_LEAST_CONFIDENCE = 0.5  # of a pupil that is followed
_SUPPORT_CHANGE = 0.12  # of the rim. With more lost or gained a lid has moved, which the network must judge.
_GROWTH, _GROWTH_PIXELS = 0.03, 0.6  # from one frame to the next
_LONGEST_STEP = 0.2  # diameters
_MOST_LEEWAY = 4  # times those, however many frames were missed


@dataclass(slots=True)
class Followed:
    """A pupil, as it was first measured and where its edge was last."""

    first: Measurement
    edge: Ellipse

    def can_be(self, fit: EdgeFit, frames: int = 1) -> bool:
        """Tell whether this is the same pupil, so many frames later."""
        before, after, leeway = self.edge.diameter, fit.ellipse, min(frames, _MOST_LEEWAY)
        return (
            abs(after.diameter - before) <= leeway * max(_GROWTH * before, _GROWTH_PIXELS)
            and math.hypot(after.cx - self.edge.cx, after.cy - self.edge.cy) <= leeway * _LONGEST_STEP * before
        )

    def move_to(self, edge: Ellipse) -> Prediction:
        self.edge = edge
        first, _, shapes, convention = self.first
        return Prediction(shapes.within(convention.as_label(edge)), first.confidence, first.state_chance)


Following = dict[Eye, Followed]


class Tracker:
    """Takes a recording's grey frames one at a time, from its first on, and answers as `track` does."""

    def __init__(self, model: Proposer, rig: Rig) -> None:
        self._model, self._rig = model, rig
        self._count, self._following = 0, Following()

    def __call__(self, frame: Array) -> Proposal:
        if not self._count % STRETCH:
            self._following.clear()
        self._count += 1
        return _advance(self._model, self._rig, [usable_levels(frame)], [self._following])[0]


def frames_at_once(width: int, height: int) -> int:
    """Return how many frames of this size to give to `track`."""
    return STRETCH * max(1, min(_MOST_PIXELS // (width * height * STRETCH), _MOST_STRETCHES))


def track(model: Proposer, rig: Rig, frames: Sequence[Array | None]) -> list[Proposal]:
    """Propose for consecutive frames from the start of a stretch. One that could not be read gets no proposal."""
    proposals: list[Proposal] = [{} for _ in frames]
    following = [Following() for _ in frames[::STRETCH]]
    for step in range(STRETCH):
        read = {n: usable_levels(frame) for n in range(step, len(frames), STRETCH) if (frame := frames[n]) is not None}
        found = _advance(model, rig, list(read.values()), [following[n // STRETCH] for n in read])
        for n, proposal in zip(read, found, strict=True):
            proposals[n] = proposal
    return proposals


def conventions(model: Proposer, rig: Rig, frame: Array) -> dict[Eye, Convention]:
    """Return that of each eye whose pupil can be measured on its edge."""
    regions = regions_in(frame, rig.regions).items()
    return {eye: found for eye, region in regions if (found := Convention.of(model.calibration, region.cut(frame)))}


def _advance(model: Proposer, rig: Rig, frames: Sequence[Array], following: Sequence[Following]) -> list[Proposal]:
    """Propose for the next frame of each of several stretches, and bring what those follow up to date."""
    proposals: list[Proposal] = [{} for _ in frames]
    pupils = [(n, eye, followed) for n, eyes in enumerate(following) for eye, followed in eyes.items()]
    fits = fit_edges([frames[n] for n, _, _ in pupils], [followed.edge for _, _, followed in pupils])
    for (n, eye, followed), fit in zip(pupils, fits, strict=True):
        is_as_plain = fit.support >= SUPPORTED and abs(fit.support - followed.first.fit.support) <= _SUPPORT_CHANGE
        if is_as_plain and followed.can_be(fit):
            proposals[n][eye] = followed.move_to(fit.ellipse)
        else:
            del following[n][eye]
    if lost := [n for n, proposal in enumerate(proposals) if len(proposal) < max(len(rig.regions), 1)]:
        _find(model, rig, [(frames[n], proposals[n], following[n]) for n in lost])
    return proposals


def _find(model: Proposer, rig: Rig, lost: Sequence[tuple[Array, Proposal, Following]]) -> None:
    """Fill in the eyes that these proposals lack, and follow those whose edge is plain."""
    unmeasured, outlined = replace(rig, is_recording=False), []
    answers = propose(model, ((frame, unmeasured) for frame, _, _ in lost))
    for (frame, proposal, following), answer in zip(lost, answers, strict=True):
        by_eye = conventions(model, rig, frame)
        for eye in answer.keys() - proposal.keys():
            proposal[eye] = answer[eye]
            if answer[eye].pupil.ellipse and eye in by_eye:
                outlined.append((frame, (answer[eye], by_eye[eye]), eye, proposal, following))
    measurements = measure([each[0] for each in outlined], [each[1] for each in outlined])
    for (_, _, eye, proposal, following), found in zip(outlined, measurements, strict=True):
        proposal[eye] = found.prediction
        if found.fit.support >= SUPPORTED and (found.prediction.confidence or 0) >= _LEAST_CONFIDENCE:
            following[eye] = Followed(found, found.fit.ellipse)
