"""Which frame an image of an archive is, and which image an annotation means."""

import posixpath
import re
from contextlib import suppress

import numpy as np

from annotator.errors import UserError, at
from annotator.formats.archives import Archive, is_derived
from annotator.formats.reading import ImageAnnotation, LabelFile
from annotator.formats.rows import PATH
from annotator.importing.catalog import KNOWN, Catalog, Media
from annotator.importing.folders import KnownPictures, Placement
from annotator.media.images import SUFFIXES, in_16_bits, page_count, read_grey, read_pixels
from annotator.media.paths import (
    ANY_VIDEO,
    REGION,
    VIDEO_SUFFIXES,
    clean_path,
    is_video,
    path_endings,
    region_of,
    still_of,
)
from annotator.media.store import FrameStore, digest_of

_NUMBERED_FRAME = re.compile(r"(?:.*/)?frame_(\d{6,9})(?:\.\w+|\.\*)?")  # as CVAT calls a video's frames
_SPLIT = re.compile(r"(?<![^/])(train|val|test)(?:id|idation|\d{4})?/")
_CONVERTED = re.compile(rf"(?i)(.+(?:{'|'.join(map(re.escape, SUFFIXES))}))\.(?:png|\*)")  # as an export's a.pgm.png
# In a folder's name:
_LABELS = re.compile(r"labell?s?|annot(?:ation)?s?|anns?\b|lbls?|txts?|yolo|darknet|\bgt\b|ground.?truth|b?box(?:es)?")
_IMAGES = re.compile(r"(?:jpeg)?images?|imgs?|frames?|pictures?|pics?|photos?|videos?|jpe?gs?|pngs?")
_ENOUGH_COMPARED = 9  # images
_LEAST_CORRELATION = 0.95  # of an image with a copy that has been through JPEG

Match = tuple[Media | None, ImageAnnotation]  # The annotation changes if its image turns out to be a video's frame.


class ImageFinder:
    def __init__(
        self,
        catalog: Catalog,
        archive: Archive,
        number: int,
        placement: Placement,
        known: KnownPictures,
        store: FrameStore,
    ) -> None:
        self.archive, self.number = archive, number
        self._catalog, self._known_pictures, self._store = catalog, known, store
        self._prefix, self._within, self._has_namesakes = placement
        self._compared: set[str] = set()  # the dataset's paths whose files lie beside a label file that came alone
        self.copies: set[str] = set()  # the archive's stills of frames that the dataset has in a video

    def offer_media(self) -> None:
        """List the archive's media, under paths that begin with its prefix."""
        self._catalog.offer(map(self._media, self.archive.media))
        self._catalog.exclude(self.number, filter(is_derived, self.archive.media))

    def restore_known_paths(self) -> None:
        """Recognise the dataset's own images, which another tool's export has in folders of its choosing."""
        for name in () if self._has_namesakes else self.archive.media:
            for path in path_endings(name):
                if self._catalog.exactly(KNOWN, path) and self._is_same_image(name, path):
                    self._catalog.rename(self.number, name, path)
                    break
                # The loader refuses it if the pixels differ.
                if (original := _CONVERTED.fullmatch(path)) and self._catalog.exactly(KNOWN, original[1]):
                    self._catalog.rename(self.number, name, original[1])
                    break

    def find(self, annotation: ImageAnnotation, file: LabelFile, is_frame_list: bool) -> Match:
        if not (row := annotation.row):
            return self._by_references(annotation, annotation.references, file)
        name = posixpath.join(file.folder, row.image)
        media = self._catalog.exactly(self.number, name) or self._on_disk(name)
        if annotation.is_loose and not media:
            return self._by_references(annotation, annotation.references, file)
        if not is_frame_list and (media or self.archive.media):
            return media, annotation
        reference = clean_path(row.attributes.get(PATH, row.image)) if is_frame_list else row.image
        if media and not self._video_of(reference):
            self._catalog.rename(self.number, name, path := self._prefix + reference)
            return media._replace(path=path), annotation
        if media:  # The dataset has the video's own frame, which this is a copy of.
            self._catalog.exclude(self.number, [name])
            self.copies.add(name)
        if known := self._known(reference):
            return known, annotation
        return self._by_references(annotation, (reference,), file)

    def _by_references(self, annotation: ImageAnnotation, written: tuple[str, ...], file: LabelFile) -> Match:
        references = _local_ends(*written)
        for reference in references:
            if (still := still_of(reference)) and (media := self._video_of(reference)):
                return media, annotation._replace(index=still[1], embedded=None)
        if not (media := self._image(references, file)):
            originals = [found[1] for found in map(_CONVERTED.fullmatch, references) if found]
            media = (originals and self._image(originals, file)) or self._in_sibling_folder(references, file)
        if media and not annotation.embedded:
            return media, annotation
        if media and (media.archive != KNOWN or self._looks_like(annotation.embedded or b"", media.path)):
            return media, annotation._replace(embedded=None)
        if annotation.fallback:
            name, index = annotation.fallback
            # A frame's number is for a video, whatever else has that name.
            names = [name] if index is None else _with_suffixes(name, VIDEO_SUFFIXES)
            for name in names:
                if media := self._image(_local_ends(name), file) or self._in_sibling_folder([name], file):
                    return media, annotation._replace(index=index)
        elif (numbered := _NUMBERED_FRAME.fullmatch(written[0])) and (media := self._catalog.only_video(self.number)):
            return media, annotation._replace(index=int(numbered[1]))
        if annotation.embedded and (names := [name for name in references if not name.endswith(".*")]):
            return self._media(posixpath.join(file.folder, posixpath.basename(names[0]))), annotation
        return None, annotation

    def _image(self, references: list[str], file: LabelFile) -> Media | None:
        folder = file.folder
        beside = [posixpath.join(folder, inner, name) for name in references for inner in ("", "images")]
        # A path that leads to a folder named like the label file's own means the image in it.
        home = f"/{posixpath.basename(folder) or self.archive.folder_name}"
        split = (f"/{reference}".rpartition("/") for reference in references)
        beside += [posixpath.join(folder, name) for above, _, name in split if above.endswith(home)]
        if self.archive.media and references and not references[0].endswith(".*"):
            for name in beside:
                if media := self._catalog.exactly(self.number, name):
                    return media
        media = self._similar(references, file)
        if not self.archive.is_label_file:
            return media
        if media and (media.archive != KNOWN or self._is_vouched_for(media, references[0])):
            return media
        # The image that lies with the label file outweighs a frame that only has a similar path.
        on_disk = next((n for name in beside for n in _with_suffixes(name) if self.archive.size(n) is not None), None)
        if on_disk and media and self._has_same_frames(on_disk, media.path):
            self._compared.add(media.path)
        elif on_disk:
            return self._on_disk(on_disk)
        return media

    def _is_vouched_for(self, known: Media, reference: str) -> bool:
        """Tell whether the file beside the labels need not be compared with the dataset's."""
        is_one_of_many = len(self._compared) >= _ENOUGH_COMPARED and known.path == self._prefix + reference
        return is_one_of_many or known.path in self._compared or bool(region_of(known.path))

    def _has_same_frames(self, name: str, path: str) -> bool:
        if not is_video(path):
            return self._is_same_image(name, path)
        from annotator.importing.videos import shows_other_frames  # FFmpeg is slow to load.

        with suppress(UserError):  # The labels do not need the video.
            return not shows_other_frames(self.archive, name, self._known_pictures([path])[path], None, self._store)
        return True

    def _similar(self, references: list[str], file: LabelFile) -> Media | None:
        folder_name = self.archive.folder_name
        hint = f"{folder_name}/{file.name}" if REGION.fullmatch(folder_name) else file.name
        for rank, reference in enumerate(references):
            if reference == ANY_VIDEO:
                return self._catalog.only_video(self.number)
            media = None if self.archive.media else self._known(reference)
            media = media or self._catalog.like(reference, self.number, hint, self._within)
            if media and not (rank and _are_apart(references[0], media.name, media.archive == self.number)):
                return media
        return None

    def _in_sibling_folder(self, references: list[str], file: LabelFile) -> Media | None:
        """Find the image of a label file in set_labels/ in set_images/, or in the only other folder that has it."""
        reference = next((name for name in references if posixpath.dirname(name) == file.folder), None)
        if not (reference and file.folder):
            return None
        found = self._catalog.namesakes(reference, self.number)
        suffix = posixpath.splitext(reference)[1].lower()
        found = [media for media in found if suffix == ".*" or media.name.lower().endswith(suffix)]
        ranked = [(rank, media) for media in found if (rank := _kinship(file.folder, posixpath.dirname(media.name)))]
        best = [media for rank, media in ranked if rank == max(ranked)[0]]
        return best[0] if len(best) == 1 else None

    def _known(self, reference: str) -> Media | None:
        path = self._prefix + reference
        return self._catalog.exactly(KNOWN, path) if path.startswith(self._within) else None

    def _video_of(self, reference: str) -> Media | None:
        within = self._within if self._has_namesakes else ("",)
        return self._catalog.like(still[0], self.number, within=within) if (still := still_of(reference)) else None

    def _on_disk(self, name: str) -> Media | None:
        """Offer the image if it exists: a label file that is given alone brings the images that it names."""
        if self.archive.size(name) is None:
            return None
        self._catalog.offer([media := self._media(name)])
        return media

    def _media(self, name: str) -> Media:
        return Media(self.number, name, self._prefix + name)

    def _is_same_image(self, name: str, path: str) -> bool:
        with at(self.archive.place(name)):
            return name.lower().endswith(SUFFIXES) and digest_of(self.archive.read(name)) == self._known_digest(path)

    def _looks_like(self, embedded: bytes, path: str) -> bool:
        """Tell whether the copy in a label file shows the dataset's image. Its tool may have compressed it again."""
        if digest_of(embedded) == (digest := self._known_digest(path)):
            return True
        with suppress(UserError):  # The labels need neither of the two.
            copy, stored = read_grey(embedded), self._store.grey(digest, 0)
            if copy.shape == stored.shape and np.ptp(copy) and np.ptp(stored):  # Another size is refused later.
                return bool(np.corrcoef(copy.ravel(), stored.ravel())[0, 1] >= _LEAST_CORRELATION)
        return True

    def _known_digest(self, path: str) -> str:
        return next(iter(self._known_pictures([path])[path].values())).digest


def are_same_picture(one: bytes, other: bytes) -> bool:
    """Tell whether two files of one page have the same pixels."""
    is_single = page_count(one) == page_count(other) == 1
    return is_single and np.array_equal(in_16_bits(read_pixels(one)), in_16_bits(read_pixels(other)))


def _kinship(labels: str, images: str) -> int:
    """Return 2 for folders such as set_labels and set_images, 1 for labels and any other beside it, and else 0."""
    ours, theirs = labels.lower().split("/"), images.lower().split("/")
    different = [(a, b) for a, b in zip(ours, theirs, strict=False) if a != b]
    if len(ours) != len(theirs) or len(different) != 1 or not _LABELS.search(different[0][0]):
        return 0
    rest, other = _LABELS.sub("", different[0][0]).strip(" _-."), _IMAGES.sub("", different[0][1]).strip(" _-.")
    return 2 if rest == other else int(not rest)


def _with_suffixes(name: str, suffixes: tuple[str, ...] = SUFFIXES) -> list[str]:
    return [name.removesuffix(".*") + suffix for suffix in suffixes] if name.endswith(".*") else [name]


def _are_apart(wanted: str, found: str, in_one_archive: bool) -> bool:
    """Tell whether two paths that end alike are of different splits, or of two sets that each have their images/."""
    splits = [set(_SPLIT.findall(path)) for path in (wanted, found)]
    tops = {f"/{path}".rpartition("/images/")[0] for path in (wanted, found)}
    return (all(splits) and splits[0].isdisjoint(splits[1])) or (in_one_archive and len(tops - {""}) == 2)


def _local_ends(*references: str) -> list[str]:
    """Cut another machine's paths to the ends that can be found here."""
    ends = []
    for reference in references:
        parts = reference.replace("\\", "/").split("/")
        start = max((index + 1 for index, part in enumerate(parts) if part == ".." or part.endswith(":")), default=0)
        ends.append(clean_path("/".join(parts[start:]).lstrip("/")))
    return list(filter(None, ends))
