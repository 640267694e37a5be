"""Erasing a subject or a dataset."""

import pytest
from click.testing import CliRunner

from annotator.cli import main
from annotator.db.tables import Frame, Job, JobStatus, Revision
from tests.lab import API, edit, relabel, run, send, undo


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


def test_an_erasure_blanks_the_past_jobs_of_its_own_dataset_and_no_others(lab, few):
    (few / "labels.csv").write_text("image,subject\na.png,1\nb.png,2")
    lab.add(few)
    blank = ({"dataset": "set"}, "From before an erasure.")
    jobs = [
        # As release 0.3.0 stored it, with the options beside the other arguments.
        ("import", JobStatus.DONE, {"dataset": "set", "paths": ["1/a.png"], "prefix": "1"}, "Added 1/a.png.", True),
        ("export", JobStatus.DONE, {"dataset": "set", "selection": {"subjects": ["1"]}}, "set.zip is ready.", True),
        ("erase", JobStatus.FAILED, {"dataset": "set"}, "set has no frames of a subject named '1'.", True),
        ("export", JobStatus.DONE, {"dataset": "other", "selection": {"subjects": ["set"]}}, "1 frame.", False),
        ("edit", JobStatus.QUEUED, {"dataset": "set", "undo": 1}, "", False),
        ("train", JobStatus.DONE, {"dataset": "set", "revision": 1}, "Trained on 1 label.", False),
    ]
    with lab.workspace.database.writing() as session:
        for kind, status, arguments, message, _ in jobs:
            session.add(Job(kind=kind, status=status, arguments=arguments, message=message))
    lab.run("erase", "1", "--dataset", "set", "--yes")
    expected = [blank if is_blanked else (arguments, message) for _, _, arguments, message, is_blanked in jobs]
    assert [(job.arguments, job.message) for job in lab.records(Job)] == expected


@pytest.mark.slow
def test_an_erased_subject_is_gone_for_good_and_no_restore_brings_them_back(lab, few):
    add_secret_person(lab, few)
    # States alone cannot teach this model, so nothing is trained.
    (lab.root / "params.yaml").write_text("models: [deeppupil]\nfolds: {count: 2}\ntrain: {steps: 2, seed: 0}\n")
    lab.run("version", "v1")
    digest = lab.records(Frame)[2].digest
    edit(lab.client(), "attribute", "note=secret-note", frames=[3])
    assert (
        "nothing is erased"
        in lab.client().post("/datasets/set/erase", data={"subject": "secret-person", "confirmation": "y"}).text
    )
    output = lab.run("erase", "secret-person", "--dataset", "set", "--yes")
    assert "Erased 1 frame" in output
    assert "git tag -d v1" in output
    lab.run("restore", "--version", "v1")
    assert ([row["image"] for row in lab.rows()], len(lab.records(Revision))) == (["a.png", "b.png"], 1)
    run("git", "tag", "-d", "v1")
    (lab.root / "results/set/dealt.json").unlink()
    lab.run("version", "v2")
    run("dvc", "gc", "--workspace", "--all-tags", "--force")
    files = [path for path in lab.root.rglob("*") if path.is_file()]
    assert [path for path in files if any(each in path.read_bytes() for each in (b"secret-", digest.encode()))] == []
    lab.add(few / "a.png", "--prefix", "new")
    assert lab.records(Frame)[-1].id > 3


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
    lab.run("delete-dataset", "set", "--yes")
    assert [each["name"] for each in client.get("/api/datasets").json["datasets"]] == ["other"]
    assert (lab.root / "datasets.yaml").read_text().endswith('["other"]\n')
    assert list(lab.root.glob("snapshots/*")) == []
    assert "Nothing is wrong" in lab.run("check")
    assert "Backed up 1 image," in lab.run("backup", backup)
    assert "of kind face" in lab.add(faces, "--frames-only")
    assert client.get("/api/datasets/set").status_code == 404
    assert send(lab.client(), {"id": "on-its-way", "frame": 2, "flag": ""})[0]["status"] == "refused"


def test_an_erasure_forgets_a_change_that_names_the_subject_but_not_one_that_contains_its_letters(mixed):
    owner = mixed.client()
    for note in ("note=same as ann maybe", "note=planned"):
        edit(owner, "attribute", note, frames=[2])
    mixed.run("erase", "ann", "--dataset", "set", "--yes")
    page = owner.get("/datasets/set/quality").text
    assert ("same as ann" in page, "note=planned" in page) == (False, True)
