"""Real git and DVC, with a folder as the remote."""

import io
import re
import shutil
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import pytest

from annotator.db.tables import Flag, Frame, Revision
from annotator.versioning.snapshots.read import Snapshot
from annotator.versioning.tracked_files import secret_setting
from annotator.workspace import Workspace
from tests.lab import SPOT, Lab, edit, finished_job, read_rows, relabel, run, send, shorten


@pytest.fixture
def small(lab, few):
    """Three labelled frames: too few to train on, so that a run of the pipeline is short."""
    (few / "labels.csv").write_text("image,subject,state,x,y,gaze\na.png,s,open,47,56,up\nb.png,s,closed\nc.png,s")
    lab.add(few)
    return lab


def history(lab):
    kept = [column.key for column in Revision.__table__.columns if column.key not in ("id", "user_id")]
    return [[getattr(revision, name) for name in kept] for revision in lab.records(Revision)]


def descriptions(lab):
    return [(frame.subject.name, frame.attributes, frame.left_out) for frame in lab.records(Frame)]


@pytest.mark.slow
@pytest.mark.sqlite
def test_a_version_is_shared_restored_and_labelled_on(lab, eyes, tmp_path, monkeypatch):
    lab.add(eyes)
    client = lab.client()
    relabel(client, 1, SPOT)
    send(client, {"id": "a-flag-id", "frame": 2, "flag": "blurred"})
    shorten(lab.root, 2)
    run("git", "init", "--bare", tmp_path / "hub.git")
    run("dvc", "remote", "add", "--default", "store", tmp_path / "store")
    assert "Version v1 is made" in lab.run("version", "v1", "-m", "#1: the first")
    assert run("git", "status", "--porcelain") == ""
    assert re.match(r"v1 .* #1: the first\n    set; 60 frames, 60 labels; fast: good", lab.run("versions"))
    run("git", "push", "--follow-tags", tmp_path / "hub.git", "HEAD")
    run("dvc", "push")
    shared = [path.read_bytes() for path in (tmp_path / "store").rglob("*") if path.is_file()]
    assert not [each for each in shared if each.startswith(b"SQLite") or lab.workspace.secret.encode() in each]

    run("git", "clone", tmp_path / "hub.git", tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    assert "dvc pull" in lab.run("restore", status=1)
    run("dvc", "pull")
    assert re.findall(r"Running stage '(\w+)", run("dvc", "repro")) == ["snapshot"]
    assert "It proposes with fast, trained on 60 labels" in lab.run("restore")
    assert "added 0 frames and 0 revisions" in lab.run("restore")
    assert re.findall(r"Running stage '(\w+)", run("dvc", "repro")) == ["snapshot"]
    assert run("git", "status", "--porcelain") == ""
    clone = Lab(Workspace(Path()), tmp_path)
    assert history(clone) == history(lab)
    assert [flag.comment for flag in clone.records(Flag)] == ["blurred"]
    there = (clone.export() / "labels.csv").read_bytes()
    relabel(clone.client(), 3, SPOT)
    assert "1 moved" in clone.run("changes", "v1", "--dataset", "set")
    run("dvc", "repro", "snapshot")
    run("git", "commit", "--all", "-m", "One label more")
    clone.close()
    monkeypatch.chdir(lab.root)
    assert (lab.export() / "labels.csv").read_bytes() == there

    run("git", "pull", tmp_path / "clone")
    assert "is not here, and may hold others' labels. Run `dvc pull`" in lab.run("stage", "snapshot", "set", status=1)
    assert "dvc.lock names another snapshot" in lab.run("restore")
    run("dvc", "push", cwd=tmp_path / "clone")
    assert "0 frames and 1 revision that the database lacks" in lab.run("stage", "snapshot", "set", status=1)
    run("dvc", "pull")
    assert "1 revision" in lab.run("restore")
    assert "62 revisions" in lab.run("stage", "snapshot", "set")

    shutil.rmtree(tmp_path / "clone/.annotator")
    run("git", "checkout", "v1", "--", "dvc.lock", cwd=tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    assert "is not the one that dvc.lock names" in lab.run("stage", "snapshot", "set", status=1)


@pytest.mark.slow
def test_going_back_loses_no_label_and_any_version_can_be_exported_and_compared(small, faces):
    lab, client, first = small, small.client(), small.rows()
    assert "set, fast: no scores, since it has 2 labels of 1 subject" in lab.run("version", "v1")
    relabel(client, 1, SPOT)
    relabel(client, 2, {})
    relabel(client, 3, {"state": "hidden"})
    lab.add(next(faces.rglob("*.png")))
    run("dvc", "remote", "add", "--default", "store", lab.scratch / "store")
    assert "made before it had a remote: v1." in lab.run("version", "v2")
    relabel(client, 4, {"state": "closed"})
    now = lab.rows()

    output = lab.run("changes", "v1", "v2", "--dataset", "set", "--output", "changes.csv")
    assert "1 frame added, 0 removed" in output
    listed = [(row["image"], row["change"], row["distance"]) for row in read_rows(Path("changes.csv"))]
    assert listed == [("a.png", "moved", "5.0"), ("b.png", "removed", "0"), ("c.png", "added", "0")]
    assert lab.rows("set", "--version", "v1") == first
    assert "3 frames of eyes in close-up" in lab.run("card", "--dataset", "set", "--version", "v1")
    assert "has: v2, v1" in lab.run("card", "--dataset", "set", "--version", "v9", status=1)

    run("git", "tag", "start", "v1^")
    assert "is no version" in lab.run("card", "--dataset", "set", "--version", "start", status=1)
    assert "already" in lab.run("version", "start", status=1)

    branch = run("git", "branch", "--show-current").strip()
    assert "set: 4 frames" in run("dvc", "exp", "run", "snapshot")
    run("git", "checkout", "--force", "v2")
    run("dvc", "checkout")
    assert "Version v2 is checked out" in run("dvc", "exp", "run", "snapshot")
    run("git", "checkout", "v1")
    assert "its snapshots/set is not" in lab.run("stage", "snapshot", "set", status=1)
    run("dvc", "checkout")
    assert "Version v1 is checked out" in lab.run("stage", "snapshot", "set")
    assert f"`git switch {branch}`" in lab.run("version", "v3", status=1)
    lab.run("restore")
    run("dvc", "gc", "--workspace", "--force")
    run("git", "clean", "-dxf")
    assert lab.rows() == now
    assert "dvc pull" in lab.run("export", "out", "--dataset", "set", "--version", "v2", status=1)


@pytest.mark.sqlite
def test_a_pulled_snapshot_is_never_replaced_by_less_and_a_restore_displaces_no_label(
    small, few, tmp_path, monkeypatch
):
    lab, client = small, small.client()
    shutil.copytree(lab.root, colleague := tmp_path / "colleague")
    other = Lab(Workspace(colleague), tmp_path)
    relabel(client, 1, SPOT)
    monkeypatch.chdir(colleague)
    for frame in (1, 3):
        relabel(other.client("ann", "labeller"), frame, {"state": "hidden"})
    other.run("stage", "snapshot", "set")
    monkeypatch.chdir(lab.root)
    other.close()
    shutil.copytree(colleague / "snapshots", lab.root / "snapshots")

    assert "0 frames and 2 revisions that the database lacks" in lab.run("stage", "snapshot", "set", status=1)
    assert "flagged with the label from here: 1 frame" in lab.run("restore")
    assert [(row["state"], row.get("labeller")) for row in lab.rows()] == [
        ("open", "owner"),
        ("closed", None),
        ("hidden", "ann"),
    ]
    assert "5 revisions" in lab.run("stage", "snapshot", "set")

    lab.workspace.database.engine.dispose()
    shutil.rmtree(lab.workspace.home)
    assert "stays as it is" in lab.run("stage", "snapshot", "set")
    lab.add(few / "a.png")
    assert "2 frames and 5 revisions that the database lacks" in lab.run("stage", "snapshot", "set", status=1)


@pytest.mark.sqlite
def test_subjects_attributes_and_leaving_out_travel_both_ways_and_none_is_reverted(small, tmp_path, monkeypatch):
    def hand_over(giver, taker):
        monkeypatch.chdir(giver.root)
        giver.run("stage", "snapshot", "set")
        shutil.copytree(giver.root / "snapshots", taker.root / "snapshots", dirs_exist_ok=True)
        monkeypatch.chdir(taker.root)
        assert "leaving out of" in taker.run("stage", "snapshot", "set", status=1)
        return taker.run("restore")

    lab, ours = small, small.client()
    lab.run("stage", "snapshot", "set")
    shutil.copytree(lab.root / "snapshots", tmp_path / "first")
    shutil.copytree(lab.root, tmp_path / "colleague")
    other = Lab(Workspace(tmp_path / "colleague"), tmp_path)
    monkeypatch.chdir(other.root)
    theirs = other.client()
    monkeypatch.chdir(lab.root)
    edit(ours, "subject", "ours", frames=[1])
    edit(ours, "subject", "here", frames=[3])
    lab.run("stage", "snapshot", "set")
    edit(theirs, "attribute", "gaze=", frames=[1])
    edit(theirs, "leave out", frames=[2])
    edit(theirs, "subject", "there", frames=[3])
    assert re.search("leaving out: 2 frames.* left as here: 1 frame", hand_over(other, lab))
    assert descriptions(lab) == [("ours", {}, False), ("s", {}, True), ("here", {}, False)]
    edit(ours, "bring back", frames=[2], filter="left_out=1")
    hand_over(lab, other)
    shutil.copytree(tmp_path / "first", other.root / "snapshots", dirs_exist_ok=True)
    other.run("restore")
    assert descriptions(other) == descriptions(lab) == [("ours", {}, False), ("s", {}, False), ("here", {}, False)]
    other.close()


def test_a_snapshot_taken_while_people_label_is_of_one_moment(any_lab, faces):
    lab, done, saves = any_lab, threading.Event(), []
    lab.add(faces)
    client = lab.client()

    def label():
        while not done.is_set():
            eye = {"centre": [len(saves) % 100, 5]}
            detail = client.get("/api/datasets/set/frames/1").json
            save = {"id": f"save-{len(saves):06}", "frame": 1, "base": detail["version"]}
            saves.extend(send(client, save | {"eyes": {"left": eye, "right": eye}}))

    labeller, seen = threading.Thread(target=label), set()
    labeller.start()
    try:
        while len(seen) < 4 and labeller.is_alive():
            lab.run("stage", "snapshot", "set")
            with Snapshot(lab.root / "snapshots/set") as snapshot:
                left, right = snapshot.frames()[0].labels.values()
            assert left == right or left.source == "imported"
            seen.add(left)
    finally:
        done.set()
        labeller.join()
    assert len(seen) == 4
    assert {save["status"] for save in saves} == {"saved"}


@pytest.mark.slow
def test_the_buttons_run_as_jobs(small):
    lab, client, first = small, small.client(), small.rows()
    lab.start("worker")
    assert "cannot name a version" in client.post("/versions", data={"name": "--force"}).text
    assert "Version v1 is made" in finished_job(client, "/versions", name="v1", message="<b>bold</b>").text
    assert "&lt;b&gt;bold" in client.get("/versions").text
    assert "already" in client.post("/versions", data={"name": "V1"}).text
    assert "Data card: set" in client.get("/datasets/set/card?version=v1").text
    relabel(client, 1, SPOT)
    assert "5.00 px" in finished_job(client, "/datasets/set/changes", result=True, old="v1").text
    with finished_job(client, "/export", result=True, dataset="set", version="v1") as answer:
        zipfile.ZipFile(io.BytesIO(answer.data)).extractall(lab.scratch / "unpacked")
    assert read_rows(lab.scratch / "unpacked/set/labels.csv") == first


def test_a_remotes_password_is_kept_out_of_git(small):
    run("dvc", "remote", "add", "store", "https://lab:hunter2@example.invalid/store")
    assert "holds a secret in `url`" in small.run("version", "v1", status=1)
    for line in ("url = https://TOKEN@host/x", "url = azure://box/x?sv=1&sig=abc", "password = trueblue7"):
        assert secret_setting(f"[remote]\n    {line}\n") == line.split()[0]
    assert not secret_setting("url = ssh://lab@host:22/store\nask_password = true\npassword =\nuser = lab")


@pytest.mark.sqlite
def test_a_damaged_snapshot_is_named_and_restores_nothing(small):
    small.run("stage", "snapshot", "set")
    small.workspace.database.engine.dispose()
    shutil.rmtree(small.workspace.home)
    (part := next(small.root.glob("snapshots/set/history/*"))).write_bytes(part.read_bytes()[:-20])
    assert f"{part.name} is damaged" in small.run("restore", status=1)
    assert "no dataset named" in small.run("export", "out", "--dataset", "set", status=1)


@pytest.mark.slow
@pytest.mark.sqlite
def test_a_snapshot_of_format_1_is_never_replaced_and_its_error_names_the_release_that_reads_it(small):
    advice, folder = "has snapshot format 1. Restore it with pupil-annotator 0.3", small.root / "snapshots/set"
    folder.mkdir(parents=True)
    (folder / "dataset.json").write_text('{"format": 1, "name": "set", "kind": "eye"}')
    (folder / "labels.csv").write_text("image,state\na.png,hidden\n")
    (small.root / "snapshots/set.notes.json").write_text("{}")
    run("dvc", "commit", "--force", "snapshot@set")
    run("git", "add", "--all")
    run("git", "commit", "-m", "As an early release left it")
    run("git", "tag", "early")

    assert advice in small.run("restore", status=1)
    assert advice in small.run("export", "out", "--dataset", "set", "--version", "early", status=1)
    assert advice in subprocess.run(["dvc", "repro"], capture_output=True, text=True).stderr
    assert sorted(path.name for path in folder.iterdir()) == ["dataset.json", "labels.csv"]
    shutil.rmtree(folder)  # as in a clone that has not pulled
    assert advice in small.run("stage", "snapshot", "set", status=1)


@pytest.mark.slow
@pytest.mark.sqlite
def test_dvc_is_asked_whether_the_snapshot_is_the_locked_one_only_after_a_file_has_changed(small, monkeypatch):
    run("dvc", "repro", "snapshot")
    small.workspace.database.engine.dispose()
    shutil.rmtree(small.workspace.home)
    assert "stays as it is" in small.run("stage", "snapshot", "set")
    with monkeypatch.context() as without_dvc:
        without_dvc.setitem(sys.modules, "dvc.repo", None)
        assert "stays as it is" in small.run("stage", "snapshot", "set")
    next(small.root.glob("snapshots/set/images/*")).write_bytes(b"rot")
    assert "is not the one that dvc.lock names" in small.run("stage", "snapshot", "set", status=1)
