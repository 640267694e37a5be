"""DeepLabCut's labelled data, or a model's predictions for a video. Points count from the pixel's centre."""

import math
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from annotator.errors import UserError
from annotator.formats import dlc_project
from annotator.formats.classes import parse_name
from annotator.formats.coordinates import centred_point
from annotator.formats.deeplabcut_export import Writer
from annotator.formats.dlc_tables import Keypoint, TableRow, open_table
from annotator.formats.mapping import IGNORE
from annotator.formats.reading import ImageAnnotation, LabelFile, Reader, Shape
from annotator.wording import caseless
from ml.pupil import Array, Eye

__all__ = ["READER", "Writer"]

_LIKELY = 0.6  # DeepLabCut's own default for leaving a point out
_FRAME = re.compile(r"\d{1,9}")
_SHARED = "single"  # the individual that has the body parts of which there is only one
_UNPLACED = (0, -1)  # as DeepLabCut 1 and converting scripts mark a point that is hidden
_BY_HAND = "Label these frames here if you need them"
_SAME_PLACE = 0.01  # pixels
_OUR_LABELS = f"CollectedData_{dlc_project.SCORER}"


def recognises(name: str, head: bytes) -> bool:
    if dlc_project.is_summary(name):  # It is claimed, to be set aside as a by-product.
        return bool(dlc_project.ANALYSED.match(posixpath.basename(name)))
    if not dlc_project.is_hdf(name):
        rows = (b"scorer",) if "CollectedData" in name else (b"scorer", b"bodyparts")
        return all(re.search(rb"(?im)(^|[\r,;\t|])\W{0,5}%b\b" % row, head) for row in rows)
    # The names of its columns may lie anywhere in the file, and a network's weights are HDF5 too.
    title = posixpath.basename(name)
    is_named = title.startswith(("CollectedData", "machinelabels")) or dlc_project.ANALYSED.match(title)
    return bool(is_named) or b"df_with_missing" in head or b"bodyparts" in head


def read(file: LabelFile) -> Iterator[ImageAnnotation]:
    origin, hdf, rows = None, _hdf_beside(file), []
    with open_table(file) as table:
        points = _Points(file, table.keypoints)
        for row in table.rows:
            if hdf:
                rows.append(row)
            if _FRAME.fullmatch(row.key):
                origin = origin or dlc_project.crop_origin(file)
                videos = dlc_project.video_references(file.name)
                yield ImageAnnotation(videos, row.position, points.of(row, *origin), int(row.key), optional=True)
            else:
                references, advice = dlc_project.image_references(row.key), _advice(file, row.key)
                yield ImageAnnotation(references, row.position, points.of(row), advice=advice)
    if hdf:
        _compare(hdf, table.keypoints, rows)


def _advice(file: LabelFile, image: str) -> str:
    """Say what to do if the image is missing."""
    folder = image.rpartition("/")[0].rpartition("/")[2]
    if not (folder and file.folder) or file.folder.endswith(folder):
        return ""
    return f"If its folder was renamed, name it {folder} again"


class _Points:
    """Makes the shapes of a table's rows, and counts the points that are left out."""

    def __init__(self, file: LabelFile, keypoints: list[Keypoint]) -> None:
        self._file = file
        self._named = [(self._class_of(keypoint), keypoint) for keypoint in keypoints]
        self._is_predicted = dlc_project.is_machine_labels(file.name)
        self._has_states = _OUR_LABELS in file.name  # In our exports, frames.csv says why a row is empty.

    def _class_of(self, keypoint: Keypoint) -> str | None:
        """Return its body part, after the side if its individual is one eye. None means that it is ignored."""
        if not (individual := keypoint.individual):
            return keypoint.part
        mapping = self._file.mapping  # Its wildcards are meant for body parts.
        part = mapping.get(individual) if caseless(individual) in map(caseless, mapping.parts) else None
        if part == IGNORE:
            return None
        side = part if part in (Eye.LEFT, Eye.RIGHT) else parse_name(individual).eye
        return keypoint.part if side == Eye.ONLY else f"{side} {keypoint.part}"

    def of(self, row: TableRow, left: float = 0, top: float = 0) -> list[Shape]:
        shapes, values, is_empty = [], row.values, True
        for name, (individual, _, x_at, y_at, likelihood_at) in self._named:
            x, y = values[x_at], values[y_at]
            if math.isnan(x) and math.isnan(y):
                continue
            is_empty = False
            likelihood = None if likelihood_at is None or math.isnan(values[likelihood_at]) else values[likelihood_at]
            if name is None:
                self._leave_out(row, "--map ignores its individual", "Leave that out to import it")
            elif math.isnan(x) or math.isnan(y):
                self._leave_out(row, "it has only one of x and y", "Fill in the other")
            elif x == y and x in _UNPLACED and likelihood is None and not self._has_states:
                self._leave_out(row, "its x and y are both 0 or both -1, which stand for no point", _BY_HAND)
            elif likelihood is not None and likelihood < _LIKELY:
                self._leave_out(row, f"its likelihood is under {_LIKELY}", _BY_HAND)
            else:
                is_predicted = self._is_predicted or likelihood_at is not None
                details = None, likelihood, is_predicted, None if individual == _SHARED else individual
                shapes.append(Shape(name, "point", centred_point, (x + left, y + top), *details))
        if is_empty and not self._has_states:
            remedy = "If the eye is closed there, label it so here"
            self._file.not_imported("row", "it has no points", remedy, row.position)
        return shapes

    def _leave_out(self, row: TableRow, reason: str, remedy: str) -> None:
        self._file.not_imported("point", reason, remedy, row.position)


def _hdf_beside(file: LabelFile) -> LabelFile | None:
    """Return the HDF5 file of a person's CSV. It is what DeepLabCut trains on, and should say the same."""
    name = f"{posixpath.splitext(file.name)[0]}.h5"
    is_there = name != file.name and "CollectedData" in name and file.archive.size(name) is not None
    return replace(file, name=name) if is_there and not file.archive.is_label_file else None


def _compare(hdf: LabelFile, keypoints: list[Keypoint], rows: list[TableRow]) -> None:
    try:
        with open_table(hdf) as table:
            names, places = _sorted_places(table.keypoints, table.rows)
    except UserError:
        return  # The CSV was read, and nothing shows that it is out of date.
    csv_names, csv_places = _sorted_places(keypoints, rows)
    if names != csv_names or not np.allclose(places, csv_places, rtol=0, atol=_SAME_PLACE, equal_nan=True):
        reason = "it has other points than the CSV of its name, which was read"
        hdf.not_imported("file", reason, "If it is the newer of the two, import it by itself")


def _sorted_places(keypoints: list[Keypoint], rows: Iterable[TableRow]) -> tuple[object, Array]:
    """Return the names of a table's images and points, and its numbers in that order."""
    by_image = {row.key.rpartition("/")[2]: row.values for row in rows}
    images, points = sorted(by_image), sorted(keypoints)
    values = np.array([by_image[image] for image in images], float)
    columns = [column for point in points for column in (point.x, point.y)]
    return (images, [(point.individual, point.part) for point in points]), values[:, columns] if images else values


READER = Reader(recognises, read, dlc_project.by_products, on_request=dlc_project.on_request)
