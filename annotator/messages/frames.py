"""Frames that a piece of work had to go without, in words."""

from collections.abc import Sequence

from annotator.wording import counted

_MOST_NAMED = 20


def with_unreadable(message: str, titles: Sequence[str]) -> str:
    """Add to a message which frames could not be read, if there are any."""
    if not titles:
        return message
    more = f" and {len(titles) - _MOST_NAMED:,} more, which `annotator check` lists" if titles[_MOST_NAMED:] else ""
    return (
        f"{message} Skipped {counted(len(titles), 'frame')} whose stored image is missing or damaged: "
        f"{'; '.join(titles[:_MOST_NAMED])}{more}. Importing the image again mends a frame."
    ).strip()
