"""Regions as users give them, and as the folders of videos that were cut name them."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from annotator.errors import UserError
from annotator.media.paths import region_of
from ml.geometry.regions import CropRegion, RegionError, Regions, check_regions


@contextmanager
def region_errors() -> Iterator[None]:
    """Make a region's fault one for the user."""
    try:
        yield
    except RegionError as error:
        raise UserError(str(error)) from error


def parse_regions(texts: Iterable[str]) -> Regions:
    with region_errors():
        check_regions(regions := tuple(map(CropRegion.parse, texts)))
    return regions


def crop_folder(region: CropRegion) -> str:
    return f"{region.left}_{region.top}_{region.width}x{region.height}"


def crop_of(path: str) -> CropRegion | None:
    """Return the region that a video was cut to, when it was imported under this path."""
    return CropRegion(*map(int, re.split("[_x]", folder))) if (folder := region_of(path)) else None
