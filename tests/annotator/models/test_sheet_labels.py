"""Labels from sheets must not outweigh the others in a training."""

import pytest

from annotator.db.tables import Model
from annotator.label import Label, LabelledFrame, Source
from annotator.models.sheet_labels import with_sheets_sampled
from ml.pupil import Eye, Pupil, State
from tests.lab import queue, save_of, send


def labelled(ids, source):
    labels = {Eye.ONLY: Label(Pupil(State.CLOSED), source)}
    return [LabelledFrame(n, "stack.tif", n, "digest", 64, 48, None, None, {}, labels) for n in ids]


@pytest.mark.parametrize(
    ("others", "unlabelled", "kept"), [(0, 0, 4000), (100, 0, 4000), (100, 300, 1000), (100, 9000, 300), (0, 1, 300)]
)
def test_the_sample_of_the_sheets_grows_as_the_other_frames_are_labelled(others, unlabelled, kept):
    frames = labelled(range(4000), Source.BULK) + labelled(range(4000, 4000 + others), Source.ACCEPTED)
    ids = [frame.id for frame in with_sheets_sampled(frames, unlabelled)]
    assert ids == sorted(ids) and ids[kept:] == list(range(4000, 4000 + others))
    assert len(ids) == kept + others
    assert 0.4 < sum(n < 2000 for n in ids) / kept < 0.6
    assert set(ids) >= {frame.id for frame in with_sheets_sampled(frames, unlabelled + 100)}


@pytest.mark.slow
def test_a_training_learns_every_other_label_and_a_sample_of_the_sheets(lab, eyes, monkeypatch):
    monkeypatch.setattr("annotator.cli.models._MOST_STEPS", 4)
    monkeypatch.setattr("annotator.models.sheet_labels._FEWEST", 2)
    lab.add(eyes, "--frames-only")
    client = lab.client()
    cards = queue(client, 30)
    send(client, *(save_of(card, bulk=number < 20) for number, card in enumerate(cards)))
    lab.run("train", "--dataset", "set")
    assert lab.records(Model)[-1].label_count == 10 + 20 // 4  # 10 of the 40 other frames are labelled.
