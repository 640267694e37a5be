"""Where each frame of a video is, and when. Most files are indexed from their packets, without being decoded.

Frame N is the Nth that a player shows. One that is damaged keeps its number, so that no later frame shifts.
"""

import io
import json
from array import array
from dataclasses import dataclass, field
from itertools import chain
from typing import IO, Any, NamedTuple, Self

import av
import numpy as np

from annotator.errors import UserError
from annotator.media.containers import HAS_GAPS, RAW_STREAMS, USUAL_RATE, decoded, open_container, packets_of
from annotator.media.keyframes import PartialKeyframes
from annotator.media.limits import MAX_PIXELS, check_frame_count, check_size
from ml.pupil import Array

_UNKNOWN = -(2**63)  # a packet's time or position
_MICROSECONDS = 1_000_000
_HOLE, _MOST_REORDERED = 1.5, 4  # frames
_MOST_UNSHOWN = 1.0  # seconds by which a whole file's duration may exceed its last frame's time
_MOST_TRIED = 600  # packets, for a first frame
_VP8_INTERFRAME, _VP8_SHOW_FRAME = 0x01, 0x10
_FIELDS = ("pts", "dts", "position", "size", "is_key", "is_hidden", "is_partial")
_PACKET = np.dtype([(name, np.int64) for name in _FIELDS])


class VideoFacts(NamedTuple):
    container: str
    width: int  # upright
    height: int
    # How a player shows the frames: rows and columns swapped or not, and then each in its direction.
    swaps: bool
    down: int
    across: int
    pixel_aspect: float  # an upright pixel's width over its height
    is_interlaced: bool
    has_gaps: bool  # An export has put black frames in place of some.
    is_cut: bool  # The file ends before the recording does.

    @property
    def has_clock(self) -> bool:
        return self.container not in RAW_STREAMS


@dataclass(frozen=True, eq=False)
class VideoIndex:
    facts: VideoFacts
    times: Array  # seconds since the first frame
    packets: Array  # the number of each frame's packet
    keys: Array  # a row for each keyframe: the frame, its packet's number, and that one's time, position and size
    stamps: Array | None = None  # on the recorder's own clock, which `times` then follows
    damaged: Array = field(default_factory=lambda: np.zeros(0, int))  # the frames that its import could not decode
    has_given_times: bool = False  # They come from stamps or a frame rate, and not from the file.

    def __len__(self) -> int:
        return len(self.times)

    @property
    def has_assumed_times(self) -> bool:
        return not (self.has_given_times or self.facts.has_clock)

    def to_bytes(self) -> bytes:
        steps = np.diff([np.rint(self.times * _MICROSECONDS).astype(np.int64), self.packets], prepend=0)
        key_steps = np.diff(self.keys.T, prepend=0)
        arrays: dict[str, Any] = {"steps": steps, "key_steps": key_steps, "damaged": self.damaged}
        arrays["has_given_times"] = self.has_given_times
        if self.stamps is not None:
            arrays["stamps"] = self.stamps
        np.savez_compressed(file := io.BytesIO(), facts=json.dumps(self.facts), **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        with np.load(io.BytesIO(content)) as stored:
            facts, steps = VideoFacts(*json.loads(str(stored["facts"]))), stored["steps"]
            times, packets = steps.cumsum(axis=1, out=steps)
            keys = stored["key_steps"].cumsum(axis=1).T
            of_import = stored.get("stamps"), stored["damaged"], bool(stored["has_given_times"])
            return cls(facts, times / _MICROSECONDS, packets.astype(np.int32), keys, *of_import)


def index_video(file: IO[bytes]) -> VideoIndex:
    container, stream = open_container(file)
    with container:
        name = container.format.name.partition(",")[0]
        packets, first, is_cut = _list_packets(container, stream)
        facts = _facts(name, container, stream, first, is_cut)
        interval, tick = 1 / float(stream.average_rate or USUAL_RATE), float(stream.time_base)
        is_reordered = stream.codec_context.has_b_frames
    has_stamps = name != "avi" and packets["pts"].min() > _UNKNOWN
    if facts.is_interlaced or (is_reordered and not has_stamps):  # Two packets may be one frame's fields.
        order = _order_by_decoding(file, name, len(packets))
    else:
        order = _order_by_stamps(packets, is_reordered)
        if is_cut and is_reordered:
            order = _before_missing(order, packets["pts"][order] * tick, interval)
    # AVI has no time for a frame, only for each place in the file.
    stamps = packets["dts"][: len(order)] if name == "avi" else packets["pts"][order]
    seconds = np.where((stamps > _UNKNOWN) & facts.has_clock, stamps * tick, np.nan)
    return VideoIndex(facts, _times(seconds, interval), order.astype(np.int32), _keys(packets, order))


def _list_packets(container: Any, stream: Any) -> tuple[Array, Any, bool]:
    """Return the packets, the first frame that can be decoded, and whether the file is cut short."""
    numbers, first, is_cut = array("q"), list[Any](), False
    is_partial, is_vp8 = PartialKeyframes(stream), stream.codec_context.name == "vp8"
    try:
        for count, packet in enumerate(packets_of(container, stream), 1):
            pts, dts, position, is_cut = packet.pts, packet.dts, packet.pos, packet.is_corrupt
            numbers.extend(_UNKNOWN if number is None else number for number in (pts, dts, position))
            is_hidden = packet.is_discard or (is_vp8 and _is_unshown_vp8(packet))
            numbers.extend((packet.size, packet.is_keyframe, is_hidden, packet.is_keyframe and is_partial(packet)))
            if not first:
                first = decoded(stream, packet) or []
                if not first and count > _MOST_TRIED and not packet.is_discard:
                    break
            elif not count % _MOST_TRIED:
                check_frame_count(count)
        whole = len(numbers) // len(_FIELDS) - is_cut
    except av.FFmpegError:
        whole, is_cut = len(numbers) // len(_FIELDS), True
    if not whole or not (first := first or decoded(stream, None) or []):
        # Some decoders forget a size that is over the limit.
        cause = "" if stream.codec_context.width else f", or a frame has more than the limit of {MAX_PIXELS:,} pixels"
        raise UserError(f"it has no frame that can be decoded: it is corrupt or truncated{cause}")
    packets = np.frombuffer(numbers, _PACKET)[:whole]
    return packets, first[0], is_cut or _promises_more(container, stream, packets)


def _is_unshown_vp8(packet: Any) -> bool:
    """VP8 has interframes that serve only as a reference for others. Their first byte says so."""
    return memoryview(packet)[0] & (_VP8_INTERFRAME | _VP8_SHOW_FRAME) == _VP8_INTERFRAME


def _promises_more(container: Any, stream: Any, packets: Array) -> bool:
    if container.format.name.startswith("mov"):
        return len(packets) < len(stream.index_entries)
    if container.format.name.startswith("matroska") and container.duration and len(container.streams) == 1:
        last_two = np.sort(packets["pts"])[-2:] * float(stream.time_base)
        return bool(container.duration / av.time_base > last_two[-1] + 2 * np.ptp(last_two) + _MOST_UNSHOWN)
    return False


def _facts(name: str, container: Any, stream: Any, frame: Any, is_cut: bool) -> VideoFacts:
    check_size(frame.width, frame.height)
    swaps, down, across = False, 1, 1
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:  # Its angle would take a mirror for half a turn.
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        swaps = abs(b) > abs(a)
        down, across = (-1 if entry < 0 else 1 for entry in ((b, c) if swaps else (d, a)))
    aspect, has_gaps = float(stream.sample_aspect_ratio or 1), HAS_GAPS in container.metadata.values()
    width, height, aspect = (frame.height, frame.width, 1 / aspect) if swaps else (frame.width, frame.height, aspect)
    return VideoFacts(name, width, height, swaps, down, across, aspect, frame.interlaced_frame, has_gaps, is_cut)


def _order_by_stamps(packets: Array, is_reordered: bool) -> Array:
    """Return the packets that give a frame, in the order of showing. What precedes the first keyframe gives none."""
    first_key = int(packets["is_key"].argmax())
    order = np.argsort(packets["pts"], kind="stable") if is_reordered else np.arange(len(packets))
    order = order[int((order == first_key).argmax()) :]
    return np.asarray(order[(order >= first_key) & (packets["is_hidden"][order] == 0)])


def _before_missing(order: Array, times: Array, interval: float) -> Array:
    """Drop the last frames of a cut file if it lacks some that are shown before them: their numbers are not known."""
    holes = np.flatnonzero(np.diff(times) > _HOLE * interval) + 1
    return order[: min(holes[holes >= len(order) - _MOST_REORDERED], default=len(order))]


def _order_by_decoding(file: IO[bytes], name: str, count: int) -> Array:
    order, damaged = array("q"), []
    container, stream = open_container(file, name)
    with container:
        stream.codec_context.options = {"skip_loop_filter": "all", "skip_idct": "all"}  # The pixels are not needed.
        for number, packet in chain(zip(range(count), packets_of(container, stream), strict=False), [(-1, None)]):
            if packet:
                packet.pts = number
            if (frames := decoded(stream, packet)) is not None:
                order.extend(frame.pts for frame in frames if frame.pts is not None)
            elif order and packet:
                damaged.append(number)
    shown = np.array(order)
    return np.insert(shown, np.searchsorted(np.maximum.accumulate(shown), damaged), damaged)


def _times(stamps: Array, interval: float) -> Array:
    """Return the seconds since the first frame. A stamp that is missing, or goes back, is not believed."""
    times = stamps - np.nan_to_num(stamps[0])
    if np.isnan(times).all():
        times = interval * np.arange(len(times))
    elif not (np.diff(times) > 0).all():
        believed = [0.0]
        for stamp in times[1:].tolist():
            believed.append(stamp if stamp > believed[-1] else believed[-1] + interval)
        times = np.array(believed)
    return np.asarray(times.round(6))


def _keys(packets: Array, order: Array) -> Array:
    """Return the places from which decoding can begin. The first is the file's start."""
    positions = packets["position"]  # Small packets may share one, by which only the first can be told.
    is_first_there = np.insert(positions[1:] > np.maximum.accumulate(positions)[:-1], 0, False)
    is_whole = (packets["is_key"] == 1) & (packets["is_partial"] == 0)
    precedes_the_rest = order == np.minimum.accumulate(order[::-1])[::-1]  # Xvid flags some B-frames as keyframes.
    frames = np.flatnonzero(((is_first_there & is_whole)[order] & precedes_the_rest)[1:]) + 1
    frames, numbers = np.insert(frames, 0, 0), np.insert(order[frames], 0, 0)
    keys = packets[numbers]
    stamps = np.where(keys["pts"] > _UNKNOWN, keys["pts"], keys["dts"].clip(0))
    return np.column_stack([frames, numbers, stamps, keys["position"], keys["size"]])
