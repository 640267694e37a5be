"""Small videos with known frames and times."""

from fractions import Fraction

import av
import numpy as np

from ml.synthetic.eyes import clear_eye


def write_video(path, frames, times=None, codec="libx264", layout="yuv420p"):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 25, width=frames[0].shape[1], height=frames[0].shape[0])
        stream.pix_fmt, stream.codec_context.time_base = layout, Fraction(1, 1000 if times else 25)
        stream.options = {"crf": "8"} if codec == "libx264" else {}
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
