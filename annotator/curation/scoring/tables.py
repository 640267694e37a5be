"""Reads another tool's table of predictions, and finds each row's frame in a dataset."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from annotator.errors import UserError, at
from annotator.formats.rows import Row
from annotator.formats.table import read_rows
from annotator.importing.frame_labels import trace_mask
from annotator.label import LabelledFrame
from annotator.media.paths import still_of
from ml.inference.prediction import Proposal
from ml.pupil import Eye, Kind, Prediction, Pupil


@dataclass(frozen=True)
class TablePredictions:
    proposals: dict[int, Proposal]  # by the frame's id
    unknown_rows: int  # whose image the dataset does not have


def read_predictions(path: Path, frames: Sequence[LabelledFrame], kind: Kind) -> TablePredictions:
    """Return what the table says of the labelled ones among `frames`, which are all that the dataset has."""
    by_key = {(frame.path, frame.index): frame for frame in frames}
    with at(path), path.open("rb") as file:
        rows = list(_with_stills_resolved(read_rows(file), {frame.path for frame in frames}))
        paths = _match_paths({row.image for row in rows}, {frame.path for frame in frames})
        proposals, row_numbers = defaultdict[int, Proposal](dict), dict[tuple[int, Eye], int]()
        for row in rows:
            if (frame := by_key.get((paths.get(row.image, ""), row.index))) and frame.labels:
                with at(f"row {row.number}"):
                    eye = _eye_of(row, kind)
                    if (first := row_numbers.setdefault((frame.id, eye), row.number)) != row.number:
                        raise UserError(f"row {first} already describes this eye of {frame.title}. Keep one")
                    proposals[frame.id][eye] = Prediction(_pupil_of(row, frame, path.parent), row.confidence)
        if not proposals:
            example = next(frame for frame in frames if frame.labels)
            found = f"It has {rows[0].image!r}" if rows else "It has no rows"
            raise UserError(f"it names no labelled frame. {found}, and a frame's path is like {example.path!r}.")
    return TablePredictions(dict(proposals), sum(row.image not in paths for row in rows))


def _with_stills_resolved(rows: Iterable[Row], paths: set[str]) -> Iterator[Row]:
    """Give a row for a still, as an export makes of a video's frame or a page, the name and index of that frame."""
    names = {path.rpartition("/")[2] for path in paths}
    for row in rows:
        still = None if row.image.rpartition("/")[2] in names else still_of(row.image)
        yield replace(row, image=still[0], index=still[1]) if still else row


def _match_paths(images: set[str], paths: set[str]) -> dict[str, str]:
    """Return the dataset's path for the table's images. Either may lack the other's outer folders."""
    matches = {image: image for image in images & paths}
    by_end = defaultdict(list)
    for path in sorted(paths):
        for end in _ends(path):
            by_end[end].append(path)
    for image in sorted(images - paths):
        found = by_end.get(image) or [end for end in _ends(image) if end in paths][:1]
        if len(found) > 1:
            raise UserError(f"{image!r} could be {found[0]!r} or {found[1]!r}. Write its folders into the table too")
        if found and found[0] not in images:
            matches[image] = found[0]
    return matches


def _ends(path: str) -> list[str]:
    """Return the path without its first folder, without its first two, and so on."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(1, len(parts))]


def _eye_of(row: Row, kind: Kind) -> Eye:
    if kind == Kind.EYE:
        return Eye.ONLY
    if row.eye == Eye.ONLY and not row.label.pupil.is_empty:
        raise UserError("a face has two eyes: say left or right in the eye column")
    return row.eye


def _pupil_of(row: Row, frame: LabelledFrame, folder: Path) -> Pupil:
    """Return the row's pupil. A shape that cannot be on the frame is a tool's failure, and is dropped as a miss."""
    pupil = row.label.pupil
    if row.mask:
        with at(row.mask):
            if not (folder / row.mask).is_file():
                raise UserError("there is no such mask beside the table")
            pupil = replace(pupil, contour=trace_mask((folder / row.mask).read_bytes(), frame.width, frame.height))
    parts = {name: shape for name, shape in pupil.parts().items() if not shape.fault(name, frame.width, frame.height)}
    possible = Pupil(pupil.state, **parts)
    return replace(possible, centre=possible.place())
