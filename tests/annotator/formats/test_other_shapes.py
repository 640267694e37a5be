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


@pytest.mark.parametrize("run", ["runs/detect/predict2", "runs/detect/exp"])
def test_a_runs_rows_are_proposals_for_the_originals_and_its_pictures_are_no_frames(lab, run):
    files = {"mine/a.png": 1, "mine/v.mp4": 1, f"{run}/a.jpg": 2, f"{run}/v.mp4": 1, "runs/detect/train/results.png": 3}
    rows = {f"{run}/labels/{stem}.txt": "0 .5 .5 .25 .25" for stem in ("a", "v_1")}
    assert "Added 2 frames and 0 labels" in lab.add(folder(lab, "work", files | rows))
    assert placed(lab, "image", "--predictions") == [("mine/a.png",), ("mine/v.mp4",)]


def test_a_row_that_is_there_twice_is_one_pupil(lab):
    summary = lab.add(folder(lab, "twice", {"a.png": 1, "a.txt": "0 .5 .5 .25 .25\r" * 2}))
    assert ("repeats another" in summary, placed(lab)) == (True, [(79.5, 59.5, 20)])


def test_of_detections_at_one_place_the_surest_counts(lab):
    summary = lab.add(folder(lab, "twice", {"a.png": 1, "a.txt": "0 .52 .5 .25 .25 0.3\n0 .5 .5 .25 .25 0.9"}))
    assert ("was surer" in summary, placed(lab, "x confidence", "--predictions")) == (True, [(79.5, 0.9)])


def test_a_tracked_polygon_is_no_row_of_keypoints(lab):
    lab.add(folder(lab, "tracked", {"a.png": 1, "a.txt": yolo(TURNED.outline(20) + 0.5) + b" 0.9 2"}))
    assert placed(lab, "x y confidence", "--predictions") == [(70, 55, 0.9)]


def test_a_row_that_looks_like_keypoints_is_a_polygon_among_polygons(lab):
    odd = "0 0.5 0.4 0.6 0.2 0.75 0.42 0.98 0.25 0.42 0.97"
    rows = {f"{name}.txt": yolo(TURNED.outline(count)) for name, count in (("b", 9), ("c", 12))}
    assert "3 labels" in lab.add(folder(lab, "set", {"a.png": 1, "b.png": 2, "c.png": 3, "a.txt": odd} | rows))


def test_each_skeleton_is_a_pupil_of_its_own(lab):
    def skeleton(x):
        ring = enumerate(Ellipse(x + 0.5, 50, 5, 5, 0).outline(6))
        points = "".join(f'<points label="{number}" points="{x},{y}"/>' for number, (x, y) in ring)
        return f'<skeleton label="pupil">{points}</skeleton>'

    xml = f'<annotations><image name="a.png">{skeleton(40)}{skeleton(120)}</image></annotations>'
    lab.add(folder(lab, "face", {"a.png": 1, "a.xml": xml}))
    assert placed(lab, "eye x rx") == [("left", 120, 5), ("right", 40, 5)]


def test_the_pieces_of_an_outline_add_up_whichever_way_they_go(lab):
    pieces = [[60, 40, 80, 40, 80, 50, 60, 50], [60, 60, 60, 65, 80, 65, 80, 60], [5, 5, 6, 6]]
    assert "under three points" in lab.add(folder(lab, "pieces", {"a.png": 1, "a.json": coco(segmentation=pieces)}))
    assert placed(lab, "x y") == [(69.5, 50.3)]


def test_of_a_tasks_two_images_the_one_that_was_drawn_on_gets_the_label(lab):
    (point := result("keypointlabels", x=50, y=50))["result"][0]["to_name"] = "other"
    lab.add(folder(lab, "pair", {"a.png": 1, "b.png": 2, "a.json": task(point, other="b.png")}))
    assert placed(lab, "image") == [("b.png",)]
    unclear = folder(lab, "pair", {"a.json": task(point, second="b.png").replace('"image"', '"first"')})
    assert "not clear which was labelled" in lab.add(unclear, status=1)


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
        ("a.json", coco(segmentation=[]), "it has no shape"),
        ("a.json", coco().replace("annotations", "annotatons"), 'no "annotations"'),
        ("a.json", task(result("textarea")), "the type 'textarea' is not read"),
        ("a.json", task(*[result("keypointlabels", x=5, y=5)] * 2), "a later annotation"),
        ("a.json", task(result("keypointlabels", x=5, y=5) | {"was_cancelled": True}), "was skipped"),
        ("a.xml", '<annotations><image name="a.png"><cuboid label="pupil"/></image></annotations>', "'cuboid'"),
        ("a.txt", "0 0.5 0.5 0.2 0.2 0 0 0", "none of its keypoints"),
    ],
    ids=range(8),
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
        ("a.txt", yolo([(70, 55), (40, 30), *TURNED.outline(8)]), "kpt_shape"),
        ("a.txt", "".join(f"0 {at} .1 .1 {at} 2\n" for at in (".2 .3", ".5 .8", ".8 .3")), "one pupil or two"),
        ("a.json", coco().replace('[{"image_id": 1, "category_id": 1}]', '{"a": 1}'), "should be a list"),
        ("a.json", labelme("circle", [[1, 1], [9, 9], [1, 9]]), "needs two points"),
        ("a.xml", track('points points="1,1"', 999_999), "so far apart"),
        ("a.xml", track(f'points points="{"1,1;" * 900}"', 1000), "so far apart"),
        ("a.xml", track(f'polygon points="{"1,1;9,9;" * 3000}"', 5000), "so far apart"),
    ],
    ids=range(10),
)
def test_what_would_be_misread_or_too_large_is_refused(lab, name, content, words):
    assert words in lab.add(folder(lab, "bad", {"a.png": 1, "v.mp4": 1, name: content}), status=1)


@pytest.mark.parametrize(("points", "expected"), [(7, (70, 55, 14)), (12, (70, 55, None))])
def test_a_line_along_part_of_the_rim_gives_the_whole_pupil(lab, points, expected):
    line = Ellipse(70.5, 55.5, 14, 14, 0).outline(12)[:points].tolist()
    lab.add(folder(lab, "set", {"a.png": 90, "a.json": labelme("linestrip", line)}))
    assert placed(lab) == [expected]


def test_a_coco_ring_may_lack_the_list_around_it(lab):
    lab.add(folder(lab, "set", {"a.png": 90, "a.json": coco(segmentation=UPRIGHT)}))
    assert placed(lab) == [(70, 55, 20)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (coco(bbox=[0.35, 0.34, 0.18, 0.23]), "shares of the frame"),
        (coco(keypoints=[0.44, 0.46, 2]), "shares of the frame"),
        (labelme("polygon", [[0.4, 0.4], [0.5, 0.4], [0.5, 0.6]]), "shares of the frame"),
        (labelme("linestrip", [[10, 50], [20, 49], [30, 49], [40, 50]]), "too little of the rim"),
        *((json.dumps(json.loads(coco()) | {"annotations": value}), "should be a list") for value in ("", {})),
    ],
    ids=range(6),
)
def test_what_would_give_a_wrong_label_or_none_is_refused(lab, text, message):
    assert message in lab.add(folder(lab, "set", {"a.png": 90, "a.json": text}), status=1)
