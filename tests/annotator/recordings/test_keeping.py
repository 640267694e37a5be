"""A recording in exports, snapshots, erasures, backups and undone imports: nothing of it is lost, and nothing leaks."""

import shutil
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from sqlalchemy import update

from annotator.db.tables import Frame, Job, Recording, TrackPart, now
from annotator.jobs.queue import cancel
from annotator.labelling.listing import list_frames
from annotator.media.images import read_grey
from annotator.media.recordings import sample_indices
from annotator.media.video import video_frames
from annotator.worker.scheduler import Scheduler
from annotator.workspace import Workspace
from tests.copies import Copy
from tests.erasing import files_with
from tests.lab import SPOT, edit, read_rows, relabel, run, shorten
from tests.videos import drifting, track_recordings, write_video

COUNT = 60
FRAMES = np.random.default_rng(0).integers(1, 256, (COUNT, 96, 96), np.uint8)
UNLISTED = sorted(set(range(COUNT)) - set(sample_indices(COUNT)))
CLOSED = {"state": "closed"}


def write_clip(path, frames=FRAMES):
    return write_video(path, list(frames), codec="ffv1", layout="gray")


@pytest.fixture
def clip(tmp_path):
    return write_clip(tmp_path / "eye.mkv")


@pytest.fixture
def other(blank, tmp_path):
    shutil.copytree(blank, tmp_path / "other")
    with closing(Copy(Workspace(tmp_path / "other", sqlite=True), tmp_path)) as copy:
        yield copy


def add(lab, clip, *options, **more):
    return lab.add(clip, "--kind", "eye", "--subject", "ann", *options, **more)


def opened(lab, index, recording=0):
    """List a frame, as opening it does, and return its id."""
    return list_frames(lab.workspace, lab.records(Recording)[recording], [index])[0].id


def shown_in(path):
    """Return the frames of the clip that a video has, each at its own index."""
    with path.open("rb") as file:
        return [each.index for each in video_frames(file) if np.array_equal(each.pixels(), FRAMES[each.index])]


def indices(folder):
    return [int(row["frame"]) for row in read_rows(folder / "labels.csv")]


def stored(lab):
    return {path.name for path in lab.workspace.frames.root.glob("??/*")}


@pytest.mark.parametrize("clock", ["own", "fps", "stamps", "far off"])
def test_a_whole_recording_is_exported_as_it_came_and_comes_back_the_same(lab, clip, clock):
    np.save("stamps.npy", stamps := 500 + np.arange(COUNT) ** 1.1 / 30)
    Path("fast.csv").write_text("\n".join(["ms", *map(str, range(COUNT))]))
    options = {"fps": ["--fps", 7], "stamps": ["--timestamps", "stamps.npy"], "far off": ["--timestamps", "fast.csv"]}
    add(lab, clip, *options.get(clock, ()))
    relabel(client := lab.client(), opened(lab, UNLISTED[3]), SPOT)
    edit(client, "attribute", "gaze=up", frames=[2])
    edit(client, "subject", "bob", frames=[3])
    opened(lab, UNLISTED[0])
    out = lab.export()
    assert (indices(out), (out / "eye.mkv").read_bytes()) == (list(range(COUNT)), clip.read_bytes())
    assert len(list(out.glob("eye_timestamps.*"))) == (clock != "own")
    assert clock != "stamps" or np.array_equal(np.load(out / "eye_timestamps.npy"), stamps)
    lab.add(out, "--kind", "eye", dataset="again")
    assert (lab.export("again") / "labels.csv").read_bytes() == (out / "labels.csv").read_bytes()
    assert sum(frame.dataset_id == 2 for frame in lab.records(Frame)) == 25


def test_no_frame_escapes_a_selection_or_a_split(lab, clip):
    add(lab, clip)
    relabel(client := lab.client(), opened(lab, UNLISTED[3]), SPOT)
    edit(client, "subject", "bob", frames=[opened(lab, UNLISTED[5])])
    but_bob = [index for index in range(COUNT) if index != UNLISTED[5]]
    for options, expected in {
        ("--labelled-only",): [UNLISTED[3]],
        ("--subject", "bob"): [UNLISTED[5]],
        ("--subject", "ann"): but_bob,
    }.items():
        out = lab.export("set", *options)
        assert indices(out) == shown_in(out / "eye.mkv") == expected
    out = lab.export("set", "--split", "80/20")
    assert [shown_in(out / split / "eye.mkv") for split in ("train", "val")] == [but_bob, [UNLISTED[5]]]
    half = indices(lab.export("set", "--filter", "sample=50", "--no-images"))
    assert 0 < len(set(half) & set(UNLISTED[6:])) < len(UNLISTED[6:])
    edit(client, "leave out", frames=[opened(lab, UNLISTED[5])])
    assert shown_in(lab.export() / "eye.mkv") == but_bob
    stills = sorted(lab.export("set", "--format", "coco").rglob("eye.mkv.*.png"))
    assert np.array_equal([read_grey(path.read_bytes()) for path in stills], FRAMES[but_bob])
    edit(client, "leave out", frames=list(range(1, 25)))
    assert indices(lab.export()) == [UNLISTED[3]]


def test_predictions_come_from_the_track(lab):
    add(lab, write_clip(lab.scratch / "eye.mkv", drifting(30)))
    track_recordings(lab)
    lab.run("predict", lab.scratch / "eye.mkv", "--output", "trace.csv")
    out = lab.export("set", "--predictions", "--crops")
    x = [[float(row["x"]) for row in read_rows(path)] for path in (out / "labels.csv", Path("trace.csv"))]
    assert x[0] == pytest.approx(x[1], abs=0.01)
    assert len(list(out.glob("eye-crops/**/*.png"))) == 30


def test_copies_that_have_listed_different_frames_merge(any_lab, clip, other):
    lab = Copy(any_lab.workspace, any_lab.scratch)
    add(lab, clip)
    assert f"added {COUNT} frames" in other.take_in(lab)
    assert (other.export() / "eye.mkv").read_bytes() == clip.read_bytes()
    opened(other, UNLISTED[0])
    lab.pull(other)
    lab.snapshot()  # It lacks nothing.
    relabel(other.client(), opened(other, UNLISTED[1]), SPOT)
    relabel(client := lab.client(), opened(lab, UNLISTED[2]), CLOSED)
    edit(client, "subject", "anne", frames=[frame.id for frame in lab.records(Frame)])
    assert "added 0 frames and 1 revision" in lab.take_in(other)
    other.take_in(lab)
    assert lab.rows() == other.rows()
    assert [row["subject"] for row in lab.rows()] == ["anne"] * COUNT
    assert [int(row["frame"]) for row in lab.rows() if "state" in row] == UNLISTED[1:3]


def test_a_rate_that_is_no_number_is_refused(lab, clip):
    assert "'nan' is not a finite number" in lab.add(clip, "--fps", "nan", status=2)


def test_a_corrected_clock_reaches_another_copy_and_two_that_differ_are_named(lab, clip, other):
    lab = Copy(lab.workspace, lab.scratch)
    add(lab, clip)
    other.take_in(lab)
    assert "Its times are set to 100 frames a second" in add(lab, clip, "--fps", "100")
    assert "Given the snapshot's clock: 1 recording" in other.take_in(lab)
    assert other.records(Recording)[0].seconds == (COUNT - 1) / 100
    add(other, clip, "--fps", "50")
    assert "eye.mkv has other times there" in other.take_in(lab)
    assert other.records(Recording)[0].seconds == (COUNT - 1) / 50


@pytest.mark.parametrize("options", [(), ("--range", f"{UNLISTED[0]}-{UNLISTED[0]}")], ids=["whole", "one frame"])
def test_another_video_under_the_same_path_is_not_restored(lab, clip, other, options):
    lab = Copy(lab.workspace, lab.scratch)
    add(lab, clip)
    add(other, write_clip(clip, FRAMES[::-1]), *options)
    other.snapshot()
    lab.snapshot()
    shutil.move(other.root / "snapshots", lab.scratch / "theirs")
    other.pull(lab)
    shutil.rmtree(lab.root / "snapshots")
    shutil.move(lab.scratch / "theirs", lab.root / "snapshots")
    for copy in (lab, other):
        before = stored(copy)
        assert "another video at 'eye.mkv'" in copy.run("restore", "--dataset", "set", status=1)
        assert "that the database lacks" in copy.snapshot(status=1)
        assert stored(copy) == before


def test_a_recording_goes_with_any_erased_frame_and_no_copy_brings_it_back(any_lab, clip, other):
    lab = Copy(any_lab.workspace, any_lab.scratch)
    add(lab, clip)
    track_recordings(lab)
    other.take_in(lab)
    edit(lab.client(), "subject", "bob", frames=[opened(lab, UNLISTED[0])])
    assert f"{COUNT - 25} unlisted frames" in lab.run("erase", "bob", "--dataset", "set", "--yes")
    assert (lab.records(Recording), lab.records(TrackPart), len(stored(lab))) == ([], [], 24)
    assert files_with(lab.root, clip.read_bytes()) == []
    assert "So is the rest of 1 recording" in lab.take_in(other)
    assert shown_in(lab.export() / "eye.mkv") == sample_indices(COUNT)
    assert "Another copy has erased frames of eye.mkv" in other.take_in(lab)

    edit(theirs := other.client(), "subject", "old name", frames=[opened(other, UNLISTED[1])])
    relabel(theirs, opened(other, UNLISTED[1]), SPOT)
    add(lab, clip)
    add(lab, clip, dataset="second")
    assert f"stay for {COUNT} frames of second" in lab.run("erase", "ann", "--dataset", "set", "--yes")
    assert "added 0 frames and 0 revisions" in lab.take_in(other)
    lab.run("delete-dataset", "second", "--yes")
    assert stored(lab) == set()


@pytest.mark.slow
@pytest.mark.sqlite
def test_a_version_holds_the_recording_until_it_is_purged(lab, clip):
    add(lab, clip)
    opened(lab, UNLISTED[0])
    shorten(lab.root, 2)
    lab.run("version", "v1")
    assert f"{COUNT} frames" in (lab.root / "results/set.md").read_text()
    old = lab.export("set", "--version", "v1")
    assert (read_rows(old / "labels.csv"), (old / "eye.mkv").read_bytes()) == (lab.rows(), clip.read_bytes())
    relabel(client := lab.client(), frame := opened(lab, UNLISTED[1]), SPOT)
    edit(client, "subject", "bob", frames=[frame])
    said = lab.run("changes", "v1", "--dataset", "set", "--output", "changes.html")
    assert "0 frames added, 0 removed, and 1 with another subject" in said
    assert "version v1" in lab.run("erase", "bob", "--dataset", "set", "--yes")
    kept = sorted([*sample_indices(COUNT), UNLISTED[0]])
    assert shown_in(lab.export("set", "--version", "v1") / "eye.mkv") == kept
    lab.run("restore", "--version", "v1")
    assert lab.records(Recording) == []
    lab.run("purge", "--dataset", "set", "--yes")
    run("dvc", "checkout", "--force")
    assert files_with(lab.root, clip.read_bytes()) == []
    assert shown_in(lab.export("set", "--version", "v1") / "eye.mkv") == kept


def test_a_backup_keeps_a_recording_that_the_workspace_has_lost(lab, clip):
    add(lab, clip)
    backup = lab.scratch / "backup"
    assert "24 images, 1 recording" in lab.run("backup", backup)
    file = lab.workspace.frames.path(lab.records(Recording)[0].digest)
    file.write_bytes(clip.read_bytes()[::-1])
    assert f"set: eye.mkv: the recording's file {file} is damaged" in lab.run("check", status=1)
    assert "missing or damaged" in lab.run("export", lab.scratch / "out", "--dataset", "set", status=1)
    assert "no snapshot is taken" in lab.run("stage", "snapshot", "set", status=1)
    assert "1 recording: set: eye.mkv" in lab.run("backup", backup, status=1)
    lab.run("backup", backup, "--bring-back")
    assert file.read_bytes() == clip.read_bytes()


def test_undoing_an_import_removes_its_recording_but_no_work(any_lab, clip):
    lab = any_lab
    add(lab, clip)
    relabel(lab.client(), opened(lab, UNLISTED[0]), SPOT)
    opened(lab, UNLISTED[1])
    Path("late.csv").write_text(f"image,frame,state\neye.mkv,{UNLISTED[2]},closed\n")
    lab.add("late.csv")
    assert "Undo 2 first" in lab.run("undo-import", 1, "--dataset", "set", "--yes", status=1)
    lab.run("undo-import", "--dataset", "set", "--yes")
    last = opened(lab, UNLISTED[3])
    lab.run("backup", lab.scratch / "backup")
    assert f"removed, with their labels: {COUNT - 1}." in lab.run("undo-import", "--dataset", "set", "--yes")
    assert (indices(lab.export()), len(stored(lab))) == ([UNLISTED[0]], 1)
    lab.run("backup", lab.scratch / "backup")
    add(lab, clip)
    assert indices(lab.export()) == list(range(COUNT))
    assert lab.records(Frame)[1].id > last


def test_undoing_an_import_leaves_out_a_recording_that_a_snapshot_has(lab, clip):
    for number in range(2):
        add(lab, clip)
        opened(lab, UNLISTED[number])
        assert len(lab.rows()) == COUNT
        lab.run("stage", "snapshot", "set")
        assert f"imported again: {COUNT}." in lab.run("undo-import", "--dataset", "set", "--yes")
        assert lab.rows() == []
    add(lab, clip)
    Path("about.csv").write_text("image,light\neye.mkv,dim\n")
    lab.add("about.csv")
    opened(lab, UNLISTED[2])
    lab.run("undo-import", "--dataset", "set", "--yes")
    assert not any("light" in row for row in lab.rows())
    relabel(lab.client(), 1, SPOT)
    assert "some of it is in use" in lab.run("undo-import", "--dataset", "set", "--yes")
    assert len(lab.rows()) == COUNT


def test_frames_of_one_video_are_no_duplicates_but_those_of_its_copy_are(lab):
    add(lab, clip := write_clip(lab.scratch / "eye.mkv", drifting(8)))
    lab.run("duplicates", "--dataset", "set", "--output", "one.csv")
    add(lab, clip, "--prefix", "copy")
    lab.run("duplicates", "--dataset", "set", "--output", "two.csv")
    assert read_rows(Path("one.csv")) == []
    pairs = [(int(row["group"]), int(row["frame"])) for row in read_rows(Path("two.csv"))]
    assert pairs == [(index + 1, index) for index in range(8) for _ in range(2)]


def test_stepping_through_a_recording_sets_off_no_job_at_each_step(lab, clip):
    def planned():
        known = len(lab.records(Job))
        for _ in range(3):
            Scheduler(lab.workspace).plan()
            for job in lab.records(Job):
                cancel(lab.workspace, job.id)
        return [job.kind for job in lab.records(Job)[known:] if job.kind != "track"]

    add(lab, clip)
    assert planned() == ["propose", "survey"]
    opened(lab, UNLISTED[0])
    assert planned() == []
    with lab.workspace.database.writing() as session:
        session.execute(update(Job).values(finished_at=now() - timedelta(hours=1)))
    assert planned() == ["propose", "survey"]
    add(lab, clip, "--prefix", "more")
    assert planned() == ["propose", "survey"]
