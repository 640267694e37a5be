"""Tells whole keyframes from the partial ones of H.264's intra refresh, which low-latency recorders use.

FFmpeg flags both alike, but decoding from a partial one loses some frames and gives others wrong pixels.
"""

import math
from typing import Any

import av
from av.video.frame import PictureType

from annotator.media.limits import MAX_PIXELS

_TRIED = 8  # keyframes. If all of them are whole, the rest are taken to be.


class PartialKeyframes:
    """Call it with each of a stream's keyframe packets in turn, to learn whether that one is partial."""

    def __init__(self, stream: Any) -> None:
        self._left_to_try: float = _TRIED if stream.codec_context.name == "h264" else 0
        self._decoder = av.CodecContext.create("h264", "r")
        self._decoder.extradata, self._decoder.thread_count = stream.codec_context.extradata, 1
        self._decoder.options = {"flags2": "showall", "skip_loop_filter": "all", "max_pixels": str(MAX_PIXELS)}

    def __call__(self, packet: Any) -> bool:
        if not self._left_to_try:
            return False
        try:
            frames = [*self._decoder.decode(packet), *self._decoder.decode(None)]
        except av.FFmpegError:  # Damage is found when the frame is read.
            frames = []
        self._decoder.flush_buffers()
        is_partial = any(frame.pict_type != PictureType.I for frame in frames)
        self._left_to_try = math.inf if is_partial else self._left_to_try - 1
        return is_partial
