"""What comes back from another tool's format."""

import json

import numpy as np
import pytest
from PIL import Image

from ml.pupil import Ellipse, spaced
from tests.annotator.formats.label_files import folder, placed
from tests.lab import read_rows

OUTLINE = spaced(Ellipse(70, 55, 14, 10, 0).outline(12), 3).decode()


def test_an_approval_comes_back_and_so_does_one_moved_point_of_a_long_outline(lab, few):
    contour = spaced(Ellipse(100, 100, 30, 20, 0).outline(200), 2).decode()
    (few / "labels.csv").write_text(f"image,state,contour,labeller,reviewed\na.png,open,{contour},ann,true")
    lab.add(few)
    exported = lab.export("set", "--format", "labelme")
    lab.add(exported, dataset="copy")
    assert lab.rows("copy")[0]["reviewed"] == "true"
    assert "and 0 labels" in lab.add(exported)

    [file] = (path for path in exported.rglob("*.json") if path.stem.startswith("a"))
    content = json.loads(file.read_text())
    content["shapes"][0]["points"][25][0] -= 1.5
    file.write_text(json.dumps(content))
    assert "Labels that changed, the old ones staying in the history: 1." in lab.add(exported)
    assert lab.rows()[0].get("reviewed") != "true"


def move_outline(out, name):
    """Move the polygon 20 pixels to the right, and keep all else, as the tool does."""
    file = out / {"labelme": "a.json", "coco": "annotations.json", "label-studio": "tasks.json"}[name]
    content = json.loads(file.read_text())
    if name == "coco":
        content["annotations"][0]["segmentation"][0][::2] = [
            x + 20 for x in content["annotations"][0]["segmentation"][0][::2]
        ]
    else:
        shapes = (
            content["shapes"] if name == "labelme" else [r["value"] for r in content[0]["annotations"][0]["result"]]
        )
        outline = next(shape for shape in shapes if len(shape.get("points", ())) > 2)
        outline["points"] = [[x + (20 if name == "labelme" else 12.5), y] for x, y in outline["points"]]
    file.write_text(json.dumps(content))
    return file


@pytest.mark.parametrize("name", ["labelme", "coco", "label-studio"])
@pytest.mark.parametrize("others", ["70,55,14,12", "71,55,,", ",,,"])
def test_a_moved_outline_leaves_no_old_ellipse_or_centre(lab, name, others):
    lab.add(folder(lab, "drawn", {"a.png": 1, "labels.csv": f"image,x,y,rx,ry,contour\na.png,{others},{OUTLINE}"}))
    file = move_outline(out := lab.export("set", "--format", name), name)
    lab.add(out)
    assert placed(lab) == [(90, 55, None)]
    if name == "labelme" or (name == "coco" and others != "71,55,,"):  # These need no list of frames.
        lab.add(file, dataset="alone")
        assert placed(lab, dataset="alone") == [(90, 55, None)]


@pytest.mark.parametrize("name", ["yolo", "label-studio", "deeplabcut"])
def test_frames_that_a_tool_cannot_open_go_out_as_png_and_come_back_as_themselves(lab, name):
    source = folder(lab, "old", {"a.pgm": 7, "labels.csv": "image,x,y,rx,ry\na.pgm,70,55,9,9\nb.tif,70,55,9,9"})
    Image.fromarray(deep := np.arange(120 * 160, dtype=np.uint16).reshape(120, 160)).save(source / "b.tif")
    lab.add(source)
    out = lab.export("set", "--format", name)
    first, second = (out / row["image"] for row in read_rows(out / "frames.csv"))
    assert (first.name, second.name) == ("a.pgm.png", "b.tif" if name == "yolo" else "b.tif.png")
    with Image.open(first) as one, Image.open(second) as other:
        assert (one.format, one.getextrema(), np.array_equal(other, deep)) == ("PNG", (7, 7), True)
    assert "Added 0 frames and 0 labels" in lab.add(out)
    lab.add(out, dataset="again")
    assert placed(lab, "image x", dataset="again") == [("a.pgm", 70), ("b.tif", 70)]
    (out / "frames.csv").unlink()
    assert "Added 0 frames" in lab.add(out)


def test_label_studio_finds_every_image_in_a_subfolder_and_its_tasks_come_back_alone(lab):
    lab.add(folder(lab, "top", {"a.pgm": 1, "labels.csv": "image,x,y\na.pgm,70,55"}))
    (task,) = json.loads(((out := lab.export("set", "--format", "label-studio")) / "tasks.json").read_text())
    assert task["data"]["image"] == "/data/local-files/?d=images/a.pgm.png"
    assert "LOCAL_FILES_SERVING_ENABLED=true" in (out / "README.txt").read_text()
    task["annotations"][0]["result"][0]["value"]["x"] += 12.5
    lab.add(folder(lab, "back", {"project-1.json": json.dumps([task])}) / "project-1.json")
    assert placed(lab, "image x") == [("a.pgm", 90)]


def test_attributes_may_have_the_names_of_the_lists_own_columns(lab):
    table = "image,x,y,shape_check,imported_as,attribute:shape_check\na.png,70,55,one,two,three"
    lab.add(folder(lab, "named", {"a.png": 1, "labels.csv": table}))
    lab.add(lab.export("set", "--format", "coco"), dataset="again")
    assert placed(lab, "image shape_check imported_as attribute:shape_check", dataset="again") == [
        ("a.png", "one", "two", "three")
    ]


def test_identical_images_of_two_subjects_are_in_one_split(lab):
    table = "image,subject\n" + "\n".join(f"{name}.png,{name}" for name in "abcd")
    for twin in "bcd":
        files = {f"{name}.png": 0 if name in ("a", twin) else ord(name) for name in "abcd"}
        lab.add(folder(lab, twin, files | {"labels.csv": table}), dataset=twin)
        rows = read_rows(lab.export(twin, "--split", "50/50") / "train/labels.csv")
        assert sorted(row["subject"] for row in rows) == ["a", twin]
