"""CVAT's XML 1.1, for images and for video. All counts from the pixel's corner."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError
from xml.sax.saxutils import quoteattr

import numpy as np
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from annotator.errors import UserError
from annotator.formats import shapes
from annotator.formats.json_items import MAX_DEPTH
from annotator.formats.reading import ImageAnnotation, LabelFile, Shape, numbers
from annotator.formats.writing import CORNER_ORIGIN, BaseWriter, Draft, File, Item, class_of, corner_numbers, own_centre
from annotator.media.paths import ANY_VIDEO
from ml.pupil import EYES, Eye, Kind, State
from ml.shapes import Polygon, spaced

MAX_INTERPOLATED = 1_000_000  # frames in a file
_FIELDS = {
    "ellipse": ("cx", "cy", "rx", "ry"),
    "box": ("xtl", "ytl", "xbr", "ybr"),
    "mask": ("left", "top", "width", "height"),
}


class _Task(NamedTuple):
    video: str = ANY_VIDEO
    step: int = 1
    size: tuple[int, int] | None = None
    offset: int = 0  # of its frames' numbers


def recognises(name: str, head: bytes) -> bool:
    return b"<annotations" in head or b"<!DOCTYPE annotations" in head


def read(file: LabelFile) -> Iterator[ImageAnnotation]:
    tasks, budget = {"": _Task()}, MAX_INTERPOLATED
    for element in _sections(file):
        if element.tag == "meta":
            tasks = _tasks(element)
        elif element.tag == "image":
            with file.guard(place := f"image {element.get('id')}"):
                marks = [mark for shape in element for mark in _marks(shape, shape.get("label", ""))]
                name, size = element.get("name", ""), _size(element.get("width"), element.get("height"))
                in_video = None
                if numbered := re.fullmatch(r"frame_(\d{6,9})(\.\w+)?", name):
                    task = _task_of(element, tasks)
                    in_video = task.video, _own_index(int(numbered[1]), task)
                yield ImageAnnotation((name,), place, marks, size=size, otherwise=in_video)
        elif element.tag == "track":
            for track in element.iter("track"):
                with file.guard(place := f"track {track.get('id')}"):
                    label = " ".join(dict.fromkeys((element.get("label", ""), track.get("label", ""))))
                    task = _task_of(element, tasks)
                    for number, marks in _tracked(track, label, task.step):
                        if (budget := budget - 1) < 0:
                            raise UserError(f"the tracks cover more than {MAX_INTERPOLATED:,} frames")
                        index, still = _own_index(number, task), (f"frame_{number:06}.*", None)
                        yield ImageAnnotation(
                            (task.video,), f"{place}, frame {number}", marks, index, task.size, otherwise=still
                        )


def _tasks(meta: Element) -> dict[str, _Task]:
    """By id. A project numbers the frames of a subset's tasks straight through."""
    tasks, counted = {}, Counter[str]()
    for each in meta.findall("project/tasks/task") or [meta]:
        found = re.search(r"step=([1-9]\d{0,8})", each.findtext(".//frame_filter") or "")
        step, subset = int(found[1]) if found else 1, each.findtext("subset") or ""
        size = _size(*(each.findtext(f".//original_size/{side}") for side in ("width", "height")))
        tasks[each.findtext("id") or ""] = _Task(each.findtext(".//source") or ANY_VIDEO, step, size, counted[subset])
        counted[subset] += _count(each, "start_frame") + step * _count(each, "size")
    return tasks


def _count(task: Element, name: str) -> int:
    return int(found[0]) if (found := re.fullmatch(r"\d{1,9}", task.findtext(name) or "")) else 0


def _task_of(element: Element, tasks: dict[str, _Task]) -> _Task:
    if len(tasks) == 1:
        return next(iter(tasks.values()))
    if not (task := tasks.get(element.get("task_id", ""))):
        raise UserError("its task_id names none of the project's tasks. Export each task by itself")
    return task


def _own_index(number: int, task: _Task) -> int:
    if number < task.offset:
        raise UserError(
            f"it has frame {number}, and the project numbers {task.video} from {task.offset}. "
            f"Export each task by itself"
        )
    return number - task.offset


def _sections(file: LabelFile) -> Iterator[Element]:
    """The root's children, each forgotten after its turn."""
    opened: list[Element] = []
    with file.open() as stream:
        try:
            for event, element in iterparse(stream, ("start", "end"), forbid_dtd=True):
                if event == "start":
                    opened.append(element)
                    if len(opened) > MAX_DEPTH:
                        raise UserError(f"it is nested more than {MAX_DEPTH} deep")
                elif opened.pop() is not None and len(opened) == 1:
                    yield element
                    opened[0].remove(element)
        except DefusedXmlException as error:
            raise UserError("it has a DOCTYPE or entities, which CVAT never writes and which are not read") from error
        except (ParseError, LookupError, ValueError) as error:
            raise UserError(f"it is not valid XML ({error})") from error


def _size(width: str | None, height: str | None) -> tuple[int, int] | None:
    found = re.fullmatch(r"([1-9]\d{0,8}) ([1-9]\d{0,8})", f"{width} {height}")
    return (int(found[1]), int(found[2])) if found else None


def _values(shape: Element) -> list[float]:
    if shape.tag in _FIELDS:
        return numbers([*(shape.get(name, "none") for name in _FIELDS[shape.tag]), shape.get("rotation", "0")])
    return numbers(re.findall(r"[^,;]+", shape.get("points", "")))


def _marks(shape: Element, label: str, values: list[float] | None = None) -> Iterator[Shape]:
    if shape.get("outside") == "1":
        return
    given = {(each.get("name") or "").lower(): each.text or "" for each in shape.findall("attribute")}
    guessed, values = given.get("predicted") == "true", values or _values(shape)
    said = (
        given.get("state"),
        numbers([given["confidence"]])[0] if guessed and given.get("confidence") else None,
        guessed,
    )
    match shape.tag:
        case "tag":
            yield Shape(f"{label} {given.get('state', '')}", "state", None, None, *said)
        case "ellipse":
            yield Shape(label, "ellipse", shapes.corner_ellipse, values, *said)
        case "box":
            yield Shape(label, "box", shapes.corner_ellipse, shapes.inscribed(*values), *said)
        case "polygon" | "polyline":
            yield Shape(label, "outline", shapes.corner_polygons, [values], *said)
        case "mask":
            yield Shape(label, "outline", _mask, (values[:4], shape.get("rle", "")), *said)
        case "points":
            yield from (
                Shape(label, "point", shapes.corner_point, at, *said)
                for at in zip(values[::2], values[1::2], strict=False)
            )
        case "skeleton":
            yield from (
                mark for part in shape.findall("points") for mark in _marks(part, f"{label} {part.get('label', '')}")
            )


def _tracked(track: Element, label: str, step: int) -> Iterator[tuple[int, list[Shape]]]:
    """Between two listed frames a shape moves evenly, as CVAT shows it, until one is `outside`."""
    listed = [shape for shape in track if shape.tag not in ("track", "attribute")]
    if not all(re.fullmatch(r"\d{1,9}", shape.get("frame", "")) for shape in listed):
        raise UserError("a shape has no whole number for its frame")
    frames = sorted(((int(shape.get("frame", 0)), shape) for shape in listed), key=lambda pair: pair[0])
    for (start, shape), (stop, following) in pairwise([*frames, *((index + 1, shape) for index, shape in frames[-1:])]):
        if shape.get("outside") != "1":
            first, last = _values(shape), _values(following)
            moves = len(first) == len(last) and shape.tag != "mask"
            if moves and shape.tag in _FIELDS:  # It turns the shorter way round.
                last[4] = first[4] + (last[4] - first[4] + 180) % 360 - 180
            for index in range(start, stop if moves else start + 1, step):
                share = (index - start) / (stop - start)
                values = [a + share * (b - a) for a, b in zip_longest(first, last[: len(first)], fillvalue=0.0)]
                yield index, list(_marks(shape, label, values))


def _mask(data: tuple[list[float], str], width: int, height: int) -> Polygon | None:
    (left, top, columns, rows), runs = data
    if not (0 < columns <= width and 0 < rows <= height and re.fullmatch(r"[\d, ]+", runs)):
        raise UserError("a mask is larger than its image, or its rle is damaged")
    counts = [int(run[:12]) for run in runs.replace(",", " ").split()]
    return shapes.traced(shapes.run_lengths(counts, int(rows) * int(columns)).reshape(int(rows), -1), left, top)


class Writer(BaseWriter):
    convention = CORNER_ORIGIN + " An ellipse has radii, and a rotation in degrees clockwise."
    losses = (
        "Each eye's state is a tag. A centre is a point, unless it is its ellipse's. A prediction has the attribute "
        "predicted. Datumaro's reader passes over ellipses; CVAT's own does not."
    )

    def __init__(self, kind: Kind, attributes: Sequence[str]) -> None:
        super().__init__(kind, attributes)
        extra = "".join(
            f"<attribute><name>{name}</name><mutable>False</mutable><input_type>{sort}</input_type>"
            f"<default_value>{default}</default_value><values>{default}</values></attribute>"
            for name, sort, default in (("predicted", "checkbox", "false"), ("confidence", "text", ""))
        )
        labels = "".join(
            f"<label><name>{class_of(eye, what)}</name><type>{'any' if what == 'pupil' else 'tag'}</type>"
            f"<attributes>{extra}</attributes></label>\n"
            for eye in EYES[kind]
            for what in ("pupil", *State)
        )
        meta = f"<meta><task><mode>annotation</mode><labels>\n{labels}</labels></task></meta>"
        self._draft = Draft(
            f'<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n<version>1.1</version>\n{meta}\n'.encode()
        )

    def place(self, frame: object, name: str) -> str:
        return f"images/{name}"

    def add(self, item: Item) -> Iterable[File]:
        frame, name = item.frame, quoteattr(item.file.removeprefix("images/"))
        inside = "".join(part for eye in frame.labels for part in _elements(item, eye))
        self._draft.add(
            f'<image id="{self.count}" name={name} width="{frame.width}" '
            f'height="{frame.height}">\n{inside}</image>\n'.encode()
        )
        self.count += 1
        return ()

    def finish(self) -> Iterable[File]:
        yield "annotations.xml", self._draft.pieces(b"</annotations>\n")


def _elements(item: Item, eye: Eye) -> Iterator[str]:
    pupil, source, inside = item.frame.labels[eye].pupil, "manual", ""
    if item.is_predicted(eye):
        source, sure = "auto", item.confidences[eye]
        inside = (
            f'<attribute name="predicted">true</attribute><attribute '
            f'name="confidence">{"" if sure is None else sure}</attribute>'
        )

    def element(tag: str, place: str) -> str:
        return f'  <{tag} label="{class_of(eye)}" source="{source}" occluded="0" {place} z_order="0">{inside}</{tag}>\n'

    if pupil.state:
        yield f'  <tag label="{class_of(eye, pupil.state)}" source="{source}">{inside}</tag>\n'
    if pupil.ellipse:
        *place, angle = corner_numbers(pupil)
        yield element(
            "ellipse", 'cx="{}" cy="{}" rx="{}" ry="{}"'.format(*place) + (f' rotation="{angle}"' if angle else "")
        )
    for tag, points in (
        ("polygon", pupil.contour and pupil.contour.points),
        ("points", np.array([pupil.centre]) if own_centre(pupil) else None),
    ):
        if isinstance(points, np.ndarray):
            words = spaced(points + shapes.CORNER, 4).decode().split()
            yield element(tag, f'points="{";".join(map(",".join, zip(words[::2], words[1::2], strict=True)))}"')
