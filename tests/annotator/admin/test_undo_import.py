"""Undoing an import loses no person's work, and leaves a workspace in which everything else goes on."""

import shutil

import pytest
from PIL import Image
from sqlalchemy import update

from annotator.db.datasets import get_dataset
from annotator.db.tables import Frame, Import, Job, Lease, Revision, Subject
from annotator.progress import silent
from annotator.versioning.snapshots.take import take_snapshot
from annotator.worker.tasks import run_task
from tests.erasing import add_stack, files_with, pages_under
from tests.lab import API, SPOT, edit, queue, relabel, save_of, send


def undo(lab, *number, status=0):
    return lab.run("undo-import", *number, "--dataset", "set", "--yes", status=status)


def with_table(folder, *rows):
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder


def snapshot(lab):
    with lab.workspace.database.reading() as session:
        dataset = get_dataset(session, "set")
    take_snapshot(lab.workspace, dataset)


@pytest.fixture
def more(tmp_path):
    (folder := tmp_path / "more").mkdir()
    for number, name in enumerate("def"):
        Image.new("L", (320, 240), number).save(folder / f"{name}.png")
    return with_table(folder, "image,subject,x,y", "d.png,dora,10,10", "e.png,dora,20,20", "f.png,fay,30,30")


def test_it_puts_back_frames_labels_fields_and_predictions_and_can_be_imported_again(mixed, few, more):
    lab = mixed
    lab.add(with_table(few, "image,state,contour,source,confidence", "c.png,open,1 1 9 1 9 9,predicted,0.5"))
    before, files = lab.rows("set", "--predictions"), sorted(lab.workspace.frames.root.glob("*/*"))
    header = "image,subject,state,x,y,gaze,lamp,source"
    with_table(few, header, "a.png,zed,open,70,80,down,on,", "b.png,,,,,,on,", "c.png,zed,open,5,5,,,predicted")
    lab.add(few, more)
    after = lab.rows("set", "--predictions")
    assert "3 frames, 4 labels and 1 prediction from few, more" in lab.run("imports", "--dataset", "set")
    assert "Frames removed, with their labels: 3." in undo(lab)
    assert lab.rows("set", "--predictions") == before != after
    assert sorted(lab.workspace.frames.root.glob("*/*")) == files
    assert {subject.name for subject in lab.records(Subject)} == {"ann", "007"}
    assert "Nothing is wrong" in lab.run("check")
    assert "undone already" in undo(lab, 3, status=1)

    lab.add(few, more)
    assert lab.rows("set", "--predictions") == after
    assert [frame.id for frame in lab.records(Frame)] == [1, 2, 3, 7, 8, 9]
    for _ in range(2):
        undo(lab)
    assert not any(frame.has_imported_predictions or frame.proposed_by for frame in lab.records(Frame))


def test_what_people_have_done_since_stays(mixed, few, more):
    lab, ann = mixed, mixed.client("ann")
    lab.add(with_table(few, "image,subject,x,y,gaze", "a.png,zed,70,80,down", "c.png,,1,2,down"), more)
    relabel(ann, 1, SPOT)
    relabel(ann, 4, {"state": "closed"})
    edit(lab.client(), "attribute", "gaze=left", frames=[3, 5])
    revisions = {revision.id for revision in lab.records(Revision) if revision.frame_id != 6}
    said = undo(lab)
    assert "somebody has worked on them: 2." in said and "changed or approved them: 2." in said
    found = {row["image"]: (row.get("subject"), row.get("x"), row.get("state"), row.get("gaze")) for row in lab.rows()}
    assert found == {
        "a.png": ("ann", "50.0", "open", 'say "hi"'),
        "b.png": ("007", None, "closed", "Up"),
        "c.png": (None, None, None, "left"),
        "d.png": ("dora", None, "closed", None),
        "e.png": ("dora", None, None, "left"),
    }
    assert revisions <= {revision.id for revision in lab.records(Revision)}


def test_a_frame_that_somebody_has_open_waits_for_their_save(any_lab, more):
    any_lab.add(more, "--frames-only")
    first, _ = queue(ann := any_lab.client("ann"), 2)
    assert "undo again later to remove them: 2." in undo(any_lab)
    assert send(ann, save_of(first, {"only": SPOT}))[0]["status"] == "saved"
    with any_lab.workspace.database.writing() as session:
        session.execute(update(Lease).values(until=0))
    assert "Frames removed, with their labels: 1." in undo(any_lab)
    assert [(frame.id, frame.x) for frame in any_lab.records(Frame)] == [(first["id"], 50)]
    assert "no import to undo" in undo(any_lab, status=1)


def test_a_later_import_of_the_same_frames_goes_first_and_the_dataset_goes_with_the_last(any_lab, few, more):
    lab = any_lab
    lab.add(few, "--kind", "face")
    lab.add(more, "--frames-only")
    lab.add(with_table(few, "image,eye,x,y", "a.png,left,5,5"))
    lab.add(few)
    assert len(lab.records(Import)) == 3
    assert "Undo 3 first" in undo(lab, 1, status=1)
    for number in (2, 3):
        undo(lab, number)
    assert "The dataset set, which it had made, is removed too." in undo(lab, 1)
    assert not list(lab.workspace.frames.root.glob("*/*"))
    assert "Purge" not in lab.client().get("/versions").text
    assert "new dataset of kind eye" in lab.add(more)


def test_frames_that_a_snapshot_has_are_left_out_until_they_are_imported_again(mixed, few, more):
    lab, before = mixed, mixed.rows()
    with_table(few, "image,x,y,lamp", "a.png,70,80,on")
    lab.add(few, more, "--pattern", "{wrong}.png")
    snapshot(lab)
    assert "left out until they are imported again: 3." in undo(lab)
    assert lab.rows() == before
    snapshot(lab)
    assert "Added 3 frames and 4 labels" in lab.add(few, more)
    rows = lab.rows()
    assert [row.get("x") for row in rows] == ["70.0", None, None, "10.0", "20.0", "30.0"]
    assert rows[0]["lamp"] == "on" and not any("wrong" in row for row in rows)
    undo(lab)
    assert lab.rows() == before


def test_a_backup_follows_an_undo_and_can_itself_be_undone(lab, few, more):
    lab.add(few)
    lab.add(more)
    lab.run("backup", backup := lab.scratch / "backup")
    shutil.copytree(backup, older := lab.scratch / "older")
    undo(lab)
    lab.run("backup", backup)
    assert not files_with(backup, (more / "d.png").read_bytes())
    lab.run("restore-backup", older, restored := lab.scratch / "restored")
    assert "Frames removed" in lab.run("undo-import", "--dataset", "set", "--yes", "--workspace", restored)


def test_an_undo_brings_back_nothing_of_an_erased_subject(any_lab, few):
    lab = any_lab
    rows = "image,subject", "a.png,quentin", "b.png,quentin"
    lab.add(with_table(few, *rows).rename(folder := lab.scratch / "quentin"))
    lab.add(with_table(folder, "image,subject", "a.png,bob"))
    lab.run("erase", "quentin", "--dataset", "set", "--yes")
    assert "quentin" not in lab.run("imports", "--dataset", "set")
    assert not files_with(lab.root, b"quentin")
    undo(lab)
    assert [row.get("subject") for row in lab.rows()] == [None, None]

    add_stack(lab)
    lab.run("erase", "s1", "--dataset", "set", "--yes")
    add_stack(lab)
    assert pages_under(lab.workspace.frames.root) == {0, 1, 2, 3}
    undo(lab)
    assert pages_under(lab.workspace.frames.root) == {0, 2}


def test_the_api_lists_imports_and_its_job_outlives_the_dataset(lab, few):
    lab.add(few)
    client = lab.client()
    (listed,) = client.get(f"{API}/imports").json["imports"]
    assert client.post(f"{API}/imports/2/undo").status_code == 404
    job = client.post(f"{API}/imports/{listed['id']}/undo").json["job"]
    assert "is removed too" in run_task(lab.workspace, lab.records(Job)[0], silent)
    assert client.get(f"/api/jobs/{job}").json["status"] == "queued"
