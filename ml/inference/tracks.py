"""A track: what is said of each eye on consecutive frames, as an array with a row a frame and a column an eye.

It has no contours, only how much of the ellipse they cover, and so takes about 30 bytes a frame and eye.
"""

import math
import zlib
from collections.abc import Mapping, Sequence

import numpy as np

from ml.pupil import Array, Ellipse, Eye, Point, Prediction, Pupil, State

STATES = (None, State.OPEN, State.CLOSED, State.HIDDEN)  # by their stored numbers
UNSAID, OPEN, CLOSED, HIDDEN = range(len(STATES))
_NUMBERS = ("x", "y", "cx", "cy", "rx", "ry", "angle", "visible", "confidence")  # Each is NaN where it is not said.
TRACK = np.dtype([("state", np.uint8), *((name, "<f4") for name in _NUMBERS)])
_NOTHING = (UNSAID, *[math.nan] * len(_NUMBERS))


def empty_track(frames: int, eyes: int) -> Array:
    return np.full((frames, eyes), np.array(_NOTHING, TRACK))


def as_track(proposals: Sequence[Mapping[Eye, Prediction]], eyes: Sequence[Eye]) -> Array:
    entries = [entry_of(proposal[eye]) if eye in proposal else _NOTHING for proposal in proposals for eye in eyes]
    return np.array(entries, TRACK).reshape(len(proposals), len(eyes))


def entry_of(prediction: Prediction) -> tuple[float, ...]:
    pupil, confidence = prediction.pupil, math.nan if prediction.confidence is None else prediction.confidence
    centre, whole = pupil.place() or (math.nan, math.nan), pupil.extent()
    shape = (*whole.numbers(), visible_share(pupil, whole)) if whole else [math.nan] * 6
    return STATES.index(pupil.state), *centre, *shape, confidence


def proposals_in(track: Array, eyes: Sequence[Eye]) -> list[dict[Eye, Prediction]]:
    return [
        {eye: _prediction(*entry) for eye, entry in zip(eyes, row, strict=True) if entry[0] or not math.isnan(entry[1])}
        for row in track.tolist()
    ]


def diameters(track: Array) -> Array:
    return np.asarray(2 * np.sqrt(track["rx"] * track["ry"]))


def packed(track: Array) -> bytes:
    """Return the number of eyes, and then the first byte of all frames, their second, and so on: those are alike."""
    by_frame = np.ascontiguousarray(track).view(np.uint8).reshape(len(track), -1)
    return bytes([track.shape[1]]) + zlib.compress(by_frame.T.tobytes())


def unpacked(content: bytes) -> Array:
    by_byte = np.frombuffer(zlib.decompress(content[1:]), np.uint8).reshape(content[0] * TRACK.itemsize, -1)
    return by_byte.T.copy().view(TRACK)


def visible_share(pupil: Pupil, whole: Ellipse) -> float:
    if not (pupil.contour and pupil.ellipse):
        return 1
    points = np.frombuffer(pupil.contour.packed, "<c16")
    area = abs((np.vdot(points[:-1], points[1:]) + points[-1].conjugate() * points[0]).imag) / 2
    return round(float(area) / (math.pi * whole.diameter**2 / 4), 2)


def _prediction(state: int, x: float, y: float, *numbers: float) -> Prediction:
    *shape, _, confidence = numbers
    centre, ellipse = None if math.isnan(x) else Point(x, y), None if math.isnan(shape[0]) else Ellipse(*shape)
    return Prediction(
        Pupil(STATES[state], centre, ellipse).rounded(), None if math.isnan(confidence) else round(confidence, 3)
    )
