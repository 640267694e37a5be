"""How many of the labels from sheets a model learns.

A sheet holds only sure pupils, or only closed eyes. Thousands of those beside a few other labels teach the model
that the frames which are left are rare, and it gets worse on just the ones that it still has to propose for.
"""

from collections.abc import Sequence

from annotator.label import LabelledFrame, Source
from annotator.models.learned import image_mark

_FEWEST = 300  # With fewer, the corrections alone would make it doubt everything.


def with_sheets_sampled(frames: Sequence[LabelledFrame], unlabelled: int) -> list[LabelledFrame]:
    """Keep the same share of the frames from sheets as is labelled of all the others."""
    from_sheets = [frame for frame in frames if all(label.source == Source.BULK for label in frame.labels.values())]
    others = len(frames) - len(from_sheets)
    share = others / (others + unlabelled) if unlabelled else 1
    from_sheets.sort(key=lambda frame: image_mark(frame.digest, frame.index))  # at random, but alike in each training
    dropped = {frame.id for frame in from_sheets[max(_FEWEST, round(share * len(from_sheets))) :]}
    return [frame for frame in frames if frame.id not in dropped]
