"""Writes some of a video's frames as a video again, without loss."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import IO, Any

import av
import numpy as np

from annotator.media.containers import HAS_GAPS, USUAL_RATE
from ml.pupil import Array

# The recorders' other formats hold nothing lossless, so a file of such a name is Matroska inside.
_CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".avi": "avi"}


def write_video(file: IO[bytes], path: str, frames: Sequence[tuple[int, float]], read: Callable[[int], Array]) -> None:
    """Write a video without loss, with each of the `frames`, given by index and time, at its own index and time."""
    indices, times = np.array(sorted(frames)).T
    container_name = _CONTAINERS.get(path[path.rindex(".") :].lower(), "matroska")
    in_colour = (pixels for pixels in map(read, indices.astype(int).tolist()) if pixels.ndim == 3)
    sample = next(in_colour, read(int(indices[0])))
    rate = Fraction(indices[-1] / times[-1] if times[-1] > 0 else USUAL_RATE).limit_denominator(1000) or Fraction(1)
    grey = "gray" if sample.dtype == np.uint8 else "gray16le"
    layout = "rgb24" if sample.ndim == 3 else grey
    # Matroska cannot hold PNG, and few programs read FFV1 from the others.
    codec, formats = ("ffv1", {"rgb24": "bgr0"}) if container_name == "matroska" else ("png", {"gray16le": "gray16be"})
    tick = {"avi": 1 / rate, "matroska": Fraction(1, 1000)}.get(container_name, Fraction(1, 1_000_000))
    with av.open(file, "w", container_name) as container:
        if len(indices) <= indices[-1]:
            container.metadata["comment"] = HAS_GAPS
        stream: Any = container.add_stream(codec, rate, width=sample.shape[1], height=sample.shape[0])
        stream.pix_fmt, stream.gop_size, stream.thread_count = formats.get(layout, layout), 1, 1
        stream.options = {"compression_level": "1", "pred": "up"} if codec == "png" else {}
        stream.time_base = stream.codec_context.time_base = tick

        def encoded(pixels: Array) -> bytes:
            pixels = np.dstack([pixels] * 3) if pixels.ndim < sample.ndim else pixels
            return b"".join(map(bytes, stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), layout))))

        black, present, stamp = encoded(np.zeros_like(sample)), set(indices.tolist()), -1
        for index, time in enumerate(np.interp(np.arange(indices[-1] + 1), [-1e-9, *indices], [0, *times]).tolist()):
            packet = av.Packet(encoded(read(index)) if index in present else black)
            stamp = index if container_name == "avi" else max(stamp + 1, round(time / tick))
            packet.stream, packet.time_base, packet.is_keyframe = stream, tick, True
            packet.pts, packet.dts, packet.duration = stamp, stamp, max(1, round(1 / rate / tick))
            container.mux(packet)
