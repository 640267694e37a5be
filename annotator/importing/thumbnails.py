"""A TIFF's thumbnails are no frames, but they count in the numbers of its pages."""

from collections.abc import Collection, Set
from typing import Any

from annotator.errors import UserError
from annotator.media.images import is_tiff, page_count
from annotator.media.pages import gaps_in

THUMBNAIL = "it is marked as a thumbnail of another page"
THUMBNAIL_REMEDY = "Nothing is lost, and the other pages keep their numbers in the file"


def thumbnails_in(content: bytes, frames: Set[int]) -> set[int]:
    """Return the pages of a file that are not among its `frames`, and do not stand for a frame either."""
    others = set(range(page_count(content))) - frames if is_tiff(content) else set()
    return others and others - gaps_in(content)


def pass_over_thumbnails(thumbnails: Set[int], frames: Collection[int], annotations: dict[int, Any]) -> None:
    """Give the labels of a file to its only frame, where a thumbnail comes first. Refuse any others for a thumbnail."""
    if len(frames) == 1 and annotations.keys() == {0} and 0 in thumbnails:
        annotations[min(frames)] = annotations.pop(0)
    if named := annotations.keys() & thumbnails:
        raise UserError(
            f"a label is for frame {min(named)}, which is a thumbnail. "
            "Number the frames by their pages in the file, thumbnails included, or save it without them"
        )
