"""The README.txt of an export of traces."""

import textwrap
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from annotator.exporting.selection import Selection
from annotator.exporting.traces.videos import ExportedVideo
from annotator.formats.writing import CENTRE_ORIGIN
from annotator.labelling.spot_checks.bounds import describe_bound
from annotator.wording import counted
from ml.pupil import Kind

PROPOSALS = (
    "Where a frame has a label, the label is given. Whatever is unlabelled is a model's proposal, "
    "which no person has accepted."
)
SIDES = "Left and right are the subject's own."
_UNCHECKED = "No spot check says how many of its proposals are wrong."
_WIDTH = 100


def about_video(video: ExportedVideo) -> list[str]:
    """Return the paragraphs that say what one video's trace rests on. Its NWB file has them too."""
    timeline = video.timeline
    holds = counted(len(video), "frame"), counted(video.labels, "label"), counted(video.proposals, "proposal")
    sentences = [f"{timeline.path} has {', '.join(holds)} and {counted(len(video.blinks.rows), 'blink')}."]
    if blank := int(video.is_blank.sum()):
        sentences.append(f"Frames that are left out, filtered out or damaged, or that show no face: {blank:,}.")
    if not timeline.recording:
        sentences.append("It was imported frame by frame, so only the frames that were taken are here.")
    if timeline.has_assumed_times:
        sentences.append("Its file has no clock and none was given, so all times and durations rest on a guessed rate.")
    if timeline.pixel_aspect != 1:
        sentences.append(f"Its pixels are {timeline.pixel_aspect:.4g} times as wide as they are high.")
    if video.scale.mm_per_pixel:
        sentences.append(f"A pixel's height was given as {video.scale.mm_per_pixel:g} mm.")
    return [" ".join(sentences), *(map(describe_bound, video.bounds) if video.bounds else [_UNCHECKED])]


def readme(selection: Selection, kind: Kind, about_format: Sequence[str], about_videos: Iterable[str]) -> str:
    paragraphs = [
        f"{selection.dataset}, {datetime.now(UTC):%Y-%m-%d}, in the format {selection.format}. {PROPOSALS}",
        f"Only frames with: {selection.describe_filters()}." if selection.is_narrowed else "",
        *about_videos,
        *about_format,
        f"{CENTRE_ORIGIN} x runs to the right, and y down. {SIDES if kind == Kind.FACE else ''}",
    ]
    return "\n\n".join(map(_wrapped, filter(None, paragraphs))) + "\n"


def _wrapped(paragraph: str) -> str:
    """A paragraph of several lines is a list."""
    lines = paragraph.splitlines()
    indent = "    " if len(lines) > 1 else ""
    return "\n".join(textwrap.fill(line, _WIDTH, subsequent_indent=indent, break_on_hyphens=False) for line in lines)
