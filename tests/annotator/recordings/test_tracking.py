"""A recording that is kept whole: its track, its listed frames, and what a label mends."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from annotator.db.tables import Frame, TrackPart
from annotator.models.architectures import load_starter
from ml.portable import open_tracker
from ml.pupil import Eye, Kind
from tests.lab import API, queue, read_rows, save_of, send
from tests.videos import blinking, drift, drifting, track_recordings, with_disc, write_video

COUNT = 70


@pytest.fixture(scope="module")
def frames():
    return drifting(COUNT)


@pytest.fixture(scope="module")
def clip(frames, tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("clip") / "eye.mkv", frames, codec="ffv1", layout="gray")


def trace(client, path="eye.mkv"):
    return client.get(f"{API}/trace?path={path}").json


def test_the_track_is_the_same_on_any_cores_in_the_app_and_from_python(lab, clip, frames):
    for threads in (1, 2):
        lab.run("predict", clip, "--output", f"{threads}.csv", "--threads", threads)
    assert Path("1.csv").read_bytes() == Path("2.csv").read_bytes()
    x = np.array([float(row["x"]) for row in read_rows(Path("1.csv"))])
    assert x - x[0] == pytest.approx(drift(np.arange(COUNT)), abs=0.15)
    tracker = open_tracker(load_starter("fast", Kind.EYE))
    assert [tracker(frame)[Eye.ONLY].pupil.centre.x for frame in frames] == pytest.approx(x, abs=0.05)
    lab.add(clip, "--kind", "eye")
    assert track_recordings(lab) == [(COUNT, [])]
    client = lab.client()
    assert trace(client)["x"] == pytest.approx(x, abs=0.006)
    for card in queue(client, 30):
        assert card["proposal"]["eyes"]["only"]["pupil"]["centre"][0] == x[card["index"]]
    assert track_recordings(lab) == [(0, [])]


def test_a_cut_is_followed_at_once(lab, frames):
    moved = [np.roll(frame, 40, axis=1) for frame in frames[5:10]]
    lab.run("predict", write_video(lab.scratch / "cut.mp4", frames[:5] + moved), "--output", "trace.csv")
    x = np.array([float(row["x"]) for row in read_rows(Path("trace.csv"))])
    assert x - x[0] == pytest.approx(drift(np.arange(10)) + np.repeat([0, 40], 5), abs=0.3)


def test_numbered_images_are_a_recording_once_they_have_a_clock(lab):
    (folder := lab.scratch / "stills").mkdir()
    for number, frame in enumerate(blinking("oocoo"), 8):
        Image.fromarray(frame).save(folder / f"f{number}.png")
    lab.run("predict", folder, "--output", "trace.csv", "--fps", 10)
    rows = [(row["image"], row["time"], row["blink"]) for row in read_rows(Path("trace.csv"))]
    assert rows == [(f"f{8 + n}.png", str(n / 10), str(int(n == 2))) for n in range(5)]


def test_a_sample_is_listed_and_the_queue_comes_to_every_frame(lab, clip, frames):
    assert f"Added {COUNT} frames" in lab.add(clip, "--kind", "eye", "--subject", "ann")
    assert len(lab.records(Frame)) == 24
    assert "Added 0 frames" in lab.add(clip)
    client = lab.client()
    while cards := queue(client, 40):
        send(client, *map(save_of, cards))
    assert (client.get(API).json["frames"], client.get(API).json["labelled"]) == (COUNT, COUNT)
    for frame in lab.records(Frame):
        assert (frame.subject.name, frame.time) == ("ann", frame.index / 25)
        assert np.array_equal(lab.workspace.frames.grey(frame.digest, 0), frames[frame.index])


def test_labels_that_come_later_and_a_step_list_their_frames(lab, clip):
    lab.add(clip, "--kind", "eye")
    Path("late.csv").write_text("image,frame,state\neye.mkv,4,closed\neye.mkv,5,\n")
    assert "Added 0 frames and 1 label" in lab.add("late.csv")
    assert [frame.index for frame in lab.records(Frame)[24:]] == [4]
    assert lab.client().get(f"{API}/frames/25/neighbour?way=next").json["index"] == 5
    Path("late.csv").write_text(f"image,frame,state\neye.mkv,{COUNT},closed\n")
    assert "lacks that frame" in lab.add("late.csv", status=1)


def test_one_correction_mends_the_stretch_both_ways_until_it_is_undone(lab, frames):
    discs = [with_disc(frame, 30 + number / 2, 200, 12) for number, frame in enumerate(frames[:40])]
    lab.add(write_video(lab.scratch / "eye.mkv", discs, codec="ffv1", layout="gray"), "--kind", "eye")
    track_recordings(lab)
    before, middle = trace(client := lab.client()), lab.records(Frame)[12]
    card = client.get(f"{API}/frames/{middle.id}").json
    x = 30 + middle.index / 2
    drawn = {
        "state": "open",
        "centre": [x + 1, 200],
        "ellipse": {"cx": x + 1, "cy": 200, "rx": 11, "ry": 12, "angle": 0},
    }
    send(client, save := save_of(card, {"only": drawn}))
    others = np.arange(40) != middle.index
    assert np.array(trace(client)["x"])[others] == pytest.approx((30 + np.arange(40) / 2)[others], abs=0.3)
    first = client.get(f"{API}/frames/1").json["proposal"]["eyes"]["only"]["pupil"]
    assert first["centre"] == pytest.approx([30, 200], abs=0.3)
    send(client, {"id": "u" * 16, "frame": middle.id, "undoes": save["id"]})
    assert trace(client) == before
    assert client.get(f"{API}/frames/1").json["proposal"]["eyes"]["only"]["pupil"]["centre"][1] < 180
    assert len(lab.records(TrackPart)) == 1
