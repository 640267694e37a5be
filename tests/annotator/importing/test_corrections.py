"""An import of frames that are there already, whose subjects and attributes people may have corrected."""

import shutil
import zipfile

import pytest
from sqlalchemy import update

from annotator.db.tables import Dataset, Frame, Subject
from annotator.versioning.snapshots.take import take_snapshot
from annotator.workspace import Workspace
from tests.e2e.test_stored import STORED
from tests.lab import Lab, edit, undo

KEPT = "Frames that keep a corrected subject or attribute, where the import has the old one"


def fields(lab, attribute="gaze"):
    return [(row.get("subject"), row.get(attribute)) for row in lab.rows()]


def table(folder, *rows):
    (folder / "labels.csv").write_text("\n".join(["image,subject,gaze", *rows]))
    return folder


def test_a_correction_stands_against_the_old_file_and_gives_way_to_a_new_one(any_lab, few):
    lab, original = any_lab, ("a.png,ann,up", "b.png,bob,up", "c.png,bob,")
    lab.add(table(few, *original))
    client = lab.client()
    edit(client, "subject", "cy", frames=[1])
    removal = edit(client, "attribute", "gaze=", frames=[2])
    edit(client, "subject", "", frames=[3])
    corrected = [("cy", "up"), ("bob", None), (None, None)]
    for folder in (few, lab.export(), few):  # An export, which agrees with the corrections, does not end them.
        summary = lab.add(folder)
        assert fields(lab) == corrected
        assert (f"{KEPT}: 3." in summary) == (folder == few) and "changed" not in summary

    undo(client, removal)
    summary = lab.add(table(few, "a.png,di,up", "b.png,bob,down", "c.png,bob,left"))
    assert fields(lab) == [("di", "up"), ("bob", "down"), (None, "left")]
    assert f"subject changed: 1. Frames whose attributes changed: 2. {KEPT}: 1." in summary
    lab.add(table(few, *original))  # What an import has changed, another can change back.
    assert fields(lab) == [("ann", "up"), ("bob", "up"), (None, "left")]


def test_an_old_file_brings_no_erased_name_back_to_a_corrected_frame(lab, few):
    lab.add(table(few, "a.png,Zebedee,", "b.png,Zebedee,"))
    edit(lab.client(), "subject", "ann", frames=[1])
    lab.run("erase", "Zebedee", "--dataset", "set", "--yes")
    (few / "b.png").unlink()
    lab.add(table(few, "a.png,Zebedee,"))
    assert [subject.name for subject in lab.records(Subject)] == ["ann"]
    assert not any(b"Zebedee" in file.read_bytes() for file in lab.workspace.home.glob("*.*") if file.is_file())


def test_a_correction_from_before_the_first_snapshot_stands_in_another_copy(lab, few):
    lab.add(table(few, "a.png,ann,up", "b.png,bob,up"))
    edit(lab.client(), "subject", "cy", frames=[1])
    edit(lab.client(), "attribute", "gaze=", frames=[2])
    take_snapshot(lab.workspace, lab.records(Dataset)[0])
    lab.close()
    shutil.rmtree(lab.workspace.home)
    lab.run("restore")
    assert f"{KEPT}: 2." in lab.add(few)
    assert fields(lab)[:2] == [("cy", "up"), ("bob", None)]


def test_a_correction_that_only_the_snapshots_know_of_stands(lab, few):
    """Release 0.3.0 kept no edit for one that came with a restore, nor after an erasure."""
    lab.add(table(few, "a.png,ann,up", "b.png,bob,up"))
    take_snapshot(lab.workspace, lab.records(Dataset)[0])
    edit(lab.client(), "subject", "bob", frames=[1])
    take_snapshot(lab.workspace, lab.records(Dataset)[0])
    with lab.workspace.database.writing() as session:  # as the migration then leaves it
        session.execute(update(Frame).values(imported_fields=session.get(Frame, 2).imported_fields))
    assert f"{KEPT}: 1." in lab.add(few)
    assert fields(lab)[0] == ("bob", "up")


def test_one_subject_for_all_goes_only_to_frames_that_have_none(lab, few):
    lab.add(few / "a.png", "--subject", "s1")
    lab.add(few / "b.png")
    assert "subject changed: 1. Frames that keep their own subject" in lab.add(few, "--subject", "s2")
    assert [subject for subject, _ in fields(lab)] == ["s1", "s2", "s2"]


@pytest.mark.parametrize("is_restored", [False, True])
def test_a_correction_made_under_an_earlier_release_stands(tmp_path, monkeypatch, is_restored):
    with zipfile.ZipFile(STORED[0]) as archive:
        archive.extractall(root := tmp_path / "old")
    monkeypatch.chdir(root)
    shutil.copy("expected/v1.csv", before_the_edit := tmp_path / "labels.csv")
    if is_restored:
        shutil.rmtree(root / ".annotator")
    lab = Lab(Workspace(root), tmp_path)
    if is_restored:
        lab.run("restore")
    corrected = fields(lab, "glasses")
    assert f"{KEPT}: 2." in lab.add(before_the_edit, "--frames-only")
    assert fields(lab, "glasses") == corrected
    before_the_edit.write_text(f"image,glasses\n{lab.rows()[0]['image']},mirrored")
    assert "attributes changed: 1." in lab.add(before_the_edit)
    lab.close()
