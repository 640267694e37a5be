"""The part of reading a table's row that needs the size of its frame: shares, masks, and checks against it."""

import math
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace

from annotator.errors import UserError, at
from annotator.formats import mask_classes
from annotator.formats.coordinates import CORNER, traced
from annotator.formats.mask_classes import PUPIL, MaskClasses
from annotator.formats.reading import ImageAnnotation, LabelFile
from annotator.formats.rows import Row
from annotator.formats.spreadsheet import is_number, lenient_number
from annotator.formats.table_parts import ATTRIBUTE
from ml.pupil import Eye, Point, Pupil

_ROUNDING = 2  # pixels, by which a box's stated size may differ from that of its corners
_MARGIN = 0.1  # of the frame's longer side, by which a centre may lie outside it


@dataclass(frozen=True)
class Finish:
    """What is left to do for a row once its frame's size is known."""

    classes: MaskClasses
    is_in_shares: bool
    box: tuple[str, ...]  # the columns of any x, y, width and height. The last two had better be the frame's.
    frame_sides: tuple[str, ...]  # the columns of any width and height that the labels were drawn on
    is_foreign: bool

    def __call__(self, annotation: ImageAnnotation, file: LabelFile, width: int, height: int) -> ImageAnnotation:
        row = annotation.row
        assert row
        pupil = row.label.pupil
        if self.box and pupil.centre:
            _check_no_box(row, self.box, width, height)
        if self.frame_sides and pupil.parts():
            _check_size(row, self.frame_sides, width, height)
        if self.is_in_shares:
            pupil = _in_pixels(pupil, width, height)
        if self.is_foreign and pupil.centre:
            _check_inside(pupil.centre, width, height)
        if row.mask:
            with at(row.mask):
                pupil = self._with_mask(pupil, row, file, annotation.position, (width, height))
        return annotation._replace(row=replace(row, label=replace(row.label, pupil=pupil)))

    def _with_mask(self, pupil: Pupil, row: Row, file: LabelFile, position: str, size: tuple[int, int]) -> Pupil:
        name = posixpath.join(file.folder, row.mask or "")
        mask = mask_classes.read_sized(file.archive.read(name), name, *size)
        own = PUPIL if row.eye == Eye.ONLY else f"{row.eye}_{PUPIL}"
        parts = mask_classes.part_pixels(mask, self.classes, own, file)
        if (pixels := parts.pop(own, None)) is not None:
            pupil = replace(pupil, contour=traced(pixels))
        elif pupil.is_empty and self.classes.empty:
            pupil = Pupil(self.classes.empty)
        elif pupil.is_empty:
            mask_classes.count_empty(file, position)
        others = mask_classes.pupils_of(parts)
        return replace(pupil, **(others.get(row.eye) or others.get(Eye.ONLY) or Pupil()).named_parts())


def _check_inside(centre: Point, width: int, height: int) -> None:
    margin = _MARGIN * max(width, height)
    if not (-margin <= centre.x <= width + margin and -margin <= centre.y <= height + margin):
        raise UserError(
            f"the centre {centre.x:g}, {centre.y:g} lies outside the frame, which has {width} x {height} pixels. "
            "The table may be of another size, or of a screen. If only this row is wrong, add --skip-bad"
        )


def _stated_size(row: Row, sides: Sequence[str]) -> tuple[float, ...] | None:
    cells = [row.attributes.get(name, "") for name in sides]
    return tuple(map(lenient_number, cells)) if all(map(is_number, cells)) else None


def _check_size(row: Row, sides: tuple[str, ...], width: int, height: int) -> None:
    if not (size := _stated_size(row, sides)) or size == (width, height) or min(size) <= 0:
        return
    box = row.label.pupil.ellipse
    if not (box and math.dist(size, (2 * box.rx, 2 * box.ry)) <= _ROUNDING):
        raise UserError(
            f"by {sides[0]} and {sides[1]} it was drawn on {size[0]:g} x {size[1]:g} pixels, and its image has "
            f"{width} x {height}. Import it with the images that it was drawn on or, if these columns mean something "
            f"else, add --map '{sides[0]}={ATTRIBUTE}'"
        )


def _check_no_box(row: Row, box: tuple[str, ...], width: int, height: int) -> None:
    x, y, *sides = box
    if _stated_size(row, sides) not in (None, (width, height)):
        raise UserError(
            f"beside {sides[0]} and {sides[1]}, {x} and {y} may be a box's corner or its centre. Add --map "
            f"'{sides[0]}=width' --map '{sides[1]}=height', and for a corner --map '{x}=x_min' --map '{y}=y_min'. "
            f"If they are not the pupil's, add --map '{sides[0]}={ATTRIBUTE}'"
        )


def _in_pixels(pupil: Pupil, width: int, height: int) -> Pupil:
    """Convert shares, which count from the frame's corner. Radii of over 1 are in pixels already."""
    scaled, ellipse = pupil.moved(-CORNER, -CORNER).resized(width, height), pupil.ellipse
    if ellipse and scaled.ellipse:
        radii = ellipse.rx, ellipse.ry
        if max(radii) <= 1:
            if width != height and (ellipse.angle or ellipse.rx == ellipse.ry):
                raise UserError("its radius is a share, which may be of the width or of the height. Give it in pixels")
            radii = ellipse.rx * width, ellipse.ry * height
        scaled = replace(scaled, ellipse=replace(scaled.ellipse, rx=radii[0], ry=radii[1], angle=ellipse.angle))
    return scaled.rounded()
