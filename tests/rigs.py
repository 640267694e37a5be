"""Frames with two eyes side by side, so that a test can tell which of them a model was made to look at."""

from functools import cache

import numpy as np
from PIL import Image

from annotator.labelling.schemas import pupil_json
from ml.synthetic.eyes import clear_eye
from tests.lab import API

SIDE = 160  # of each half
HALVES = ("0,0,160,160", "160,0,160,160")


@cache
def _eye():
    eyes = (clear_eye(seed, SIDE, SIDE) for seed in range(99))
    return next(eye for eye in eyes if eye.pupil.ellipse and eye.pupil.ellipse.diameter > 20)


def two_eyes(number=0):
    """Return a frame whose halves are the same eye. Each number has a pixel of its own."""
    frame = np.hstack([_eye().image, _eye().image])
    frame[0, number] = 255 - frame[0, number]
    return frame


def pupil_in(half):
    return pupil_json(_eye().pupil.moved(half * SIDE, 0).rounded())


def half_of(x, y):
    """Return which half's pupil is there, 0 or 1. Fail if neither is."""
    [half] = [half for half in (0, 1) if np.hypot(*np.subtract(pupil_in(half)["centre"], (float(x), float(y)))) < 3]
    return half


def write_stills(folder, subjects):
    """Write frames of each named subject, or of none for "", into one folder with a table."""
    folder.mkdir(parents=True)
    for number in range(len(subjects)):
        Image.fromarray(two_eyes(number)).save(folder / f"{number}.png")
    rows = (f"{number}.png,{subject}" for number, subject in enumerate(subjects))
    (folder / "labels.csv").write_text("\n".join(["image,subject", *rows]))
    return folder


def card(client, frame):
    return client.get(f"{API}/frames/{frame}").json


def proposed_halves(client, frames, eye="only"):
    return [half_of(*card(client, frame)["proposal"]["eyes"][eye]["pupil"]["centre"]) for frame in frames]


def set_regions(client, *regions, status=200, api=API, **scope):
    numbers = [list(map(int, region.split(","))) for region in regions]
    answer = client.post(f"{api}/regions", json={"regions": numbers, **scope})
    assert answer.status_code == status, answer.text
    return answer.json.get("message") or answer.json["error"]
