"""The first step of an import: lists the images, reads the label files, and finds the image that each label means."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import IO

from annotator.errors import UserError, at
from annotator.formats import FORMATS, table
from annotator.formats.archives import Archive, is_derived
from annotator.formats.classes import MAX_CLASSES
from annotator.formats.reading import ImageAnnotation, Sort
from annotator.formats.rows import PATH
from annotator.importing.catalog import KNOWN, Catalog, Media
from annotator.importing.options import Options
from annotator.importing.recognition import frame_lists, label_files
from annotator.media.images import SUFFIXES
from annotator.media.paths import ANY_VIDEO, REGION, clean_path, is_video, region_of, still_of
from annotator.media.store import digest_of
from annotator.progress import Progress

_NUMBERED_FRAME = re.compile(r"(?:.*/)?frame_(\d{6,9})(?:\.\w+|\.\*)?")  # as CVAT calls a video's frames
_COMPANIONS = re.compile(r"(^|/)(README\.txt|[^/]*\.ya?ml|classes\.txt|obj\.names|config\.xml)$")
_SPLIT = re.compile(r"(?<![^/])(train|val|test)(?:id|idation|\d{4})?/")


KnownDigest = Callable[[str], str | None]  # of the dataset's image at a path


@dataclass(frozen=True, slots=True)
class AnnotationOrigin:
    """Where a note is from."""

    archive: int
    name: str
    is_list: bool = False  # of frames, beside another tool's labels


@dataclass
class _File:
    archive: Archive
    name: str
    skipped: list[str] | None

    def open(self) -> AbstractContextManager[IO[bytes]]:
        return self.archive.open(self.name)

    def nearest(self, names: tuple[str, ...]) -> tuple[str, bytes] | None:
        return _nearest(self.archive, posixpath.dirname(self.name), names)

    def above(self, suffixes: tuple[str, ...]) -> tuple[tuple[str, bytes], ...]:
        return _above(self.archive, posixpath.dirname(self.name), suffixes)

    def guard(self, place: str) -> AbstractContextManager[None]:
        return at(place) if self.skipped is None else at(f"{self.archive.place(self.name)}: {place}", self.skipped)


@lru_cache(256)
def _nearest(archive: Archive, folder: str, names: tuple[str, ...]) -> tuple[str, bytes] | None:
    for name in (posixpath.join(folder, each) for each in names):
        if archive.size(name) is not None:
            return name, archive.read(name)
    return _nearest(archive, posixpath.dirname(folder), names) if folder else None


@lru_cache(256)
def _above(archive: Archive, folder: str, suffixes: tuple[str, ...]) -> tuple[tuple[str, bytes], ...]:
    own = tuple((name, archive.read(name)) for name in _ending(archive, suffixes) if posixpath.dirname(name) == folder)
    return own + (_above(archive, posixpath.dirname(folder), suffixes) if folder else ())


@lru_cache(8)
def _ending(archive: Archive, suffixes: tuple[str, ...]) -> list[str]:
    return [name for name in archive.names if name.lower().endswith(suffixes)]


class Scan:
    def __init__(self, catalog: Catalog, options: Options, known: KnownDigest, progress: Progress) -> None:
        self.classes: set[tuple[str, Sort]] = set()
        self.formats: set[str] = set()
        self.skipped: list[str] = []
        self.unused_files: list[str] = []
        self.without_image = 0
        self._catalog, self._options, self._known, self._progress = catalog, options, known, progress
        self._faults = self.skipped if options.skip_bad else None

    def take(self, archives: Sequence[Archive]) -> None:
        labels = [label_files(archive, self._options.format) for archive in archives]
        for archive, (_, files) in zip(archives, labels, strict=True):
            if not files and not archive.media:
                raise UserError(f"{archive.path}: it holds no images and no labels")
            # A zip's only folder is often the subject's name.
            archive.kept_folder = archive.folder_name if archive.is_zip and not files else ""
        self._prefixes = [self._prefix(*pair) for pair in zip(archives, _folders(archives), strict=True)]
        for number, (archive, (format_name, _)) in enumerate(zip(archives, labels, strict=True)):
            self._catalog.offer(Media(number, name, self._prefixes[number] + name) for name in archive.media)
            self._catalog.set_aside(number, filter(is_derived, archive.media))
            if format_name not in (None, "table") and not frame_lists(archive):
                self._find_known(number, archive)
        for number, (archive, (format_name, files)) in enumerate(zip(archives, labels, strict=True)):
            lists = frame_lists(archive) if format_name != "table" else []
            find = getattr(FORMATS[format_name].module, "by_products", None) if format_name else None
            by_products = find(files, archive.media) if find else set()
            self._catalog.set_aside(number, by_products)
            labelled = [name for name in files if name not in by_products]
            for name in lists:
                self._read(AnnotationOrigin(number, name, is_list=True), archive, "table")
            for done, name in enumerate(labelled):
                self._progress("Reading labels", done / len(labelled))
                self._read(AnnotationOrigin(number, name), archive, format_name or "")
            self.formats |= {format_name} if format_name else set()
            used = {*labelled, *lists, *archive.media} - by_products
            self.unused_files += [name for name in archive.names if name not in used and not _COMPANIONS.search(name)]
        for cached in (_nearest, _above, _ending):
            cached.cache_clear()
        self._check_exportable()

    def _read(self, source: AnnotationOrigin, archive: Archive, format_name: str) -> None:
        file, is_table = _File(archive, source.name, self._faults), format_name == "table"
        masks, images = set[str](), set[str]()  # their folders
        # One bad row or image can be skipped, but not a whole table that cannot be read.
        with at(archive.place(source.name), self._faults if FORMATS[format_name].file_per_image else None):
            frames_only = self._options.frames_only
            for note in table.read(file, frames_only) if is_table else FORMATS[format_name].module.read(file):
                with file.guard(note.place):
                    if note.entry and note.entry.mask:
                        mask = posixpath.join(posixpath.dirname(source.name), note.entry.mask)
                        self._catalog.set_aside(source.archive, [mask])
                        masks.add(posixpath.dirname(mask))
                    media, note = self._find(source, archive, note._replace(marks=()) if frames_only else note)
                    if media:
                        _check_region(media.path, note, f"{archive.outer_folders}/{source.name}")
                        images.add(posixpath.dirname(media.name))
                        self._catalog.note(media.path, (source.archive, source.name, source.is_list, note))
                        self.classes.update((mark.name, mark.sort) for mark in note.marks)
                    elif (note.optional and not (archive.is_label_file and note.index is not None)) or source.is_list:
                        self.without_image += bool(note.marks)
                    else:
                        raise UserError(_missing(note))
                if len(self.classes) > MAX_CLASSES:
                    raise UserError(f"it has over {MAX_CLASSES:,} classes")
        if only_masks := masks - images:
            self._catalog.set_aside(
                source.archive, (name for name in archive.media if posixpath.dirname(name) in only_masks)
            )

    def _find(
        self, source: AnnotationOrigin, archive: Archive, note: ImageAnnotation
    ) -> tuple[Media | None, ImageAnnotation]:
        """With the note as it then is: a reference to one image may turn out to mean a video's frame."""
        folder, catalog, number = posixpath.dirname(source.name), self._catalog, source.archive
        references = list(note.references)
        if note.entry:
            name = posixpath.join(folder, note.entry.image)
            media = catalog.exactly(number, name) or self._on_disk(number, archive, [name])
            if source.is_list:
                references = [clean_path(note.entry.attributes.get(PATH, note.entry.image))]
                if media and not (still_of(references[0]) and self._video_of(references[0], number)):
                    catalog.rename(number, name, path := self._prefixes[number] + references[0])
                    return media._replace(path=path), note
                if media:  # The dataset has the video's own frame, which this is a copy of.
                    catalog.set_aside(number, [name])
            elif media or archive.media:
                return media, note
            if media := catalog.exactly(KNOWN, self._prefixes[number] + references[0]):
                return media, note

        references = [cleaned for reference in references if (cleaned := _cleaned(reference))]
        for reference in references:
            if media := self._video_of(reference, number):
                return media, note._replace(index=(still_of(reference) or ("", 0))[1], embedded=None)
        if media := self._image(references, source, archive):
            return media, note._replace(embedded=None) if note.embedded else note
        if note.otherwise:
            if media := self._image([each for each in [_cleaned(note.otherwise[0])] if each], source, archive):
                return media, note._replace(index=note.otherwise[1])
        elif (numbered := _NUMBERED_FRAME.fullmatch(note.references[0])) and (media := catalog.only_video(number)):
            return media, note._replace(index=int(numbered[1]))
        if note.embedded and (named := [each for each in references if not each.endswith(".*")]):
            name = posixpath.join(folder, posixpath.basename(named[0]))
            return Media(number, name, self._prefixes[number] + name), note
        return None, note

    def _image(self, references: list[str], source: AnnotationOrigin, archive: Archive) -> Media | None:
        folder, number = posixpath.dirname(source.name), source.archive
        beside = [posixpath.join(folder, inner, each) for each in references for inner in ("", "images")]
        # A path that leads to a folder named like the label file's own means the image in it.
        home = f"/{posixpath.basename(folder) or archive.folder_name}"
        split = (f"/{each}".rpartition("/") for each in references)
        beside += [posixpath.join(folder, name) for above, _, name in split if above.endswith(home)]
        for name in beside if archive.media and references and not references[0].endswith(".*") else ():
            if media := self._catalog.exactly(number, name):
                return media
        media = self._alike(references, source, archive)
        is_sure = media and (
            media.archive != KNOWN or is_video(media.path) or media.path == self._prefixes[number] + references[0]
        )
        if is_sure or not archive.is_label_file:
            return media
        suffixed = (
            name.removesuffix(".*") + suffix
            for name in beside
            for suffix in (SUFFIXES if name.endswith(".*") else [""])
        )
        # The image that lies with the label file outweighs a frame that only has a similar path.
        own = next((name for name in suffixed if archive.size(name) is not None), None)
        if not own or (media and self._is_known(archive, own, media.path)):
            return media
        return self._on_disk(number, archive, [own])

    def _alike(self, references: list[str], source: AnnotationOrigin, archive: Archive) -> Media | None:
        catalog, number = self._catalog, source.archive
        hint = f"{archive.folder_name}/{source.name}" if REGION.fullmatch(archive.folder_name) else source.name
        for place, reference in enumerate(references):
            if reference == ANY_VIDEO:
                return catalog.only_video(number)
            media = catalog.exactly(KNOWN, self._prefixes[number] + reference) if not archive.media else None
            media = media or catalog.like(reference, number, hint)
            if media and not (place and _are_apart(references[0], media.name, media.archive == number)):
                return media
        return None

    def _video_of(self, reference: str, number: int) -> Media | None:
        still = still_of(reference)
        return self._catalog.like(still[0], number) if still else None

    def _on_disk(self, number: int, archive: Archive, names: list[str]) -> Media | None:
        """A label file that is given alone brings the images that it names."""
        for name in names:
            if archive.size(name) is not None:
                self._catalog.offer([media := Media(number, name, self._prefixes[number] + name)])
                return media
        return None

    def _find_known(self, number: int, archive: Archive) -> None:
        """Another tool's export has the dataset's own images again, in folders of its choosing."""
        for name in archive.media:
            parts = name.split("/")
            for path in ("/".join(parts[start:]) for start in range(len(parts))):
                if self._catalog.exactly(KNOWN, path) and self._is_known(archive, name, path):
                    self._catalog.rename(number, name, path)
                    break

    def _prefix(self, archive: Archive, usual: str) -> str:
        """A folder's frames may be known with or without its name in front, by how it came in before."""
        for folder in (usual, "", archive.folder_name):
            prefix = self._in_front(folder)
            name = next((name for name in archive.media if self._catalog.exactly(KNOWN, prefix + name)), None)
            if name and self._is_known(archive, name, prefix + name):
                return prefix
        return self._in_front(usual)

    def _is_known(self, archive: Archive, name: str, path: str) -> bool:
        with at(archive.place(name)):
            return name.lower().endswith(SUFFIXES) and digest_of(archive.read(name)) == self._known(path)

    def _in_front(self, folder: str) -> str:
        return "".join(f"{part}/" for part in (clean_path(self._options.prefix), folder) if part)

    def _check_exportable(self) -> None:
        for folder in self._catalog.folders():
            for name in map(str, (PurePosixPath(folder), *PurePosixPath(folder).parents)):
                if name in (table.FILE_NAME, "README.txt") or self._catalog.has_path(name):
                    raise UserError(
                        f"{name!r} would be both a file and a folder in an export. Rename it, or change the prefix."
                    )


def _missing(note: ImageAnnotation) -> str:
    reference = note.otherwise[0] if note.otherwise and note.otherwise[1] is not None else note.references[0]
    if reference == ANY_VIDEO:
        return "its video is missing: it names none, and there are none or several. Import it with its video"
    if not note.entry and (note.index is not None or note.otherwise):
        return f"{reference}: the video is missing. Import it too; if it was renamed, give it this name again"
    return ". ".join(filter(None, (f"{reference}: the image is missing", note.advice)))


def _are_apart(wanted: str, found: str, in_one_bundle: bool) -> bool:
    """Whether two paths that end alike are of different splits, or of different sets that each have their images/."""
    splits = [set(_SPLIT.findall(path)) for path in (wanted, found)]
    tops = {f"/{path}".rpartition("/images/")[0] for path in (wanted, found)}
    return (all(splits) and splits[0].isdisjoint(splits[1])) or (in_one_bundle and len(tops - {""}) == 2)


def _check_region(path: str, note: ImageAnnotation, label_file: str) -> None:
    """The whole video and its region have one name, and only what was drawn on the region fits its frames."""
    if not (region := region_of(path)):
        return
    pupil = note.entry and note.entry.label.pupil
    has_shapes = any(mark.sort != "state" for mark in note.marks) or (
        pupil and (pupil.centre or pupil.contour or (note.entry and note.entry.mask))
    )
    is_of_region = any(region in each or still_of(each) for each in (*note.references, label_file)) or (
        note.size and region.endswith("_{}x{}".format(*note.size))
    )
    if has_shapes and not is_of_region:
        raise UserError(
            f"it names the whole video, and the dataset has only the region {path}. Import the video without "
            f"--region for these labels; or, if they were made on the region, put their file in a folder named {region}"
        )


def _cleaned(reference: str) -> str | None:
    """Only the end of another machine's path can be found here."""
    parts = reference.replace("\\", "/").split("/")
    start = max((place + 1 for place, part in enumerate(parts) if part == ".." or part.endswith(":")), default=0)
    return clean_path("/".join(parts[start:]).lstrip("/")) or None


def _folders(archives: Sequence[Archive]) -> list[str]:
    """Where archives use the same names, each keeps its own folder's or zip's name in front of them."""
    counts = Counter((archive.kept_folder, name) for archive in archives for name in archive.media)
    if max(counts.values(), default=1) == 1:
        return [archive.kept_folder for archive in archives]
    paths = [Path(os.path.normpath(archive.path.absolute())) for archive in archives]
    homes = [p if p.is_dir() else p.with_suffix("") if p.suffix.lower() == ".zip" else p.parent for p in paths]
    shared = os.path.commonpath(homes)
    return [clean_path(str(home.relative_to(shared))) for home in homes]
