"""DeepLabCut's CSV: labelled data, or a model's predictions for a video. Points count from the pixel's centre."""

import posixpath
import re
import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain

import numpy as np

from annotator.errors import UserError
from annotator.formats.coordinates import centred_point, fitted_ellipse
from annotator.formats.reading import ImageAnnotation, LabelFile, Reader, Shape
from annotator.formats.spreadsheet import Spreadsheet, csv_lines
from annotator.formats.writing import CENTRE_ORIGIN, NAMED_PARTS_LOST, BaseWriter, File, Item, class_of
from annotator.media.paths import ANY_VIDEO, still_of
from ml.pupil import EYES, Ellipse, Kind, Pupil

_FOLDER = "labeled-data/"
_SCORER = "annotator"
_SLASH = "__"  # DeepLabCut has one level of folders, so a deeper path is folded into one name.
_MORE = "_more"
_ANALYSED = re.compile(r"(.+?)(?:DLC|DeepCut)(?:_|\.csv)")  # a video's name, then the network's
_PLOT_FOLDER = r"(^|/)(plot-poses|evaluation-results[^/]*|[^/]*_labeled)/"
_PLOTS = re.compile(_PLOT_FOLDER + r"|(DLC|DeepCut)_[^/]*_(labeled|full)\.\w+$")
_RIM = -1j * np.exp(2j * np.pi * np.arange(8) / 8)  # clockwise from the top
_LIKELY = 0.6  # DeepLabCut's own default for leaving a point out
_fitted = lru_cache(2)(fitted_ellipse)  # A frame's eyes are asked for twice: for their row, and for frames.csv.


def recognises(name: str, head: bytes) -> bool:
    return all(re.search(rb"(?im)(^|\r)\W{0,5}%b\b" % row, head) for row in (b"scorer", b"bodyparts"))


def by_products(labels: Sequence[str], media: Sequence[str]) -> set[str]:
    """Return what a project derives from its files: plots, pictures with points drawn on, and copies of labels."""
    collected = {name for name in labels if re.search(rf"(^|/){_FOLDER}[^/]+/CollectedData[^/]*$", name)}
    projects = {name.rpartition(_FOLDER)[0] for name in collected}
    pooled = {name for name in labels if re.sub(r"(training-datasets/.*)?CollectedData[^/]*$", "", name) in projects}
    unfiltered = {name.replace("_filtered.csv", ".csv") for name in labels if name.endswith("_filtered.csv")}
    return pooled | unfiltered | set(filter(_PLOTS.search, media))


def read(file: LabelFile) -> Iterator[ImageAnnotation]:
    with file.open() as stream:
        sheet = Spreadsheet(stream, "scorer")
        rows = iter(sheet)
        points = _point_columns(rows, len(sheet.header))
        path_columns = min(column for columns in points.values() for column in columns.values())
        for number, cells in rows:
            with file.guard(position := f"row {number}"):
                cells += [""] * (len(sheet.header) - len(cells))
                drawn = [point for key, columns in points.items() if (point := _point(sheet, cells, *key, columns))]
                if re.fullmatch(r"\d{1,9}", path := "/".join(filter(None, cells[:path_columns]))):
                    videos = _videos(posixpath.basename(file.name))
                    yield ImageAnnotation(videos, position, drawn, int(path), optional=True)
                else:
                    yield ImageAnnotation(_images(path.replace("\\", "/")), position, drawn)


def _point_columns(rows: Iterator[tuple[int, list[str]]], width: int) -> dict[tuple[str, str], dict[str, int]]:
    """Read the rest of the header. Return the columns of x, y and any likelihood, by individual and body part."""
    header: dict[str, list[str]] = {}
    while "coords" not in header:
        if len(header) > 2 or not (row := next(rows, None)):
            raise UserError("the rows bodyparts and coords should follow the row scorer")
        header[row[1][0].lower()] = row[1]
    points: dict[tuple[str, str], dict[str, int]] = {}
    names = zip(header.get("individuals") or [""] * width, header.get("bodyparts", []), header["coords"], strict=False)
    for column, (individual, part, coordinate) in enumerate(names):
        if coordinate.lower() in ("x", "y", "likelihood"):
            points.setdefault((individual, part), {})[coordinate.lower()] = column
    if not points or any(not columns.keys() >= {"x", "y"} for columns in points.values()):
        raise UserError("the row coords should have an x and a y under each body part")
    return points


def _videos(name: str) -> tuple[str, ...]:
    """Return the references to a file's video. Only a file that was renamed does not name it."""
    found = _ANALYSED.match(name)
    return (f"{found[1]}.*",) if found else (f"{posixpath.splitext(name)[0]}.*", ANY_VIDEO)


def _images(path: str) -> tuple[str, ...]:
    """Return the references to an image. Every video's folder has the same names, so a name alone is none."""
    folder, name = posixpath.basename(posixpath.dirname(path)), posixpath.basename(path)
    references = path, posixpath.join(folder, name)
    if _SLASH not in folder:
        return references
    unfolded = folder.removesuffix(_MORE).replace(_SLASH, "/")
    return posixpath.join(posixpath.dirname(unfolded) if still_of(name) else unfolded, name), *references


def _point(sheet: Spreadsheet, cells: list[str], individual: str, part: str, columns: dict[str, int]) -> Shape | None:
    values = {name: sheet.number(cells[at]) for name, at in columns.items() if cells[at].lower() not in ("", "nan")}
    if "x" not in values or "y" not in values or values.get("likelihood", 1) < _LIKELY:
        return None
    details = None, values.get("likelihood"), "likelihood" in columns, individual
    return Shape(part, "point", centred_point, (values["x"], values["y"]), *details)


READER = Reader(recognises, read, by_products)


class Writer(BaseWriter):
    convention = CENTRE_ORIGIN
    losses = (
        "Each pupil is its centre and eight points on its ellipse, clockwise from the top. An outline is lost; without "
        "an ellipse, the one that fits it best gives the points. A closed eye has empty cells: frames.csv has the "
        "states. Frames without a label have no row. Predictions are in machinelabels.csv, "
        "whose likelihood is always 1. Each folder in labeled-data/ has its own file, which DeepLabCut's "
        "convertcsv2h5 makes ready for a project. The file at the top pools them, and an import passes over it."
    ) + NAMED_PARTS_LOST

    def __init__(self, kind: Kind, attributes: Sequence[str]) -> None:
        super().__init__(kind, attributes)
        # A scratch database sorts the rows by folder, however many there are of either.
        self._rows = sqlite3.connect("", check_same_thread=False)
        self._rows.execute("CREATE TABLE rows (folder, predicted, line)")
        weakref.finalize(self, self._rows.close)

    def place(self, frame: object, name: str) -> str:
        inside = name.removeprefix(_FOLDER)
        folder = posixpath.splitext(still[0])[0] if (still := still_of(inside)) else posixpath.dirname(inside)
        return f"{_FOLDER}{folder.replace('/', _SLASH) or 'images'}/{posixpath.basename(name)}"

    def another_place(self, file: str) -> str:
        return f"{posixpath.dirname(file)}{_MORE}/{posixpath.basename(file)}"

    def kept(self, pupil: Pupil, width: int, height: int) -> Pupil:
        return Pupil(None, pupil.place(), _ellipse(pupil))

    def add(self, item: Item) -> Iterable[File]:
        for predicted in {item.is_predicted(eye) for eye in item.frame.labels}:
            pupils = {eye: pupil for eye, pupil in item.frame.pupils.items() if item.is_predicted(eye) == predicted}
            points = [point for eye in EYES[self.kind] for point in _points(pupils.get(eye, Pupil()))]
            if predicted or any(points) or all(pupil.state != "open" for pupil in pupils.values()):
                likelihood = [1] if predicted else []
                cells = [cell for point in points for cell in (*(point or ("", "")), *likelihood)]
                line = "".join(csv_lines([[item.file, *cells]])).encode()
                self._rows.execute("INSERT INTO rows VALUES (?, ?, ?)", (posixpath.dirname(item.file), predicted, line))
        return ()

    def finish(self) -> Iterable[File]:
        names = {False: f"CollectedData_{_SCORER}.csv", True: "machinelabels.csv"}  # by whether it is predicted
        self._rows.execute("CREATE INDEX by_file ON rows (folder, predicted)")
        for folder, predicted in self._rows.execute("SELECT DISTINCT folder, predicted FROM rows").fetchall():
            yield (f"{folder}/{names[predicted]}", self._file(predicted, "folder = ?", folder))
        yield names[False], self._file(False, "TRUE")

    def _file(self, predicted: bool, condition: str, *values: object) -> Iterator[bytes]:
        parts = [f"{class_of(eye)}_{part}" for eye in EYES[self.kind] for part in ("centre", *range(1, len(_RIM) + 1))]
        coordinates = ("x", "y", "likelihood") if predicted else ("x", "y")
        columns = [(_SCORER, part, name) for part in parts for name in coordinates]
        yield "".join(csv_lines(zip(("scorer", "bodyparts", "coords"), *columns, strict=True))).encode()
        query = f"SELECT line FROM rows WHERE {condition} AND predicted = ? ORDER BY rowid"
        rows = self._rows.execute(query, (*values, predicted))
        while lines := rows.fetchmany(1000):
            yield b"".join(chain.from_iterable(lines))


def _ellipse(pupil: Pupil) -> Ellipse | None:
    return pupil.ellipse or (_fitted(pupil.contour) if pupil.contour else None)


def _points(pupil: Pupil) -> list[list[float] | None]:
    rim = _rim(ellipse) if (ellipse := _ellipse(pupil)) else [None] * len(_RIM)
    return [[round(value, 4) for value in centre] if (centre := pupil.place()) else None, *rim]


def _rim(ellipse: Ellipse) -> list[list[float]]:
    """Return a circle's points, stretched without being turned: a network can learn which is which."""
    points = complex(*ellipse.centre) + (ellipse.rx + ellipse.ry) / 2 * _RIM + ellipse.stretch * _RIM.conj()
    return list(points.view(float).reshape(-1, 2).round(4).tolist())
