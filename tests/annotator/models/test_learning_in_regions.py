"""Training, the pipeline and scores see a frame in its regions."""

import json

import numpy as np
import pytest
from PIL import Image

from annotator.db.tables import Model
from annotator.labelling.schemas import pupil_json
from ml.synthetic.eyes import clear_eye
from tests.lab import read_rows, save_of, send, shorten
from tests.rigs import HALVES, SIDE, card, set_regions, write_stills


@pytest.mark.slow
def test_two_close_ups_in_a_frame_are_learned_and_scored_each_in_its_region(lab, monkeypatch):
    folder, labels = write_stills(lab.scratch / "stills", [*"abcde"] * 4), []
    for number in range(20):
        right, left = (clear_eye(2 * number + half, SIDE, SIDE) for half in (0, 1))
        Image.fromarray(np.hstack([right.image, left.image])).save(folder / f"{number}.png")
        labels.append({"right": pupil_json(right.pupil), "left": pupil_json(left.pupil.moved(SIDE, 0))})
    lab.add(folder, "--kind", "eye")
    client = lab.client()
    set_regions(client, *HALVES)
    send(client, *(save_of(card(client, number), eyes) for number, eyes in enumerate(labels, 1)))
    assert json.loads(lab.run("score", "--dataset", "set", "--json"))["overall"]["values"]["good"] > 50
    shorten(lab.root, 2)
    for stage in ("snapshot set", "folds set", "train set fast", "evaluate set fast", "report set"):
        lab.run("stage", *stage.split())
    assert [row["eye"] for row in read_rows(lab.root / "results/set/fast/predictions.csv")] == ["left", "right"] * 20
    assert json.loads((lab.root / "results/set/fast/metrics.json").read_text())["good"] > 50
    monkeypatch.setattr("annotator.cli.models._MOST_STEPS", 3)
    lab.run("train", "--dataset", "set")
    comparison = lab.records(Model)[-1].comparison
    assert comparison["incumbent_correct"] > 0.5 * comparison["labels"]
