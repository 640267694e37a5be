"""Opens a video file with FFmpeg, and goes through its packets, of which each holds one coded frame."""

from collections.abc import Iterator
from typing import IO, Any

import av

from annotator.errors import UserError
from annotator.media.limits import MAX_PIXELS, check_size

HAS_GAPS = "Black frames stand for those that are not in the dataset."  # in the comment of an exported video
USUAL_RATE = 30
# These have no index of their own, and are sought by the byte. Raw streams have no clock either.
RAW_STREAMS = ("h264", "hevc", "mjpeg")
STREAMS = (*RAW_STREAMS, "mpeg", "mpegts", "mpegvideo")
_AS_STILLS = "jpeg_pipe"  # what FFmpeg may take raw MJPEG for. It cannot seek in that.
# Whatever its name, a file could be a playlist, which would have FFmpeg open other files and addresses.
_CAUTION = {
    "format_whitelist": ",".join(["mov", "avi", "matroska", "asf", _AS_STILLS, *STREAMS]),
    "protocol_whitelist": "none",
    "max_pixels": str(MAX_PIXELS),
}


def open_container(file: IO[bytes], format_name: str | None = None) -> tuple[Any, Any]:
    """Return the container, which the caller closes, and its video stream."""
    file.seek(0)
    try:
        container = av.open(file, "r", format_name, options=_CAUTION, metadata_errors="replace")
    except av.FFmpegError as error:
        raise UserError(f"it is corrupt or truncated, or no video of a known type ({error.strerror})") from error
    if container.format.name == _AS_STILLS:
        container.close()
        return open_container(file, "mjpeg")
    try:
        if not (stream := next(iter(container.streams.video), None)) or not stream.codec_context:
            raise UserError("it is corrupt or truncated, or has no video track")
        check_size(stream.codec_context.width, stream.codec_context.height)
    except UserError:
        container.close()
        raise
    stream.codec_context.thread_count = 1  # With more, what a damaged frame gives would vary from run to run.
    return container, stream


def packets_of(container: Any, stream: Any) -> Iterator[Any]:
    """Yield the packets from the present position on. An AVI has empty ones for frames that its camera dropped."""
    return (packet for packet in container.demux(stream) if packet.size)


def decoded(stream: Any, packet: Any) -> list[Any] | None:
    """Return the frames that are ready after this packet, or None if it is damaged. No packet means the file's end."""
    try:
        return None if packet and packet.is_corrupt else list(stream.codec_context.decode(packet))
    except av.FFmpegError:
        return None
