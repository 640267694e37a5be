"""How large a frame, and how long a file of pages, may be."""

from annotator.errors import UserError

MAX_PIXELS = 64_000_000
MAX_PAGES = 100_000


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UserError(f"it has {width} x {height} pixels, and the limit is {MAX_PIXELS:,}")


def check_page_count(count: int) -> None:
    if count > MAX_PAGES:
        raise UserError(f"it has more pages than the limit, which is {MAX_PAGES:,}")
