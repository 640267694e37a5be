"""What differs between two states of a dataset."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import and_
from pathlib import Path

from annotator.durable import write_whole
from annotator.errors import UserError
from annotator.formats.spreadsheet import as_text, csv_lines
from annotator.label import LabelledFrame
from annotator.media.drawing import draw
from annotator.media.images import read_grey
from annotator.pipeline.reports.pages import render
from annotator.versioning.contents import Contents, open_contents
from annotator.workspace import Workspace
from ml.pupil import EYES, Eye, Pupil

_TYPES = ("moved", "reshaped", "state changed", "removed", "added")
_MAX_DRAWN = 120  # of each type


@dataclass(frozen=True, slots=True)
class LabelChange:
    frame: LabelledFrame
    eye: Eye
    before: Pupil | None
    after: Pupil | None

    @property
    def distance(self) -> float:
        """How far the centre has moved, in pixels."""
        if self.before and self.after and (start := self.before.place()) and (end := self.after.place()):
            return math.dist(start, end)
        return 0

    @property
    def type(self) -> str:
        if not (self.before and self.after):
            return "added" if self.after else "removed"
        if self.before.state != self.after.state:
            return "state changed"
        return "moved" if self.distance else "reshaped"  # in any of its parts


@dataclass
class Comparison:
    dataset: str
    old: str
    new: str | None  # None for the labels as they are now
    labels: Counter[str]  # by type of change
    added: int = 0  # frames
    removed: int = 0
    edited: int = 0  # frames with another subject or attribute


def compare(
    workspace: Workspace, name: str, old: str, new: str | None, output: Path | None, title: Callable[[Comparison], str]
) -> Comparison:
    """Count the changes. Write them to `output` too: as a table, or as a page of drawings under the `title`."""
    if output and output.suffix.lower() not in (".html", ".csv"):
        raise UserError(f"{output}: name the output .html for drawings, or .csv for a table.")
    result = Comparison(name, old, new, Counter(dict.fromkeys(_TYPES, 0)))
    with open_contents(workspace, name, old) as earlier, open_contents(workspace, name, new) as later:
        changes = list(_label_changes(earlier, later, result))
        changes.sort(key=lambda change: (_TYPES.index(change.type), -change.distance))
        result.labels.update(change.type for change in changes)
        if output:
            if output.suffix.lower() == ".csv":
                text = "".join(csv_lines(_table(changes)))
            else:
                values = {"summary": title(result), "count": result.labels, "drawn": _drawings(changes, earlier, later)}
                text = render(workspace.root, "changes.html", name=name, **values)
    if output:
        write_whole(output, text)
    return result


def _label_changes(earlier: Contents, later: Contents, result: Comparison) -> Iterator[LabelChange]:
    """Yield the changes of labels, and count those of frames in `result`."""
    remaining = {(frame.path, frame.index): frame for frame in earlier.frames()}
    unlisted_before, unlisted_now = _Unlisted(earlier), _Unlisted(later)
    for frame in later.frames():
        old = remaining.pop((frame.path, frame.index), None) or unlisted_before.pop(frame)
        if not old:
            result.added += 1
        elif _is_edited(old, frame):
            result.edited += 1
        before, after = old.pupils if old else {}, frame.pupils
        for eye in EYES[later.label_kind]:
            if before.get(eye) != after.get(eye):
                yield LabelChange(frame, eye, before.get(eye), after.get(eye))
    for frame in remaining.values():
        new = unlisted_now.pop(frame)
        result.removed += int(not new)
        result.edited += int(new is not None and _is_edited(frame, new))
        yield from (LabelChange(frame, eye, pupil, None) for eye, pupil in frame.pupils.items())
    result.added += unlisted_now.count()
    result.removed += unlisted_before.count()
    for path in unlisted_before.usual.keys() & unlisted_now.usual.keys():
        both = sum(map(and_, unlisted_before.left[path].tolist(), unlisted_now.left[path].tolist()))
        result.added -= both
        result.removed -= both
        result.edited += both if _is_edited(unlisted_before.usual[path], unlisted_now.usual[path]) else 0


class _Unlisted:
    """The unlisted frames of the recordings, less those that have been matched with a listed one of the other side."""

    def __init__(self, contents: Contents) -> None:
        videos = contents.recordings()
        self.usual = {path: video.usual for path, video in videos.items() if video.usual}
        self.left = {path: videos[path].unlisted() for path in self.usual}

    def pop(self, frame: LabelledFrame) -> LabelledFrame | None:
        if (left := self.left.get(frame.path)) is None or frame.index >= len(left) or not left[frame.index]:
            return None
        left[frame.index] = False
        return self.usual[frame.path]

    def count(self) -> int:
        return sum(int(left.sum()) for left in self.left.values())


def _is_edited(old: LabelledFrame, new: LabelledFrame) -> bool:
    return (old.subject, old.attributes) != (new.subject, new.attributes)


def _table(changes: list[LabelChange]) -> Iterator[tuple[object, ...]]:
    yield "image", "frame", "eye", "change", "distance"
    for change in changes:
        eye = "" if change.eye == Eye.ONLY else change.eye
        yield as_text(change.frame.path), change.frame.index or "", eye, change.type, round(change.distance, 3)


def _drawings(changes: list[LabelChange], earlier: Contents, later: Contents) -> dict[str, list[object]]:
    """Draw the first changes of each type."""
    drawn: dict[str, list[object]] = {change.type: [] for change in changes}
    for change in changes:
        if len(drawn[change.type]) < _MAX_DRAWN:
            contents = later if change.after else earlier
            pixels = read_grey(contents.read(change.frame.digest), change.frame.index)
            after, before = ([pupil] if pupil else [] for pupil in (change.after, change.before))
            drawn[change.type].append((change, draw(pixels, after, before, kind=contents.kind)))
    return drawn
