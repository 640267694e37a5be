"""Reads exports with other tools' own code, and prints what they saw. It runs in `.venv-consumers`.

python read.py FOLDER, where FOLDER holds an export for each format, under that format's name.
"""

import contextlib
import json
import sys
from pathlib import Path

import datumaro
import numpy as np
import pandas as pd
from label_studio_sdk.converter.brush import mask2rle
from label_studio_sdk.label_interface import LabelInterface
from pycocotools import mask as masks
from pycocotools.coco import COCO


def coco(folder):
    data, seen = COCO(folder / "annotations.json"), {}
    for image in data.imgs.values():
        assert (folder / image["file_name"]).exists()
        seen[image["file_name"]] = [
            {"centroid": np.argwhere(data.annToMask(each)).mean(axis=0)[::-1].tolist(), "keypoints": each["keypoints"]}
            | {"pixels": int(data.annToMask(each).sum())}
            for each in data.imgToAnns[image["id"]]
        ]
    return seen


def through_datumaro(folder, name):
    items = datumaro.Dataset.import_from(str(folder), name)
    labels = items.categories()[datumaro.AnnotationType.label]
    return {
        Path(item.id).name: [
            [each.type.name, labels[each.label].name, list(map(float, getattr(each, "points", [])))]
            for each in item.annotations
        ]
        for item in items
    }


def label_studio(folder):
    interface = LabelInterface((folder / "config.xml").read_text())
    tasks = json.loads((folder / "tasks.json").read_text())
    interface.validate()
    seen = {}
    for task in tasks:
        assert interface.validate_task({"data": task["data"]})
        assert all(map(interface.validate_annotation, task["annotations"])), task
        seen[task["data"]["image"]] = {
            each["type"]: each["value"] for annotation in task["annotations"] for each in annotation["result"]
        }
    return seen


def deeplabcut(folder):
    table = pd.read_csv(folder / "CollectedData_annotator.csv", header=[0, 1, 2], index_col=0)
    assert table.columns.names == ["scorer", "bodyparts", "coords"]
    assert all((folder / image).exists() for image in table.index)
    (stored,) = map(pd.read_hdf, folder.glob("labeled-data/*/CollectedData_annotator.h5"))
    assert list(map("/".join, stored.index)) == list(table.index)
    assert (stored.columns.equals(table.columns), stored.columns.names) == (True, table.columns.names)
    np.testing.assert_array_equal(stored, table)
    return {image: row.dropna().tolist() for image, row in table.iterrows()}


def write_hdf(folder):
    """Write the circle at (50, 60) of radius 10 as each version of DeepLabCut does, for our reader."""
    ring = {"pupil_top": (50, 50), "pupil_right": (60, 60), "pupil_bottom": (50, 70), "pupil_left": (40, 60)}
    single = pd.MultiIndex.from_product([["zoë"], list(ring), ["x", "y"]], names=["scorer", "bodyparts", "coords"])
    several = pd.MultiIndex.from_product([["zoë"], ["mouse1", "mouse2"], list(ring), ["x", "y"]])
    values = [float(value) for point in ring.values() for value in point]
    in_parts, whole = pd.MultiIndex.from_tuples([("labeled-data", "few", "a.png")]), ["labeled-data\\few\\a.png"]
    tables = {
        "fixed": pd.DataFrame([values], in_parts, single),
        "fixed-objects": pd.DataFrame([[*map(np.float64, values[:4]), *values[4:]]], whole, single, dtype=object),
        "fixed-animals": pd.DataFrame([[np.nan] * 8 + values], in_parts, several),
        "table": pd.DataFrame([values], whole, single).astype({single[1]: "float32", single[2]: int}),
        "table-animals": pd.DataFrame([values + [np.nan] * 8], whole, several),
    }
    folder.mkdir()
    for name, table in tables.items():
        table.to_hdf(folder / f"CollectedData_{name}.h5", key="df_with_missing", format=name.partition("-")[0])


def encoded():
    """Return a mask as pycocotools and Label Studio pack it, for our readers."""
    mask = np.zeros((240, 320), np.uint8)
    mask[20:90, 40:50] = mask[80:90, 40:200] = 1
    return {"coco": masks.encode(np.asfortranarray(mask))["counts"].decode(), "brush": mask2rle(mask * 255)}


if __name__ == "__main__":
    root = Path(sys.argv[1])
    with contextlib.redirect_stdout(sys.stderr):
        found = {"coco": coco(root / "coco"), "label-studio": label_studio(root / "label-studio"), "encoded": encoded()}
        found |= {"cvat": through_datumaro(root / "cvat", "cvat"), "deeplabcut": deeplabcut(root / "deeplabcut")}
        found |= {"yolo-box": through_datumaro(root / "yolo-box", "yolo")}
        write_hdf(root / "hdf")
    print(json.dumps(found))
