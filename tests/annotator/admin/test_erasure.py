"""Erasing a subject or a dataset."""

import json
import shutil
import unicodedata
from pathlib import Path

import pytest
from click.testing import CliRunner
from sqlalchemy import text, update

from annotator.cli import main
from annotator.db.tables import Frame, Job, JobStatus, Model, ModelStatus, Revision
from benchmarks.services import wait_for
from ml.inference.model_folder import ModelFolder
from tests.erasing import add_stack, files_with, killed_ever_later, pages_under
from tests.lab import API, edit, finished_job, relabel, send, undo


def add_secret_person(lab, few):
    (few / "c.png").rename(few / "secret-name.png")
    (few / "labels.csv").write_text(
        "image,subject,state\na.png,stays,open\nb.png,stays\nsecret-name.png,secret-person,open"
    )
    lab.add(few)


def test_an_erasure_takes_one_subject_and_leaves_other_changes_to_be_undone(any_lab, few):
    add_secret_person(lab := any_lab, few)
    client = lab.client()
    unrelated, related = edit(client, "leave out", frames=[2]), edit(client, "attribute", "age=7", frames=[3])
    assert "Erased 1 frame" in lab.run("erase", "secret-person", "--dataset", "set", "--yes")
    undo(client, unrelated)
    assert client.post(f"{API}/edits/{related}/undo").status_code == 404
    assert ([row["image"] for row in lab.rows()], len(lab.records(Revision))) == (["a.png", "b.png"], 1)


def test_an_erasure_takes_the_subject_out_of_jobs_and_changes_nothing_else_in_them(lab, few):
    (few / "labels.csv").write_text("image,subject\na.png,1\nb.png,2\nc.png,2-1")
    lab.add(few)
    untouched = [
        ("import", {"paths": ["11.zip", "2-1/x.png", "1.png"], "upload": "1"}, "Added 1 frame and 1,001 labels."),
        ("export", {"selection": {"subjects": ["2-1"], "version": "1", "frames": "1"}}, "set-1.zip is ready."),
        ("export", {"selection": {"subjects": ["1"]}, "dataset": "other"}, "No frame has the subject '1'."),
        ("edit", {"request": {"action": "attribute", "value": "day=1", "filter": "size=1.."}}, "Changed 1 frame."),
        ("changes", {"old": "1", "new": None}, "1 label moved in data.png."),
    ]
    changed = [
        # As release 0.3.0 stored it, with the options beside the other arguments.
        ("import", {"paths": ["@.zip", "b.png"], "subject": "@"}, "Skipped @/x.png and #. Added 1 frame."),
        ("export", {"selection": {"subjects": ["@", "2"]}}, "No frame passes the filters (subject @)."),
        ("edit", {"request": {"action": "subject", "value": "@"}}, "Changed 1 frame."),
    ]

    def filled(job, name, path):
        kind, arguments, message = json.loads(json.dumps(job).replace("@", name).replace("#", path))
        return kind, {"dataset": "set"} | arguments, message

    with lab.workspace.database.writing() as session:
        for kind, arguments, message in (filled(job, "1", "a.png") for job in untouched + changed):
            session.add(Job(kind=kind, status=JobStatus.DONE, arguments=arguments, message=message))
    lab.run("erase", "1", "--dataset", "set", "--yes")
    expected = [filled(job, "…", "…") for job in untouched + changed]
    assert [(job.kind, job.arguments, job.message) for job in lab.records(Job)] == expected


def test_an_erasure_stops_a_training_that_has_read_the_labels_and_leaves_no_list_of_the_frames(lab, few):
    add_secret_person(lab, few)
    with lab.workspace.database.writing() as session:
        session.add(Job(kind="train", dataset_id=1, status=JobStatus.RUNNING, arguments={"revision": 2}))
        session.add(Model(dataset_id=1, architecture="fast", folder="old", status=ModelStatus.REJECTED))
    (folder := ModelFolder(lab.workspace.models / "old")).path.mkdir(parents=True)
    folder.write_training_ids([1, 3])
    lab.run("erase", "secret-person", "--dataset", "set", "--yes")
    assert (lab.records(Job)[-1].status, folder.training_ids()) == (JobStatus.CANCELLED, {1})


def test_the_pages_of_an_erased_subject_leave_a_shared_file_and_the_others_keep_their_labels(any_lab):
    add_stack(lab := any_lab)
    lab.run("stage", "snapshot", "set")
    assert pages_under(lab.root) == {0, 1, 2, 3}
    lab.run("erase", "s2", "--dataset", "set", "--yes")
    assert pages_under(lab.root) == pages_under(lab.export()) == {1, 3}
    assert [(row["frame"], float(row["x"])) for row in lab.rows()] == [("1", 11), ("3", 13)]
    assert "Nothing is wrong" in lab.run("check")


@pytest.mark.slow
def test_in_the_browser_the_name_is_found_however_it_is_typed_and_is_then_nowhere(lab, few):
    name = "secret-zoë"
    (few / "c.png").rename(few / "secret-name.png")
    shutil.copy(few / "secret-name.png", few / "copy.png")
    rows = ["image,subject,state", "a.png,ann,open", "b.png,bob", "copy.png,bob", f"secret-name.png,{name},open"]
    (few / "labels.csv").write_text("\n".join(rows), "utf-8")
    lab.add(few)
    owner, typed = lab.client(), unicodedata.normalize("NFD", name)
    assert send(owner, {"id": "a-comment", "frame": 4, "flag": "secret-comment"})[0]["status"] == "saved"
    lab.run("stage", "snapshot", "set")
    lab.start("worker", "--queue", "other")
    theirs, others = (
        owner.post("/export", data={"dataset": "set", "subjects": each}).location for each in (name, "ann")
    )
    wait_for(lambda: all(is_done(owner, page) for page in (theirs, others)))
    (lab.workspace.frames.root / "incoming").mkdir()
    (lab.workspace.frames.root / "incoming/left").write_text("secret-image of a killed import")
    (lab.workspace.uploads / "killed").mkdir(parents=True)
    with lab.workspace.database.writing() as session:
        session.execute(text("ANALYZE"))

    assert "nothing is erased" in owner.post("/datasets/set/erase", data={"subject": name, "confirmation": "y"}).text
    assert lab.client("rita", "reviewer").post("/datasets/set/erase", data={"subject": name}).status_code == 403
    page = finished_job(owner, "/datasets/set/erase", subject=typed, confirmation=name).text
    assert "Erased 1 frame" in page
    assert "look like them: copy.png (bob)" in page
    assert str(lab.workspace.uploads / "killed") in page
    assert files_with(lab.root, b"secret-") == []
    with owner.get(f"{theirs}/result") as gone, owner.get(f"{others}/result") as kept:
        assert (gone.status_code, kept.status_code) == (404, 200)


def is_done(client, page):
    return client.get(f"/api{page}").json["status"] == "done"


@pytest.mark.parametrize("any_lab", ["postgresql"], indirect=True)
def test_postgresql_keeps_a_name_in_no_statistic_and_no_table_even_one_that_is_left_empty(any_lab, few):
    lab = any_lab
    (few / "labels.csv").write_text("image,subject\na.png,secret-zoë\nb.png,secret-bob\nc.png,secret-cy", "utf-8")
    lab.add(few)
    with lab.workspace.database.writing() as session:
        session.execute(text("ANALYZE"))
        folder = "SELECT current_setting('data_directory') || '/base/' || oid FROM pg_database"
        files = Path(session.scalar(text(f"{folder} WHERE datname = current_database()")))

    def is_kept(name):
        with lab.workspace.database.writing() as session:
            session.execute(text("CHECKPOINT"))
            is_quoted = name in str(session.execute(text("SELECT pg_stats::text FROM pg_stats")).all())
        return is_quoted or bool(files_with(files, name.encode()))

    lab.run("erase", unicodedata.normalize("NFD", "secret-zoë"), "--dataset", "set", "--yes")
    assert (is_kept("secret-zo"), is_kept("secret-bob")) == (False, True)
    assert f"{files.parents[1]}/pg_wal" in lab.run("delete-dataset", "set", "--yes")
    assert not is_kept("secret-")


@pytest.mark.slow
@pytest.mark.parametrize("command", [("erase", "secret-person", "--dataset", "set"), ("delete-dataset", "set")])
def test_a_kill_leaves_all_or_an_erasure_that_check_names_and_a_rerun_finishes(lab, few, command):
    add_secret_person(lab, few)
    lab.run("stage", "snapshot", "set")
    secrets, findings = (b"secret-", lab.records(Frame)[2].digest.encode()), set()
    for _ in killed_ever_later(lab, *command, "--yes"):
        output = lab.invoke("check").output
        findings.add(is_unfinished := "unfinished" in output)
        assert is_unfinished or ("Nothing is wrong" in output and len(lab.records(Frame)) == 3)
    assert True in findings
    assert "Nothing is wrong" in lab.run("check")
    assert files_with(lab.root, *secrets, (few / "secret-name.png").read_bytes()) == []


def test_a_dataset_made_by_mistake_is_deleted_and_takes_nothing_of_another_along(any_lab, few, faces):
    lab = any_lab
    lab.add(few / "a.png", dataset="other")
    lab.add(few)
    client, backup = lab.client("ann", "owner"), lab.scratch / "backup"
    relabel(client, 2, {"state": "closed"})
    lab.run("stage", "snapshot", "set")
    lab.run("backup", backup)
    assert "nothing is erased" in CliRunner().invoke(main, ["delete-dataset", "set"], input="other\n").output
    assert len(lab.rows()) == 3
    assert f"in the backup {backup}, until" in lab.run("delete-dataset", "set", "--yes")
    assert [each["name"] for each in client.get("/api/datasets").json["datasets"]] == ["other"]
    assert (lab.root / "datasets.yaml").read_text().endswith('["other"]\n')
    assert list(lab.root.glob("snapshots/*")) == []
    assert "Nothing is wrong" in lab.run("check")
    assert "Backed up 1 image," in lab.run("backup", backup)
    assert "of kind face" in lab.add(faces, "--frames-only")
    assert client.get("/api/datasets/set").status_code == 404
    assert send(lab.client(), {"id": "on-its-way", "frame": 2, "flag": ""})[0]["status"] == "refused"


def test_an_erasure_names_the_frames_that_mention_the_subject_or_are_known_to_look_like_them(mixed):
    owner = mixed.client()
    edit(owner, "attribute", "note=same as ann maybe", frames=[2])
    edit(owner, "attribute", "note=planned", frames=[3])
    with mixed.workspace.database.writing() as session:
        session.execute(update(Frame).where(Frame.id != 2).values(duplicate_group=1))
    output = mixed.run("erase", "ann", "--dataset", "set", "--yes")
    assert "or a comment: b.png (007)." in output
    assert "look like them: c.png (no subject)." in output
