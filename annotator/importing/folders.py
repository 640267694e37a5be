"""Which folder goes in front of the names in a folder or zip, so that two people's 0001.png are two frames."""

import os
import posixpath
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from enum import Enum, auto
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from annotator.errors import UserError
from annotator.formats import reader_of
from annotator.formats.archives import Archive
from annotator.formats.reading import LabelFile
from annotator.formats.rows import PATH
from annotator.importing.catalog import KNOWN, Catalog, Picture, Pictures
from annotator.importing.options import Options
from annotator.importing.recognition import frame_lists
from annotator.media.images import in_16_bits, read_pixels
from annotator.media.pages import gaps_in
from annotator.media.paths import clean_path, is_video, still_of
from annotator.media.regions import crop_folder
from annotator.media.store import FrameStore, digest_of
from annotator.workspace import HOME
from ml.pupil import Array

KnownPictures = Callable[[list[str]], dict[str, Pictures]]  # what the dataset has at these paths

_HASH_LENGTH = 16
_COMPARED = 9  # files of an archive, with the frames at their paths


class _Holds(Enum):
    """What the dataset has at the paths that an archive's files would get."""

    NOTHING = auto()
    THE_SAME = auto()
    OTHERS = auto()


class Placement(NamedTuple):
    """Where an archive's files go in the dataset."""

    prefix: str  # in front of its names, with its last slash
    within: tuple[str, ...] = ("",)  # A label whose image it lacks may go to the dataset's frames under these.
    has_namesakes: bool = False  # The dataset has other images of the same names, elsewhere.


class FolderChooser:
    def __init__(
        self,
        catalog: Catalog,
        options: Options,
        known: KnownPictures,
        store: FrameStore,
        earlier: Callable[[], dict[str, str]],
    ) -> None:
        """The catalog has the dataset's paths, and nothing else yet. `earlier` gives the `places` of its imports."""
        self._catalog, self._options, self._known, self._store = catalog, options, known, store
        self._known_folders, self._earlier = catalog.folders(), cache(earlier)
        self.kept: list[str] = []  # the folders that were put in front because the names were taken
        self.places: dict[str, str] = {}  # the prefix of the images from each place on the disk, by its hash

    def placements(self, archives: Sequence[Archive], labelled: Sequence[bool]) -> list[Placement]:
        usual = _usual_folders(archives, labelled, bool(self._options.keep_folder))
        found = [self._placement(archive, folder) for archive, folder in zip(archives, usual, strict=True)]
        self.places = {_place(each): own.prefix for each, own in zip(archives, found, strict=True) if each.media}
        # Labels that come as a path of their own are for these images, and not for the dataset's of the same names.
        apart = tuple(own.prefix for own in found if own.has_namesakes)
        return [
            own._replace(within=apart, has_namesakes=True) if apart and not archive.media else own
            for archive, own in zip(archives, found, strict=True)
        ]

    def _placement(self, archive: Archive, usual: str) -> Placement:
        may_choose = self._options.keep_folder is not False and not self._options.prefix
        if not archive.media:
            is_sought = may_choose and self._known_folders
            return Placement(self._prefixed(self._folder_of_labels(archive, usual) if is_sought else usual))
        # The dataset may know them with or without a folder, by how they came in before.
        own = _own_folders(archive) if may_choose else []
        folders = dict.fromkeys((usual, "", archive.folder_name, *own))
        holds = {folder: self._compare(archive, self._prefixed(folder)) for folder in folders}
        prefix = self._prefixed(folder := self._folder(archive, usual, own, holds))
        return Placement(prefix, (prefix,), holds[folder] is not _Holds.OTHERS and _Holds.OTHERS in holds.values())

    def _folder(self, archive: Archive, usual: str, own: list[str], holds: dict[str, _Holds]) -> str:
        if same := [folder for folder, held in holds.items() if held is _Holds.THE_SAME]:
            return same[0]
        may_rename = holds[usual] is _Holds.OTHERS and _is_container(archive) and not self._options.keep_folder
        free = next((folder for folder in own if holds[folder] is _Holds.NOTHING), None)
        if may_rename and free and _place(archive) not in self._earlier():  # or else its images were changed
            self.kept.append(free)
            return free
        return usual

    def _folder_of_labels(self, archive: Archive, usual: str) -> str:
        """Labels that come alone belong to the frames from their own folder, or else from one of that name."""
        if (prefix := self._earlier().get(_place(archive))) is not None:
            return prefix.removesuffix("/")
        if (_home(archive) / archive.folder_name).is_dir():  # The name may be that inner folder's.
            return usual
        return next((own for own in reversed(_own_folders(archive)) if self._has_frames_under(f"{own}/")), usual)

    def _has_frames_under(self, prefix: str) -> bool:
        return any(f"{folder}/".startswith(prefix) for folder in self._known_folders)

    def _prefixed(self, folder: str) -> str:
        return "".join(f"{part}/" for part in (clean_path(self._options.prefix), folder) if part)

    def _compare(self, archive: Archive, prefix: str) -> _Holds:
        """Go by most of a few files. One that was edited is no reason to take all as new."""
        if not self._has_frames_under(prefix):
            return _Holds.NOTHING
        found = ((name, self._frame_at(prefix + path)) for name, path in _paths_in(archive))
        if not (taken := list(islice(((name, frame) for name, frame in found if frame), _COMPARED))):
            return _Holds.NOTHING
        pictures = self._known([path for _, (path, _) in taken])
        same = sum(self._may_be_same(archive, name, pictures[path], index) for name, (path, index) in taken)
        return _Holds.THE_SAME if 2 * same >= len(taken) else _Holds.OTHERS

    def _frame_at(self, path: str) -> tuple[str, int | None] | None:
        """Return the dataset's file that has this path, or that it names a still of, and then the still's index."""
        frames = filter(None, ((self._path(path), None), still_of(path)))
        return next((frame for frame in frames if self._catalog.exactly(KNOWN, frame[0])), None)

    def _path(self, path: str) -> str:
        if not (is_video(path) and self._options.regions):
            return path
        return posixpath.join(posixpath.dirname(path), crop_folder(self._options.regions[0]), posixpath.basename(path))

    def _may_be_same(self, archive: Archive, name: str, known: Pictures, still: int | None) -> bool:
        with suppress(UserError):  # Damage to either file is named, or mended, when its turn comes.
            if is_video(name):
                from annotator.importing.videos import shows_other_frames  # FFmpeg is slow to load.

                region = next(iter(self._options.regions), None)
                return not shows_other_frames(archive, name, known, region, self._store)
            content = archive.read(name)
            if still is not None:
                return still not in known or self._has_pixels(known[still], still, read_pixels(content))
            if digest_of(content) != known[min(known)].digest and (pages := known.keys() - gaps_in(content)):
                return self._has_pixels(known[min(pages)], min(pages), read_pixels(content, min(pages)))
        return True

    def _has_pixels(self, picture: Picture, index: int, pixels: Array) -> bool:
        return np.array_equal(in_16_bits(self._store.pixels(picture.digest, index)), in_16_bits(pixels))


def _paths_in(archive: Archive) -> Iterator[tuple[str, str]]:
    """Yield each file's name, and its path without a prefix. An export's list of frames says what that is."""
    if not (lists := frame_lists(archive)):
        yield from ((name, name) for name in _spread(archive.media))
    for file in (LabelFile(archive, name) for name in lists):
        with suppress(UserError):  # It is named when the list is read for its labels.
            for row in filter(None, (annotation.row for annotation in reader_of("table").read(file))):
                yield posixpath.join(file.folder, row.image), clean_path(row.attributes.get(PATH, row.image))


def _spread(names: Sequence[str]) -> Iterator[str]:
    """Yield all, beginning with a few from the whole length: the first frames of any two recordings may be black."""
    step = len(names) // _COMPARED + 1
    return (name for start in range(step) for name in names[start::step])


def _usual_folders(archives: Sequence[Archive], labelled: Sequence[bool], keeps_names: bool) -> list[str]:
    """Return what goes in front of each archive's names. Where those clash, it is its own folder's or zip's name."""
    # A zip's only folder is often the subject's name.
    usual = [a.folder_name if a.is_zip and not labelled[number] else "" for number, a in enumerate(archives)]
    if keeps_names:
        usual = ["".join(_own_folders(archive)[:1]) if _is_container(archive) else "" for archive in archives]
    counts = Counter((folder, name) for folder, archive in zip(usual, archives, strict=True) for name in archive.media)
    if max(counts.values(), default=1) == 1:
        return usual
    homes = [_home(archive) for archive in archives]
    shared = os.path.commonpath(homes)
    return [clean_path(str(home.relative_to(shared))) for home in homes]


def _own_folders(archive: Archive) -> list[str]:
    """Return the name of the folder that its names count from, and then that with the one above it."""
    *_, above, own = folders = ("", "", *archive.outer_folders.split("/"))
    above = "" if HOME in folders else above  # The folder above an upload is ours.
    with suppress(UserError):  # It may have characters that no path may.
        return list(filter(None, map(clean_path, (own, f"{above}/{own}".lstrip("/")))))
    return []


def _place(archive: Archive) -> str:
    return digest_of(os.fsencode(archive.outer_folders))[:_HASH_LENGTH]


def _is_container(archive: Archive) -> bool:
    return archive.is_zip or archive.path.is_dir()


def _home(archive: Archive) -> Path:
    path = Path(os.path.normpath(archive.path.absolute()))
    if archive.is_zip:
        return path.with_suffix("")
    return path if path.is_dir() else path.parent
