"""Recognises a recording's own proposals when they come back with an export.

Taken for another tool's, they would list every frame, and no newer model or correction could change them.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

from annotator.db.timelines import Timeline
from annotator.formats.rows import TRACE_COLUMNS, Row
from annotator.importing.frame_labels import FileAnnotation
from annotator.label import Label, Source
from ml.inference.tracks import entry_of
from ml.pupil import Prediction, Pupil

_COMPARED = slice(7)  # of a track's entry: the state, the centre, and the ellipse but for its angle
_ROUNDING = 0.01  # pixels


def blank_repeated_proposals(by_index: Mapping[int, list[FileAnnotation]], timeline: Timeline) -> None:
    """Leave of each such row only what it says of its frame."""
    for index, found in by_index.items():
        for number, each in enumerate(found):
            row = each.annotation.row
            if row and not (each.annotation.finish or row.mask) and _repeats(row, index, timeline):
                attributes = {name: value for name, value in row.attributes.items() if name not in TRACE_COLUMNS}
                blank = replace(row, label=Label(Pupil(), Source.PREDICTED), confidence=None, attributes=attributes)
                found[number] = each._replace(annotation=each.annotation._replace(row=blank))


def _repeats(row: Row, index: int, timeline: Timeline) -> bool:
    if row.label.source != Source.PREDICTED or row.eye not in timeline.eyes or index >= len(timeline.indices):
        return False
    tracked = timeline.trace.track[index, timeline.eyes.index(row.eye)].item()
    offered = entry_of(Prediction(row.label.pupil, None))
    return row.label.pupil.is_empty or all(map(_is_same, offered[_COMPARED], tracked[_COMPARED]))


def _is_same(one: float, other: float) -> bool:
    return abs(one - other) <= _ROUNDING or (math.isnan(one) and math.isnan(other))
