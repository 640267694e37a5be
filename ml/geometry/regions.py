"""Regions: the rectangles of a frame in which a model looks. One holds the eye or the face, and two an eye each."""

import re
from functools import lru_cache
from typing import NamedTuple, Self

from ml.pupil import Array, Eye, Kind, Point

MOST_REGIONS = 2
_MOST_NAMED = 3
_TEXT = re.compile(r"-?\d{1,5}(, *-?\d{1,5})(, *[1-9]\d{0,4}){2}")


class RegionError(ValueError):
    """Its message is for the user."""


class CropRegion(NamedTuple):
    """In whole pixels. `left` and `top` are the first column and row that belong to it."""

    left: int
    top: int
    width: int
    height: int

    @classmethod
    def parse(cls, text: str) -> Self:
        if not _TEXT.fullmatch(text.strip()):
            raise RegionError(
                f"{text!r} is no region. Give its left, top, width and height in pixels, as in 0,0,320,240."
            )
        return cls(*map(int, text.split(",")))

    def __str__(self) -> str:
        return ",".join(map(str, self))

    @property
    def centre(self) -> Point:
        return Point(self.left + (self.width - 1) / 2, self.top + (self.height - 1) / 2)

    def moved(self, dx: int, dy: int) -> Self:
        return self._replace(left=self.left + dx, top=self.top + dy)

    def contains(self, point: Point) -> bool:
        return abs(point.x - self.centre.x) <= self.width / 2 and abs(point.y - self.centre.y) <= self.height / 2

    def fits(self, width: int, height: int) -> bool:
        return 0 <= self.left <= width - self.width and 0 <= self.top <= height - self.height

    def check_fits(self, width: int, height: int) -> None:
        if not self.fits(width, height):
            raise RegionError(f"the region {self} reaches outside the frame of {width} x {height} pixels")

    def cut(self, frame: Array) -> Array:
        return frame[self.top : self.top + self.height, self.left : self.left + self.width]


Regions = tuple[CropRegion, ...]  # None of them means the whole frame.


def check_regions(regions: Regions) -> None:
    if len(regions) > MOST_REGIONS:
        raise RegionError(f"There are {len(regions)} regions. Give one, or two for two eyes.")
    if len({region.centre for region in regions}) < len(regions):
        raise RegionError("The two regions are in the same place. Give one for each eye.")


def only_choice(choices: tuple[Regions, ...]) -> Regions:
    """Return the regions in which a dataset looks, unless the user has to choose among several."""
    if len(choices) > 1:
        named = "; ".join(" and ".join(map(str, regions)) for regions in choices[:_MOST_NAMED])
        raise RegionError(
            f"the model's dataset looks only at regions of its frames, and has several, such as {named}. "
            "Give this one's with --region, which may be the whole frame"
        )
    return choices[0] if choices else ()


def all_fit(regions: Regions, frame: Array) -> bool:
    return all(region.fits(frame.shape[1], frame.shape[0]) for region in regions)


def by_eye(regions: Regions) -> dict[Eye, CropRegion]:
    """Name the regions. As on a face, the subject's right eye is on the image's left, or else above the other."""
    if len(regions) < MOST_REGIONS:
        return {Eye.ONLY: regions[0]} if regions else {}
    one, other = (region.centre for region in regions)
    is_side_by_side = abs(one.x - other.x) >= abs(one.y - other.y)
    right, left = sorted(regions, key=lambda region: region.centre.x if is_side_by_side else region.centre.y)
    return {Eye.LEFT: left, Eye.RIGHT: right}


def label_kind(kind: Kind, regions: Regions) -> Kind:
    """Return the kind whose eyes the labels have: two close-ups in one frame are left and right, as on a face."""
    return Kind.FACE if len(regions) == MOST_REGIONS else kind


def as_text(regions: Regions) -> str | None:
    """Return them as they are stored: "X,Y,W,H X,Y,W,H", or None for none."""
    return " ".join(map(str, regions)) or None


@lru_cache(1024)
def from_text(text: str | None) -> Regions:
    return tuple(map(CropRegion.parse, text.split())) if text else ()
