"""Videos: frame N is the Nth that is decoded. Frames are stored one by one, as PNG files."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import IO, Any, NamedTuple

import av
import numpy as np

from annotator.errors import UserError
from annotator.media.images import as_grey
from annotator.media.limits import MAX_PIXELS, check_size
from ml.pupil import Array

_CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".avi": "avi", ".mkv": "matroska"}
# Whatever its name, a file could be a playlist, which would have FFmpeg open other files and addresses.
_CAUTION = {"format_whitelist": "mov,avi,matroska", "protocol_whitelist": "none", "max_pixels": str(MAX_PIXELS)}
_HAS_GAPS = "Black frames stand for those that are not in the dataset."
_USUAL_RATE = 30


class _Orientation(NamedTuple):
    """How a player shows the frames: rows and columns swapped or not, and then each in its direction."""

    swaps: bool = False
    down: int = 1
    across: int = 1


@dataclass(frozen=True)
class VideoFrame:
    index: int
    time: float  # seconds since the first frame
    done: float  # the share of the video, roughly
    _decoded: Any
    _may_be_gap: bool
    _orientation: _Orientation

    def pixels(self, colour: bool = True) -> Array:
        """Return them upright: grey of 8 or 16 bits, or RGB if it has any colour."""
        is_deep = self._decoded.format.components[0].bits > 8
        pixels: Array = self._decoded.to_ndarray(format="gray16le" if is_deep else "rgb24")
        if not colour:  # FFmpeg's own grey is a level or two from an imported frame's, which can tip a model's answer.
            pixels = as_grey(pixels)
        elif pixels.ndim == 3 and np.array_equal(pixels[..., 1:], pixels[..., :2]):
            pixels = pixels[..., 0]
        swaps, down, across = self._orientation
        return np.ascontiguousarray((pixels.swapaxes(0, 1) if swaps else pixels)[::down, ::across])

    @property
    def is_gap(self) -> bool:
        """Whether it stands in for a missing frame, in a video that an export wrote."""
        return self._may_be_gap and not self.pixels(colour=False).any()


def video_frames(file: IO[bytes]) -> Iterator[VideoFrame]:
    index, time, other_cause = 0, 0.0, "no MP4, MOV, AVI or MKV video"
    slots = deque[float]()  # AVI has no time for a frame, only for each place in the file.
    try:
        with av.open(file, "r", options=_CAUTION, metadata_errors="replace") as container:
            if not (stream := next(iter(container.streams.video), None)):
                raise UserError("it is corrupt or truncated, or has no video track")
            check_size(stream.codec_context.width, stream.codec_context.height)
            if not stream.codec_context.width:  # Some decoders forget a size that is over the limit.
                other_cause = f"a frame has more than the limit of {MAX_PIXELS:,} pixels"
            stream.thread_type, interval = "SLICE", 1 / float(stream.average_rate or _USUAL_RATE)
            has_gaps = _HAS_GAPS in container.metadata.values()
            for packet in container.demux(stream):
                if packet.is_corrupt:
                    raise UserError(f"it is corrupt or truncated after frame {index}")
                if container.format.name == "avi" and packet.size and packet.dts is not None:
                    slots.append(float(packet.dts * packet.time_base))
                for frame in packet.decode():
                    check_size(frame.width, frame.height)  # A stream may change its size.
                    stamp = slots.popleft() if slots else frame.time
                    if index == 0:
                        start, orientation = stamp or 0, _orientation_of(frame)
                    else:  # A stamp that is missing, or goes back, is not believed.
                        time = stamp - start if stamp is not None and stamp - start > time else time + interval
                    done = min(time * av.time_base / (container.duration or 1e18), 1)
                    yield VideoFrame(index, round(time, 6), done, frame, has_gaps, orientation)
                    index += 1
    except av.FFmpegError as error:
        where = f" after frame {index}" if index else f", or {other_cause}"
        raise UserError(f"it is corrupt or truncated{where} ({error.strerror})") from error
    if not index:
        raise UserError("it has no frames")


def _orientation_of(frame: Any) -> _Orientation:
    """Read the display matrix, whose angle alone would take a mirror for half a turn."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return _Orientation()
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    down, across = (b, c) if (swaps := abs(b) > abs(a)) else (d, a)
    return _Orientation(swaps, -1 if down < 0 else 1, -1 if across < 0 else 1)


def write_video(file: IO[bytes], path: str, frames: Sequence[tuple[int, float]], read: Callable[[int], Array]) -> None:
    """Write a video without loss, with each of the `frames`, given by index and time, at its own index and time."""
    indices, times = np.array(sorted(frames)).T
    container_name = _CONTAINERS[path[path.rindex(".") :].lower()]
    in_colour = (pixels for pixels in map(read, indices.astype(int).tolist()) if pixels.ndim == 3)
    sample = next(in_colour, read(int(indices[0])))
    rate = Fraction(indices[-1] / times[-1] if times[-1] > 0 else _USUAL_RATE).limit_denominator(1000) or Fraction(1)
    grey = "gray" if sample.dtype == np.uint8 else "gray16le"
    layout = "rgb24" if sample.ndim == 3 else grey
    # Matroska cannot hold PNG, and few programs read FFV1 from the others.
    codec, formats = ("ffv1", {"rgb24": "bgr0"}) if container_name == "matroska" else ("png", {"gray16le": "gray16be"})
    tick = {"avi": 1 / rate, "matroska": Fraction(1, 1000)}.get(container_name, Fraction(1, 1_000_000))
    with av.open(file, "w", container_name) as container:
        if len(indices) <= indices[-1]:
            container.metadata["comment"] = _HAS_GAPS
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
