"""The trace that `predict` writes for a video."""

import cv2
import numpy as np
import pytest

from tests.lab import read_rows
from tests.videos import bare_eye, blinking, write_video


def trace(lab, frames, *options):
    lab.run("predict", write_video(lab.scratch / "eye.mp4", frames), "--output", "trace.csv", *options)
    return read_rows(lab.root / "trace.csv")


def zoomed(frame, zoom):
    height, width = frame.shape
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), 0, zoom)
    return cv2.warpAffine(frame, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)


def test_the_diameter_follows_the_pupil_at_once(lab):
    zooms = 1.05 + 0.012 * np.array([0, 1, 2, 0, 0, 3, 1, 0, 2, 4, 4, 1])
    frame = bare_eye()
    diameters = np.array([float(row["diameter"]) for row in trace(lab, [zoomed(frame, zoom) for zoom in zooms])])
    assert diameters / diameters.mean() == pytest.approx(zooms / zooms.mean(), abs=0.005)


def test_a_leap_and_a_blink_have_no_diameter_but_a_filled_one(lab):
    frames = [*[bare_eye()] * 8, *blinking("ccc"), *[bare_eye()] * 5]
    frames[4] = zoomed(frames[4], 1.3)
    rows = trace(lab, frames)
    assert "".join(row["valid"] for row in rows) == "1111011100011111"
    assert "".join(row["blink"] for row in rows) == "0000000011100000"
    assert all((row["valid"] == "1") == bool(row.get("diameter")) == bool(row.get("area")) for row in rows)
    assert [float(row["diameter_filled"]) for row in rows] == pytest.approx([float(rows[0]["diameter"])] * 16, rel=0.01)


def test_each_of_two_eyes_has_its_own_validity(lab):
    frames = [np.hstack(pair) for pair in zip(blinking("oooooooo"), blinking("oooocooo"), strict=True)]
    height, width = frames[0].shape[0], frames[0].shape[1] // 2
    rows = trace(lab, frames, "--region", f"0,0,{width},{height}", "--region", f"{width},0,{width},{height}")
    by_eye = {eye: "".join(row["valid"] for row in rows if row["eye"] == eye) for eye in ("left", "right")}
    assert by_eye == {"left": "11110111", "right": "11111111"}
