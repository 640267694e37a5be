"""Reads another tool's table of predictions, and finds each row's frame in a dataset."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from annotator.errors import UserError, at
from annotator.formats.mask_classes import outline_in
from annotator.formats.rows import Row
from annotator.formats.spreadsheet import Spreadsheet
from annotator.formats.table import Cells, column_names
from annotator.label import Label, LabelledFrame
from annotator.media.paths import path_endings, still_of, uncut
from annotator.media.regions import crop_of
from ml.geometry.regions import MOST_REGIONS, CropRegion, Regions, by_eye
from ml.inference.prediction import Proposal
from ml.pupil import Eye, Kind, Prediction, Pupil

_NO_VALUE = ("", "nan", "na")
_ABOVE = re.compile(r"^([A-Za-z]:/|/|\.\./)+")  # a drive, the root, or steps upwards


@dataclass(frozen=True)
class TablePredictions:
    proposals: dict[int, Proposal]  # by the frame's id
    unknown_rows: int  # whose image the dataset does not have
    unsupported: set[str]  # the metrics of a part that no row has, such as `iou` where a tool gives centres alone


def read_predictions(path: Path, frames: Sequence[LabelledFrame], kind: Kind) -> TablePredictions:
    """Return what the table says of the labelled ones among `frames`, which are all that the dataset has."""
    labelled = {(frame.path, frame.index): frame for frame in frames if frame.labels}
    paths = {frame.path for frame in frames}
    proposals, row_numbers = defaultdict[int, Proposal](dict), dict[tuple[int, Eye], int]()
    with at(path), path.open("rb") as file:
        rows = list(_with_stills_resolved(_read_rows(file), paths))
        if rows and all(row.label.pupil.is_empty and not row.mask for row in rows):
            raise UserError("no row has a pupil or a state. Name the centre's columns x and y, as in labels.csv.")
        matches = _match_paths({row.image for row in rows}, paths | set(map(uncut, paths)))
        known = [replace(row, image=matches[row.image]) for row in rows if row.image in matches]
        for row in (*known, *_rows_for_cuts(known, paths, kind)):
            if frame := labelled.get((row.image, row.index)):
                with at(f"row {row.number}"):
                    eye = _eye_of(row, kind)
                    if (first := row_numbers.setdefault((frame.id, eye), row.number)) != row.number:
                        raise UserError(f"row {first} already describes this eye of {frame.title}. Keep one")
                    proposals[frame.id][eye] = Prediction(_pupil_of(row, frame, path.parent), row.confidence)
        if not proposals:
            example = next(iter(labelled.values()))
            found = f"It has {rows[0].image!r}" if rows else "It has no rows"
            raise UserError(f"it names no labelled frame. {found}, and a frame's path is like {example.path!r}.")
    return TablePredictions(dict(proposals), len(rows) - len(known), _unsupported(rows))


def _read_rows(file: IO[bytes]) -> Iterator[Row]:
    """Read our columns as programs fill them: with NaN for a miss, and with the whole path of an image."""
    sheet = Spreadsheet(file, "image")
    names = column_names(sheet.header)
    for number, cells in sheet:
        filled = {name: cell for name, cell in zip(names, cells, strict=False) if cell.lower() not in _NO_VALUE}
        if "image" in filled:
            filled["image"] = _ABOVE.sub("", filled["image"].replace("\\", "/"))
        with at(f"row {number}"):
            yield Cells(sheet.number, filled).row(number, frames_only=False)


def _unsupported(rows: Sequence[Row]) -> set[str]:
    metrics = set[str]()
    if not any(row.label.pupil.state for row in rows):
        metrics |= {"states", "state"}
    if not any(row.mask or row.label.pupil.ellipse or row.label.pupil.contour for row in rows):
        metrics |= {"iou", "size", "size_unbiased"}
    return metrics


def _rows_for_cuts(rows: Sequence[Row], paths: set[str], kind: Kind) -> Iterator[Row]:
    """Turn the rows for a whole video into rows for the regions that it was cut to, unless those have their own."""
    named, cuts = {row.image for row in rows}, defaultdict[str, dict[CropRegion, str]](dict)
    for path in paths:
        if crop := crop_of(path):
            cuts[uncut(path)][crop] = path
    for row in rows:
        for crop in _crops_meant(row, tuple(cuts.get(row.image, ())), kind):
            if (path := cuts[row.image][crop]) not in named:
                yield replace(row, image=path, label=Label(row.label.pupil.moved(-crop.left, -crop.top)))


def _crops_meant(row: Row, crops: Regions, kind: Kind) -> Sequence[CropRegion]:
    """Return the regions that a row is about. Two close-ups are the video's left and right eye, as in `predict`."""
    if len(crops) < MOST_REGIONS:
        return crops
    if len(crops) == MOST_REGIONS and kind == Kind.EYE and row.eye != Eye.ONLY:
        return [by_eye(crops)[row.eye]]
    return [crop for crop in crops if (centre := row.label.pupil.place()) and crop.contains(centre)]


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
    ends = path_endings(path)[1:]
    # Without its region's folder, a video that was cut would pass for the whole one.
    return ends[:-1] if crop_of(path) else ends


def _eye_of(row: Row, kind: Kind) -> Eye:
    if kind == Kind.EYE:
        return Eye.ONLY
    if row.eye == Eye.ONLY and not row.label.pupil.is_empty:
        raise UserError("the frame has two eyes: say left or right in the eye column")
    return row.eye


def _pupil_of(row: Row, frame: LabelledFrame, folder: Path) -> Pupil:
    """Return the row's pupil. A shape that cannot be on the frame is a tool's failure, and is dropped as a miss."""
    pupil = row.label.pupil
    if row.mask:
        with at(row.mask):
            if not (folder / row.mask).is_file():
                raise UserError("there is no such mask beside the table")
            content = (folder / row.mask).read_bytes()
            pupil = replace(pupil, contour=outline_in(content, row.mask, frame.width, frame.height))
    parts = {name: shape for name, shape in pupil.parts().items() if not shape.fault(name, frame.width, frame.height)}
    possible = Pupil(pupil.state, **parts)
    return replace(possible, centre=possible.place())
