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
    return {image: row.dropna().tolist() for image, row in table.iterrows()}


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
    print(json.dumps(found))
