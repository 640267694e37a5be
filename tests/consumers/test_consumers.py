"""Exports, as pycocotools, Datumaro, Label Studio's SDK and pandas read them."""

import json
from pathlib import Path

import numpy as np
import pytest

from ml.geometry.masks import enclosed_pixels
from tests.lab import numbers_in, run

PYTHON = Path(__file__).parents[2] / ".venv-consumers/bin/python"
SQUARE = [99.5, 49.5, 119.5, 49.5, 119.5, 59.5, 99.5, 59.5]  # around the pixels 100 to 119 and 50 to 59


@pytest.mark.slow
def test_other_tools_see_the_same_count_and_geometry(lab, few):
    if not PYTHON.exists():
        pytest.skip("`make test` installs the other tools")
    rows = ["a.png,open,160.25,120.5,30,20,0,", f"b.png,open,109,54,,,,{' '.join(map(str, SQUARE))}", "c.png,closed"]
    (few / "labels.csv").write_text("\n".join(["image,state,x,y,rx,ry,angle,contour", *rows]))
    lab.add(few)
    for name in ("coco", "cvat", "label-studio", "deeplabcut", "yolo-box"):
        lab.run("export", lab.scratch / "out" / name, "--dataset", "set", "--format", name)
    seen = json.loads(run(PYTHON, Path(__file__).with_name("read.py"), lab.scratch / "out"))
    corner = np.add(SQUARE, 0.5).tolist()

    (ellipse,), (square,), closed = seen["coco"].values()
    assert (square, closed) == ({"centroid": [109.5, 54.5], "keypoints": [109, 54, 2], "pixels": 200}, [])
    assert ellipse["centroid"] == pytest.approx([160.25, 120.5], abs=0.1)
    assert ellipse["pixels"] == pytest.approx(np.pi * 600, rel=0.01)

    assert seen["cvat"] == {
        "a": [["label", "open", []]],  # Datumaro has no reader for CVAT's ellipses.
        "b": [["label", "open", []], ["polygon", "pupil", corner], ["points", "pupil", [109.5, 54.5]]],
        "c": [["label", "closed", []]],
    }
    boxes = {name: [points for _, _, points in each] for name, each in seen["yolo-box"].items()}
    assert boxes == {"a": [[130.75, 101, 190.75, 141]], "b": [[100, 50, 120, 60]], "c": []}

    first, second, third = seen["label-studio"].values()
    shape = [first["ellipselabels"][name] for name in ("x", "y", "radiusX", "radiusY")]
    assert np.multiply(shape, [3.2, 2.4] * 2) == pytest.approx([160.75, 121, 30, 20])
    assert np.multiply(second["polygonlabels"]["points"], [3.2, 2.4]).ravel() == pytest.approx(corner)
    assert third == {"choices": {"choices": ["closed"]}}

    first, second, third = seen["deeplabcut"].values()
    assert (first[:4], first[6:8], second[:2], third) == (
        [160.25, 120.5, 160.25, 100.5],
        [190.25, 120.5],
        [109, 54],
        [],
    )

    tables = sorted((lab.scratch / "out/hdf").iterdir())
    assert len(tables) == 5
    for table in tables:
        lab.add(table.rename(few / table.name), dataset=table.stem)
        assert [(row["x"], row["y"], row["rx"]) for row in lab.rows(table.stem)] == [("50.0", "60.0", "10.0")]

    images, mask = [{"id": 1, "file_name": "a.png"}], {"counts": seen["encoded"]["coco"], "size": [240, 320]}
    brush = {
        "type": "brushlabels",
        "from_name": "b",
        "value": {"rle": seen["encoded"]["brush"], "brushlabels": ["Pupil"]},
    }
    annotations = [{"image_id": 1, "category_id": 1, "segmentation": mask}]
    expected = sorted({(y << 32) + x for y in range(20, 90) for x in range(40, 200 if y >= 80 else 50)})
    for name, document in (
        ("coco", {"images": images, "categories": [{"id": 1, "name": "pupil"}], "annotations": annotations}),
        ("brush", {"data": {"image": "a.png"}, "annotations": [{"result": [brush]}]}),
    ):
        (few / f"{name}.json").write_text(json.dumps(document))
        lab.add(few / f"{name}.json", dataset=name)
        assert enclosed_pixels(numbers_in(lab.rows(name)[0]["contour"])).tolist() == expected
