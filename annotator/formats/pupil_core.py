"""A folder that Pupil Capture has recorded: a video and a clock for each eye, and much that is about other things."""

import posixpath
import re

from annotator.formats.archives import Archive
from annotator.formats.timestamps import clock_beside

_EYE = re.compile(r"eye[01]\.\w+")
_SCENE = re.compile(r"world(_\d+)?\.\w+")
_OWN_FILES = re.compile(
    r".*(_timestamps\.npy|_lookup\.npy|\.pldata|\.intrinsics)|info\.(player\.json|csv|old_style\.csv)|user_info\.csv"
)


def scene_videos(archive: Archive) -> list[str]:
    """Return the videos of the camera that looks away from the eyes."""
    return _in_recordings(archive, archive.media, _SCENE)


def own_files(archive: Archive) -> list[str]:
    """Return its files that are neither videos nor labels."""
    return _in_recordings(archive, archive.names, _OWN_FILES)


def _in_recordings(archive: Archive, names: list[str], pattern: re.Pattern[str]) -> list[str]:
    eyes = (name for name in archive.ending((".mp4", ".mjpeg")) if _EYE.fullmatch(posixpath.basename(name)))
    folders = {posixpath.dirname(name) for name in eyes if clock_beside(archive, name)}
    inside = (name for name in names if posixpath.dirname(name) in folders) if folders else ()
    return [name for name in inside if pattern.fullmatch(posixpath.basename(name))]
