"""Other tools' label files, through the command line."""

import base64
import io
import json
import secrets
import shutil
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from annotator.db.tables import Dataset
from annotator.formats import FORMATS, WRITABLE, table
from annotator.formats.rows import Row
from annotator.label import Label
from ml.geometry.masks import enclosed_pixels
from ml.pupil import Ellipse, Eye
from tests.lab import numbers_in, queue, read_rows, run
from tests.strategies import HEIGHT, WIDTH, few_examples, pupils

OTHERS = [name for name in WRITABLE if name != "table"]


def pupils_in(folder):
    return [
        {eye: row.label.pupil for eye, row in eyes.items()} for eyes in table.read_table(folder / "labels.csv").values()
    ]


def are_near(one, other):
    if one is None or other is None:
        return one is other
    if isinstance(one, Ellipse):
        return np.abs(other.reach(one.outline()) - 1).max() * min(one.rx, one.ry) < 0.01
    return one.distance(other) < 0.01


@pytest.mark.parametrize("name", [name for name in OTHERS if name not in ("yolo-box", "masks")])
@settings(few_examples, max_examples=4)
@given(st.lists(st.tuples(pupils, pupils), min_size=12, max_size=12), st.booleans())
def test_out_and_in_again_moves_nothing_that_the_format_can_hold(lab, name, pairs, is_face):
    dataset, eyes = secrets.token_hex(4), (Eye.LEFT, Eye.RIGHT) if is_face else (Eye.ONLY,)
    (folder := lab.scratch / dataset).mkdir()
    for number in range(len(pairs)):
        Image.new("L", (WIDTH, HEIGHT), number).save(folder / f"{number}.png")
    rows = (
        Row(f"{n}.png", 0, "007", eye, Label(pupil))
        for n, pair in enumerate(pairs)
        for eye, pupil in zip(eyes, pair, strict=False)
    )
    table.save(folder / "labels.csv", rows)
    lab.add(folder, dataset=dataset)
    lab.add(lab.export(dataset, "--format", name), dataset=f"{dataset}-again")
    for sent, came in zip(pupils_in(folder), pupils_in(lab.export(f"{dataset}-again")), strict=True):
        for before, after in zip(sent.values(), came.values(), strict=True):
            is_pose = name == "yolo-pose" or (name == "yolo" and is_face)
            assert after.state == before.state
            if before.centre and (is_pose or name != "yolo"):
                assert are_near(before.centre, after.centre)
            if before.ellipse and not is_pose and not (name == "yolo" and before.contour):
                assert are_near(before.ellipse, after.ellipse)
            if name == "yolo" and before.contour and not after.contour:  # It has no polygons without an area.
                assert is_pose or np.linalg.matrix_rank(before.contour.points - before.contour.points[0], 0.01) < 2
            elif not is_pose and name != "deeplabcut":
                assert are_near(before.contour, after.contour)


@pytest.mark.parametrize("name", ["coco", "cvat", "label-studio", "labelme", "yolo"])
@pytest.mark.parametrize("source", ["eyes", "faces"])
def test_an_export_comes_back_to_its_own_frames_and_changes_nothing(lab, name, source, request):
    lab.add(request.getfixturevalue(source))
    assert "Added 0 frames and 0 labels" in lab.add(lab.export("set", "--format", name, "--no-images"))
    (out := lab.export("set", "--format", name)).joinpath("frames.csv").unlink()  # as another tool would send it
    assert "Added 0 frames" in lab.add(out)


@pytest.mark.parametrize("name", ["coco", "cvat", "label-studio", "labelme"])
def test_states_are_in_the_formats_own_file_too(lab, eyes, name):
    lab.add(eyes)
    (out := lab.export("set", "--format", name)).joinpath("frames.csv").unlink()
    lab.add(out, dataset="again")
    assert sorted(row["state"] for row in lab.rows("again")) == sorted(row["state"] for row in lab.rows())


def test_the_help_imports_no_format():
    script = "import sys; from annotator.cli import main; main(['--help'], standalone_mode=False); print(*sys.modules)"
    imported = set(run(sys.executable, "-c", script).split())
    assert "annotator.formats" in imported
    assert imported.isdisjoint(f"annotator.formats.{spec.module}" for spec in FORMATS.values())


def test_a_list_of_frames_still_gives_its_subjects_after_a_spreadsheet_has_had_it(lab, few):
    (few / "labels.csv").write_text("image,subject,x,y\na.png,Zo\u00eb,5,6\nb.png,Zoe\u0308,7,8")
    lab.add(few)
    listing = (out := lab.export("set", "--format", "coco")) / "frames.csv"
    header, _, rows = listing.read_text().partition("\n")
    listing.write_text(f"Our frames\n\n{header.upper()}\n{rows}")
    lab.add(out, dataset="again")
    assert lab.rows("again") == lab.rows()
    assert [row.get("subject") for row in lab.rows()] == ["Zo\u00eb", "Zo\u00eb", None]


@pytest.mark.parametrize("name", WRITABLE)
def test_predictions_go_out_only_on_request_and_never_come_back_as_labels(lab, few, name):
    (few / "labels.csv").write_text("image,state,x,y,rx,ry\na.png,open,50,60,7,8")
    lab.add(few)
    queue(lab.client(), 2)
    assert "predictions" not in lab.add(lab.export("set", "--format", name), dataset="plain").lower()
    out = lab.export("set", "--format", name, "--predictions")
    assert "3 frames and 1 label to a new dataset of kind eye. Predictions, kept as proposals: 2" in lab.add(
        out, dataset="b"
    )
    if name != "table":
        (out / "frames.csv").unlink()
        assert "and 1 label " in lab.add(out, dataset="c")


def test_yolo_stays_within_the_image_and_keeps_unlabelled_frames_from_the_trainer(lab, few):
    shutil.copy(few / "a.png", few / "a.bmp")
    (few / "labels.csv").write_text(
        "image,state,x,y,rx,ry\na.png,open,2,235,20,20\na.bmp,open,99,99,5,5\nb.png,closed\nc.png,open"
    )
    lab.add(few)
    for name in ("yolo", "yolo-pose", "yolo-box"):
        out = lab.export("set", "--format", name)
        rows = {str(path.relative_to(out)): path.read_text().split() for path in out.glob("labels/**/*.txt")}
        assert (sorted(rows), rows["labels/b.txt"]) == (["labels/a.txt", "labels/b.txt", "labels/more/a.txt"], [])
        assert all(0 <= float(value) <= 1 for value in rows["labels/a.txt"][1:-1])
        assert (out / "unlabelled/images/c.png").exists()


def test_a_cvat_ellipse_has_radii_and_no_rotation_of_zero(lab, few):
    (few / "labels.csv").write_text("image,x,y,rx,ry,angle\na.png,50,60,7,8,0\nb.png,50,60,7,8,-30")
    lab.add(few)
    found = ElementTree.parse(lab.export("set", "--format", "cvat") / "annotations.xml").iter("ellipse")
    assert [[each.get(name) for name in ("cx", "cy", "rx", "ry", "rotation")] for each in found] == [
        ["50.5", "60.5", "7.0", "8.0", None],
        ["50.5", "60.5", "7.0", "8.0", "330.0"],
    ]


def coco(*annotations, names=("Iris", "PUPIL"), keypoints=None, **image):
    categories = [{"id": number, "name": name, "keypoints": keypoints} for number, name in enumerate(names)]
    annotations = [{"image_id": 7, "category_id": len(names) - 1} | each for each in annotations]
    return json.dumps(
        {"annotations": annotations, "images": [{"id": 7, "file_name": "a.png"} | image], "categories": categories}
    )


def cvat(inside):
    return f'<annotations><image id="0" name="a.png" width="320" height="240">{inside}</image></annotations>'


def task(shape_type, image="/data/upload/3/0a1b2c3d-a.png", **value):
    return json.dumps(
        {"data": {"img": image}, "annotations": [{"result": [{"from_name": "t", "type": shape_type, "value": value}]}]}
    )


def labelme(shape_type, *points, **more):
    shapes = [{"label": "Pupil", "shape_type": shape_type, "points": points}]
    return json.dumps({"shapes": shapes, "imagePath": "..\\elsewhere\\a.png", "imageData": None} | more)


def deeplabcut(parts, values, path="labeled-data,video,a.png", individuals=False):
    pad = "," * path.count(",")
    rows = [("scorer", ["me"] * 2 * len(parts))]
    if individuals:
        rows.append(("individuals", ["mouse"] * 2 * len(parts)))
    rows += [("bodyparts", [part for part in parts for _ in "xy"]), ("coords", list("xy" * len(parts)))]
    return "\n".join([*(f"{name}{pad},{','.join(cells)}" for name, cells in rows), f"{path},{values}"])


def muct(left, right, other):
    values = [other] * 76
    values[36], values[31] = left, right
    header = ",".join(f"{axis}{point:02}" for point in range(76) for axis in "xy")
    return f"name,tag,{header}\na,0000,{','.join(values)}\nir000qa-fn,0000,{','.join(values)}"


CIRCLE = {"x": 31.5, "y": 23.5, "rx": 16, "ry": 16}
FACE = [{"eye": "left", "x": 200, "y": 100}, {"eye": "right", "x": 120, "y": 101}]
TRIANGLE = {"contour": "31.5 23.5 63.5 23.5 63.5 47.5"}
PERSON = {"names": ["person"], "keypoints": ["nose", "left_eye", "right_eye"]}


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "a.json",
            coco({"segmentation": [[32, 24, 64, 24, 64, 48]], "keypoints": [50, 30, 2]}),
            [TRIANGLE | {"x": 50, "y": 30}],
        ),
        ("a.json", coco({"bbox": [16, 8, 32, 32]}, {"bbox": [0, 0, 99, 99], "category_id": 0}), [CIRCLE]),
        (
            "a.json",
            "\ufeff"
            + coco(
                {"keypoints": [0, 0, 0, 9, 9, 2, 1, 9, 2]}, {"keypoints": [0, 0, 0, 200, 100, 2, 120, 101, 1]}, **PERSON
            ),
            FACE,
        ),
        (
            "a.xml",
            cvat('<ellipse label="pupil" cx="32" cy="24" rx="16" ry="16"/><tag label="Open"/>'),
            [CIRCLE | {"state": "open", "angle": 0}],
        ),
        ("a.xml", cvat('<points label="pupil" points="120.5,101.5;200.5,100.5"/>'), FACE),
        ("a.xml", cvat('<tag label="eye_closed"/>'), [{"state": "closed"}]),
        (
            "a.json",
            task("ellipselabels", x=10, y=10, radiusX=5, radiusY=10, rotation=30),
            [CIRCLE | {"ry": 24, "angle": 30}],
        ),
        ("a.json", task("rectanglelabels", x=15, y=10 / 3, width=10, height=40 / 3, rotation=90), [CIRCLE]),
        (
            "a.json",
            task("polygonlabels", "s3://bucket/a.png?sign=1", points=[[10, 10], [20, 10], [20, 20]]),
            [TRIANGLE],
        ),
        ("a.txt", "0 0.1 0.1 0.2 0.1 0.2 0.2\r\n", [TRIANGLE]),
        ("a.txt", "0 0.1 0.1 0.1 0.133333333", [CIRCLE]),
        ("a.txt", "0 0.5 0.5 0.3 0.3 0.1 0.1 2", [{"x": 31.5, "y": 23.5}]),
        ("a.json", labelme("circle", [32, 24], [32, 40]), [CIRCLE]),
        (
            "a.csv",
            deeplabcut(["pupil_top", "pupil_left", "pupil_bottom", "pupil_right"], "50,40,30,50,50,60,70,50"),
            [{"x": 50, "y": 50, "rx": 20, "ry": 10}],
        ),
        (
            "a.csv",
            deeplabcut(
                [*(f"P{n}" for n in range(6)), "lid"],
                "55,50,53,54,50,55,45,50,50,45,,,1,1",
                "labeled-data\\v\\a.png",
                True,
            ),
            [{"x": 50, "y": 50, "rx": 5}],
        ),
        ("a.csv", deeplabcut(["RightPupil", "leftPupil", "nose"], "120,101,200,100,1,1").replace(",", ";"), FACE),
        ("a.eye", "#LX\tLY\tRX\tRY\n200\t100\t120\t101\n", FACE),
        ("muct76-opencv.csv", muct("200,100", "120,101", "5,5"), FACE),
        ("muct76.csv", muct("40,20", "-40,19", "5,5"), FACE),
        ("muct76.csv", muct("40,20", "0,0", "-5,5"), [FACE[0], {"eye": "right", "x": None}]),
        ("image_labels.txt", "a.png\t220\t100\t200\t100\t180\t100\t140\t101\t120\t101\t100\t101\t\n", FACE),
    ],
    ids=range(21),
)
def test_each_format_is_recognised_and_read_by_its_own_convention(lab, few, name, text, expected):
    (few / name).write_text(text)
    lab.add(few)
    shutil.move(few / name, lab.scratch / name)
    lab.add(few, "--kind", "face" if len(expected) == 2 else "eye", dataset="later")
    lab.add(lab.scratch / name, dataset="later")
    for dataset in ("set", "later"):
        rows = [row for row in lab.rows(dataset) if row["image"] == "a.png"]
        for row, wanted in zip(rows, expected, strict=True):
            assert {
                key: float(row[key]) if isinstance(wanted[key], int | float) else row.get(key) for key in wanted
            } == wanted


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", coco({"segmentation": {"counts": [240 * 3 + 5, 2, 238, 1, 240 * 316 - 6], "size": [240, 320]}})),
        ("a.xml", cvat('<mask label="pupil" rle="0, 3, 1" left="3" top="5" width="2" height="2"/>')),
    ],
    ids=["coco", "cvat"],
)
def test_run_lengths_go_the_way_of_their_format(lab, few, name, text):
    (few / name).write_text(text)
    lab.add(few)
    assert enclosed_pixels(numbers_in(lab.rows()[0]["contour"])).tolist() == [
        (5 << 32) + 3,
        (5 << 32) + 4,
        (6 << 32) + 3,
    ]


def test_labelme_brings_its_own_image(lab, few):
    content = base64.b64encode((few / "a.png").read_bytes()).decode()
    (lab.scratch / "one.json").write_text(labelme("point", [5, 5], imageData=content))
    lab.add(lab.scratch / "one.json")
    assert (lab.export() / "a.png").read_bytes() == (few / "a.png").read_bytes()


def test_an_unclear_class_is_asked_for_and_another_tools_output_can_be_proposals(lab, few):
    (few / "a.json").write_text(
        coco({"bbox": [16, 8, 32, 32]}, {"bbox": [0, 0, 9, 9], "category_id": 0}, names=["outer", "inner"])
    )
    assert "Choose one with --class: inner, outer" in lab.add(few, status=1)
    assert "0 labels to a new dataset of kind eye. Predictions, kept" in lab.add(
        few, "--class", "Inner", "--as-predictions"
    )


def test_files_of_one_name_are_never_mixed_up(lab, few):
    for folder in ("one", "two"):
        lab.add(few, "--prefix", folder)
    for name, words in (
        ("a.png", "could be 'one/a.png' or 'two/a.png'"),
        ("three/a.png", "is missing"),
        ("C:\\data\\two\\a.png", "1 label"),
    ):
        (lab.scratch / "a.json").write_text(coco({"bbox": [1, 1, 9, 9]}, file_name=name))
        assert words in lab.add(lab.scratch / "a.json", status=0 if words == "1 label" else 1)
    assert [row["image"] for row in lab.rows() if "x" in row] == ["two/a.png"]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.json", coco({"bbox": [1, 1, 9, 9]}, width=240, height=320), ["a.json", "240 x 320", "EXIF"]),
        ("a.json", coco({"segmentation": [[1, 2, 3]]}), ["annotation 1", "3 numbers"]),
        ("a.json", coco({"segmentation": {"counts": [5, 10**12], "size": [240, 320]}}), ["runs add up"]),
        ("a.json", coco({"bbox": [1, 1, 9, "wide"]}), ["annotation 1", "bbox.3"]),
        ("a.json", coco(*({"bbox": [x, 1, 9, 9]} for x in (0, 50, 100))), ["3 shapes"]),
        ("a.json", coco({"bbox": [1e300, 1, 9, 9]}), ["far outside"]),
        ("a.json", coco()[:-9], ["not valid JSON"]),
        ("a.json", '{"categories": ' + "[" * 10**6, ["nested more than 64"]),
        ("a.xml", '<!DOCTYPE annotations [<!ENTITY e "x">]><annotations>&e;</annotations>', ["entities"]),
        ("a.xml", "<annotations>" + "<a>" * 10**5, ["nested more than 64"]),
        ("a.xml", cvat('<ellipse label="pupil" cx="nan" cy="1" rx="1" ry="1"/>'), ["image 0", "not a number"]),
        ("a.txt", "0 0.1 0.1 0.1 0.1\n0 100 100 20 20", ["a.txt", "line 2", "share"]),
        ("a.eye", "200 100 120", ["a.eye", "needs four"]),
    ],
    ids=range(13),
)
def test_a_bad_label_file_is_named_with_its_place_and_cause(lab, few, name, text, words):
    (few / name).write_text(text)
    output = lab.add(few, status=1)
    assert ([word for word in words if word not in output], lab.records(Dataset)) == ([], [])


def test_the_rest_can_be_imported_around_bad_files_and_rows(lab, few):
    (few / "d.png").write_bytes(b"rot")
    (few / "labels.csv").write_text("image,x,y\na.png,1,2\nb.png,one,2\nc.png,9999,2\ngone.png,1,2")
    output = lab.add(few, "--skip-bad")
    assert [
        word
        for word in ("row 3", "row 4", "row 5", "d.png", "Added 3 frames and 1 label", "skipped: 4")
        if word not in output
    ] == []


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--folders", "subject/*"], {"subject": "007"}),
        (["--folders", "subject/eye"], {"subject": "007", "eye": "left"}),
        (["--pattern", "{Subject}/*/{gaze}_{trial}"], {"subject": "007", "gaze": "up", "trial": "=1.5"}),
        (["--subject", "ann"], {"subject": "ann"}),
    ],
)
def test_subjects_and_attributes_come_from_paths(lab, few, options, expected):
    (folder := lab.scratch / "007/L").mkdir(parents=True)
    shutil.copy(few / "a.png", folder / "up_=1.5.png")
    lab.add(folder, *options)
    assert {key: value.lstrip("'") for key, value in lab.rows()[0].items()} == {"image": "up_=1.5.png"} | expected
    assert "does not fit" in lab.add(few, "--pattern", "{subject}-*.png", status=1)


def test_an_export_is_filtered_and_split_by_subject(lab, eyes):
    lab.add(eyes, "--pattern", "00{tens}.png")
    rows = lab.rows("set", "--subject", "rendered-1", "--subject", "rendered-2", "--state", "open")
    assert rows == [row for row in lab.rows() if row["subject"][-1] in "12" and row["state"] == "open"] != []
    assert len(lab.rows("set", "--attribute", "tens=07")) == 1
    assert "passes the filters" in lab.run("export", "out", "--dataset", "set", "--reviewed", status=1)
    out = lab.export("set", "--split", "70/15/15")
    subjects = [{row["subject"] for row in read_rows(out / part / "labels.csv")} for part in ("train", "val", "test")]
    assert (list(map(len, subjects)), len(set.union(*subjects))) == ([4, 1, 1], 6)
    assert "Added 60 frames and 60 labels" in lab.add(
        lab.export("set", "--split", "70/30", "--format", "yolo"), dataset="again"
    )


def test_masks_and_crops_are_exact_and_are_no_frames_later(lab, few):
    (few / "labels.csv").write_text("image,state,x,y,rx,ry\na.png,open,3,100,10,10\nb.png,closed\nc.png,open")
    lab.add(few)
    out = lab.export("set", "--masks", "--crops")
    masks = {path.name: np.asarray(Image.open(io.BytesIO(path.read_bytes()))) > 0 for path in out.glob("pupil-masks/*")}
    ys, xs = np.indices((240, 320))
    assert (masks["a.png"] == (np.hypot(xs - 3, ys - 100) < 10))[np.hypot(xs - 3, ys - 100) != 10].all()
    assert (sorted(masks), masks["b.png"].any()) == (["a.png", "b.png"], False)
    (crop,) = read_rows(out / "eye-crops/crops.csv")
    with Image.open(out / "eye-crops" / crop["crop"]) as cut, Image.open(few / "a.png") as whole:
        assert np.array_equal(cut, np.asarray(whole)[int(crop["top"]) :, int(crop["left"]) :][:80, :80])
    assert "Added 3 frames" in lab.add(out, dataset="again")
