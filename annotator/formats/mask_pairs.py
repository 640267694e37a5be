"""By their names alone: which files are of one kind, and which image a mask belongs to."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from annotator.formats import mask_names
from annotator.formats.mask_names import Name, Words

_MOST_COMPARED = 200  # images of one name
_FIRST_CHANNEL = "0000"  # as nnU-Net ends an image's name
_SETS = {"train", "training", "val", "valid", "validation", "test", "testing", "left", "right", "l", "r"}


class File(NamedTuple):
    name: str
    folder: str
    stem: str
    words: Name  # of the stem


def named_file(name: str) -> File:
    stem = mask_names.mask_stem(name)
    return File(name, name.rpartition("/")[0], stem, mask_names.parse(stem))


def _without_tail(words: Words) -> Words:
    return words[:-1] if len(words) > 1 and not words[-1].isdigit() else words


def _without_head(words: Words) -> Words:
    return words[1:] if len(words) > 1 and not words[0].isdigit() else words


def _unpadded(words: Words) -> Words:
    return tuple(word.lstrip("0") or "0" if word.isdigit() else word for word in words)


def _counted(files: Iterable[File], step: int = 0) -> set[tuple[Words, int]]:
    """Return the words of each name that ends in a number, with that number plus the step."""
    return {(own[:-1], int(own[-1]) + step) for file in files if (own := file.words.own) and own[-1].isdecimal()}


def grouped(files: list[File]) -> list[list[File]]:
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


class Images:
    """Finds a mask's image, first by the closest names and then by looser ones."""

    def __init__(self, files: Iterable[File]) -> None:
        self._own_words = cache(lambda folder: mask_names.parse(folder).own)
        self._files = sorted(files)
        self._index = cache(self._make_index)
        self._by_folder = defaultdict(list)
        for file in self._files:
            self._by_folder[file.folder].append(file)

    def of(self, masks: Sequence[File]) -> list[list[File]]:
        """Return the images that fit each mask. One rule holds for all, so one without its image gets no other."""
        return next((found for found in self._attempts(masks) if any(found)), [[] for _ in masks])

    def are_out_of_step(self, masks: Sequence[File], found: list[list[File]]) -> bool:
        """Tell whether the masks count from 1 and their images from 0, or the reverse. All but one then find one."""
        if all(found) or not any(found):
            return False
        folders = {image.folder for images in found for image in images}
        theirs = _counted(image for folder in folders for image in self._by_folder[folder])
        return bool(theirs) and theirs in (_counted(masks, 1), _counted(masks, -1))

    def _attempts(self, masks: Sequence[File]) -> Iterator[list[list[File]]]:
        cuts: list[Callable[[File], Words]] = [
            lambda mask: mask.words.own,
            lambda mask: mask_names.before_mask_word(mask.stem),
            lambda mask: _without_tail(mask.words.own),
            lambda mask: _without_head(mask.words.own),
            lambda mask: mask_names.after_maker(mask.stem),
            lambda mask: (*mask.words.own, _FIRST_CHANNEL),
        ]
        folder = masks[0].folder
        place = self._own_words(folder)
        for of_mask in cuts:
            index = self._index(_unpadded, True)
            yield [_closest(mask, index.get((place, _unpadded(of_mask(mask))), [])) for mask in masks]
        for of_mask in cuts:
            index, fits = self._index(_unpadded, False), cache(partial(_may_pair, folder))
            named = (index.get(((), _unpadded(of_mask(mask))), [])[:_MOST_COMPARED] for mask in masks)
            found = ([image for image in images if fits(image.folder)] for images in named)
            yield [_closest(mask, images) for mask, images in zip(masks, found, strict=True)]
        for cut in (_without_tail, _without_head):  # Each has an affix of its own, as 1_a and 1_b have.
            index = self._index(cut, True)
            found = (index.get((place, cut(mask.words.own)), []) for mask in masks)
            yield [
                [image for image in images if _SETS.isdisjoint({*image.words.own} ^ {*mask.words.own})]
                for mask, images in zip(masks, found, strict=True)
            ]

    def _make_index(self, cut: Callable[[Words], Words], by_place: bool) -> dict[tuple[Words, Words], list[File]]:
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


def _closest(mask: File, images: list[File]) -> list[File]:
    """Of several, prefer those with the mask's very words, whose stem is in its own, in its folder, and nearest."""
    if len(images) < 2:
        return images

    def closeness(image: File) -> tuple[bool, bool, bool, int]:
        shared = posixpath.commonpath([image.folder, mask.folder])
        return image.words.own == mask.words.own, image.stem in mask.stem, image.folder == mask.folder, len(shared)

    images = images[:_MOST_COMPARED]
    best = max(map(closeness, images))
    return [image for image in images if closeness(image) == best]
