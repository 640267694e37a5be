"""A frame's path: relative, with forward slashes, and spelled one way whichever system wrote it."""

import posixpath
import re
import unicodedata

from annotator.errors import UserError

MAX_LENGTH = 600
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mj2", ".wmv", ".mpg", ".mpeg", ".mts"),
    *(".h264", ".h265", ".hevc", ".mjpeg", ".mjpg"),
)
ANY_VIDEO = "<video>"  # how a label file names a video whose name it does not know
MASKS, CROPS = "pupil-masks", "eye-crops"  # an export's folders, whose pictures are no frames
_STILL = re.compile(r"(.+\.\w{3,5})\.(\d{6,9})\.(?:png|\*)")
REGION = re.compile(r"\d+_\d+_\d+x\d+")  # the folder of a video that was cut to one
_NUMBER = re.compile(r"\d+")
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
_UNWRITABLE = re.compile("[\0-\x1f\udc80-\udcff]")


def clean_path(path: str) -> str:
    path = unicodedata.normalize("NFC", path.replace("\\", "/"))
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if _ABSOLUTE.match(path) or ".." in parts:
        raise UserError(f"the path {path!r} leaves its folder. Use a relative path without '..'")
    if _UNWRITABLE.search(path):
        raise UserError(f"the path {path!r} has control characters, or is not UTF-8. Rename the file")
    if len(path) > MAX_LENGTH:
        raise UserError(f"the path {path[:60]!r}... is longer than {MAX_LENGTH} characters")
    return "/".join(parts)


def is_video(path: str) -> bool:
    return path.lower().endswith(VIDEO_SUFFIXES)


def region_of(path: str) -> str | None:
    folder = posixpath.basename(posixpath.dirname(path))
    return folder if is_video(path) and REGION.fullmatch(folder) else None


def uncut(path: str) -> str:
    """Return the path of the video that a region was cut from. Any other path is its own."""
    return "/".join([*path.split("/")[:-2], posixpath.basename(path)]) if region_of(path) else path


def still_name(path: str, index: int) -> str:
    """Name one frame of a video or a multi-page file, for tools that need an image each."""
    return f"{path}.{index:06}.png"


def still_of(name: str) -> tuple[str, int] | None:
    return (found[1], int(found[2])) if (found := _STILL.fullmatch(name)) else None


def path_endings(path: str) -> list[str]:
    """Return the path, then the path without its first folder, without its first two, and so on."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def natural_order(name: str) -> str:
    """Return the key that sorts frame2 before frame10."""
    return _NUMBER.sub(lambda digits: digits[0].zfill(24), name.casefold())
