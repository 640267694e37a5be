"""MUCT and GI4E, from folders laid out as their makers give them out."""

import csv
import sys
from pathlib import Path

from annotator.media.images import read_grey
from benchmarks.papers.study import Labelled
from ml.pupil import Eye, Pupil, State
from ml.shapes import Point

_MUCT_POINTS = {Eye.LEFT: 36, Eye.RIGHT: 31}
_GI4E_COLUMNS = {Eye.LEFT: 3, Eye.RIGHT: 9}  # After the name, each eye has a corner, its centre and a corner.


def muct(folder: Path) -> list[Labelled]:
    """Mirrored rows have no image, and (0, 0) marks a hidden point: both are left out."""
    images, faces = {path.stem: path for path in folder.rglob("*.jpg")}, []
    for row in csv.DictReader(_lines(folder, "muct76-opencv.csv")):
        centres = {eye: Point(float(row[f"x{n}"]), float(row[f"y{n}"])) for eye, n in _MUCT_POINTS.items()}
        if row["name"] in images and (0, 0) not in centres.values():
            faces.append(_face(row["name"][1:4], images[row["name"]], centres))
    return faces


def gi4e(folder: Path) -> list[Labelled]:
    images = {path.name: path for path in folder.rglob("*.png")}
    return [
        _face(row[0][:3], images[row[0]], {e: Point(*map(float, row[n : n + 2])) for e, n in _GI4E_COLUMNS.items()})
        for row in map(str.split, _lines(folder, "image_labels.txt"))
        if row
    ]


def _lines(folder: Path, name: str) -> list[str]:
    path = next(folder.rglob(name), None) or sys.exit(f"{folder} holds no {name}")
    return path.read_text().splitlines()


def _face(subject: str, image: Path, centres: dict[Eye, Point]) -> Labelled:
    return Labelled(subject, read_grey(image.read_bytes()), {eye: Pupil(State.OPEN, at) for eye, at in centres.items()})
