"""Which image or video a row of a lab's table is about."""

import posixpath
import re
from collections import defaultdict
from functools import cached_property, lru_cache

from annotator.formats.archives import Archive
from annotator.formats.spreadsheet import names_media
from annotator.media.paths import ANY_VIDEO, VIDEO_SUFFIXES, is_video

STACKS = (*VIDEO_SUFFIXES, ".tif", ".tiff")
_OTHER_MACHINE = re.compile(r"^(?:.*(?:^|/)\.\./|[A-Za-z]:/|/)+")
_IMAGEJ_SELECTION = re.compile(r"(?<=\.\w{3}):[^/\\]*$|(?<=\.\w{4}):[^/\\]*$")  # as in a.png:0055-0070
_LAST_NUMBER = re.compile(r"(\d+)[^\d/]*\.\w+$")


class ImageNames:
    """What a table's cell may mean by an image: another machine's path, a name without its suffix, or a number."""

    def __init__(self, archive: Archive, table: str) -> None:
        self._archive, self._table = archive, table

    def references(self, cell: str, subject: str | None) -> tuple[str, ...]:
        if not (path := _path_in(cell)):
            return ()
        if path.isdecimal() and len(numbered := self._by_number.get(path.lstrip("0"), [])) == 1:
            return (numbered[0],)
        reference = path if names_media(path) else f"{path}.*"
        return (f"{subject}/{reference}",) if "/" not in path and subject in self._folders else (reference,)

    @cached_property
    def _folders(self) -> set[str]:
        return {posixpath.basename(posixpath.dirname(name)) for name in self._archive.media}

    @cached_property
    def _by_number(self) -> dict[str, list[str]]:
        """The images in the folder of the table's name, or else in and under its own, by the last number in theirs."""
        home, own = posixpath.join(posixpath.dirname(self._table), ""), f"{self._table.rpartition('.')[0]}/"
        top = own if any(name.startswith(own) for name in self._archive.media) else home
        images = defaultdict(list)
        for name in self._archive.media:
            if name.startswith(top) and (number := _LAST_NUMBER.search(name)):
                images[number[1].lstrip("0")].append(name.removeprefix(home))
        return images


def names_image(archive: Archive, cell: str) -> bool:
    """Tell whether a cell is the name of an image here, with or without its suffix, or the number in one's name."""
    name = posixpath.basename(_path_in(cell))
    return (name.lstrip("0") or "0" if name.isdecimal() else name) in _image_names(archive)


def _path_in(cell: str) -> str:
    return _OTHER_MACHINE.sub("", _IMAGEJ_SELECTION.sub("", cell).replace("\\", "/"))


@lru_cache(1)
def _image_names(archive: Archive) -> set[str]:
    names = [posixpath.basename(name) for name in archive.media if not name.lower().endswith(VIDEO_SUFFIXES)]
    numbers = (found[1].lstrip("0") or "0" for found in map(_LAST_NUMBER.search, names) if found)
    return {*names, *(name.rpartition(".")[0] for name in names), *numbers}


def stack_of(archive: Archive, name: str) -> str | None:
    """Return the video or TIFF beside a file whose name begins with its name, the longest of several."""
    stem = name.rpartition(".")[0]
    stems = {stack.rpartition(".")[0]: stack for stack in archive.ending(STACKS)}
    fitting = [own for own in stems if stem.startswith(own) and not re.match(r"\d|.*/", stem[len(own) :])]
    return stems[max(fitting, key=len)] if fitting else None


def video_references(archive: Archive, name: str) -> tuple[str, ...]:
    """Return what the video of a file that names none may be called. One with a number in its name has its own."""
    if stack := stack_of(archive, name):
        return (posixpath.basename(stack),)
    stem = posixpath.basename(name).rpartition(".")[0]
    stems = dict.fromkeys([stem, re.sub(r"(?<=.)[-_. ][^\W\d_]+$", "", stem)])  # as in eye1_pupil.csv
    named = [own + suffix for own in stems for suffix in ([""] if is_video(own) else VIDEO_SUFFIXES)]
    if re.search(r"\d", stem):
        return tuple(named)
    is_lone_stack = len(archive.media) == 1 and archive.ending(STACKS) == archive.media
    return (*named, archive.media[0] if is_lone_stack else ANY_VIDEO)
