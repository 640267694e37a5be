import io
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from annotator.db.tables import Frame
from annotator.media.images import read_grey
from tests.lab import read_rows, relabel
from tests.videos import blinking, counting, track_recordings, write_video

TIMES = [0, 0.04, 0.05, 0.3, 0.34, 0.38, 0.9, 0.94, 0.98, 1.5]


@pytest.fixture
def clip(tmp_path):
    return write_video(tmp_path / "clip.mp4", counting(10), TIMES)


def shown(lab):
    """Return which frame of `counting` each stored one shows."""
    return [round((lab.workspace.frames.grey(f.digest, f.index).mean() - 20) / 10) for f in lab.records(Frame)]


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "avi"])
def test_frame_n_is_the_nth_with_its_time_also_after_an_export(lab, suffix):
    times = None if suffix == "avi" else TIMES
    lab.add(write_video(lab.scratch / f"clip.{suffix}", counting(10), times), "--range", "1-", "--every", "3")
    assert shown(lab) == [1, 4, 7]
    expected = [(str(n), str(TIMES[n] if times else n / 25)) for n in (1, 4, 7)]
    assert [(row["frame"], row["time"]) for row in lab.rows()] == expected
    relabel(lab.client(), 2, {"state": "closed"})
    lab.add(out := lab.export(), dataset="again")
    assert (lab.export("again") / "labels.csv").read_bytes() == (out / "labels.csv").read_bytes()
    digests = [frame.digest for frame in lab.records(Frame)]
    assert digests[:3] == digests[3:]
    assert "Added 0 frames and 0 labels" in lab.add(out)


def test_more_frames_can_follow_but_another_video_cannot(lab, clip):
    lab.add(clip, "--range", "0-2")
    assert "Added 7 frames" in lab.add(clip)
    write_video(clip, counting(14)[2:])
    assert "already has another image" in lab.add(clip, "--range", "11-11", status=1)


def test_a_range_is_refused_for_plain_images(lab, few):
    assert "are for videos" in lab.add(few, "--range", "1-", status=1)


def test_sixteen_bits_are_kept(lab):
    frames = [np.arange(48 * 64, dtype=np.uint16).reshape(48, 64) * step for step in (1, 21)]
    lab.add(write_video(lab.scratch / "deep.mkv", frames, codec="ffv1", layout="gray16le"))
    lab.add(lab.export(), dataset="again")
    for frame in lab.records(Frame):
        assert np.array_equal(lab.workspace.frames.grey(frame.digest, frame.index), frames[frame.index])


def test_two_regions_become_two_recordings(lab):
    pixels = np.hstack([np.full((48, 32), grey, np.uint8) for grey in (40, 120)])
    clip = write_video(lab.scratch / "both.mp4", [pixels])
    assert "outside the frame of 64 x 48" in lab.add(clip, "--region", "40,0,30,40", status=1)
    lab.add(clip, "--region", "0,0,30,40", "--region", "34,0,30,40")
    assert [(f.path, f.width) for f in lab.records(Frame)] == [("0_0_30x40/both.mp4", 30), ("34_0_30x40/both.mp4", 30)]
    assert shown(lab) == [2, 10]


def test_the_most_different_frames_are_not_neighbours(lab):
    lab.add(write_video(lab.scratch / "eye.mp4", blinking("oooooooocooo")), "--most-different", "2")
    assert 8 in [frame.index for frame in lab.records(Frame)]


def test_tracks_move_between_keyframes_until_they_are_outside(lab, clip):
    def key(frame, x, outside=0):
        return f'<ellipse frame="{frame}" keyframe="1" outside="{outside}" cx="{x}" cy="9" rx="3" ry="4"/>'

    track = f'<track id="0" label="Pupil">{key(1, 10.5)}{key(4, 40.5)}{key(5, 40.5, 1)}{key(8, 20.5)}</track>'
    (labels := lab.scratch / "annotations.xml").write_text(f"<annotations><meta/>{track}</annotations>")
    lab.add(clip, labels)
    assert {row["frame"]: float(row["x"]) for row in lab.rows() if "x" in row} == {
        "1": 10,
        "2": 20,
        "3": 30,
        "4": 40,
        "8": 20,
    }


def test_stills_go_to_other_tools_and_their_labels_come_back_to_the_video(lab, clip):
    lab.add(clip, "--subject", "ann")
    out = lab.export("set", "--format", "yolo")
    assert round(read_grey((out / "unlabelled/images/clip.mp4.000003.png").read_bytes()).mean(), -1) == 50
    (out / "unlabelled/images/clip.mp4.000003.txt").write_text("0 0.5 0.5 0.1 0.1")
    assert "Added 0 frames and 1 label" in lab.add(out)
    assert [row["frame"] for row in lab.rows() if "x" in row] == ["3"]


def test_a_row_without_a_frame_describes_the_whole_video(lab, clip):
    (lab.scratch / "about.csv").write_text("image,subject,light\nclip.mp4,007,dim")
    lab.add(lab.scratch / "about.csv")
    assert [(row["subject"], row["light"]) for row in lab.rows()] == [("007", "dim")] * 10


@pytest.mark.parametrize(
    "content",
    [lambda clip: clip[: len(clip) // 2], lambda _: b"ffconcat version 1.0\nfile real.mp4\n"],
    ids=["truncated", "playlist"],
)
def test_a_damaged_video_is_named(lab, clip, content):
    shutil.copy(clip, "real.mp4")
    Path("bad.mp4").write_bytes(content(clip.read_bytes()))
    assert "bad.mp4: it is corrupt or truncated" in lab.add("bad.mp4", status=1)


def test_predict_writes_a_trace_and_the_page_shows_the_same_blinks(lab):
    clip = write_video(lab.scratch / "eye.mp4", blinking("ooccooocoo"))
    lab.run("predict", clip, "--output", "trace.csv", "--mm-per-pixel", "0.1")
    rows = read_rows(Path("trace.csv"))
    assert "".join(row["blink"] for row in rows) == "0011000100"
    assert (rows[0]["frame"], rows[5]["time"]) == ("0", "0.2")
    size = 2 * (float(rows[0]["rx"]) * float(rows[0]["ry"])) ** 0.5
    measured = [float(rows[0][name]) for name in ("diameter", "diameter_mm", "area_mm2")]
    assert measured == pytest.approx([size, size / 10, np.pi * size**2 / 400], abs=1e-3)
    lab.add(clip)
    track_recordings(lab)
    client = lab.client()
    assert client.get("/api/datasets/set/trace?path=eye.mp4").json["blink"] == [row["blink"] == "1" for row in rows]
    assert "Attributes" not in lab.add("trace.csv")


@pytest.mark.parametrize("name", ["huge.avi", "huge.mov"])
def test_a_video_over_the_limit_of_pixels_is_refused(lab, name):
    Image.new("L", (9000, 8000)).save(picture := io.BytesIO(), "JPEG", quality=1)
    with av.open(path := lab.scratch / name, "w") as container:
        stream = container.add_stream("mjpeg", 25, width=9000, height=8000, pix_fmt="yuvj420p")
        packet = av.Packet(picture.getvalue())
        packet.stream, packet.pts, packet.dts = stream, 0, 0
        container.mux(packet)
    assert "9000 x 8000 pixels, and the limit is 64,000,000" in lab.add(path, status=1)
