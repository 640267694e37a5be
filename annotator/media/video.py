"""Reads any frame of a video by its number, and always gives the same pixels for it."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from itertools import chain, count
from typing import IO, Any, NamedTuple, Self

import av
import numpy as np

from annotator.errors import UserError
from annotator.media.containers import STREAMS, decoded, open_container, packets_of
from annotator.media.images import as_grey
from annotator.media.video_index import VideoFacts, VideoIndex, index_video
from ml.pupil import Array

_WITH_LUMA = ("gray", "yuv420p", "yuv422p", "yuv444p", "yuvj420p", "yuvj422p", "yuvj444p")
_FULL_RANGE = 2  # FFmpeg's number for it
_BLACK, _GAIN = 16, 255 / 219  # of video's usual range
_WORTH_SEEKING = 16  # frames that a seek must spare


class VideoFrame(NamedTuple):
    index: int  # type: ignore[assignment]
    decoded: Any
    facts: VideoFacts

    def pixels(self) -> Array:
        """Return them upright: grey of 8 or 16 bits, or RGB if it has any colour."""
        is_deep = self.decoded.format.components[0].bits > 8
        pixels: Array = self.decoded.to_ndarray(format="gray16le" if is_deep else "rgb24")
        if pixels.ndim == 3 and np.array_equal(pixels[..., 1:], pixels[..., :2]):
            pixels = pixels[..., 0]
        return self._upright(pixels)

    def grey(self) -> Array:
        """Return the luma as it is coded. By way of RGB that takes several times as long as decoding."""
        import cv2

        frame = self.decoded
        if (layout := frame.format.name) not in _WITH_LUMA:
            return as_grey(self.pixels())
        plane = frame.planes[0]
        luma = np.ndarray((frame.height, frame.width), np.uint8, plane, strides=(plane.line_size, 1))
        is_full = layout.startswith(("gray", "yuvj")) or frame.color_range == _FULL_RANGE
        return self._upright(luma.copy() if is_full else cv2.addWeighted(luma, _GAIN, luma, 0, -_BLACK * _GAIN))

    @property
    def is_gap(self) -> bool:
        """Whether it stands in for a missing frame, in a video that an export wrote."""
        return self.facts.has_gaps and not self.pixels().any()

    def _upright(self, pixels: Array) -> Array:
        facts = self.facts
        return np.ascontiguousarray((pixels.swapaxes(0, 1) if facts.swaps else pixels)[:: facts.down, :: facts.across])


class Video:
    """An open video, for one thread at a time. Reading forwards is quickest. Use it in a `with`."""

    def __init__(self, file: IO[bytes], index: VideoIndex | None = None) -> None:
        self.index = index or index_video(file)
        self._file = file
        self._container, self._stream = open_container(file, self.index.facts.container)
        self._frame_of_packet = np.full(int(self.index.packets.max()) + 1, -1, np.int32)
        self._frame_of_packet[self.index.packets] = np.arange(len(self.index), dtype=np.int32)
        self._key_frames = np.ascontiguousarray(self.index.keys[:, 0])
        self._is_unread = True
        self._decoding = self._decode_from(0)
        self.position = -1  # the last frame that was asked for
        self._current: VideoFrame | None = None  # the first sound one from that one on

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._decoding.close()
        self._container.close()

    def __len__(self) -> int:
        return len(self.index)

    def read(self, index: int) -> VideoFrame | None:
        """Return the frame, or None if it is damaged, or depends on one that is."""
        if not self.position <= index <= self.position + _WORTH_SEEKING:
            key = int(self._key_frames.searchsorted(index, "right")) - 1
            if index < self.position or self._key_frames[key] > self.position + _WORTH_SEEKING:
                self._decoding.close()
                self._decoding, self._current = self._decode_from(key), None
        self.position = index
        while not self._current or self._current.index < index:
            if not (frame := next(self._decoding, None)):
                return None
            self._current = frame
        return self._current if self._current.index == index else None

    def frames(self, indices: Iterable[int]) -> Iterator[VideoFrame]:
        """Yield those of the frames that can be read."""
        return filter(None, map(self.read, indices))

    def greys(self, indices: Iterable[int]) -> list[Array | None]:
        return [frame.grey() if frame and not frame.is_gap else None for frame in map(self.read, indices)]

    def _decode_from(self, key: int) -> Generator[VideoFrame]:
        facts, packets = self.index.facts, self.index.packets
        first_frame, first_packet = self.index.keys[key, :2].tolist()
        size = (facts.height, facts.width) if facts.swaps else (facts.width, facts.height)
        numbered = zip(range(first_packet, len(self._frame_of_packet)), self._packets_from(key), strict=False)
        key_packet, key_of = first_packet, dict[int, int]()  # the keyframe's packet, of each frame in the decoder
        first_damaged: dict[int, int] = {}  # the packet, by its keyframe's
        for number, packet in chain(numbered, [(-1, None)]):
            if packet:
                key_packet = number if packet.is_keyframe else key_packet
                packet.pts = index = int(self._frame_of_packet[number])  # It comes out again with the frame.
                key_of[index] = key_packet
            if (frames := decoded(self._stream, packet)) is None and packet:
                first_damaged.setdefault(key_packet, number)
            for frame in frames or ():
                if (own_key := key_of.pop(frame.pts, None)) is None or frame.pts < first_frame:
                    continue
                if frame.is_corrupt or (frame.width, frame.height) != size:
                    first_damaged.setdefault(own_key, packets[frame.pts])
                if own_key not in first_damaged or packets[frame.pts] < first_damaged[own_key]:
                    yield VideoFrame(frame.pts, frame, facts)

    def _packets_from(self, key: int) -> Iterator[Any]:
        """Yield the packets from a keyframe's on."""
        _, number, _, position, size = self.index.keys[key].tolist()
        with suppress(av.FFmpegError):  # The frames from there on count as damaged.
            for earlier in (key, key - 1, key - 2):  # A container may land a little after the place that it is given.
                if earlier >= 0 and (key or not self._is_unread) and self._seek(earlier):
                    for packet in (packets := packets_of(self._container, self._stream)):
                        if (packet.pos, packet.size) == (position, size):
                            yield from chain([packet], packets)
                            return
                        if (packet.pos or 0) > position:
                            break
            if not self._is_unread:
                self._container.close()
                self._container, self._stream = open_container(self._file, self.index.facts.container)
            self._is_unread = False
            numbered = zip(count(), packets_of(self._container, self._stream))
            yield from (packet for passed, packet in numbered if passed >= number)

    def _seek(self, key: int) -> bool:
        _, _, stamp, position, _ = self.index.keys[key].tolist()
        self._is_unread = False
        try:
            if self.index.facts.container in STREAMS:
                self._container.seek(position, unsupported_byte_offset=True)
            else:
                self._container.seek(stamp, stream=self._stream)
        except av.FFmpegError:
            return False
        return True


def video_frames(file: IO[bytes]) -> Iterator[VideoFrame]:
    """Yield every frame, and refuse a damaged one."""
    with Video(file) as video:
        for index in range(len(video)):
            if not (frame := video.read(index)):
                raise UserError(f"frame {index} is corrupt")
            yield frame
