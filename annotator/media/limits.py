"""How large a frame, and how long a file of pages or a video, may be."""

from annotator.errors import UserError

MAX_PIXELS = 64_000_000
MAX_PAGES = 100_000
MAX_FRAMES = 20_000_000  # of a video: 46 hours at 120 Hz


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UserError(f"it has {width} x {height} pixels, and the limit is {MAX_PIXELS:,}")


def check_page_count(count: int) -> None:
    if count > MAX_PAGES:
        raise UserError(f"it has more pages than the limit, which is {MAX_PAGES:,}")


def check_frame_count(count: int) -> None:
    if count > MAX_FRAMES:
        raise UserError(f"it has more frames than the limit, which is {MAX_FRAMES:,}")
