"""What differs between two states of a dataset."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from annotator.durable import replacing
from annotator.errors import UserError
from annotator.formats.spreadsheet import as_text, csv_lines
from annotator.label import LabelledFrame
from annotator.media.drawing import draw
from annotator.media.images import read_grey
from annotator.pipeline.reports.pages import render
from annotator.versioning.contents import Contents, open_contents
from annotator.wording import counted
from annotator.workspace import Workspace
from ml.pupil import EYES, Eye, Pupil

SORTS = ("moved", "reshaped", "state changed", "removed", "added")
_MOST_DRAWN = 120  # of each sort


@dataclass(frozen=True, slots=True)
class Change:
    frame: LabelledFrame
    eye: Eye
    before: Pupil | None
    after: Pupil | None

    @property
    def distance(self) -> float:
        """How far the centre has moved, in pixels."""
        start, end = self.before and self.before.place(), self.after and self.after.place()
        return math.dist(start, end) if start and end else 0

    @property
    def sort(self) -> str:
        if not (self.before and self.after):
            return "added" if self.after else "removed"
        return "state changed" if self.before.state != self.after.state else "moved" if self.distance else "reshaped"


def compare(workspace: Workspace, name: str, old: str, new: str | None, output: Path | None) -> str:
    """Without `new`, against the labels as they are now. `output` is a page of drawings, or a table."""
    if output and output.suffix.lower() not in (".html", ".csv"):
        raise UserError(f"{output}: name the output .html for drawings, or .csv for a table.")
    with open_contents(workspace, name, old) as earlier, open_contents(workspace, name, new) as later:
        frames = Counter[str]()
        changes = sorted(_changes(earlier, later, frames), key=lambda each: (SORTS.index(each.sort), -each.distance))
        counts = Counter(change.sort for change in changes)
        summary = (
            f"From {old} to {new or 'now'}, {name} has {counted(frames['added'], 'frame')} added, "
            f"{frames['removed']:,} removed, and {frames['described']:,} with another subject or attribute. "
            f"Labels: {', '.join(f'{counts[sort]:,} {sort}' for sort in SORTS)}."
        )
        if output:
            is_table = output.suffix.lower() == ".csv"
            text = _table(changes) if is_table else _page(workspace, name, summary, changes, earlier, later)
            with replacing(output) as draft:
                draft.write_text(text, encoding="utf-8", newline="")
    return summary


def _changes(earlier: Contents, later: Contents, frames: Counter[str]) -> Iterator[Change]:
    remaining = {(frame.path, frame.index): frame for frame in earlier.frames()}
    for frame in later.frames():
        old = remaining.pop((frame.path, frame.index), None)
        frames["added"] += old is None
        frames["described"] += bool(old and (old.subject, old.attributes) != (frame.subject, frame.attributes))
        for eye in EYES[later.kind]:
            if (before := old.pupils.get(eye) if old else None) != (after := frame.pupils.get(eye)):
                yield Change(frame, eye, before, after)
    frames["removed"] = len(remaining)
    yield from (Change(frame, eye, pupil, None) for frame in remaining.values() for eye, pupil in frame.pupils.items())


def _table(changes: list[Change]) -> str:
    rows = (
        (as_text(c.frame.path), c.frame.index or "", "" if c.eye == Eye.ONLY else c.eye, c.sort, round(c.distance, 3))
        for c in changes
    )
    return "".join(csv_lines([("image", "frame", "eye", "change", "distance"), *rows]))


def _page(
    workspace: Workspace, name: str, summary: str, changes: list[Change], earlier: Contents, later: Contents
) -> str:
    sections = []
    for sort in SORTS:
        of_sort, drawn = [change for change in changes if change.sort == sort], []
        for change in of_sort[:_MOST_DRAWN]:
            pixels = read_grey((later if change.after else earlier).read(change.frame.digest), change.frame.index)
            after, before = ([pupil] if pupil else [] for pupil in (change.after, change.before))
            drawn.append((change, draw(pixels, after, before)))
        if of_sort:
            sections.append((sort, len(of_sort), drawn))
    return render(workspace.root, "changes.html", name=name, summary=summary, sections=sections)
