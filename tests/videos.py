"""Small videos with known frames and times."""

from fractions import Fraction

import av
import cv2
import numpy as np

from annotator.db.tables import Dataset
from annotator.models.track_job import track_all
from annotator.progress import silent
from ml.geometry.masks import coverage
from ml.pupil import Ellipse
from ml.synthetic.eyes import clear_eye


def write_video(path, frames, times=None, codec="libx264", layout="yuv420p", **options):
    with av.open(path, "w", options.pop("container", None)) as container:
        stream = container.add_stream(codec, 25, width=frames[0].shape[1], height=frames[0].shape[0])
        stream.pix_fmt, stream.codec_context.time_base = layout, Fraction(1, 1000 if times else 25)
        stream.options = ({"crf": "8"} if codec == "libx264" else {}) | options
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "gray" if pixels.dtype == np.uint8 else "gray16le")
            frame.pts = round(1000 * times[number]) if times else number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def counting(count, height=48, width=64):
    """Return frames of which the Nth has the grey 20 + 10 N."""
    return [np.full((height, width), 20 + 10 * number, np.uint8) for number in range(count)]


def blinking(pattern):
    """Return a frame for each letter: o for an open eye, c for a closed one."""
    opened = next(eye.image for eye in map(clear_eye, range(99)) if eye.pupil.state == "open")
    shut = next(eye.image for eye in map(clear_eye, range(99)) if eye.pupil.state == "closed")
    return [opened if letter == "o" else shut for letter in pattern]


def bare_eye():
    """Return an eye whose pupil no lid touches."""
    opened = (eye for eye in map(clear_eye, range(99)) if eye.pupil.state == "open")
    return next(eye.image for eye in opened if eye.pupil.contour.circle().diameter > 0.99 * eye.pupil.ellipse.diameter)


def drifting(count):
    """Return frames of one open eye, of which the Nth is moved to the right by `drift(N)` pixels."""
    frame = bare_eye()
    shifts = (np.float32([[1, 0, drift(number)], [0, 1, 0]]) for number in range(count))
    return [cv2.warpAffine(frame, shift, frame.shape[::-1], borderMode=cv2.BORDER_REPLICATE) for shift in shifts]


def drift(number):
    return 8 * np.sin(number / 9)


def with_disc(frame, x, y, radius):
    """Return the frame with a dark disc, which no model takes for the pupil beside a whole eye."""
    share = coverage(Ellipse(x, y, radius, radius, 0).outline(), max(frame.shape))[: len(frame), : frame.shape[1]]
    return (frame * (1 - 0.8 * share)).astype(np.uint8)


def track_recordings(lab, cores=1):
    """Do what a worker would."""
    return [track_all(lab.workspace, dataset, cores, silent) for dataset in lab.records(Dataset)]
