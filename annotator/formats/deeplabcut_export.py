"""A DeepLabCut project, which it opens and trains on as it is."""

import posixpath
import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np
from pydantic_core import from_json, to_json

from annotator.formats.coordinates import fitted_ellipse
from annotator.formats.dlc_project import CONFIG, FOLDER, MORE, SCORER, SLASH
from annotator.formats.spreadsheet import csv_lines
from annotator.formats.writing import CENTRE_ORIGIN, NAMED_PARTS_LOST, BaseWriter, File, Item, class_of
from annotator.media.paths import still_of
from ml.pupil import EYES, Ellipse, Kind, Pupil

_RIM = -1j * np.exp(2j * np.pi * np.arange(8) / 8)  # clockwise from the top
_LEVELS = ("scorer", "bodyparts", "coords")
_COLLECTED = f"CollectedData_{SCORER}"
_TABLES = {False: (_COLLECTED, _COLLECTED), True: ("machinelabels", "machinelabels-iter0")}  # CSV and HDF5
_fitted = lru_cache(2)(fitted_ellipse)  # A frame's eyes are asked for twice: for their row, and for frames.csv.
# Version 2 of DeepLabCut has no defaults for these.
_USUAL_SETTINGS = {
    "multianimalproject": False,
    "identity": None,
    "start": 0,
    "stop": 1,
    "numframes2pick": 20,
    "skeleton": [],
    "skeleton_color": "black",
    "pcutoff": 0.6,
    "dotsize": 3,
    "alphavalue": 0.7,
    "colormap": "rainbow",
    "TrainingFraction": [0.95],
    "iteration": 0,
    "default_net_type": "resnet_50",
    "default_augmenter": "default",
    "snapshotindex": -1,
    "batch_size": 8,
    "cropping": False,
    "x1": 0,
    "x2": 640,
    "y1": 0,
    "y2": 480,
    "corner2move2": [50, 50],
    "move2corner": True,
}


class Writer(BaseWriter):
    convention = CENTRE_ORIGIN
    readable_images = (".png", ".jpg", ".jpeg")
    steps = (
        f"This is a DeepLabCut project. Give the full path of {CONFIG} to deeplabcut.create_training_dataset, and then "
        f"to train_network. Its video_sets name the folders in {FOLDER}/; the videos themselves are not needed."
    )
    losses = (
        "Each pupil is its centre and eight points on its ellipse, clockwise from the top. An outline is lost; without "
        "an ellipse, the one that fits it best gives the points. A closed eye has empty cells: frames.csv has the "
        "states. Frames without a label have no row. Predictions are in machinelabels, whose likelihood is always 1. "
        f"Each folder in {FOLDER}/ has its labels as .h5 and as CSV. The CSV at the top pools them, and an import "
        "passes over it."
    ) + NAMED_PARTS_LOST

    def __init__(self, kind: Kind, attributes: Sequence[str]) -> None:
        super().__init__(kind, attributes)
        self._parts = [f"{class_of(eye)}_{part}" for eye in EYES[kind] for part in ("centre", *range(1, len(_RIM) + 1))]
        self._sizes: dict[str, tuple[int, int]] = {}  # of each folder's first image
        # A scratch database sorts the rows by folder, however many there are of either.
        self._rows = sqlite3.connect("", check_same_thread=False)
        self._rows.execute("CREATE TABLE rows (folder, predicted, name, numbers)")
        weakref.finalize(self, self._rows.close)

    def place(self, frame: object, name: str) -> str:
        inside = name.removeprefix(f"{FOLDER}/")
        folder, _, title = inside.rpartition("/")
        if still := still_of(inside):
            folder = posixpath.splitext(still[0])[0]
        return f"{FOLDER}/{folder.replace('/', SLASH) or 'images'}/{title}"

    def another_place(self, file: str) -> str:
        return f"{posixpath.dirname(file)}{MORE}/{posixpath.basename(file)}"

    def kept(self, pupil: Pupil, width: int, height: int) -> Pupil:
        return Pupil(None, pupil.place(), _ellipse(pupil))

    def add(self, item: Item) -> Iterable[File]:
        _, folder, name = item.file.split("/")
        self._sizes.setdefault(folder, (item.frame.width, item.frame.height))
        for predicted in {item.is_predicted(eye) for eye in item.frame.labels}:
            pupils = {eye: pupil for eye, pupil in item.frame.pupils.items() if item.is_predicted(eye) == predicted}
            points = [point for eye in EYES[self.kind] for point in _points(pupils.get(eye, Pupil()))]
            if predicted or any(points) or all(pupil.state != "open" for pupil in pupils.values()):
                likelihood = [1] if predicted else []
                cells = [cell for point in points for cell in (*(point or (None, None)), *likelihood)]
                self._rows.execute("INSERT INTO rows VALUES (?, ?, ?, ?)", (folder, predicted, name, to_json(cells)))
        return ()

    def finish(self) -> Iterable[File]:
        self._rows.execute("CREATE INDEX by_file ON rows (folder, predicted)")
        for folder, predicted in self._rows.execute("SELECT DISTINCT folder, predicted FROM rows").fetchall():
            csv_name, hdf_name = _TABLES[predicted]
            yield f"{FOLDER}/{folder}/{csv_name}.csv", self._csv(predicted, "folder = ?", folder)
            yield f"{FOLDER}/{folder}/{hdf_name}.h5", [self._hdf(predicted, folder)]
        yield f"{_COLLECTED}.csv", self._csv(False, "TRUE")
        yield CONFIG, [self._config()]

    def _columns(self, predicted: bool) -> list[tuple[str, ...]]:
        coordinates = ("x", "y", "likelihood") if predicted else ("x", "y")
        return [(SCORER, part, name) for part in self._parts for name in coordinates]

    def _csv(self, predicted: bool, condition: str, *values: object) -> Iterator[bytes]:
        yield "".join(csv_lines(zip(_LEVELS, *self._columns(predicted), strict=True))).encode()
        query = f"SELECT folder, name, numbers FROM rows WHERE {condition} AND predicted = ? ORDER BY rowid"
        found = self._rows.execute(query, (*values, predicted))
        while rows := found.fetchmany(1000):
            paths = csv_lines([f"{FOLDER}/{folder}/{name}", ""] for folder, name, _ in rows)
            # As JSON, numbers are written many times faster than one by one.
            cells = (numbers[1:-1].replace(b"null", b"") for _, _, numbers in rows)
            yield b"".join(b"%b%b\r\n" % (path.rstrip().encode(), row) for path, row in zip(paths, cells, strict=True))

    def _hdf(self, predicted: bool, folder: str) -> bytes:
        from annotator.formats.pandas_hdf import NumberTable, write_hdf  # HDF5 is slow to load.

        query = "SELECT name, numbers FROM rows WHERE folder = ? AND predicted = ? ORDER BY rowid"
        names, numbers = zip(*self._rows.execute(query, (folder, predicted)), strict=True)
        values = np.array(list(map(from_json, numbers)), float)
        table = NumberTable(self._columns(predicted), [(FOLDER, folder, name) for name in names], values)
        return write_hdf("df_with_missing", table, _LEVELS)

    def _config(self) -> bytes:
        import yaml

        today = datetime.now(UTC)
        # DeepLabCut puts the folder in which it finds the file in place of this path.
        project = {
            "Task": "pupil",
            "scorer": SCORER,
            "date": f"{today:%b}{today.day}",
            "project_path": "set on opening",
        }
        videos = {f"videos/{folder}.mp4": {"crop": f"0, {w}, 0, {h}"} for folder, (w, h) in self._sizes.items()}
        settings = project | {"video_sets": videos, "bodyparts": self._parts} | _USUAL_SETTINGS
        return yaml.safe_dump(settings, sort_keys=False).encode()


def _ellipse(pupil: Pupil) -> Ellipse | None:
    return pupil.ellipse or (_fitted(pupil.contour) if pupil.contour else None)


def _points(pupil: Pupil) -> list[list[float] | None]:
    rim = _rim(ellipse) if (ellipse := _ellipse(pupil)) else [None] * len(_RIM)
    return [[round(value, 4) for value in centre] if (centre := pupil.place()) else None, *rim]


def _rim(ellipse: Ellipse) -> list[list[float]]:
    """Return a circle's points, stretched without being turned: a network can learn which is which."""
    points = complex(*ellipse.centre) + (ellipse.rx + ellipse.ry) / 2 * _RIM + ellipse.stretch * _RIM.conj()
    return list(points.view(float).reshape(-1, 2).round(4).tolist())
