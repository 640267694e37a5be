"""TEyeD: text files named after their video, as `eye.mp4pupil_eli.txt`. Frames count from 1; sizes are whole axes."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from annotator.errors import UserError, at
from annotator.formats.reading import HEAD_BYTES, ImageAnnotation, LabelFile, Reader
from annotator.formats.spreadsheet import Spreadsheet
from annotator.formats.table import Cells

_PUPILS = "pupil_eli"
_READ_WITH_PUPILS = ("validity_pupil", "eye_movements", "iris_eli", "validity_iris")
_FILE = re.compile(
    r"(?i)(.+?)_?((?:pupil_in_iris|pupil|iris)_eli|validity_(?:pupil|iris|lid)|(?:pupil|iris|lid)_lm_[23]D"
    r"|eye_movements|eye_ball|gaze_vec)\.txt"
)
_MASK_VIDEO = re.compile(r"(?i)(pupil|iris|lid)_seg_[23]D\.mp4$")
_ELLIPSE = ("center x", "center y", "width", "height", "angle")
_BLINK = re.compile(rb"(?i)blink *= *(\d+)")  # in the first line of the eye's movements

Numbers = list[float]


def read(file: LabelFile) -> Iterator[ImageAnnotation]:
    if not (found := _FILE.fullmatch(file.name)):
        raise UserError(f"its name is not one of TEyeD's, such as VIDEO.mp4{_PUPILS}.txt")
    start, kind = file.name[: found.start(2)], found[2].lower()
    if kind != _PUPILS:
        if file.archive.is_label_file:
            raise UserError(f"it has no pupils. Import {posixpath.basename(start)}{_PUPILS}.txt")
        if kind not in _READ_WITH_PUPILS or file.archive.size(f"{start}{_PUPILS}.txt") is None:
            remedy = f"The pupils are read from the file that ends in {_PUPILS}.txt"
            file.not_imported("file", "it has TEyeD's landmarks, gaze or other values that are no label here", remedy)
        return
    video = posixpath.basename(found[1])
    references = (video if "." in video else f"{video}.mp4",)
    invalid, irises, blinks = _invalid(file, f"{start}validity_pupil.txt"), _irises(file, start), _blinks(file, start)
    for position, frame, values in _rows(file, _ELLIPSE):
        with file.guard(position):
            if frame not in invalid and (cells := _ellipse(values)):
                cells |= {"state": "open"} | {f"iris_{name}": cell for name, cell in irises.get(frame, {}).items()}
            elif frame in blinks:
                cells = {"state": "closed"}
            else:
                reason = "TEyeD has no valid pupil for the frame, and does not call it a blink"
                file.not_imported("row", reason, "Label the frame here", position)
                continue
            row = Cells(float, cells | {"image": references[0], "frame": str(frame - 1)}).row(frame, file.frames_only)
            yield ImageAnnotation(references, position, index=row.index, row=row, is_loose=True)


def by_products(labels: Sequence[str], media: Sequence[str]) -> set[str]:
    return set(filter(_MASK_VIDEO.search, media))


READER = Reader(lambda name, head: bool(_FILE.fullmatch(name)), read, by_products, has_classes=False)


def _rows(file: LabelFile, columns: Sequence[str]) -> Iterator[tuple[str, int, Numbers]]:
    with file.open() as stream:
        sheet = Spreadsheet(stream, "frame")
        header = [name.lower() for name in sheet.header]
        if missing := [name for name in columns if name not in header]:
            raise UserError(f"it lacks the column {missing[0].upper()}")
        places = [header.index(name) for name in ("frame", *columns)]
        for number, cells in sheet:
            with file.guard(position := f"row {number}"):
                frame, *values = (sheet.number(cells[place] if place < len(cells) else "") for place in places)
                if frame < 1 or not frame.is_integer():
                    raise UserError(f"FRAME is {frame:g}, and should be a whole number from 1")
                yield position, int(frame), values


def _beside(file: LabelFile, name: str, columns: Sequence[str]) -> dict[int, Numbers]:
    """Return the values by frame in another of the video's files, if it is there."""
    if file.archive.size(name) is None:
        return {}
    with at(posixpath.basename(name)):
        return {frame: values for _, frame, values in _rows(LabelFile(file.archive, name, file.skipped), columns)}


def _invalid(file: LabelFile, name: str) -> set[int]:
    return {frame for frame, (validity,) in _beside(file, name, ["validity"]).items() if validity != 1}


def _irises(file: LabelFile, start: str) -> dict[int, dict[str, str]]:
    invalid, irises = _invalid(file, f"{start}validity_iris.txt"), _beside(file, f"{start}iris_eli.txt", _ELLIPSE)
    return {frame: _ellipse(values) for frame, values in irises.items() if frame not in invalid}


def _blinks(file: LabelFile, start: str) -> set[int]:
    if not (movements := _beside(file, name := f"{start}eye_movements.txt", ["eye movement type"])):
        return set()
    with file.archive.open(name) as stream:
        blink = _BLINK.search(stream.read(HEAD_BYTES))
    return {frame for frame, (movement,) in movements.items() if blink and movement == int(blink[1])}


def _ellipse(values: Numbers) -> dict[str, str]:
    """Return it as cells of the table. Where there is none, TEyeD writes -1 throughout."""
    x, y, width, height, angle = values
    cells = {"x": x, "y": y, "rx": width / 2, "ry": height / 2, "angle": angle}
    return {name: repr(value) for name, value in cells.items()} if width > 0 and height > 0 else {}
