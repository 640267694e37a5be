"""Images with masks. `mask_layout` finds the masks and their images, and `mask_classes` the pupil in a mask."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import permutations
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from annotator.errors import UserError, at
from annotator.formats import mask_classes, mask_names
from annotator.formats.archives import Archive
from annotator.formats.coordinates import ELLIPSE_POINTS, traced
from annotator.formats.mapping import IGNORE, NameMap
from annotator.formats.mask_check import surround_pupils
from annotator.formats.mask_classes import BOTH_PUPILS, PUPIL, MaskClasses
from annotator.formats.mask_layout import (
    FRAME_LIST,
    IMAGES,
    INCOMPLETE,
    LEGEND,
    LEGENDS,
    MASKS,
    PREDICTED_MASKS,
    layout_of,
)
from annotator.formats.mask_pixels import WHITE, names_a_value
from annotator.formats.reading import ImageAnnotation, LabelFile, Reader
from annotator.formats.rows import PATH
from annotator.formats.table import read_rows
from annotator.formats.writing import NAMED_PARTS_LOST, BaseWriter, File, Item, class_of
from annotator.label import LabelledFrame, Source
from annotator.media.images import as_png, frame_pages
from annotator.media.paths import VIDEO_SUFFIXES
from annotator.wording import caseless
from ml.pupil import EYES, Array, Eye, Kind, Pupil, State

_LEVELS = {Eye.ONLY: WHITE, Eye.LEFT: WHITE, Eye.RIGHT: 128}
_OVERLAP = 192  # the level where a face's two pupils lie on each other
_OF_THE_IRIS = {"iris", "sclera"}
_OF_A_VIDEO = re.compile(r"(.*frame_)(\d{6,})(\.\w+)")
_MAPPED = -1  # the rank of masks that --map names


class _Kind(NamedTuple):
    """What a mask's path says beside its image's, such as masks/iris."""

    title: str
    part: str | None  # None if it is not used
    is_predicted: bool
    rank: int  # Of several masks for one image and part, the lowest is read.
    is_doubtful: bool = False  # Nothing says pupil, and its path says iris.


@dataclass(frozen=True)
class _Tracer:
    """Reads a mask once its image's size is known."""

    classes: MaskClasses
    part: str
    is_exported: bool  # Every pixel counts, and the list of frames says what an empty mask means.
    page: int = 0

    def __call__(self, annotation: ImageAnnotation, file: LabelFile, width: int, height: int) -> ImageAnnotation:
        mask = mask_classes.read_sized(_content(file), file.name, width, height, self.page)
        parts = mask_classes.part_pixels(mask, self.classes, self.part, file)
        if not (self.is_exported or any(part.endswith(PUPIL) for part in parts)) and self.part.endswith(PUPIL):
            if self.classes.empty:
                eye = next(eye for eye in Eye if class_of(eye) == self.part)
                return annotation._replace(pupils={eye: Pupil(self.classes.empty)})
            mask_classes.count_empty(file, annotation.position)
        if PUPIL in parts and not self.is_exported:
            parts |= mask_classes.by_eye(mask_classes.with_inside(parts.pop(PUPIL)), file)
        return annotation._replace(pupils=mask_classes.pupils_of(parts))


_last_read: WeakKeyDictionary[Archive, tuple[str, bytes]] = WeakKeyDictionary()


def _content(file: LabelFile) -> bytes:
    """Read a stack of masks once for all its pages."""
    if _last_read.get(file.archive, [None])[0] != file.name:
        _last_read[file.archive] = file.name, file.archive.read(file.name)
    return _last_read[file.archive][1]


class _Plan:
    """Which of an archive's masks are read, and as what. It is made when the first of them is."""

    def __init__(self, file: LabelFile) -> None:
        self.layout = layout = layout_of(file.archive)
        self.has_images = any(layout.images.values()) or bool(layout.unclear)
        parse = cache(mask_names.parse)
        top, guessed = file.archive.folder_name, {} if layout.exported else layout.images
        told = {
            mask: _telling_words(mask if image else f"{top}/{mask}", image, parse) for mask, image in guessed.items()
        }
        self._wanted = caseless(file.class_name or "")
        is_kind = not names_a_value(self._wanted) and any(self._is_wanted(words) for words in set(told.values()))
        self._class_name = None if is_kind else file.class_name
        kind_of = cache(lambda words, folder: self._kind(file, words, parse(folder).words, is_kind))
        self.kinds = {mask: kind_of(words, f"{top}/{posixpath.dirname(mask)}") for mask, words in told.items()}
        self.kinds |= {mask: _Kind(MASKS, PUPIL, own.is_predicted, 0) for mask, own in layout.exported.items()}
        self._rivals = defaultdict(list)
        for mask, kind in self.kinds.items():
            self._rivals[layout.images[mask] or mask, kind.part].append(mask)
        outranked = self._outranked()
        self.kinds = {
            mask: kind._replace(part=None) if kind in outranked else kind for mask, kind in self.kinds.items()
        }
        self.is_all_doubtful = all(kind.is_doubtful or not kind.part for kind in self.kinds.values())
        self._paths: dict[str, str | None] = {}
        self._classes: dict[tuple[str, str], MaskClasses | UserError] = {}

    def _outranked(self) -> set[_Kind]:
        """Return the kinds that yield to another on any image. They do not stand in for it where that is missing."""
        rivalries = {frozenset(self.kinds[mask] for mask in masks) for masks in self._rivals.values()}
        pairs = (pair for kinds in rivalries for pair in permutations(kinds, 2))
        return {kind for kind, other in pairs if kind.is_predicted == other.is_predicted and kind.rank > other.rank}

    def _is_wanted(self, words: tuple[str, ...]) -> bool:
        return bool(self._wanted) and mask_names.parse(self._wanted).words <= set(words)

    def _kind(self, file: LabelFile, words: tuple[str, ...], folders: set[str], is_chosen_by_name: bool) -> _Kind:
        title, own = " ".join(words), set(words)
        is_predicted = bool(own & mask_names.COMPUTED)
        rank = 2 * (PUPIL not in own) + bool(own & mask_names.LESSER)
        names = (name for name in file.mapping.parts if not names_a_value(caseless(name)))
        mapped = [name for name in names if (said := mask_names.parse(name).words) and said <= own]
        if mapped and (part := file.mapping.get(mapped[0])):
            part = mask_classes.checked_part(mapped[0], part)
            return _Kind(title, None if part == IGNORE else part, is_predicted, _MAPPED)
        if is_chosen_by_name:
            return _Kind(title, mask_classes.sided(own) if self._is_wanted(words) else None, is_predicted, rank)
        is_other = bool(own & mask_names.NOT_PUPIL or folders & _OF_THE_IRIS) and PUPIL not in own
        is_doubtful = is_other and (bool(own & mask_names.NOT_PUPIL) or PUPIL not in folders)
        return _Kind(title, mask_classes.sided(own), is_predicted, rank + 4 * is_doubtful, is_doubtful)

    def exported_path(self, archive: Archive, image: str) -> str | None:
        """Return the path of a frame that an export came without, by that of its file less the suffix."""
        if not self._paths:
            for name in archive.ending((FRAME_LIST,)):
                with at(name), archive.open(name) as stream:
                    for row in read_rows(stream, frames_only=True):
                        stem = posixpath.splitext(posixpath.join(posixpath.dirname(name), row.image))[0]
                        self._paths[stem] = row.attributes.get(PATH)
        return self._paths.get(image)

    def better_than(self, mask: str) -> str | None:
        """Return the mask that is read in its place, if any."""
        kind = self.kinds[mask]

        def order(name: str) -> tuple[bool, int]:
            return self.kinds[name].is_predicted, self.kinds[name].rank

        rivals = [name for name in self._rivals[self.layout.images[mask] or mask, kind.part] if self.kinds[name].part]
        if self.layout.exported or len(rivals) == 1:
            return None
        best, second = sorted(rivals, key=order)[:2]
        if order(best) == order(second) and best.rpartition(".")[0] != second.rpartition(".")[0]:
            word = min({*self.kinds[best].title.split()} ^ {*self.kinds[second].title.split()}, default="WORD")
            raise UserError(
                f"its image has two masks, {best} and {second}. Keep one, or say what a word of their paths means, "
                f"as in --map {word}=pupil or --map {word}={IGNORE}"
            )
        return None if best == mask else best

    def classes(self, file: LabelFile) -> MaskClasses:
        """Return what the values mean in the masks that have this one's kind and legend."""

        def group(mask: str) -> tuple[str, str]:
            legend = file.archive.nearest(posixpath.dirname(mask), LEGENDS)
            return self.kinds[mask].title, legend[0] if legend else ""

        if (key := group(file.name)) not in self._classes:
            try:
                self._classes[key] = classes = MaskClasses.told(file, file.folder, self._class_name)
                if not self.layout.exported and (classes.names_pupil or not self.kinds[file.name].is_doubtful):
                    self._survey(file, classes, [mask for mask in self.kinds if group(mask) == key])
            except UserError as error:
                self._classes[key] = error
        if isinstance(found := self._classes[key], UserError):
            raise UserError(str(found))
        return found

    def _survey(self, file: LabelFile, classes: MaskClasses, masks: list[str]) -> None:
        seen, kind = mask_classes.survey(file, classes, masks), self.kinds[file.name]
        is_named = classes.names_pupil or kind.rank == _MAPPED or PUPIL in kind.title
        pairs = [(mask, image) for mask in masks if (image := self.layout.images[mask])]
        if not is_named and surround_pupils(file.archive, pairs):
            raise UserError(
                "the masks seem to show the iris or the whole eye, since a darker spot lies within most of them. "
                f"Add --frames-only or, if they do show the pupil, name its value with --class: {classes.listed(seen)}"
            )


_plans: WeakKeyDictionary[Archive, _Plan] = WeakKeyDictionary()


def _telling_words(mask: str, image: str | None, parse: Callable[[str], mask_names.Name]) -> tuple[str, ...]:
    """Return the words of a mask's path that its image's lacks."""
    folder, stem = posixpath.split(posixpath.splitext(mask)[0])
    in_folder, in_stem = parse(folder), mask_names.parse(stem)
    if not image:
        return tuple(sorted({*in_folder.roles, *in_stem.roles}))
    image_folder, image_stem = posixpath.split(posixpath.splitext(image)[0])
    own = in_stem.words - mask_names.parse(image_stem).words if stem != image_stem else set()
    return tuple(sorted(own | (in_folder.words - parse(image_folder).words)))


def finds(archive: Archive, mapping: NameMap, is_wanted: bool) -> list[str]:
    return list(layout_of(archive).images)


def read(file: LabelFile) -> Iterator[ImageAnnotation]:
    if file.archive not in _plans:
        _plans[file.archive] = _Plan(file)
    plan = _plans[file.archive]
    kind, image, exported = plan.kinds[file.name], plan.layout.images[file.name], plan.layout.exported.get(file.name)
    if file.frames_only:
        file.not_imported("file", "it is a mask, and only frames were asked for", "Leave out --frames-only")
    elif file.name in plan.layout.unclear:
        remedy = "Put the masks in folders named like those of their images"
        file.not_imported("file", "the mask's name fits several images", remedy)
    elif file.name in plan.layout.out_of_step and kind.part:
        raise UserError(
            "the masks' numbers are each one more or less than the images', so every mask may belong to its "
            "neighbour. Renumber them or, if they are right, remove the one mask that has no image"
        )
    elif not image and plan.has_images:
        file.not_imported("file", "no image has the mask's name", "Add its image, or name it after that")
    elif not kind.part or plan.better_than(file.name):
        reason = f"the masks named {kind.title!r} are not the ones that are read"
        file.not_imported("file", reason, "If they show the pupil, name a word of their path with --class")
    elif not (classes := plan.classes(file)).names_pupil and kind.is_doubtful:
        advice = "If they show the pupil, name its value with --class, as in --class 255"
        if plan.is_all_doubtful:
            raise UserError(f"by their path the masks show another part than the pupil. {advice}, or add --frames-only")
        file.not_imported("file", "by its path the mask shows another part than the pupil", advice)
    else:
        if not image:
            _check_counts_from_0(file)
        known = image or (exported and plan.exported_path(file.archive, exported.image))
        references = (known,) if known else mask_names.image_references(file.name)
        tracer = _Tracer(classes, kind.part, bool(exported))
        annotation = ImageAnnotation(
            references,
            finish=tracer,
            predicted=kind.is_predicted,
            advice="Import the masks with images of the same names, or add --frames-only",
        )
        pages = frame_pages(file.archive.read(file.name)) if file.name.lower().endswith((".tif", ".tiff")) else [0]
        if len(pages) == 1:
            yield annotation
        else:
            for page in pages:
                yield annotation._replace(index=page, position=f"page {page}", finish=replace(tracer, page=page))


def _check_counts_from_0(file: LabelFile) -> None:
    """Refuse the masks of a video's frames unless there is one for frame 0: CVAT counts from 0, and FFmpeg from 1."""
    found = _OF_A_VIDEO.fullmatch(file.name) if file.archive.ending(VIDEO_SUFFIXES) else None
    if found and file.archive.size(first := f"{found[1]}{'0' * len(found[2])}{found[3]}") is None:
        raise UserError(f"its number may count from 0 or from 1. If from 0, add {first}, which may be black")


READER = Reader(lambda name, head: False, read, finds=finds, has_classes=False)


class Writer(BaseWriter):
    convention = (
        f"{MASKS}/ has a grey PNG for each image in {IMAGES}/. A pixel belongs to the pupil if its centre lies inside "
        f"the visible outline, or failing that the ellipse. {LEGEND} has the values."
    )
    losses = (
        "A mask holds whole pixels, and neither an ellipse nor a centre placed by itself. A closed or hidden eye is "
        f"black. Frames with an eye whose area is not known lie under {INCOMPLETE}/, where a trainer does not take "
        f"them for frames without a pupil, and so do predictions, in {PREDICTED_MASKS}/."
    ) + NAMED_PARTS_LOST

    def place(self, frame: LabelledFrame, name: str) -> str:
        known = [eye for eye, label in frame.labels.items() if label.source != Source.PREDICTED]
        is_complete = all(eye in known and has_area(frame.labels[eye].pupil) for eye in EYES[self.kind])
        return f"{IMAGES}/{name}" if is_complete else f"{INCOMPLETE}/{IMAGES}/{name}"

    def kept(self, pupil: Pupil, width: int, height: int) -> Pupil:
        return Pupil(contour=traced(pixels_in(pupil, width, height)))

    def add(self, item: Item) -> Iterable[File]:
        frame, masks = item.frame, dict[str, Array]()
        for eye, pupil in frame.pupils.items():
            if has_area(pupil):
                folder = PREDICTED_MASKS if item.is_predicted(eye) else MASKS
                mask = masks.setdefault(folder, np.zeros((frame.height, frame.width), np.uint8))
                pixels = pixels_in(pupil, frame.width, frame.height)
                mask[pixels] = np.where(mask[pixels], _OVERLAP, _LEVELS[eye])
        top, _, name = item.file.partition(f"{IMAGES}/")
        for folder, mask in masks.items():
            yield f"{top}{folder}/{posixpath.splitext(name)[0]}.png", [as_png(mask)]

    def finish(self) -> Iterable[File]:
        levels = {"background": 0} | {class_of(eye): _LEVELS[eye] for eye in EYES[self.kind]}
        if self.kind == Kind.FACE:
            levels[BOTH_PUPILS] = _OVERLAP
        lines = (f"{name}:{level},{level},{level}::\n" for name, level in levels.items())
        yield LEGEND, [f"# label:color_rgb:parts:actions\n{''.join(lines)}".encode()]


def has_area(pupil: Pupil) -> bool:
    return bool(pupil.contour or pupil.ellipse or pupil.state in (State.CLOSED, State.HIDDEN))


def pixels_in(pupil: Pupil, width: int, height: int) -> Array:
    from ml.geometry.masks import filled  # OpenCV is slow to import.

    outline = pupil.outline(4 * ELLIPSE_POINTS)
    return np.zeros((height, width), bool) if outline is None else filled(outline, width, height)
