"""Whether files look like masks or like photographs, by a few of them."""

from collections import Counter
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import partial
from itertools import islice
from typing import TypeVar

from annotator.errors import UserError
from annotator.formats.archives import Archive
from annotator.formats.mask_pixels import MOST_CLASSES, WHITE, Mask, NoMaskError, mask_of, read_mask

VOTES = 5  # files of a group that are not blank
_MOST_SAMPLES = 40
_VIDEO_FRAMES = 30  # that are looked at, for one that is not blank

Item = TypeVar("Item")


class Look(Enum):
    PHOTOGRAPH = auto()
    DRAWING = auto()  # plain areas, in any shades
    MASK = auto()  # plain areas, in the values that masks have
    BLANK = auto()
    UNREADABLE = auto()


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """Return up to this many, in an order of which every beginning is spread evenly."""
    golden = (5**0.5 - 1) / 2
    picks = dict.fromkeys(int((0.5 + step * golden) % 1 * len(items)) for step in range(3 * count))
    return [items[pick] for pick in list(picks)[:count]] if items else []


def video_look(archive: Archive, name: str) -> Look:
    from annotator.media.video import video_frames  # FFmpeg is slow to load.

    try:
        with archive.open(name) as file:
            looks = (_look_of(partial(mask_of, frame.pixels())) for frame in islice(video_frames(file), _VIDEO_FRAMES))
            return next((look for look in looks if look != Look.BLANK), Look.BLANK)
    except UserError:
        return Look.UNREADABLE


def group_look(archive: Archive, names: Sequence[str], votes: int) -> Look:
    looks: Counter[Look] = Counter()
    for name in spread(names, _MOST_SAMPLES):
        looks[look := file_look(archive, name)] += 1
        is_telling = look not in (Look.BLANK, Look.UNREADABLE)
        if is_telling and looks[look] > (votes if look == Look.PHOTOGRAPH else VOTES) // 2:
            return look
    telling = [look for look in (Look.PHOTOGRAPH, Look.DRAWING, Look.MASK) if looks[look]]
    return max(telling or looks, key=looks.__getitem__)


def has_hard_edges(archive: Archive, names: Sequence[str]) -> bool:
    """Tell masks from plots, which are as plain."""
    try:
        return not any(read_mask(archive.read(name), name).is_soft for name in spread(names, VOTES))
    except UserError:
        return False


def file_look(archive: Archive, name: str) -> Look:
    return _look_of(lambda: read_mask(archive.read(name), name))


def _look_of(read: Callable[[], Mask]) -> Look:
    try:
        mask = read()
    except NoMaskError:
        return Look.PHOTOGRAPH
    except UserError:  # It is reported when the file is read, as a frame or as a mask.
        return Look.UNREADABLE
    values, background = mask.values.values(), mask.values[mask.background]
    if len(values) == 1:
        return Look.BLANK
    if not mask.is_plain or (mask.is_soft and len(values) > 4):
        return Look.PHOTOGRAPH
    is_black_and_white = any(value.fits("black") for value in values) and any(value.fits("white") for value in values)
    are_indices = all(value.number is not None and value.number <= MOST_CLASSES for value in values)
    is_coloured = not all(value.is_grey for value in values)
    is_on_black = background.fits("0") or background.fits("0,0,0")
    is_typical = (
        (is_on_black and (are_indices or is_coloured or len(values) == 2))
        or (is_black_and_white and (is_on_black or background.fits(str(WHITE))))
        or (len(values) == 2 and (is_coloured or (are_indices and 0 in mask.values)))
    )
    return Look.MASK if is_typical else Look.DRAWING
