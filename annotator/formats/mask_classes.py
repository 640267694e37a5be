"""Which of a mask's values is the pupil, and the outline that its pixels make."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from annotator.errors import UserError, at
from annotator.formats import mask_names
from annotator.formats.coordinates import fitted_ellipse, traced
from annotator.formats.mapping import IGNORE
from annotator.formats.mask_layout import LEGENDS
from annotator.formats.mask_looks import spread
from annotator.formats.mask_pixels import MOST_CLASSES, Mask, Value, names_a_value, read_mask
from annotator.formats.reading import LabelFile
from annotator.formats.writing import class_of
from annotator.wording import caseless
from ml.pupil import NAMED_PARTS, Array, Ellipse, Eye, Point, Polygon, Pupil, State

PUPIL = "pupil"
BOTH_PUPILS = "both_pupils"  # the class of the pixels where a face's two overlap
_EMPTY = "empty"  # the NAME by which --map says what a mask without a pupil means
_PARTS = {class_of(eye, part): (eye, part) for eye in Eye for part in (PUPIL, *NAMED_PARTS)}
_BACKGROUND = re.compile(r"_*(background|bg|void|unlabell?ed|ignored?)_*")
_LEGEND_NUMBER = re.compile(r'(?<![^\s,;:"])\d{1,5}(?![^\s,;:"])')
_MOST_LEGEND_LINES = 1000
_SURVEYED = 12  # masks that show something
_MOST_SURVEYED = 200
_SPECK = 1 / 4  # of the largest blob's area
_MOST_TILT = 1  # of the line between two eyes, as a slope

Pairs = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class MaskClasses:
    """What is known of the values before a mask is read. It goes along to the process that reads it."""

    legend: Pairs = ()  # a value, and the name of its class
    parts: Pairs = ()  # a value or a class's name, and its part
    empty: State | None = None  # what a mask without a pupil says

    @classmethod
    def told(cls, file: LabelFile, folder: str, class_name: str | None) -> "MaskClasses":
        """Gather what --class, --map and a legend in the folder or above it say, in that order of weight."""
        found = file.archive.nearest(folder, LEGENDS)
        legend = _legend(found[1]) if found else ()
        names = [name for _, name in legend]
        parts = [(caseless(class_name), PUPIL)] if class_name else []
        for name in (*names, *filter(names_a_value, map(caseless, file.mapping.parts))):
            if part := file.mapping.get(name):
                parts.append((name, checked_part(name, part)))
        if not any(part.endswith(PUPIL) for _, part in parts):
            parts += [(name, part) for name in names if (part := pupil_named(mask_names.parse(name).words))]
        parts += [(name, name) for name in names if name in _PARTS and not name.endswith(PUPIL)]
        state = file.mapping.get(_EMPTY) if _EMPTY in map(caseless, file.mapping.parts) else None
        if state not in (None, IGNORE, State.CLOSED, State.HIDDEN):
            raise UserError(f"an empty mask can mean closed or hidden, and --map says {state!r}")
        return cls(legend, tuple(parts), State(state) if state and state != IGNORE else None)

    @property
    def names_pupil(self) -> bool:
        return any(part.endswith(PUPIL) for _, part in self.parts)

    def name_of(self, value: Value) -> str | None:
        return next((name for key, name in self.legend if value.fits(key)), None)

    def title(self, value: Value) -> str:
        return f"{value} ({name[:40]})" if (name := self.name_of(value)) else str(value)

    def assign(self, mask: Mask, part: str = PUPIL) -> tuple[dict[str, list[int]], list[int]]:
        """Return the codes of each part, and those that nothing is known of. The only one left is this `part`."""
        codes, unknown, background = defaultdict(list), [], mask.background
        for code, value in mask.values.items():
            name = self.name_of(value)
            if name == BOTH_PUPILS:
                codes[class_of(Eye.LEFT)].append(code)
                codes[class_of(Eye.RIGHT)].append(code)
            elif said := next((own for key, own in self.parts if key == name or value.fits(key)), None):
                codes[part if said == PUPIL else said].append(code)
            elif code != background and not _BACKGROUND.fullmatch(name or ""):
                unknown.append(code)
        codes.pop(IGNORE, None)
        if self.names_pupil or not unknown:
            return codes, unknown
        name = self.name_of(mask.values[unknown[0]]) or ""
        classes = {name for _, name in self.legend if not _BACKGROUND.fullmatch(name)}
        if len(unknown) > 1 or len(classes) > 1:
            raise UserError(f"the mask has several classes. Choose the pupil's with --class: {self.listed([mask])}")
        if mask_names.NOT_PUPIL & mask_names.parse(name).words:
            raise UserError(f"the mask's only class is {name!r}. If that is the pupil, say so with --class")
        codes[part] += unknown
        return codes, []

    def listed(self, masks: Sequence[Mask]) -> str:
        areas: dict[str, int] = defaultdict(int)
        for mask in masks:
            for code, value in mask.values.items():
                areas[self.title(value)] += mask.areas[code]
        total, largest = sum(areas.values()), sorted(areas, key=areas.__getitem__, reverse=True)[:MOST_CLASSES]
        return "; ".join(f"{title} covers {areas[title] / total:.1%}" for title in largest)


def checked_part(name: str, part: str) -> str:
    if part != IGNORE and part not in _PARTS:
        raise UserError(f"--map {name}={part}: a mask shows one of {', '.join(_PARTS)}, or is to {IGNORE}")
    return part


def pupil_named(words: set[str]) -> str | None:
    """Return the pupil's class, with any side, if these words name it and nothing else."""
    if not any(word.startswith(PUPIL) for word in words) or words & mask_names.NOT_PUPIL:
        return None
    return sided(words)


def sided(words: set[str]) -> str:
    sides = words & {"left", "right"}
    return class_of(Eye(min(sides))) if len(sides) == 1 else PUPIL


def survey(file: LabelFile, classes: MaskClasses, names: Sequence[str]) -> list[Mask]:
    """Refuse a set whose pupil is not known, or return a few of its masks.

    One mask cannot tell: a nearly closed eye's shows only the sclera.
    """
    seen, foreground = list[Mask](), set[str]()
    own = [file.name] if file.name in names else []  # It comes first, since any error is filed under it.
    for name in dict.fromkeys([*own, *spread(names, _MOST_SURVEYED)]):
        try:
            mask = read_mask(file.archive.read(name), name)
        except UserError:  # It is reported when its turn comes.
            continue
        if len(mask.values) == 1:
            continue
        if len(seen) < _SURVEYED:
            seen.append(mask)
        with at("" if name == file.name else name):
            codes, _ = classes.assign(mask)
        values = [mask.values[code] for part in codes if part.endswith(PUPIL) for code in codes[part]]
        foreground.update(str(value) for value in values if not (value.is_inexact or value.fits("white")))
        if classes.names_pupil and values:
            return seen
        if not classes.names_pupil and len(seen) == _SURVEYED:
            break
    if classes.names_pupil and seen:
        wanted = ", ".join(repr(key) for key, part in classes.parts if part.endswith(PUPIL))
        raise UserError(f"no mask has the value {wanted}. Choose the pupil's with --class: {classes.listed(seen)}")
    if len(foreground - {"0", "0,0,0"}) > 1:
        raise UserError(f"the masks have several classes. Choose the pupil's with --class: {classes.listed(seen)}")
    return seen


def read_sized(content: bytes, name: str, width: int, height: int, index: int = 0) -> Mask:
    mask = read_mask(content, name, index)
    if (shape := mask.codes.shape) != (height, width):
        raise UserError(
            f"the mask has {shape[1]} x {shape[0]} pixels, and its image {width} x {height}. "
            "It may be of a crop or a scaled copy: import it with the image that it was drawn on"
        )
    return mask


def part_pixels(mask: Mask, classes: MaskClasses, part: str, file: LabelFile | None) -> dict[str, Array]:
    """Return the pixels of each part that the mask shows. Other classes inside a part, as glints are, belong to it."""
    codes, unknown = classes.assign(mask, part)
    if file:
        for value in (mask.values[code] for code in unknown):
            reason = f"the masks' value {classes.title(value)} is not used"
            file.not_imported("shape", reason, f"If it is part of the pupil, add --map {value}=pupil")
    found, of_pupils = {}, [code for name, own in codes.items() if name.endswith(PUPIL) for code in own]
    for name, own in codes.items():
        pixels = np.isin(mask.codes, own) if len(own) > 1 else mask.codes == own[0]
        if len(mask.values) > 2:
            pixels = _tidied(pixels, mask, of_pupils if name.endswith(PUPIL) else [])
        if pixels.any():
            found[name] = pixels
    return found


def outline_in(content: bytes, name: str, width: int, height: int) -> Polygon | None:
    """Return the outline in a mask of two values, which is for an image of this size."""
    pixels = part_pixels(read_sized(content, name, width, height), MaskClasses(), PUPIL, None)
    return traced(pixels[PUPIL]) if pixels else None


def pupils_of(parts: dict[str, Array]) -> dict[Eye, Pupil]:
    pupils: dict[Eye, Pupil] = {}
    for name, pixels in parts.items():
        eye, part = _PARTS[name]
        shape = {"contour": traced(pixels)} if part == PUPIL else {part: _named_shape(part, pixels)}
        pupils[eye] = replace(pupils.get(eye, Pupil()), **shape)
    return pupils


def with_inside(pixels: Array) -> Array:
    """Fill a pupil that is drawn as a line. The holes that glints make are smaller, and stay."""
    whole = _filled(pixels)
    return whole if 2 * np.count_nonzero(pixels) < np.count_nonzero(whole) else pixels


def by_eye(pixels: Array, file: LabelFile) -> dict[str, Array]:
    """Tell one pupil in pieces from a face's two, and from a pupil with specks far away."""
    import cv2

    count, blobs, stats, centres = cv2.connectedComponentsWithStats(pixels.view(np.uint8))
    if count <= 2:
        return {PUPIL: pixels}
    areas, lengths = stats[:, cv2.CC_STAT_AREA], stats[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(axis=1)
    left, pupils = np.arange(1, count), list[Array]()
    least = _SPECK * areas[1:].max()
    while len(left) and areas[largest := left[areas[left].argmax()]] >= least and len(pupils) <= 2:
        is_near = np.hypot(*(centres[left] - centres[largest]).T) <= lengths[largest] + lengths[left]
        pupils.append(np.array([largest, *left[is_near]]))
        left = left[~is_near]
    pupils.sort(key=lambda pieces: centres[pieces[0], 0])
    across, down = centres[pupils[-1][0]] - centres[pupils[0][0]]
    if len(pupils) > 2 or math.fabs(down) > _MOST_TILT * across:
        reason = "the mask has blobs far apart, which are neither one pupil nor a face's two"
        file.not_imported("file", reason, "Keep only the pupil in it, or label the frame here")
        return {}
    reason = "a speck in the mask lies far from the pupil"
    file.not_imported("shape", reason, "Nothing is needed, unless it is a second pupil", count=len(left))
    names = [PUPIL] if len(pupils) == 1 else [class_of(Eye.RIGHT), class_of(Eye.LEFT)]
    return {name: np.isin(blobs, pieces) for name, pieces in zip(names, pupils, strict=True)}


def count_empty(file: LabelFile, position: str = "") -> None:
    remedy = f"If that means a closed eye, import again with --map {_EMPTY}=closed"
    file.not_imported("file", "the mask shows no pupil, so its frame has no label", remedy, position)


def _filled(pixels: Array) -> Array:
    import cv2

    outlines, _ = cv2.findContours(pixels.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(np.zeros(pixels.shape, np.uint8), outlines, -1, 1, cv2.FILLED).view(bool)


def _tidied(pixels: Array, mask: Mask, apart: list[int]) -> Array:
    """Add the other classes that lie inside the pixels, but for those `apart`."""
    import cv2

    inside: Any = pixels.view(np.uint8)
    if mask.is_soft:  # On a soft edge between two classes, a thin line has the shade of a third.
        inside = cv2.morphologyEx(inside, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    tidy: Array = _filled(inside) & (pixels | ~np.isin(mask.codes, [mask.background, *apart]))
    return tidy


def _named_shape(part: str, pixels: Array) -> Any:
    import cv2

    shape_type, outline = NAMED_PARTS[part], traced(pixels)
    if shape_type is Polygon or not outline:
        return outline
    if shape_type is Ellipse:
        return (ellipse := fitted_ellipse(outline)) and ellipse.rounded()
    if shape_type is Point:
        return Point(*np.argwhere(pixels).mean(axis=0)[::-1].tolist()).rounded()
    return shape_type.from_numbers(cv2.connectedComponentsWithStats(pixels.view(np.uint8))[3][1:].ravel().tolist())


@lru_cache(16)
def _legend(content: bytes) -> Pairs:
    """Read lines such as `pupil:90,200,160::`, `90 200 160 pupil`, `3, pupil`, or names alone, by their index."""
    lines = [line.strip() for line in content.decode("utf-8-sig", "replace").splitlines()]
    entries = list(_entries(line for line in lines[:_MOST_LEGEND_LINES] if line and not line.startswith("#")))
    if any(value for value, _ in entries):
        entries = [(value, name) for value, name in entries if value]  # The rest is a header.
    # A mask of one channel holds the number of the line, as CVAT and labelme read it.
    has_order = entries and _BACKGROUND.fullmatch(entries[0][1]) and not entries[0][0].isdigit()
    by_line = [(str(number), name) for number, (_, name) in enumerate(entries) if has_order]
    return (*((value, name) for value, name in entries if value), *by_line)


def _entries(lines: Iterable[str]) -> Iterable[tuple[str, str]]:
    for line in lines:
        name, colon, rest = line.partition(":")
        has_colour = colon and not name.strip().isdigit()
        numbers = _LEGEND_NUMBER.findall(rest.partition(":")[0] if has_colour else line)
        name = name if has_colour else _LEGEND_NUMBER.sub("", line).strip(' \t,;:"')
        yield ",".join(numbers[-3:]) if len(numbers) != 2 else numbers[0], caseless(name)
