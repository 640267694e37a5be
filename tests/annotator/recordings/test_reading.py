"""What recorders write: containers, damage and clocks."""

import random
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from annotator.db.tables import Frame
from annotator.media.video import Video
from tests.lab import read_rows
from tests.videos import blinking, counting, drifting, write_video

RECORDERS = {
    "a.mp4": {"g": "6"},
    "open.mp4": {"g": "6", "x264-params": "open-gop=1"},
    "a.avi": {"g": "6"},
    "a.mkv": {"g": "6"},
    "a.h264": {"g": "6"},
    "a.mts": {"g": "6"},
    "a.mjpeg": {"codec": "mjpeg", "layout": "yuvj420p"},
    "a.mj2": {"codec": "jpeg2000", "layout": "gray", "container": "mov"},
    "a.wmv": {"codec": "wmv2"},
    "a.mpg": {"codec": "mpeg2video", "bf": "2"},
    "a.webm": {"codec": "libvpx", "g": "6"},
}


def number_of(pixels):
    return round((pixels.mean() - 20) / 10)


def damage(path, frame):
    with av.open(path) as container:
        packet = [each for each in container.demux(video=0) if each.size][frame]
    content = path.read_bytes()
    path.write_bytes(content.replace(bytes(packet), bytes(packet.size)))
    return content.index(bytes(packet)) + packet.size // 2


@pytest.mark.parametrize("name", RECORDERS)
def test_any_frame_is_found_in_any_order(tmp_path, name):
    path = write_video(tmp_path / name, [*counting(23), *counting(23)], **RECORDERS[name])
    with path.open("rb") as file, Video(file) as video:
        in_order = video.greys(range(len(video)))
        with av.open(path) as container:
            played = [frame.to_ndarray(format="rgb24").mean() for frame in container.decode(video=0)]
        assert [grey.mean() for grey in in_order] == pytest.approx(played, abs=2)
        assert video.index.times == pytest.approx(np.arange(46) / 25)
        for index in random.Random(1).choices(range(46), k=30):
            assert np.array_equal(video.read(index).grey(), in_order[index])


@pytest.mark.parametrize("name", ["a.mp4", "a.h264", "a.mkv"])
def test_a_seek_does_not_begin_at_a_partial_keyframe(tmp_path, name):
    path = write_video(tmp_path / name, drifting(40), **{"x264-params": "intra-refresh=1:keyint=8"})
    with path.open("rb") as file, Video(file) as video:
        in_order = video.greys(range(40))
        assert np.array_equal(video.greys(reversed(range(40)))[::-1], in_order)


def test_a_b_frame_that_is_flagged_as_a_keyframe_is_none(tmp_path):
    source = write_video(tmp_path / "a.mkv", drifting(40), codec="mpeg4", bf="2", g="9", sc_threshold="1000000000")
    with av.open(source) as original, av.open(path := tmp_path / "flagged.mp4", "w") as copy:
        stream, keyframe_time = copy.add_stream_from_template(original.streams.video[0]), 0
        for number, packet in enumerate(each for each in original.demux() if each.size):
            keyframe_time = packet.pts if packet.is_keyframe else keyframe_time
            packet.is_keyframe |= packet.pts < keyframe_time
            packet.stream, packet.dts = stream, 40 * (number - 1)
            copy.mux(packet)
    with path.open("rb") as file, Video(file) as video:
        in_order = video.greys(range(40))
        assert np.array_equal(video.greys(reversed(range(40)))[::-1], in_order)


def test_an_unshown_frame_of_vp8_has_no_number(tmp_path):
    path = write_video(tmp_path / "a.webm", drifting(12), codec="libvpx")
    with path.open("rb") as file, Video(file) as video:
        others = video.greys([*range(4), *range(5, 12)])
    with av.open(path) as container:
        packet = bytes(list(container.demux())[4])
    path.write_bytes(path.read_bytes().replace(packet, bytes([packet[0] & ~0x10]) + packet[1:]))
    with path.open("rb") as file, Video(file) as video:
        assert np.array_equal(video.greys(range(len(video))), others)


def test_an_import_says_when_seeking_will_be_slow(lab):
    clip = write_video(lab.scratch / "eye.mp4", counting(1) * 2100, g="5000")
    assert "keyframes are up to 2,100 frames apart" in lab.add(clip, "--kind", "eye")


def test_the_frames_after_a_bad_one_keep_their_numbers(lab):
    clip = write_video(lab.scratch / "eye.avi", counting(12), codec="mjpeg", layout="yuvj420p")
    damage(clip, 4)
    assert "eye.avi: it is corrupt at frame 4. To import the rest" in lab.add(clip, status=1)
    assert "Added 11 frames" in (said := lab.add(clip, "--skip-bad"))
    assert "1 frame cannot be decoded (4)" in said
    stored = {frame.index: number_of(lab.workspace.frames.grey(frame.digest, 0)) for frame in lab.records(Frame)}
    assert stored == {index: index for index in range(12) if index != 4}
    assert "cannot be decoded (4)" in lab.run("predict", clip, "--output", "trace.csv")
    rows = read_rows(Path("trace.csv"))
    assert [(row["frame"], float(row["time"])) for row in rows] == [(str(n), n / 25) for n in range(12)]
    assert (rows[4]["valid"], rows[4].get("state")) == ("0", None)


def test_what_depends_on_a_bad_frame_is_not_believed(tmp_path):
    damage(clip := write_video(tmp_path / "eye.mp4", counting(18), g="6", bf="0", sc_threshold="0"), 8)
    with clip.open("rb") as file, Video(file) as video:
        assert [frame.index for frame in video.frames(range(18))] == [*range(8), *range(12, 18)]
        assert video.read(10) is None


def test_a_cut_file_gives_its_frames_up_to_the_last_good_one(lab):
    clip = write_video(lab.scratch / "eye.avi", counting(12), codec="mjpeg", layout="yuvj420p")
    whole = clip.read_bytes()
    clip.write_bytes(whole[: damage(clip, 9)])
    assert "truncated after frame 8" in lab.add(clip, status=1)
    assert "Added 9 frames" in lab.add(clip, "--skip-bad")


def test_a_pupil_core_folder_comes_with_its_clock_and_without_the_scene(lab):
    (folder := lab.scratch / "000").mkdir()
    stamps = 5000.25 + np.array([0, 0.005, 0.011, 0.5])
    for name in ("eye0", "world"):
        write_video(folder / f"{name}.mp4", counting(4))
        np.save(folder / f"{name}_timestamps.npy", stamps)
    (folder / "info.player.json").write_text("{}")
    assert "scene camera" in lab.add(folder, "--kind", "eye")
    assert [(f.path, f.time) for f in lab.records(Frame)] == [("eye0.mp4", t) for t in (0, 0.005, 0.011, 0.5)]
    lab.run("predict", folder, "--output", "trace.csv")
    assert [float(row["timestamp"]) for row in read_rows(Path("trace.csv"))] == stamps.tolist()


@pytest.mark.parametrize(
    "text",
    [
        "# timecode format v2\n100\n110\n130\n",
        "Camera 1\nframe;Time\n0;7,5\n1;7,51\n2;7,53\n\n",
        "id,timestamp [ns]\na,1000000000\nb,1010000000\nc,1030000000\n",
        "frame,t,gain\n-,ms,dB\n0,100,NaN\n1,110,3\n2,130,3\n",
    ],
)
def test_a_clock_is_read_as_recorders_save_it_also_for_a_known_recording(lab, text):
    clip = write_video(lab.scratch / "eye.h264", counting(3))
    assert "It has no clock" in lab.add(clip, "--kind", "eye")
    Path("clock.txt").write_text(text)
    lab.add(clip, "--timestamps", "clock.txt")
    assert [frame.time for frame in lab.records(Frame)] == [0, 0.01, 0.03]
    assert "Nothing is wrong" in lab.run("check")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\n2\n", "it has 2 timestamps, and the recording has 3 frames"),
        ("time\n1.0\n1.2\n1.1\n", "line 4, frame 2: the time runs backwards, from 1.2 to 1.1"),
        ("1,5\n1,6\n1,7\n", "line 1: it could be two columns or a decimal comma"),
        ("1\nx\n3\n", "line 2: 'x' is not a number"),
        ("frame,time\n0,n/a\n1,0.1\n2,0.2\n", "line 2: 'n/a' is not a number. Every frame needs its time"),
    ],
)
def test_a_clock_that_does_not_fit_is_refused(lab, text, message):
    Path("clock.csv").write_text(text)
    clip = write_video(lab.scratch / "eye.mp4", counting(3))
    assert f"clock.csv: {message}" in lab.add(clip, "--timestamps", "clock.csv", status=1)
    assert not list(lab.workspace.frames.root.glob("*/*"))


def test_a_trace_has_every_digit_of_a_clock_in_nanoseconds_and_says_when_its_times_are_guessed(lab):
    lab.add(clip := write_video(lab.scratch / "eye.h264", counting(3)), "--kind", "eye")
    assert "guessed" in (lab.export("set", "--format", "trace") / "README.txt").read_text()
    stamps = [str(1_700_000_000_123_456_789 + 5_000_001 * frame) for frame in range(3)]
    Path("clock.csv").write_text("\n".join(["timestamp [ns]", *stamps]))
    lab.add(clip, "--timestamps", "clock.csv")
    out = lab.export("set", "--format", "trace")
    assert "guessed" not in (out / "README.txt").read_text()
    assert [row["timestamp"] for row in read_rows(out / "eye.h264.csv")] == stamps


def test_a_gap_in_numbered_images_is_refused_with_a_frame_rate_and_not_with_their_times(lab):
    (folder := lab.scratch / "run").mkdir()
    for number, pixels in zip((0, 1, 2, 4, 5), counting(5), strict=True):
        Image.fromarray(pixels).save(folder / f"f{number}.png")
    assert "f2.png: the next number is missing" in lab.add(folder, "--fps", "10", status=1)
    assert "f2.png: the next" in lab.run("predict", folder, "--fps", "10", "--output", "trace.csv", status=1)
    Path("clock.txt").write_text("0\n0.1\n0.2\n0.4\n0.5\n")
    assert "Added 5 frames" in lab.add(folder, "--timestamps", "clock.txt", "--kind", "eye")


def test_wide_pixels_are_named_and_counted_in_millimetres(lab):
    clip = write_video(lab.scratch / "eye.mp4", blinking("oo"), **{"x264-params": "sar=4/3"})
    assert "1.33 times as wide" in lab.run("predict", clip, "--output", "trace.csv", "--mm-per-pixel", "0.1")
    row = read_rows(Path("trace.csv"))[0]
    assert float(row["area_mm2"]) == pytest.approx(float(row["area"]) * 0.01 * 4 / 3, abs=1e-3)


@pytest.mark.parametrize(("name", "path"), [("f{}.png", "run.mov"), ("f{}.jpg", "run.mjpeg"), ("a.tif", "a.tif.mov")])
def test_a_stack_or_numbered_images_become_a_recording_with_a_clock(lab, name, path):
    (folder := lab.scratch / "run").mkdir()
    first, *rest = images = list(map(Image.fromarray, counting(12)))
    for number, image in enumerate(images if "{}" in name else ()):
        image.save(folder / name.format(number))
    if "{}" not in name:
        first.save(folder / name, save_all=True, append_images=rest)
    lab.add(folder, "--fps", 50, "--kind", "eye")
    found = [(f.path, f.time, number_of(lab.workspace.frames.grey(f.digest, 0))) for f in lab.records(Frame)]
    assert found == [(path, number / 50, number) for number in range(12)]
    assert "Added 0 frames" in lab.add(folder, "--fps", 50)
