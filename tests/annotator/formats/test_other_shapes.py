"""Shapes that are easily misread: keypoints without their settings, boxes as corners, masks, curves and tracks."""

import base64
import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from annotator.formats.yolo_rows import layout_of
from ml.geometry.masks import enclosed_pixels
from ml.pupil import Ellipse, spaced
from tests.annotator.formats.label_files import HEIGHT, WIDTH, folder, placed
from tests.lab import numbers_in

TURNED = Ellipse(70, 55, 20, 10, 30)
_corners = (70.5 + 55.5j) + np.array([-20 - 10j, 20 - 10j, 20 + 10j, -20 + 10j]) * np.exp(1j * np.radians(30))
CORNERS = _corners.view(float).reshape(4, 2)
UPRIGHT = [50.5, 45.5, 90.5, 45.5, 90.5, 65.5, 50.5, 65.5]


def yolo(points):
    return b"0 " + spaced(np.reshape(points, (-1, 2)) / (WIDTH, HEIGHT), 6)


def coco(**annotation):
    lists = {"images": [{"id": 1, "file_name": "a.png"}], "categories": [{"id": 1, "name": "pupil"}]}
    return json.dumps(lists | {"annotations": [{"image_id": 1, "category_id": 1} | annotation]})


def labelme(shape_type, points):
    return json.dumps(
        {"imagePath": "a.png", "shapes": [{"label": "pupil", "shape_type": shape_type, "points": points}]}
    )


def result(tool, **value):
    return {"result": [{"from_name": "tag", "type": tool, "value": {tool: ["pupil"]} | value}]}


def task(*annotations, **data):
    return json.dumps([{"data": {"image": "a.png"} | data, "annotations": annotations}])


def track(shape, last):
    shapes = "".join(f'<{shape} frame="{frame}"/>' for frame in (0, last))
    return f'<annotations><track id="0" label="pupil">{shapes}</track></annotations>'


@pytest.mark.parametrize(
    ("name", "content", "angle"),
    [
        ("a.txt", yolo(CORNERS), 30),
        ("a.txt", yolo(UPRIGHT[2:] + UPRIGHT[:4]), 0),
        ("a.json", labelme("oriented_rectangle", CORNERS[::-1].tolist()), 30),
        ("a.json", coco(bbox=[50.5, 45.5, 40, 20], segmentation=[], attributes={"rotation": 30}), 30),
        ("a.json", coco(segmentation=[UPRIGHT]), 0),
    ],
    ids=range(5),
)
def test_a_box_is_the_ellipse_in_it_at_any_angle_and_also_as_a_polygon(lab, name, content, angle):
    lab.add(folder(lab, "box", {"a.png": 1, name: content}))
    assert placed(lab, "x y rx ry angle contour") == [(70, 55, 20, 10, angle, None)]


def test_four_points_that_are_no_rectangle_stay_an_outline(lab):
    lab.add(folder(lab, "diamond", {"a.png": 1, "a.txt": yolo(TURNED.outline(4) + 0.5)}))
    assert placed(lab) == [(70, 55, None)]


def test_pose_predictions_without_settings_are_proposals_and_unsure_points_are_counted(lab):
    row = "0 0.5 0.4 0.6 0.2 0.753125 0.420833 {} 0.253125 0.420833 0.97"
    files = {"a.png": 1, "b.png": 2, "a.txt": row.format(0.98), "b.txt": row.format(0.2) + " 0.9 7"}
    summary = lab.add(folder(lab, "pose", {name: files[name] for name in ("a.png", "a.txt")}))
    assert ("0 labels" in summary, placed(lab, "eye x y", "--predictions")) == (
        True,
        [("left", 120, 50), ("right", 40, 50)],
    )
    assert "confidence is under 0.5" in lab.add(
        folder(lab, "unsure", {name: files[name] for name in ("b.png", "b.txt")}), dataset="unsure"
    )


shares = st.floats(0.2, 0.8)


@settings(max_examples=150)
@given(shares, shares, st.floats(0.02, 0.15), st.floats(0.5, 1), st.integers(4, 30), st.booleans(), st.randoms())
def test_a_row_of_keypoints_is_told_from_a_polygon_of_the_same_pupil(x, y, radius, ratio, count, has_score, random):
    score = [random.uniform(0.25, 0.99)] if has_score else []
    ring = Ellipse(x, y, radius, radius * ratio, random.uniform(0, 360)).outline(count)
    assert layout_of([*ring.ravel().tolist(), *score], None, True).keypoints == 0
    points = random.choice([[(x, y)], ring[::2].tolist()[:2], ring.tolist()])
    keypoints = [value for point in points for value in (*point, random.uniform(0.85, 0.999))]
    assert layout_of([x, y, 2 * radius, 2 * radius, *keypoints, *score], None, True).keypoints == len(points)


@pytest.mark.parametrize(("numbers", "frames"), [((1, 3), [0, 2]), ((0, 2), [0, 2]), (("00", "02"), [0, 2])])
def test_labels_that_are_numbered_after_a_video_go_to_its_frames(lab, numbers, frames):
    lab.add(folder(lab, "run", {"clip.mp4": 3} | {f"labels/clip_{n}.txt": "0 .5 .5 .25 .25" for n in numbers}))
    assert placed(lab, "image frame") == [("clip.mp4", frame) for frame in frames]
    still = folder(lab, "still", {"eye.png": 1, "eye_1.txt": "0 .5 .5 .25 .25"})
    assert "the image is missing" in lab.add(still, dataset="still", status=1)


def test_a_bitmask_is_what_is_not_transparent(lab):
    pixels = np.zeros((HEIGHT, WIDTH, 4), np.uint8)
    pixels[5:7, 3, 3] = 255
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    address = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
    lab.add(folder(lab, "mask", {"a.png": 1, "a.json": task(result("bitmasklabels", imageDataURL=address))}))
    assert enclosed_pixels(numbers_in(lab.rows()[0]["contour"])).tolist() == [(5 << 32) + 3, (6 << 32) + 3]


def test_a_vector_follows_its_links_and_curves(lab):
    def place(point):
        return {"x": 100 * (70.5 + point.real) / WIDTH, "y": 100 * (55.5 + point.imag) / HEIGHT}

    vertices = [
        place(20 * 1j**n)
        | {"id": f"p{n}", "prevPointId": f"p{n - 1}" if n else None, "isBezier": True}
        | {"controlPoint1": place(20 * 1j**n * (1 - 0.5523j)), "controlPoint2": place(20 * 1j**n * (1 + 0.5523j))}
        for n in (0, 1, 3, 2)
    ]
    lab.add(folder(lab, "vector", {"a.png": 1, "a.json": task(result("vectorlabels", vertices=vertices, closed=True))}))
    points = numbers_in(lab.rows()[0]["contour"])
    assert np.hypot(*(points - (70, 55)).T) == pytest.approx([20] * 32, abs=0.02)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.json", labelme("line", [[1, 1], [9, 9]]), "the type 'line' is not read"),
        ("a.json", coco(segmentation=[]), "no outline, no box and no keypoint"),
        ("a.json", task(result("textarea")), "the type 'textarea' is not read"),
        ("a.json", task(*[result("keypointlabels", x=5, y=5)] * 2), "a later annotation"),
        ("a.json", task(result("keypointlabels", x=5, y=5) | {"was_cancelled": True}), "was skipped"),
        ("a.xml", '<annotations><image name="a.png"><cuboid label="pupil"/></image></annotations>', "'cuboid'"),
        ("a.txt", "0 0.5 0.5 0.2 0.2 0 0 0", "none of its keypoints"),
    ],
    ids=range(7),
)
def test_what_is_not_read_is_counted(lab, name, content, words):
    summary = lab.add(folder(lab, "some", {"a.png": 1, name: content}))
    assert [line for line in summary.splitlines() if line.startswith("Not imported: 1 ") and words in line]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.json", task(subject="s" * 201), "longer than 200"),
        ("a.json", labelme("oriented_rectangle", [[1, 1], [9, 9]]), "four corners"),
        ("a.txt", "0 0.5 0.5 0.1 0.1 0.51 0.49", "kpt_shape"),
        ("a.xml", track('points points="1,1"', 999_999), "so far apart"),
        ("a.xml", track(f'polygon points="{"1,1;9,9;" * 3000}"', 5000), "so far apart"),
    ],
    ids=range(5),
)
def test_what_would_be_misread_or_too_large_is_refused(lab, name, content, words):
    assert words in lab.add(folder(lab, "bad", {"a.png": 1, "v.mp4": 1, name: content}), status=1)
