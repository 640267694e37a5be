"""Which of an archive's images are masks, and which image each belongs to.

Neither names nor pixels tell alone: a folder of frames may be called `labels`, and a frame may be black. So files are
grouped by their names, a few of each group are looked at, and a group is one of masks only if both agree.
"""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cache, partial
from itertools import islice
from typing import NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from annotator.errors import UserError
from annotator.formats import mask_names
from annotator.formats.archives import Archive, is_derived
from annotator.formats.mask_names import Name, Words
from annotator.formats.mask_pixels import ARRAY_SUFFIX, MOST_CLASSES, WHITE, Mask, NoMaskError, mask_of, read_mask
from annotator.formats.not_imported import NotImported
from annotator.media.paths import is_video

IMAGES, MASKS, PREDICTED_MASKS, INCOMPLETE = "images", "masks", "predicted-masks", "unlabelled"  # an export's folders
LEGEND = "labelmap.txt"
LEGENDS = (LEGEND, "label_colors.txt", "class_names.txt", "label_names.txt", "_classes.csv", "class_dict.csv")
_IMAGE_LISTS = re.compile(r"(^|/)ImageSets/")
FRAME_LIST = "frames.csv"
_VOTES = 5  # files of a group that are not blank
_MOST_SAMPLES = 40
_MOST_COMPARED = 200  # images of one name
_FIRST_CHANNEL = "0000"  # as nnU-Net ends an image's name
_VIDEO_FRAMES = 30  # that are looked at, for one that is not blank
_SETS = {"train", "training", "val", "valid", "validation", "test", "testing", "left", "right", "l", "r"}

Item = TypeVar("Item")


class _Look(Enum):
    PHOTOGRAPH = auto()
    DRAWING = auto()  # plain areas, in any shades
    MASK = auto()  # plain areas, in the values that masks have
    BLANK = auto()
    UNREADABLE = auto()


class _File(NamedTuple):
    name: str
    folder: str
    stem: str
    words: Name  # of the stem


class ExportedMask(NamedTuple):
    image: str  # its path without the suffix
    is_predicted: bool


@dataclass
class Layout:
    images: dict[str, str | None] = field(default_factory=dict)  # by mask; None if it has none here
    unclear: set[str] = field(default_factory=set)  # masks whose name fits several images
    overlays: list[str] = field(default_factory=list)  # frames with their masks painted on
    videos: list[str] = field(default_factory=list)  # whose frames are masks
    exported: dict[str, ExportedMask] = field(default_factory=dict)  # by mask, if it is our own export


_layouts: WeakKeyDictionary[Archive, Layout] = WeakKeyDictionary()


def layout_of(archive: Archive) -> Layout:
    if archive not in _layouts:
        _layouts[archive] = _exported_layout(archive) or replace(_find_layout(archive), videos=_mask_videos(archive))
    return _layouts[archive]


def set_masks_aside(archive: Archive) -> None:
    """Keep its masks from becoming frames, and from being found as the image of some label."""
    layout = layout_of(archive)
    if aside := {*layout.images, *layout.overlays, *layout.videos}:
        archive.media = [name for name in archive.media if name not in aside]
        archive.is_label_file = archive.is_label_file or (archive.path.is_file() and not archive.is_zip)


def count_unread_masks(archive: Archive, read: Collection[str], account: NotImported) -> set[str]:
    """Count the masks that were set aside and not read. Return them with all else that belongs to masks."""
    layout = layout_of(archive)
    for name in layout.videos:
        remedy = "To read the masks, save them as images named like frame_000000.png"
        account.add("file", "it is a video of masks", remedy, archive.place(name))
    if not layout.images:
        return set(layout.videos)
    if unread := [name for name in layout.images if name not in read]:
        reason = "it is a mask, and the labels were taken from other files"
        account.add("file", reason, "To read the masks, add --format masks", archive.place(unread[0]), len(unread))
    if layout.overlays:
        reason, remedy = "it is a frame with its mask painted on", "Nothing is needed"
        account.add("file", reason, remedy, archive.place(layout.overlays[0]), len(layout.overlays))
    lists = filter(_IMAGE_LISTS.search, archive.ending((".txt",)))
    return {*layout.images, *layout.overlays, *layout.videos, *archive.ending(LEGENDS), *lists}


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """Return up to this many, in an order of which every beginning is spread evenly."""
    golden = (5**0.5 - 1) / 2
    picks = dict.fromkeys(int((0.5 + step * golden) % 1 * len(items)) for step in range(3 * count))
    return [items[pick] for pick in list(picks)[:count]] if items else []


def _exported_layout(archive: Archive) -> Layout | None:
    """Return the layout of our own export, in which nothing needs to be guessed."""
    tops = {posixpath.dirname(name) for name in archive.ending((LEGEND,))}
    if not tops or any(archive.size(posixpath.join(top, FRAME_LIST)) is None for top in tops):
        return None
    above = "|".join(re.escape(f"{top}/" if top else "") for top in tops)
    exported = re.compile(rf"((?:{above})(?:{INCOMPLETE}/)?)({MASKS}|{PREDICTED_MASKS})(/.+)\.png")
    images = {name.rpartition(".")[0]: name for name in archive.media}
    found = {name: match for name in archive.media if (match := exported.fullmatch(name))}
    masks = {name: ExportedMask(f"{match[1]}{IMAGES}{match[3]}", match[2] != MASKS) for name, match in found.items()}
    return Layout({name: images.get(mask.image) for name, mask in masks.items()}, exported=masks) if masks else None


def _find_layout(archive: Archive) -> Layout:
    names = (name for name in (*archive.media, *archive.ending((ARRAY_SUFFIX,))) if not is_video(name))
    groups = _groups([_file(name) for name in names if not is_derived(name)])
    folder_says_mask = cache(lambda folder: mask_names.folder_says_mask(f"{archive.folder_name}/{folder}"))
    masks, possible, frames = list[list[_File]](), list[tuple[list[_File], bool]](), list[_File]()
    photographed = set()  # folders
    for group in groups:
        first = group[0]
        says_mask = first.words.says_mask or folder_says_mask(first.folder)
        is_array = first.name.lower().endswith(ARRAY_SUFFIX)
        if len(groups) == 1 and not (says_mask or is_array):
            return Layout()
        look = _group_look(archive, group, _VOTES if says_mask else 1)
        if look == _Look.MASK and (says_mask or is_array):
            masks.append(group)
        elif look == _Look.MASK or (says_mask and look != _Look.PHOTOGRAPH):
            possible.append((group, look == _Look.MASK and says_mask is None))
        elif not is_array:
            frames += group
            if look == _Look.PHOTOGRAPH:
                photographed.add(first.folder)
    if not (masks or possible):
        return Layout()
    images = _Images(frames)
    for group, needs_no_image in possible:
        is_apart = needs_no_image and len(group) > 1 and photographed and group[0].folder not in photographed
        if any(images.of(group)) or (is_apart and _has_hard_edges(archive, group)):
            masks.append(group)
        elif not group[0].name.lower().endswith(ARRAY_SUFFIX):
            frames += group
    return _paired(archive, masks, frames) if masks else Layout()


def _mask_videos(archive: Archive) -> list[str]:
    """Return the videos that are named and look like masks, if there are others for them to be the masks of."""
    videos = [_file(name) for name in archive.media if is_video(name)]
    named = [file.name for file in videos if file.words.says_mask or mask_names.folder_says_mask(file.folder)]
    return [name for name in named if _video_look(archive, name) == _Look.MASK] if len(named) < len(videos) else []


def _video_look(archive: Archive, name: str) -> _Look:
    from annotator.media.video import video_frames  # FFmpeg is slow to load.

    try:
        with archive.open(name) as file:
            looks = (_look_of(partial(mask_of, frame.pixels())) for frame in islice(video_frames(file), _VIDEO_FRAMES))
            return next((look for look in looks if look != _Look.BLANK), _Look.BLANK)
    except UserError:
        return _Look.UNREADABLE


def _paired(archive: Archive, masks: list[list[_File]], frames: list[_File]) -> Layout:
    layout, parse = Layout(), cache(mask_names.parse)
    painted = [file for file in frames if mask_names.OVERLAY & {*file.words.roles, *parse(file.folder).roles}]
    images = _Images(set(frames) - set(painted))
    overlays = {file for file in painted if images.of([file])[0]}
    layout.overlays = sorted(file.name for file in overlays)
    if len(overlays) < len(painted):
        images = _Images(set(frames) - overlays)
    for group in masks:
        for file, found in zip(group, images.of(group), strict=True):
            if found or _look(archive, file.name) != _Look.PHOTOGRAPH:
                layout.images[file.name] = found[0].name if len(found) == 1 else None
            if len(found) > 1:
                layout.unclear.add(file.name)
    return layout


def _file(name: str) -> _File:
    stem = mask_names.mask_stem(name)
    return _File(name, name.rpartition("/")[0], stem, mask_names.parse(stem))


def _without_tail(words: Words) -> Words:
    return words[:-1] if len(words) > 1 and not words[-1].isdigit() else words


def _without_head(words: Words) -> Words:
    return words[1:] if len(words) > 1 and not words[0].isdigit() else words


def _groups(files: list[_File]) -> list[list[_File]]:
    """Group by folder, type and affix. A first or last word is an affix if two names differ only by it."""
    stems = {file.words.own for file in files}
    tails, heads = _affixes(stems, _without_tail, -1), _affixes(stems, _without_head, 0)
    groups = defaultdict(list)
    for file in files:
        own = file.words.own or ("",)
        affixes = own[0] if own[0] in heads else "", own[-1] if own[-1] in tails else ""
        groups[file.folder, file.name[-4:], file.words.roles, affixes].append(file)
    return list(groups.values())


def _affixes(stems: set[Words], cut: Callable[[Words], Words], end: int) -> set[str]:
    rests = {stem: rest for stem in stems if (rest := cut(stem)) is not stem}
    counts = Counter(rests.values())
    return {stem[end] for stem, rest in rests.items() if counts[rest] > 1 or rest in stems}


def _group_look(archive: Archive, group: list[_File], votes: int) -> _Look:
    looks: Counter[_Look] = Counter()
    for file in spread(group, _MOST_SAMPLES):
        looks[look := _look(archive, file.name)] += 1
        is_telling = look not in (_Look.BLANK, _Look.UNREADABLE)
        if is_telling and looks[look] > (votes if look == _Look.PHOTOGRAPH else _VOTES) // 2:
            return look
    telling = [look for look in (_Look.PHOTOGRAPH, _Look.DRAWING, _Look.MASK) if looks[look]]
    return max(telling or looks, key=looks.__getitem__)


def _has_hard_edges(archive: Archive, group: list[_File]) -> bool:
    """Tell masks from plots, which are as plain."""
    try:
        return not any(read_mask(archive.read(file.name), file.name).is_soft for file in spread(group, _VOTES))
    except UserError:
        return False


def _look(archive: Archive, name: str) -> _Look:
    return _look_of(lambda: read_mask(archive.read(name), name))


def _look_of(read: Callable[[], Mask]) -> _Look:
    try:
        mask = read()
    except NoMaskError:
        return _Look.PHOTOGRAPH
    except UserError:  # It is reported when the file is read, as a frame or as a mask.
        return _Look.UNREADABLE
    values, background = mask.values.values(), mask.values[mask.background]
    if len(values) == 1:
        return _Look.BLANK
    if not mask.is_plain or (mask.is_soft and len(values) > 4):
        return _Look.PHOTOGRAPH
    is_black_and_white = any(value.fits("black") for value in values) and any(value.fits("white") for value in values)
    are_indices = all(value.number is not None and value.number <= MOST_CLASSES for value in values)
    is_coloured = not all(value.is_grey for value in values)
    is_on_black = background.fits("0") or background.fits("0,0,0")
    is_typical = (
        (is_on_black and (are_indices or is_coloured or len(values) == 2))
        or (is_black_and_white and (is_on_black or background.fits(str(WHITE))))
        or (len(values) == 2 and (is_coloured or (are_indices and 0 in mask.values)))
    )
    return _Look.MASK if is_typical else _Look.DRAWING


class _Images:
    """Finds a mask's image, first by the closest names and then by looser ones."""

    def __init__(self, files: Iterable[_File]) -> None:
        self._own_words = cache(lambda folder: mask_names.parse(folder).own)
        self._files = sorted(files)
        self._index = cache(self._make_index)

    def of(self, masks: Sequence[_File]) -> list[list[_File]]:
        """Return the images that fit each mask. One rule holds for all, so one without its image gets no other."""
        return next((found for found in self._attempts(masks) if any(found)), [[] for _ in masks])

    def _attempts(self, masks: Sequence[_File]) -> Iterator[list[list[_File]]]:
        cuts: list[tuple[Callable[[_File], Words], Callable[[Words], Words]]] = [
            (lambda mask: mask.words.own, tuple),
            (lambda mask: mask_names.before_mask_word(mask.stem), tuple),
            (lambda mask: _without_tail(mask.words.own), tuple),
            (lambda mask: _without_head(mask.words.own), tuple),
            (lambda mask: mask_names.after_maker(mask.stem), tuple),
            (lambda mask: (*mask.words.own, _FIRST_CHANNEL), tuple),
        ]
        folder = masks[0].folder
        place = self._own_words(folder)
        for of_mask, of_image in cuts:
            index = self._index(of_image, True)
            yield [_closest(mask, index.get((place, of_mask(mask)), [])) for mask in masks]
        for of_mask, of_image in cuts:
            index, fits = self._index(of_image, False), cache(partial(_may_pair, folder))
            named = (index.get(((), of_mask(mask)), [])[:_MOST_COMPARED] for mask in masks)
            found = ([image for image in images if fits(image.folder)] for images in named)
            yield [_closest(mask, images) for mask, images in zip(masks, found, strict=True)]
        for cut in (_without_tail, _without_head):  # Each has an affix of its own, as 1_a and 1_b have.
            index = self._index(cut, True)
            found = (index.get((place, cut(mask.words.own)), []) for mask in masks)
            yield [
                [image for image in images if _SETS.isdisjoint({*image.words.own} ^ {*mask.words.own})]
                for mask, images in zip(masks, found, strict=True)
            ]

    def _make_index(self, cut: Callable[[Words], Words], by_place: bool) -> dict[tuple[Words, Words], list[_File]]:
        index = defaultdict(list)
        for file in self._files:
            index[self._own_words(file.folder) if by_place else (), cut(file.words.own)].append(file)
        return index


def _may_pair(masks: str, images: str) -> bool:
    """Tell whether two folders may hold masks and their images. Those of two subjects or two splits do not."""
    one, other = mask_names.parse(masks), mask_names.parse(images)
    ours, theirs = Counter(one.own) - Counter(other.own), Counter(other.own) - Counter(one.own)
    if not (ours and theirs):
        return bool(ours or theirs) or not any(map(str.isdigit, one.own))
    # In manual_masks, the word manual is part of the kind. In masks/mouse, the word mouse is not.
    subjects = {word for name in map(mask_names.parse, masks.split("/")) if not name.roles for word in name.own}
    is_subject = one.says_mask and not subjects.isdisjoint(ours)
    return not (is_subject or any(word.isdigit() or word in _SETS for word in ours + theirs))


def _closest(mask: _File, images: list[_File]) -> list[_File]:
    """Of several, prefer those whose stem is in the mask's, then those in its folder, then those in the nearest one."""
    if len(images) < 2:
        return images

    def closeness(image: _File) -> tuple[bool, bool, int]:
        shared = posixpath.commonpath([image.folder, mask.folder])
        return image.stem in mask.stem, image.folder == mask.folder, len(shared)

    images = images[:_MOST_COMPARED]
    best = max(map(closeness, images))
    return [image for image in images if closeness(image) == best]
