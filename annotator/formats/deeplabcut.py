"""DeepLabCut's CSV: labelled data, or a model's answers for a video. Points count from the pixel's centre."""

import math
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from annotator.errors import UserError
from annotator.formats import shapes
from annotator.formats.reading import LabelFile, Mark, Note
from annotator.formats.spreadsheet import Sheet, csv_lines
from annotator.formats.writing import CENTRE_ORIGIN, BaseWriter, Draft, File, Item, class_of
from annotator.frames.paths import ANY_VIDEO
from ml.pupil import EYES, Ellipse, Kind, Pupil

_FOLDER = "labeled-data/"
_SCORER = "annotator"
_RIM = -1j * np.exp(2j * np.pi * np.arange(8) / 8)  # clockwise from the top
_LIKELY = 0.6  # DeepLabCut's own default for leaving a point out


def recognises(name: str, head: bytes) -> bool:
    return bool(re.search(rb"(?im)^\W{0,5}scorer\b", head) and re.search(rb"(?im)^\W{0,5}bodyparts\b", head))


def read(file: LabelFile) -> Iterator[Note]:
    with file.open() as stream:
        sheet = Sheet(stream, "scorer")
        rows, header = iter(sheet), dict[str, list[str]]()
        while "coords" not in header:
            if len(header) > 2 or not (row := next(rows, None)):
                raise UserError("the rows bodyparts and coords should follow the row scorer")
            header[row[1][0].lower()] = row[1]
        points: dict[tuple[str, str], dict[str, int]] = {}
        named = zip(
            header.get("individuals") or [""] * len(sheet.header),
            header.get("bodyparts", []),
            header["coords"],
            strict=False,
        )
        for column, (who, part, coordinate) in enumerate(named):
            if coordinate.lower() in ("x", "y", "likelihood"):
                points.setdefault((who, part), {})[coordinate.lower()] = column
        if not points or any(not columns.keys() >= {"x", "y"} for columns in points.values()):
            raise UserError("the row coords should have an x and a y under each body part")
        first = min(column for columns in points.values() for column in columns.values())
        for number, cells in rows:
            with file.guard(place := f"row {number}"):
                cells += [""] * (len(sheet.header) - len(cells))
                marks = [mark for key, columns in points.items() if (mark := _mark(sheet, cells, *key, columns))]
                if re.fullmatch(r"\d{1,9}", path := "/".join(filter(None, cells[:first]))):
                    video = posixpath.basename(file.name).partition("DLC")[0]
                    yield Note((f"{video}.*", ANY_VIDEO), place, marks, int(path), optional=True)
                else:
                    yield Note(
                        (path, posixpath.basename(path.replace("\\", "/")))[: 1 + _is_beside(file, path)], place, marks
                    )


def _is_beside(file: LabelFile, path: str) -> bool:
    """A project keeps each video's file in the folder of its images."""
    return "/" not in file.name or path.replace("\\", "/").split("/")[-2:-1] == file.name.split("/")[-2:-1]


def _mark(sheet: Sheet, cells: list[str], who: str, part: str, columns: dict[str, int]) -> Mark | None:
    said = {name: sheet.number(cells[at]) for name, at in columns.items() if cells[at].lower() not in ("", "nan")}
    if "x" not in said or "y" not in said or said.get("likelihood", 1) < _LIKELY:
        return None
    guessed = "likelihood" in columns
    return Mark(part, "point", shapes.centred_point, (said["x"], said["y"]), None, said.get("likelihood"), guessed, who)


class Writer(BaseWriter):
    convention = CENTRE_ORIGIN
    losses = (
        "Each pupil is its centre and eight points on its ellipse, clockwise from the top. An outline is lost; without "
        "an ellipse, the one that fits it best gives the points. A closed eye has empty cells: frames.csv has the "
        "states. Frames without a label have no row. Predictions are in machinelabels.csv, "
        "whose likelihood is always 1."
    )

    def __init__(self, kind: Kind, attributes: Sequence[str]) -> None:
        super().__init__(kind, attributes)
        self._drafts: dict[bool, Draft] = {}
        self._draft(guessed=False)

    def place(self, frame: object, name: str) -> str:
        return _FOLDER + name.removeprefix(_FOLDER)

    def add(self, item: Item) -> Iterable[File]:
        for guessed in {item.is_predicted(eye) for eye in item.frame.labels}:
            pupils = {eye: pupil for eye, pupil in item.frame.pupils.items() if item.is_predicted(eye) == guessed}
            points = [point for eye in EYES[self.kind] for point in _points(pupils.get(eye, Pupil()))]
            if guessed or any(points) or all(pupil.state != "open" for pupil in pupils.values()):
                cells = [cell for point in points for cell in (*(point or ("", "")), *[1] * guessed)]
                self._draft(guessed).add("".join(csv_lines([[item.file, *cells]])).encode())
        return ()

    def finish(self) -> Iterable[File]:
        for guessed, draft in self._drafts.items():
            yield "machinelabels.csv" if guessed else f"CollectedData_{_SCORER}.csv", draft.pieces()

    def _draft(self, guessed: bool) -> Draft:
        if guessed not in self._drafts:
            parts = [
                f"{class_of(eye)}_{part}" for eye in EYES[self.kind] for part in ("centre", *range(1, len(_RIM) + 1))
            ]
            columns = [(_SCORER, part, name) for part in parts for name in ("x", "y", "likelihood")[: 2 + guessed]]
            self._drafts[guessed] = Draft(
                "".join(csv_lines(zip(("scorer", "bodyparts", "coords"), *columns, strict=True))).encode()
            )
        return self._drafts[guessed]


def _points(pupil: Pupil) -> list[list[float] | None]:
    ellipse = pupil.ellipse
    if not ellipse and pupil.contour:
        ellipse = (len(pupil.contour.points) >= 5 and Ellipse.through(pupil.contour.points)) or pupil.contour.circle()
    rim = [None] * len(_RIM) if not ellipse else _rim(ellipse)
    return [[round(value, 4) for value in place] if (place := pupil.place()) else None, *rim]


def _rim(ellipse: Ellipse) -> list[list[float]]:
    """A circle's points, stretched without being turned: a network can learn which is which."""
    turn = complex(math.cos(angle := math.radians(ellipse.angle)), math.sin(angle))
    points = (
        complex(*ellipse.centre)
        + ((ellipse.rx + ellipse.ry) * _RIM + (ellipse.rx - ellipse.ry) * turn**2 * _RIM.conj()) / 2
    )
    return list(points.view(float).reshape(-1, 2).round(4).tolist())
