"""A small set of labels in each format that is read, for the tests that hold all readers to one rule."""

import io
import json
from typing import NamedTuple

from PIL import Image, ImageDraw

from tests.videos import counting, write_video

SIZE = 64, 48
RING = [(30, 10), (40, 20), (30, 30), (20, 20)]


class Drawn(NamedTuple):
    """What one frame has."""

    has_pupil: bool
    others: int  # shapes of another class
    odd: int  # shapes that are no label, whatever their class


class Sample(NamedTuple):
    files: dict  # text or bytes by name; for a video, its number of frames
    labels: int
    passed_over: int  # shapes, points and rows


def write(folder, files):
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, int):
            write_video(path, counting(content))
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def _png(image):
    image.save(content := io.BytesIO(), "png")
    return content.getvalue()


def _images(frames, folder=""):
    return {f"{folder}f{number}.png": _png(Image.new("L", SIZE, 90 + number)) for number in range(len(frames))}


def _classes(frame):
    return ["pupil"] * frame.has_pupil + ["tail"] * frame.others


def _sample(frames, files, has_odd=True):
    passed_over = sum(frame.others + frame.odd * has_odd for frame in frames)
    return Sample(_images(frames) | files, sum(frame.has_pupil for frame in frames), passed_over)


def coco(frames):
    shapes = [{"segmentation": [[30, 10, 40, 20, 30, 30]]}, {"bbox": [20, 10, 20, 20], "attributes": {"rotation": 9}}]
    annotations = []
    for number, frame in enumerate(frames):
        annotations += [{"image_id": number, "category_id": name} | shapes[number % 2] for name in _classes(frame)]
        annotations += [{"image_id": number, "category_id": "pupil"}] * frame.odd
    images = [
        {"id": number, "file_name": name, "width": 64, "height": 48} for number, name in enumerate(_images(frames))
    ]
    categories = [{"id": name, "name": name} for name in ("pupil", "tail")]
    return _sample(
        frames, {"a.json": json.dumps({"images": images, "categories": categories, "annotations": annotations})}
    )


def cvat(frames):
    shapes = ['<ellipse label="{}" cx="30" cy="20" rx="9" ry="8"/>', '<polygon label="{}" points="1,2;30,4;9,30"/>']
    images = (
        f'<image id="{number}" name="f{number}.png" width="64" height="48">'
        + "".join(map(shapes[number % 2].format, _classes(frame)))
        + '<cuboid label="pupil"/>' * frame.odd
        + "</image>"
        for number, frame in enumerate(frames)
    )
    return _sample(frames, {"a.xml": f"<annotations>{''.join(images)}</annotations>"})


def label_studio(frames):
    def task(name, frame):
        value = {"x": 50, "y": 40, "radiusX": 10, "radiusY": 12, "rotation": 5}
        result = [{"type": "ellipselabels", "value": value | {"ellipselabels": [each]}} for each in _classes(frame)]
        result += [{"type": "timeserieslabels", "value": {}}] * frame.odd
        return {"data": {"image": name}, "annotations": [{"result": [each | {"from_name": "t"} for each in result]}]}

    return _sample(frames, {"a.json": json.dumps(list(map(task, _images(frames), frames)))})


def labelme(frames):
    def document(name, frame):
        shapes = [{"label": each, "shape_type": "polygon", "points": RING} for each in _classes(frame)]
        shapes += [{"label": "pupil", "shape_type": "line", "points": RING[:2]}] * frame.odd
        return json.dumps({"shapes": shapes, "imagePath": name, "imageWidth": 64, "imageHeight": 48})

    return _sample(frames, {f"f{n}.json": document(f"f{n}.png", frame) for n, frame in enumerate(frames)})


def via(frames):
    def entry(name, frame):
        circle, unknown = {"name": "circle", "cx": 30, "cy": 20, "r": 9}, {"name": "spline"}
        regions = [(circle, each) for each in _classes(frame)] + [(unknown, "pupil")] * frame.odd
        regions = [{"shape_attributes": shape, "region_attributes": {"class": each}} for shape, each in regions]
        return {"filename": name, "regions": regions, "file_attributes": {}}

    return _sample(
        frames, {"a.json": json.dumps({name: entry(name, f) for name, f in zip(_images(frames), frames, strict=True)})}
    )


def yolo(frames):
    rows = {"pupil": "0 0.5 0.4 0.3 0.4\n", "tail": "1 0.1 0.1 0.2 0.1 0.2 0.3\n"}
    files = {f"f{number}.txt": "".join(map(rows.get, _classes(frame))) for number, frame in enumerate(frames)}
    return _sample(frames, files | {"data.yaml": "names: [pupil, tail]"}, has_odd=False)


def deeplabcut(frames):
    """A frame without a pupil has up to two points of one, which are too few."""
    names = [f"pupil{number}" for number in range(4)] + ["tail", "paw"]
    rows = [["scorer", *["me"] * 12], ["bodyparts", *(name for name in names for _ in "xy")], ["coords", *"xy" * 6]]
    for number, frame in enumerate(frames):
        ring = RING if frame.has_pupil else RING[: frame.odd] + [("", "")] * (4 - frame.odd)
        points = ring + [(5, 5)] * frame.others + [("", "")] * (2 - frame.others)
        rows.append([f"f{number}.png", *(value for point in points for value in point)])
    text = "\n".join(",".join(map(str, row)) for row in rows)
    # An empty row is counted too.
    frames = [f._replace(odd=0 if f.has_pupil else f.odd or int(not f.others)) for f in frames]
    return _sample(frames, {"CollectedData_me.csv": text})


def table(frames):
    rows = (f"f{n}.png,{'open,30,20,9,8,15' if frame.has_pupil else ',,,,,'}\n" for n, frame in enumerate(frames))
    return _sample(_plain(frames), {"labels.csv": "image,state,x,y,rx,ry,angle\n" + "".join(rows)})


def masks(frames):
    """A frame without a pupil has no mask."""
    ImageDraw.Draw(mask := Image.new("L", SIZE)).ellipse((20, 10, 40, 30), 255)
    files = {f"masks/f{number}.png": _png(mask) for number, frame in enumerate(frames) if frame.has_pupil}
    return Sample(_images(frames, "images/") | files, len(files), 0)


def lpw(frames):
    text = "".join("30.5 20.5\n" if frame.has_pupil else "nan nan\n" for frame in frames)
    labels = sum(frame.has_pupil for frame in frames)
    return Sample({"1.mp4": len(frames), "1.txt": text}, labels, len(frames) - labels)


def teyed(frames):
    rows = (f"{n};{'15;30;20;18;16' if f.has_pupil else '-1;-1;-1;-1;-1'};\n" for n, f in enumerate(frames, 1))
    files = {
        "1.mp4": len(frames),
        "1.mp4pupil_eli.txt": "FRAME;ANGLE;CENTER X;CENTER Y;WIDTH;HEIGHT;\n" + "".join(rows),
    }
    return Sample(files, labels := sum(frame.has_pupil for frame in frames), len(frames) - labels)


def bioid(frames):
    files = {f"f{n}.eye": "#LX\tLY\tRX\tRY\n45\t20\t15\t21\n" for n, frame in enumerate(frames) if frame.has_pupil}
    return Sample(_images(frames) | files, 2 * len(files), 0)


def gi4e(frames):
    """Each row has the corners of both eyes too."""
    values = "\t50\t20\t45\t20\t40\t20\t20\t21\t15\t21\t10\t21\n"
    rows = [f"f{number}.png{values}" for number, frame in enumerate(frames) if frame.has_pupil]
    return Sample(_images(frames) | {"image_labels.txt": "".join(rows)}, 2 * len(rows), 4 * len(rows))


def muct(frames):
    header = "name,tag," + ",".join(f"{axis}{point:02}" for point in range(76) for axis in "xy")
    rows = [
        f"f{number},0,"
        + ",".join(f"{point},20" if frame.has_pupil or point not in (31, 36) else "0,0" for point in range(76))
        for number, frame in enumerate(frames)
    ]
    labels = 2 * sum(frame.has_pupil for frame in frames)
    return Sample(
        _images(frames) | {"muct76-opencv.csv": "\n".join([header, *rows])}, labels, 76 * len(frames) - labels
    )


def _plain(frames):
    return [Drawn(frame.has_pupil, 0, 0) for frame in frames]


BUILDERS = table, coco, cvat, label_studio, yolo, labelme, deeplabcut, masks, bioid, muct, gi4e, lpw, teyed, via
SAMPLES = {build.__name__.replace("_", "-"): build for build in BUILDERS}
