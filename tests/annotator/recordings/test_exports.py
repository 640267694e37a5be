"""The formats that hold whole videos: trace, nwb and overlay."""

import io
import shutil
import zipfile
from pathlib import Path

import av
import numpy as np
import pytest
from pynwb import NWBHDF5IO, validate

from annotator.db.tables import Frame, Revision
from annotator.errors import UserError
from annotator.exporting.destinations import export_folder
from annotator.exporting.selection import Selection
from annotator.exporting.traces.painting import Painter, ShownEye
from benchmarks.services import wait_for
from ml.pupil import Ellipse, Eye, Pupil, State
from tests.lab import edit, finished_job, read_rows
from tests.rigs import HALVES, half_of, set_regions, two_eyes
from tests.videos import blinking, counting, drifting, track_recordings, write_video

COUNT, BLINK, LABELLED = 60, range(30, 35), 9
CONTOUR = "20.0 20.0 40.5 20.0 40.5 41.25 20.0 41.25"
STAMPS = 5000 + np.arange(COUNT) * 0.04 + (np.arange(COUNT) > 20) * 0.013
BLANK = {"image", "frame", "source", "time", "timestamp", "valid"}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A folder with a blink in day/eye.mkv, its clock, and one label that is far from the pupil."""
    folder = tmp_path_factory.mktemp("recorded")
    (folder / "day").mkdir()
    frames = drifting(COUNT)
    frames[BLINK.start : BLINK.stop] = blinking("c" * len(BLINK))
    write_video(folder / "day/eye.mkv", frames, codec="ffv1", layout="gray")
    np.save(folder / "day/eye_timestamps.npy", STAMPS)
    rows = ["day/eye.mkv,,ann,,,,,=100%", f"day/eye.mkv,{LABELLED},ann,open,{CONTOUR},drawn,rita,=100%"]
    (folder / "labels.csv").write_text("\n".join(["image,frame,subject,state,contour,source,labeller,light", *rows]))
    return folder


def trace(lab, *options, path="day/eye.mkv"):
    return read_rows(lab.export("set", "--format", "trace", *options) / f"{path}.csv")


def overlay(lab, *options, path="day/eye.mkv"):
    """Return the frames' times and pixels."""
    with av.open(lab.export("set", "--format", "overlay", *options) / f"{path}.overlay.mp4") as video:
        codec = video.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
        return zip(*((each.time, each.to_ndarray(format="rgb24").astype(int)) for each in video.decode()), strict=True)


def ids_of(lab, *indices):
    return [frame.id for frame in lab.records(Frame) if frame.index in indices]


def test_a_trace_is_that_of_predict_with_the_labels_in_it(lab, recorded):
    lab.add(recorded)
    lab.run("predict", recorded / "day/eye.mkv", "--output", "predicted.csv", "--mm-per-pixel", 0.1)
    folder = lab.export("set", "--format", "trace", "--mm-per-pixel", 0.1)
    rows, predicted = read_rows(folder / "day/eye.mkv.csv"), read_rows(Path("predicted.csv"))
    assert [(row["image"], row["frame"], row["subject"], row["light"]) for row in rows] == [
        ("eye.mkv", str(index), "ann", "'=100%") for index in range(COUNT)
    ]
    label = rows[LABELLED]
    assert [label[name] for name in ("contour", "source", "labeller", "valid")] == [CONTOUR, "drawn", "rita", "1"]
    assert float(label["area_mm2"]) == pytest.approx(20.5 * 21.25 / 100, abs=0.001)
    assert "confidence" not in label
    for row, other in zip(rows[BLINK.start :], predicted[BLINK.start :], strict=True):
        assert row.keys() - {"subject", "light"} == other.keys() - {"contour"}
        assert all(row[name] == other[name] for name in ("source", "state", "time", "timestamp", "blink", "valid"))
        for name in row.keys() & {"x", "y", "diameter", "diameter_filled", "diameter_mm"}:
            assert float(row[name]) == pytest.approx(float(other[name]), rel=0.02)
    [blink] = read_rows(folder / "day/eye.mkv.blinks.csv")
    assert {name: float(cell) for name, cell in blink.items()} == pytest.approx(
        {"onset": 1.213, "duration": 0.2, "onset_frame": 30, "duration_frames": 5, "onset_timestamp": STAMPS[30]}
    )
    about = " ".join((folder / "README.txt").read_text().split())
    assert "day/eye.mkv has 60 frames, 1 label, 59 proposals and 1 blink" in about
    assert all(name in about for name in label.keys() - {"light"})


@pytest.mark.parametrize("dataset", ["set", "another"])
def test_importing_a_trace_makes_no_label_of_a_proposal(lab, recorded, dataset):
    lab.add(recorded)
    edit(lab.client(), "leave out", frames=ids_of(lab, 5))
    folder = lab.export("set", "--format", "trace")
    if dataset == "another":
        shutil.copy(recorded / "day/eye.mkv", folder / "day")
    lab.add(folder, dataset=dataset)
    assert len(lab.records(Revision)) == (1 if dataset == "set" else 2)
    assert {frame.index for frame in lab.records(Frame) if frame.source} == {LABELLED}
    assert {name for frame in lab.records(Frame) for name in frame.attributes} == {"light"}


def test_what_is_left_out_or_of_another_subject_keeps_its_place_and_shows_nothing(lab, recorded):
    lab.add(recorded)
    lab.add(write_video(lab.scratch / "other.mp4", counting(3)))
    edit(client := lab.client(), "leave out", frames=ids_of(lab, LABELLED))
    edit(client, "subject", "bob", frames=ids_of(lab, 48))
    assert [row["frame"] for row in trace(lab) if row.keys() == BLANK] == [str(LABELLED)]
    hidden = [LABELLED, *range(47, 51)]  # Of the frames around bob's, 46 and 51 are the next that are known as ann's.
    assert [int(row["frame"]) for row in trace(lab, "--subject", "ann") if row.keys() == BLANK] == hidden
    assert [row["frame"] for row in trace(lab, "--subject", "bob") if row.keys() != BLANK] == ["48"]
    _, pictures = overlay(lab, "--subject", "ann")
    assert [index for index, picture in enumerate(pictures) if picture[30:-30].max() < 10] == hidden
    folder = lab.export("set", "--format", "nwb", "--subject", "ann")
    assert sorted(path.name for path in folder.rglob("*.*")) == ["README.txt", "eye.mkv.nwb"]
    with NWBHDF5IO(folder / "day/eye.mkv.nwb") as file:
        session = file.read()
        assert "bob" not in session.notes
        filled = session.processing["behavior"]["PupilTracking"]["pupil_diameter_filled"].data[:]
    assert np.flatnonzero(np.isnan(filled)).tolist() == hidden


@pytest.mark.parametrize(("scale", "unit", "factor"), [((), "pixels", 1), (("--mm-per-pixel", 0.1), "meters", 1e-4)])
def test_pynwb_reads_the_trace_back(lab, recorded, scale, unit, factor):
    lab.add(recorded)
    rows, path = trace(lab), lab.export("set", "--format", "nwb", *scale) / "day/eye.mkv.nwb"
    assert validate(path=str(path)) == []

    def column(name, times=1):
        return pytest.approx([float(row.get(name, "nan")) * times for row in rows], rel=1e-4, nan_ok=True)

    with NWBHDF5IO(path) as file:
        module = (session := file.read()).processing["behavior"]
        diameter, area = (module["PupilTracking"][name] for name in ("pupil_diameter", "pupil_area"))
        position = module["EyeTracking"]["pupil_position"]
        assert (diameter.unit, area.unit, position.unit) == (unit, f"square {unit}", unit)
        assert diameter.get_data_in_units() == column("diameter", factor)
        assert area.get_data_in_units() == column("area", factor**2)
        assert position.get_data_in_units()[:, 0] == column("x", factor)
        assert diameter.timestamps[:] == column("time")
        assert module["valid"].data[:] == column("valid")
        assert np.flatnonzero(module["labelled"].data[:]).tolist() == [LABELLED]
        assert (module["recorder_timestamp"].data[:] == STAMPS).all()
        assert session.intervals["blinks"].to_dataframe().to_numpy().tolist() == [[1.213, 1.413, 30, 5]]
        assert (session.subject.subject_id, session.subject.species) == ("ann", None)


def test_an_overlay_has_each_shape_on_its_own_frame_at_its_own_time(lab, recorded):
    lab.add(recorded)
    rows, (times, pictures) = trace(lab), overlay(lab)
    assert times == pytest.approx(STAMPS - STAMPS[0], abs=1e-4)
    assert pictures[0].shape == (480, 640, 3)
    for row, picture in zip(rows, pictures, strict=True):
        red, green, blue = picture[20:-20].transpose(2, 0, 1)
        own, other = (green - red, red - green) if row["source"] == "drawn" else (red - blue, green - red)
        assert other.max() < 25
        ys, xs = np.nonzero(own > 25)
        if "x" in row:
            middle = (xs.min() + xs.max() + 1) / 4 - 0.5, (ys.min() + ys.max() + 41) / 4 - 0.5
            assert middle == pytest.approx((float(row["x"]), float(row["y"])), abs=1)
        else:
            assert not len(xs)


@pytest.mark.parametrize("side", [90, 400])
def test_a_shape_is_drawn_between_pixels_and_a_proposal_is_dashed(side):
    def drawn(x, is_label):
        shown = ShownEye(Eye.ONLY, Pupil(State.OPEN, ellipse=Ellipse(x, 45, 22, 20, 0)), is_label, True)
        picture = Painter(side, side).paint(np.zeros((side, side), np.uint8), "", [shown], False)
        return picture[:-20].max(axis=2).sum(axis=0)

    for x in (40, 40.25, 40.6):
        ink = drawn(x, True)
        assert (np.average(np.arange(len(ink)), weights=ink) + 0.5) * side / len(ink) - 0.5 == pytest.approx(x, abs=0.1)
    assert 0.4 < drawn(40, False).sum() / drawn(40, True).sum() < 0.8


def test_two_eyes_each_have_their_rows_series_and_shapes(lab):
    lab.add(write_video(lab.scratch / "both.mp4", [two_eyes(number) for number in range(30)]), "--kind", "eye")
    set_regions(lab.client(), *HALVES)
    rows = trace(lab, path="both.mp4")
    assert [(row["eye"], half_of(row["x"], row["y"])) for row in rows] == [("left", 1), ("right", 0)] * 30
    path = lab.export("set", "--format", "nwb") / "both.mp4.nwb"
    assert validate(path=str(path)) == []
    with NWBHDF5IO(path) as file:
        places = (session := file.read()).processing["behavior"]["EyeTracking"]
        assert [half_of(*places[f"{eye}_pupil_position"].data[7]) for eye in ("left", "right")] == [1, 0]
        assert (len(session.intervals["blinks"]), session.subject) == (0, None)
    picture = list(overlay(lab, path="both.mp4"))[1][7][20:-40]
    assert all((half[..., 0] - half[..., 2]).max() > 50 for half in np.hsplit(picture, 2))


def test_a_video_that_was_taken_frame_by_frame_has_those_frames(lab, recorded):
    lab.add(recorded / "day/eye.mkv", "--range", "24-40", "--every", 2, "--kind", "eye")
    indices = [frame.index for frame in lab.records(Frame)]
    rows = trace(lab, path="eye.mkv")
    assert [(int(row["frame"]), row["state"]) for row in rows] == [
        (index, "closed" if index in BLINK else "open") for index in indices
    ]
    assert next(overlay(lab, path="eye.mkv")) == pytest.approx(STAMPS[indices] - STAMPS[24], abs=1e-4)


@pytest.mark.slow
def test_an_erasure_meanwhile_stops_it_and_leaves_nothing(lab, recorded):
    lab.add(recorded)
    erasures = []

    def erase(task, done):
        if task == "Exporting":
            erasures.append(lab.start("erase", "ann", "--dataset", "set", "--yes"))
            wait_for(lambda: not lab.records(Frame))

    with pytest.raises(UserError, match="erased from set meanwhile"):
        export_folder(lab.workspace, Selection(dataset="set", format="trace"), lab.scratch / "out/put", erase)
    assert not list((lab.scratch / "out").iterdir())
    assert [erasure.wait() for erasure in erasures] == [0]


def test_what_cannot_apply_is_refused(lab, few):
    lab.add(few)
    refusals = {
        "--format nwb": "set has no videos, and the format nwb holds nothing else. Import a video",
        "--format trace --version v1": "a version holds none",
        "--format trace --split 80/20": "holds whole videos, and cannot take --split",
        "--format nwb --labelled-only": "cannot take --labelled-only",
        "--format overlay --filter size=20..": "cannot take the filter size",
        "--format overlay --mm-per-pixel 1": "--mm-per-pixel is for trace and nwb",
        "--mm-per-pixel 1": "The format table is in pixels",
        "--format traces": "masks, trace, nwb, overlay",
    }
    for options, message in refusals.items():
        assert message in lab.run("export", "out", "--dataset", "set", *options.split(), status=1)
    assert not Path("out").exists()
    assert "Export traces" not in lab.client().get("/export").text


@pytest.mark.slow
def test_the_page_exports_traces_by_a_job(lab, recorded):
    lab.add(recorded)
    lab.start("worker", "--queue", "other")
    client = lab.client()
    assert "Export traces" in client.get("/export").text
    assert "exported by a job" in client.get("/export.zip?dataset=set&format=overlay").text
    answer = finished_job(client, "/export", result=True, dataset="set", format="trace", mm_per_pixel="0.1")
    with answer, zipfile.ZipFile(io.BytesIO(answer.data)) as archive:
        header, *rows = archive.read("set/day/eye.mkv.csv").splitlines()
    assert (len(rows), b"diameter_mm" in header) == (COUNT, True)


@pytest.mark.parametrize("options", [("--format", "trace"), ("--predictions", "--no-images")], ids=["trace", "table"])
def test_proposals_that_come_back_with_an_export_list_no_frame_and_a_moved_one_is_kept(lab, options):
    lab.add(write_video(lab.scratch / "eye.mp4", drifting(60)), "--kind", "eye", "--subject", "ann")
    track_recordings(lab)
    table = min(lab.export("set", *options).glob("*.csv"), key=lambda path: "blinks" in path.name)
    lab.add(table)
    assert [frame.has_imported_predictions for frame in lab.records(Frame)] == [False] * 24
    table.write_text(table.read_text().replace(f",{read_rows(table)[1]['x']},", ",5,", 1))
    lab.add(table)
    assert [frame.index for frame in lab.records(Frame) if frame.has_imported_predictions] == [1]
