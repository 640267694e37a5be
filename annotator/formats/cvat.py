"""CVAT's XML 1.1, for images and for video. All counts from the pixel's corner."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, tostring
from xml.sax.saxutils import quoteattr

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from annotator.errors import UserError
from annotator.formats.coordinates import (
    corner_box,
    corner_ellipse,
    corner_line,
    corner_numbers,
    corner_point,
    corner_points,
    corner_polygons,
    run_lengths,
    traced,
)
from annotator.formats.json_items import MAX_DEPTH
from annotator.formats.reading import ImageAnnotation, LabelFile, Reader, Shape, numbers
from annotator.formats.unknown_shapes import count_unknown_shape
from annotator.formats.writing import (
    CORNER_ORIGIN,
    EMPTY_POINTS_LOST,
    BaseWriter,
    Draft,
    File,
    Item,
    class_of,
    drawn_shapes,
)
from annotator.media.paths import ANY_VIDEO
from ml.pupil import EYES, NAMED_PARTS, Ellipse, Eye, Kind, Polygon, State, spaced

# Of the shapes that an import fills in between keyframes. Those that a file spells out do not count.
MAX_FILLED_IN = 50_000
_SHAPE_BYTES = 250  # A longer shape counts as several.
_TOO_SPARSE = (
    "its keyframes are so far apart that over {:,} shapes would have to be filled in. "
    "Export the task from CVAT again, which writes every frame, or end the track sooner"
)
_KNOWN_TAGS = {"tag", "ellipse", "box", "polygon", "polyline", "mask", "points", "skeleton"}
_DECLARATION = '<?xml version="1.0" encoding="utf-8"?>'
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


class _Span(NamedTuple):
    """The frames of a track from one keyframe up to the next."""

    first: Element
    following: Element
    frames: range
    length: int  # to the next keyframe


def recognises(name: str, head: bytes) -> bool:
    return b"<annotations" in head or b"<!DOCTYPE annotations" in head


def read(file: LabelFile) -> Iterator[ImageAnnotation]:
    tasks, filled_in = {"": _Task()}, 0
    allowance = MAX_FILLED_IN // max(1, len(file.archive.ending((".xml",))))
    for element in _sections(file):
        if element.tag == "meta":
            tasks = _tasks(element)
        elif element.tag == "image":
            with file.guard(position := f"image {element.get('id')}"):
                drawn = [
                    shape for n, child in enumerate(element) for shape in _shapes(child, child.get("label", ""), n)
                ]
                _count_unknown(element, file, position)
                name, size = element.get("name", ""), _size(element.get("width"), element.get("height"))
                in_video = None
                if numbered := re.fullmatch(r"frame_(\d{6,9})(\.\w+)?", name):
                    task = _task_of(element, tasks)
                    in_video = task.video, _index_in(task, int(numbered[1]))
                yield ImageAnnotation((name,), position, drawn, size=size, fallback=in_video)
        elif element.tag == "track":
            for track in element.iter("track"):
                with file.guard(position := f"track {track.get('id')}"):
                    label = " ".join(dict.fromkeys((element.get("label", ""), track.get("label", ""))))
                    task = _task_of(element, tasks)
                    spans = _spans(track, task.step)
                    if (cost := _cost(spans, len(label) + len(task.video))) > allowance - filled_in:
                        raise UserError(_TOO_SPARSE.format(allowance))
                    filled_in += cost
                    _count_unknown((span.first for span in spans), file, position)
                    for number, drawn in _interpolate(spans, label, position):
                        where, still = f"{position}, frame {number}", (f"frame_{number:06}.*", None)
                        index = _index_in(task, number)
                        yield ImageAnnotation((task.video,), where, drawn, index, task.size, fallback=still)


def _tasks(meta: Element) -> dict[str, _Task]:
    """Return the tasks by id. A project numbers the frames of a subset's tasks straight through."""
    tasks, offsets = {}, Counter[str]()
    for task in meta.findall("project/tasks/task") or [meta]:
        found = re.search(r"step=([1-9]\d{0,8})", task.findtext(".//frame_filter") or "")
        step = int(found[1]) if found else 1
        subset = task.findtext("subset") or ""
        size = _size(task.findtext(".//original_size/width"), task.findtext(".//original_size/height"))
        tasks[task.findtext("id") or ""] = _Task(task.findtext(".//source") or ANY_VIDEO, step, size, offsets[subset])
        offsets[subset] += _count(task, "start_frame") + step * _count(task, "size")
    return tasks


def _count(task: Element, name: str) -> int:
    return int(found[0]) if (found := re.fullmatch(r"\d{1,9}", task.findtext(name) or "")) else 0


def _task_of(element: Element, tasks: dict[str, _Task]) -> _Task:
    if len(tasks) == 1:
        return next(iter(tasks.values()))
    if not (task := tasks.get(element.get("task_id", ""))):
        raise UserError("its task_id names none of the project's tasks. Export each task by itself")
    return task


def _index_in(task: _Task, number: int) -> int:
    if number < task.offset:
        cause = f"it has frame {number}, and the project numbers {task.video} from {task.offset}"
        raise UserError(f"{cause}. Export each task by itself")
    return number - task.offset


def _sections(file: LabelFile) -> Iterator[Element]:
    """Yield the root's children, and forget each once it is read."""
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


def _values(element: Element) -> list[float]:
    if element.tag in _FIELDS:
        return numbers([*(element.get(name, "none") for name in _FIELDS[element.tag]), element.get("rotation", "0")])
    return numbers(re.findall(r"[^,;]+", element.get("points", "")))


def _shapes(element: Element, label: str, key: object, values: list[float] | None = None) -> Iterator[Shape]:
    """Yield its shapes. The key tells the points of one skeleton from those of another."""
    if element.get("outside") == "1":
        return
    values = values or _values(element)
    attributes = {(child.get("name") or "").lower(): child.text or "" for child in element.findall("attribute")}
    is_predicted = attributes.get("predicted") == "true"
    confidence = numbers([attributes["confidence"]])[0] if is_predicted and attributes.get("confidence") else None
    details = attributes.get("state"), confidence, is_predicted
    match element.tag:
        case "tag":
            yield Shape(f"{label} {attributes.get('state', '')}", "state", None, None, *details)
        case "ellipse":
            yield Shape(label, "ellipse", corner_ellipse, values, *details)
        case "box":
            yield Shape(label, "box", corner_box, values, *details)
        case "polyline":
            yield Shape(label, "outline", corner_line, [values], *details)
        case "polygon":
            yield Shape(label, "outline", corner_polygons, [values], *details)
        case "mask":
            yield Shape(label, "outline", _mask, (values[:4], element.get("rle", "")), *details)
        case "points":
            if len(values) % 2:
                raise UserError(f"the points of {label[:40]!r} have {len(values)} numbers, and need pairs")
            for point in zip(values[::2], values[1::2], strict=True):
                yield Shape(label, "point", corner_point, point, *details)
        case "skeleton":
            for child in element.findall("points"):
                points = _shapes(child, f"{label} {child.get('label', '')}", key)
                yield from (shape._replace(face=key) for shape in points)


def _count_unknown(elements: Iterable[Element], file: LabelFile, position: str) -> None:
    for element in elements:
        if element.tag not in _KNOWN_TAGS:
            count_unknown_shape(file, element.tag, position)


def _spans(track: Element, step: int) -> list[_Span]:
    """Return where the track is shown: from each keyframe that is not `outside`."""
    elements = [child for child in track if child.tag not in ("track", "attribute")]
    if not all(re.fullmatch(r"\d{1,9}", element.get("frame", "")) for element in elements):
        raise UserError("a shape has no whole number for its frame")
    keyframes = sorted(((int(element.get("frame", 0)), element) for element in elements), key=lambda pair: pair[0])
    end = [(index + 1, element) for index, element in keyframes[-1:]]
    spans = []
    for (start, element), (stop, following) in pairwise(keyframes + end):
        if element.get("outside") != "1":
            if stop == start:
                raise UserError(f"it has two shapes on frame {start}")
            spans.append(_Span(element, following, range(start, stop, step), stop - start))
    return spans


def _cost(spans: Iterable[_Span], name_bytes: int) -> int:
    """Return how many shapes of an ordinary size would be filled in."""
    cost = 0
    for first, _, frames, _ in (span for span in spans if len(span.frames) > 1):
        shapes = max(1, len(_values(first)) // 2) if first.tag == "points" else 1  # Each of its points is a shape.
        cost += (len(frames) - 1) * (shapes + (shapes * name_bytes + len(tostring(first))) // _SHAPE_BYTES)
    return cost


def _interpolate(spans: Iterable[_Span], label: str, key: object) -> Iterator[tuple[int, list[Shape]]]:
    """Yield each frame's shapes. Between two keyframes they move evenly, as CVAT shows them."""
    for element, following, frames, length in spans:
        first, last = _values(element), _values(following)
        moves = len(first) == len(last) and element.tag not in ("mask", "skeleton")
        if moves and element.tag in _FIELDS:  # It turns the shorter way round.
            last[4] = first[4] + (last[4] - first[4] + 180) % 360 - 180
        for index in frames if moves else frames[:1]:
            share = (index - frames.start) / length
            values = [a + share * (b - a) for a, b in zip(first, last, strict=True)] if share else first
            yield index, list(_shapes(element, label, key, values))


def _mask(data: tuple[list[float], str], width: int, height: int) -> Polygon | None:
    (left, top, columns, rows), runs = data
    if not (0 < columns <= width and 0 < rows <= height and re.fullmatch(r"[\d, ]+", runs)):
        raise UserError("a mask is larger than its image, or its rle is damaged")
    counts = [int(run[:12]) for run in runs.replace(",", " ").split()]
    return traced(run_lengths(counts, int(rows) * int(columns)).reshape(int(rows), -1), left, top)


READER = Reader(recognises, read)


class Writer(BaseWriter):
    convention = CORNER_ORIGIN + " An ellipse has radii, and a rotation in degrees clockwise."
    steps = 'In CVAT, make a task of the files in images/, and upload annotations.xml to it as "CVAT 1.1".'
    losses = (
        "Each eye's state is a tag. A centre is a point, unless it is its ellipse's. A prediction has the attribute "
        f"predicted. Datumaro's reader passes over ellipses; CVAT's own does not.{EMPTY_POINTS_LOST}"
    )

    def __init__(self, kind: Kind, attributes: Sequence[str]) -> None:
        super().__init__(kind, attributes)
        extra = "".join(
            f"<attribute><name>{name}</name><mutable>False</mutable><input_type>{widget}</input_type>"
            f"<default_value>{default}</default_value><values>{default}</values></attribute>"
            for name, widget, default in (("predicted", "checkbox", "false"), ("confidence", "text", ""))
        )
        labels = "".join(
            f"<label><name>{class_of(eye, what)}</name><type>{'tag' if isinstance(what, State) else 'any'}</type>"
            f"<attributes>{extra}</attributes></label>\n"
            for eye in EYES[kind]
            for what in ("pupil", *State, *NAMED_PARTS)
        )
        meta = f"<meta><task><mode>annotation</mode><labels>\n{labels}</labels></task></meta>"
        self._draft = Draft(f"{_DECLARATION}\n<annotations>\n<version>1.1</version>\n{meta}\n".encode())

    def place(self, frame: object, name: str) -> str:
        return f"images/{name}"

    def add(self, item: Item) -> Iterable[File]:
        frame, name = item.frame, quoteattr(item.file.removeprefix("images/"))
        image = f'id="{self._draft.count}" name={name} width="{frame.width}" height="{frame.height}"'
        elements = "".join(element for eye in frame.labels for element in _elements(item, eye))
        self._draft.add(f"<image {image}>\n{elements}</image>\n".encode())
        return ()

    def finish(self) -> Iterable[File]:
        yield "annotations.xml", self._draft.pieces(b"</annotations>\n")


def _elements(item: Item, eye: Eye) -> Iterator[str]:
    pupil = item.frame.labels[eye].pupil
    source, inside = "manual", ""
    if item.is_predicted(eye):
        source, confidence = "auto", "" if item.confidences[eye] is None else item.confidences[eye]
        inside = f'<attribute name="predicted">true</attribute><attribute name="confidence">{confidence}</attribute>'
    if pupil.state:
        yield f'  <tag label="{class_of(eye, pupil.state)}" source="{source}">{inside}</tag>\n'
    for _, label, shape in drawn_shapes(pupil, eye):
        if isinstance(shape, Ellipse):
            tag, (cx, cy, rx, ry, angle) = "ellipse", corner_numbers(shape)
            geometry = f'cx="{cx}" cy="{cy}" rx="{rx}" ry="{ry}"' + (f' rotation="{angle}"' if angle else "")
        else:
            tag = "polygon" if isinstance(shape, Polygon) else "points"
            words = spaced(corner_points(shape), 4).decode().split()
            geometry = f'points="{";".join(map(",".join, zip(words[::2], words[1::2], strict=True)))}"'
        yield f'  <{tag} label="{label}" source="{source}" occluded="0" {geometry} z_order="0">{inside}</{tag}>\n'
