"""YOLO as Ultralytics has it: boxes, polygons or keypoints, in shares of the image counted from its corner."""

import posixpath
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice

import numpy as np
from pydantic import Field

from annotator.errors import UserError, at
from annotator.formats import frame_list
from annotator.formats.archives import Archive, NamedContent
from annotator.formats.boxes import relative_box_or_polygon
from annotator.formats.coordinates import relative_ellipse, relative_point, relative_polygon
from annotator.formats.json_items import MAX_YAML_BYTES, Record
from annotator.formats.reading import ImageAnnotation, LabelFile, Reader, Shape, numbers, text_lines
from annotator.formats.yolo_export import BoxWriter, PoseWriter, Writer
from annotator.formats.yolo_rows import SEEN, KeypointShape, Layout, is_flat, layout_of, usual_shape

__all__ = ["READER", "BoxWriter", "PoseWriter", "Writer"]

_SETTINGS = ("data.yaml", "data.yml", "dataset.yaml", "classes.txt", "obj.names")
_NOT_LABELS = re.compile(r"(?i)(^|/)(classes|train|val|valid|test|readme[^/]*|license|notes)\.txt$")
_ROW = re.compile(rb"(?:\xef\xbb\xbf)?\s*\d+(\.0)?([ \t]+-?([012](\.\d+)?|\.\d+)(e-\d+)?){4,}([ \t]+\d+)?\s*([\r\n]|$)")
_FOLDERS = re.compile(r"^(?:.*/)?(?:labels|predictions|obj_\w+_data)/(?:(?:train|val|valid|test)/)?")
_HAS_NAMES = re.compile(rb"(?m)^\W*(names|kpt_shape)\W?\s*:")
_PERSON = ["nose", "left_eye", "right_eye", *["body"] * 14]  # COCO's keypoints
# Where Ultralytics and YOLOv5 put a model's rows, their plots, and pictures with boxes drawn on.
_RUN = re.compile(r"(^|/)runs/(detect|segment|pose|obb|classify|track|(train|val|predict)(-seg)?)/[^/]+/")
_OF_RUN = re.compile(rf"({_RUN.pattern}([^/]+/)*|/predict-?\d*/|/runs/\w+/track-?\d*/)labels/")
_NUMBERED = re.compile(r"(.+)_(\d{1,9})")  # as Ultralytics names the file of a video's frame
_CVAT_FRAME = re.compile(r"(^|/)frame_\d{6,9}$")  # which names no video
_BOX_ROW = 6  # the most values of a box's row, with a confidence and a track
_SAMPLES = 20  # files, and rows of each
_OF_AN_IMAGE = "Put each label file beside its image, or in a folder labels/ beside that of the images"
_OF_A_VIDEO = "If it is for the 12th frame of clip.mp4, name it clip_12.txt, and import the video too"


class _Settings(Record):
    names: dict[int, str] | list[str] = Field(default_factory=list)
    kpt_shape: tuple[int, int] | None = None
    kpt_names: dict[str, list[str]] | list[str] = Field(default_factory=list)

    def keypoint_names(self, number: int, name: str) -> list[str]:
        found = self.kpt_names
        return found if isinstance(found, list) else found.get(str(number)) or found.get(name) or []


def recognises(name: str, head: bytes) -> bool:
    return bool(_ROW.match(head)) and not _NOT_LABELS.search(name)


def read(file: LabelFile) -> Iterator[ImageAnnotation]:
    if _NOT_LABELS.search(file.name):
        return
    usual = file.archive.nearest(file.folder, _SETTINGS)
    settings = _settings(*usual) if usual else _agreed_settings(file.archive.above(file.folder, (".yaml", ".yml")))
    names = settings.names if isinstance(settings.names, dict) else dict(enumerate(settings.names))
    is_foreign = not file.archive.ending((frame_list.FILE_NAME,))
    drawn: list[Shape] = []
    for position, words in text_lines(file):
        with at(position):
            first, *values = numbers(words)
            if not first.is_integer() or first < 0:
                raise UserError(f"its class is {words[0][:20]!r}, and should be a whole number")
            shape = settings.kpt_shape
            if is_foreign and not shape and len(values) > _BOX_ROW:
                shape = _usual_shape(file.archive, file.folder)
            name, layout = names.get(int(first), str(int(first))), layout_of(values, shape, is_foreign)
            if layout.keypoints:
                drawn += _keypoints(name, layout, settings.keypoint_names(int(first), name), file, position)
            else:
                drawn.append(_area(name, layout, is_foreign))
    stem = file.name.rpartition(".")[0]
    is_of_run = bool(_OF_RUN.search(f"{file.archive.outer_folders}/{stem}"))
    if is_of_run or "/predictions/" in f"/{stem}":
        drawn = [shape._replace(predicted=True) for shape in drawn]
    image = re.sub(r"^(.*/)?(?:labels|predictions)/", r"\1images/", stem)
    references: tuple[str, ...] = f"{image}.*", f"{stem}.*", f"{_FOLDERS.sub('', stem)}.*"
    in_video = _video_frame(file, stem)
    if is_of_run:  # It is for the original, and not for the run's copy.
        originals = _originals(file.archive)
        if original := originals.get(f"{posixpath.basename(stem)}.*"):
            references = (original,)
        in_video = in_video and (originals.get(in_video[0], in_video[0]), in_video[1])
    advice = _OF_A_VIDEO if _NUMBERED.fullmatch(stem) else _OF_AN_IMAGE
    # A model predicts for every frame of a video, which is no reason to take them all.
    optional = not drawn or bool(in_video and all(shape.predicted for shape in drawn))
    yield ImageAnnotation(references, shapes=drawn, optional=optional, fallback=in_video, advice=advice)


def by_products(labels: Sequence[str], media: Sequence[str]) -> set[str]:
    return set(filter(_RUN.search, media))


@lru_cache(1)
def _usual_shape(archive: Archive, folder: str) -> KeypointShape | None:
    """Return the keypoints that the rows of a folder's first files seem to have."""
    names, rows = archive.ending((".txt",)), []
    start = bisect_left(names, posixpath.join(folder, ""))
    for name in names[start : start + _SAMPLES]:
        with suppress(UserError):  # A fault is named when the file's own turn comes.
            lines = text_lines(LabelFile(archive, name)) if posixpath.dirname(name) == folder else ()
            rows += [numbers(words[1:]) for _, words in islice(lines, _SAMPLES)]
    return usual_shape(rows)


@lru_cache(1)
def _originals(archive: Archive) -> dict[str, str]:
    """Return the images and videos outside any run that are alone with their name, by the reference to it."""
    found = defaultdict(list)
    for name in archive.media:
        if not _RUN.search(name):
            found[f"{posixpath.splitext(posixpath.basename(name))[0]}.*"].append(name)
    return {reference: names[0] for reference, names in found.items() if len(names) == 1}


def _video_frame(file: LabelFile, stem: str) -> tuple[str, int] | None:
    """Return the video and the frame that `clip_12.txt` may be for. Ultralytics counts from 1, and scripts from 0."""
    if not (found := _NUMBERED.fullmatch(stem)) or _CVAT_FRAME.search(stem):
        return None
    video, digits = found.groups()
    zeros = {"0", "0" * len(digits)}
    is_from_zero = not int(digits) or any(file.archive.size(f"{video}_{zero}.txt") is not None for zero in zeros)
    if digits.startswith("0") and not is_from_zero:
        return None  # Ultralytics does not pad its numbers, and other programs count either way.
    return f"{posixpath.basename(video)}.*", int(digits) - (0 if is_from_zero else 1)


@lru_cache(64)
def _agreed_settings(files: tuple[NamedContent, ...]) -> _Settings:
    """Return the settings that these files share, since a dataset's YAML file may have any name."""
    found = {name: _settings(name, content) for name, content in files if _HAS_NAMES.search(content)}
    first = next(iter(found.values()), _Settings())
    if any(settings != first for settings in found.values()):
        raise UserError(f"{' and '.join(found)} name different classes or keypoints. Rename the right one to data.yaml")
    return first


@lru_cache(64)
def _settings(name: str, content: bytes) -> _Settings:
    with at(name):
        if name.lower().endswith(("yaml", "yml")):
            return _Settings.read_yaml(content)
        if len(content) > MAX_YAML_BYTES:
            raise UserError(f"it has over {MAX_YAML_BYTES:,} bytes")
        return _Settings(names=content.decode("utf-8-sig", "replace").splitlines())


def _area(name: str, layout: Layout, is_foreign: bool) -> Shape:
    values, details = layout.values, (None, layout.confidence, layout.confidence is not None)
    if len(values) == 4:
        return Shape(name, "box", relative_ellipse, (*values[:2], values[2] / 2, values[3] / 2, 0), *details)
    if is_flat(np.reshape(values, (-1, 2))):
        raise UserError("as a polygon it has no area. If it is a box and keypoints, give kpt_shape in data.yaml")
    return Shape(name, "outline", relative_box_or_polygon if is_foreign else relative_polygon, values, *details)


def _keypoints(name: str, layout: Layout, titles: list[str], file: LabelFile, position: str) -> list[Shape]:
    """Return a row's keypoints. A person marks each as 0, 1 or 2, and a model gives its confidence."""
    values, count, width, confidence = layout
    titles = titles or (_PERSON if count == len(_PERSON) else [])
    points = [values[start : start + width] for start in range(4, len(values), width)]
    has_confidences = width == 3 and not all(point[2].is_integer() for point in points)
    shapes = []
    for number, (x, y, *visibility) in enumerate(points):
        is_seen = visibility[0] >= SEEN if visibility else (x, y) != (0, 0)
        if is_seen and min(x, y) >= 0:
            title = titles[number] if number < len(titles) else f"{name} {number}" if count > 2 else name
            score = visibility[0] if has_confidences and confidence is None else confidence
            shapes.append(Shape(title, "point", relative_point, (x, y), None, score, score is not None, position))
        elif is_seen:
            file.not_imported("point", "it lies outside the image", "Label these frames here", position)
        elif has_confidences:
            file.not_imported("point", f"its confidence is under {SEEN}", "Label these frames here", position)
    if not shapes and not has_confidences:
        remedy = "If the eye is closed there, label it so here"
        file.not_imported("row", "none of its keypoints is marked as seen", remedy, position)
    return shapes


READER = Reader(recognises, read, by_products)
