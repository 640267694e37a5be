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

import numpy as np

from annotator.errors import UserError
from annotator.formats.archives import Archive
from annotator.importing.catalog import KNOWN, Catalog, Pictures
from annotator.importing.options import Options
from annotator.media.images import read_pixels
from annotator.media.pages import gaps_in
from annotator.media.paths import clean_path, is_video
from annotator.media.regions import crop_folder
from annotator.media.store import FrameStore, digest_of
from annotator.workspace import HOME

KnownPictures = Callable[[list[str]], dict[str, Pictures]]  # what the dataset has at these paths

_HASH_LENGTH = 16
_COMPARED = 9  # files of an archive, with the frames at their paths


class _Holds(Enum):
    """What the dataset has at the paths that an archive's files would get."""

    NOTHING = auto()
    THE_SAME = auto()
    OTHERS = auto()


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

    def prefixes(self, archives: Sequence[Archive], labelled: Sequence[bool]) -> list[str]:
        """Return what goes in front of each archive's names, with its last slash."""
        usual = _usual_folders(archives, labelled, bool(self._options.keep_folder))
        found = [self._prefixed(self._folder(archive, folder)) for archive, folder in zip(archives, usual, strict=True)]
        self.places = {_place(each): prefix for each, prefix in zip(archives, found, strict=True) if each.media}
        return found

    def _folder(self, archive: Archive, usual: str) -> str:
        if not self._known_folders:
            return usual
        may_choose = self._options.keep_folder is not False and not self._options.prefix
        if not archive.media:
            return self._folder_of_labels(archive, usual) if may_choose else usual
        # The dataset may know them with or without a folder, by how they came in before.
        own = _own_folders(archive) if may_choose else []
        holds = {}
        for folder in dict.fromkeys((usual, "", archive.folder_name, *own)):
            holds[folder] = self._compare(archive, self._prefixed(folder))
            if holds[folder] is _Holds.THE_SAME:
                return folder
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
        paths = ((name, self._path(prefix + name)) for name in _spread(archive.media))
        taken = list(islice(((name, path) for name, path in paths if self._catalog.exactly(KNOWN, path)), _COMPARED))
        if not taken:
            return _Holds.NOTHING
        pictures = self._known([path for _, path in taken])
        same = sum(self._may_be_same(archive, name, pictures[path]) for name, path in taken)
        return _Holds.THE_SAME if 2 * same >= len(taken) else _Holds.OTHERS

    def _path(self, path: str) -> str:
        if not (is_video(path) and self._options.regions):
            return path
        return posixpath.join(posixpath.dirname(path), crop_folder(self._options.regions[0]), posixpath.basename(path))

    def _may_be_same(self, archive: Archive, name: str, known: Pictures) -> bool:
        with suppress(UserError):  # Damage to either file is named, or mended, when its turn comes.
            if is_video(name):
                from annotator.importing.videos import shows_other_frames  # FFmpeg is slow to load.

                return not shows_other_frames(archive, name, known, self._options, self._store)
            content = archive.read(name)
            if digest_of(content) != known[min(known)].digest and (pages := known.keys() - gaps_in(content)):
                page = min(pages)
                return np.array_equal(read_pixels(content, page), self._store.pixels(known[page].digest, page))
        return True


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
