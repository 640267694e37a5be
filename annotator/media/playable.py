"""Writes pictures as a video that browsers and ordinary players show: H.264 in MP4."""

from collections.abc import Iterable
from fractions import Fraction
from typing import IO, Any

import av
import numpy as np

from annotator.media.containers import USUAL_RATE
from ml.pupil import Array

_TICKS = 90_000  # in a second
_OPTIONS = {"crf": "20", "preset": "veryfast", "bf": "0"}  # Without B-frames, packets come in the frames' order.
_BT601 = 6  # FFmpeg's number for the matrix by which it converts RGB


def write_playable(file: IO[bytes], pictures: Iterable[Array], times: Array, pixel_aspect: float = 1) -> None:
    """Write RGB pictures of one size, each at its time. The video begins with the first."""
    counting = np.arange(len(times))
    ticks = np.rint((times - times[0]) * _TICKS).astype(np.int64)
    ticks = np.maximum.accumulate(ticks - counting) + counting  # No two frames may have the same.
    usual = int(np.median(np.diff(ticks))) if len(ticks) > 1 else _TICKS // USUAL_RATE
    durations = np.diff(ticks, append=ticks[-1] + usual)
    with av.open(file, "w", "mp4") as container:
        stream: Any = container.add_stream("libx264", Fraction(_TICKS, usual), _OPTIONS)
        codec = stream.codec_context
        stream.time_base = codec.time_base = Fraction(1, _TICKS)
        codec.pix_fmt, codec.colorspace = "yuv420p", _BT601
        codec.sample_aspect_ratio = Fraction(pixel_aspect).limit_denominator(1000)

        def encode(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = int(durations[ticks.searchsorted(packet.pts)])
                container.mux(packet)

        for number, picture in enumerate(pictures):
            if any(odd := [side % 2 for side in picture.shape[:2]]):  # Its colours have half the resolution.
                picture = np.pad(picture, [(0, odd[0]), (0, odd[1]), (0, 0)], "edge")
            if not number:
                codec.height, codec.width = picture.shape[:2]
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts, frame.time_base = int(ticks[number]), codec.time_base
            encode(frame)
        encode(None)
