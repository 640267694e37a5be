import shutil
import threading
from pathlib import Path

import pytest

from annotator.admin.backups.make import back_up
from annotator.db.tables import Frame, Model, Revision
from annotator.errors import UserError
from annotator.progress import silent
from annotator.workspace import Workspace
from ml.config import STARTERS
from tests.erasing import files_with, killed_ever_later
from tests.lab import Lab, relabel, run


def test_a_backup_made_while_people_label_comes_back_whole(any_lab, few, monkeypatch):
    lab, done = any_lab, threading.Event()
    lab.add(few)
    client, token = lab.client(), lab.run("token", "rig").strip()
    run("git", "tag", "kept")

    def label():
        while not done.is_set():
            relabel(client, 1, {"centre": [len(lab.records(Revision)) % 100, 5]})

    (labeller := threading.Thread(target=label)).start()
    lab.run("backup", lab.scratch / "backup")
    done.set()
    labeller.join()
    lab.add(few, "--prefix", "later")
    lab.run("backup", lab.scratch / "backup")
    assert "neither empty nor a backup" in lab.run("backup", few, status=1)
    rows, revisions = lab.rows(), len(lab.records(Revision))

    monkeypatch.delenv("ANNOTATOR_DATABASE_URL", raising=False)
    lab.run("restore-backup", lab.scratch / "backup", lab.scratch / "again")
    monkeypatch.chdir(lab.scratch / "again")
    again = Lab(Workspace(Path()), lab.scratch)
    assert (again.rows(), len(again.records(Revision)), run("git", "tag")) == (rows, revisions, "kept\n")
    assert "Nothing is wrong" in again.run("check")
    assert again.workspace.address_file.read_text() == lab.address
    assert again.client(None).get("/api/datasets", headers={"Authorization": f"Bearer {token}"}).status_code == 200

    relabel(client, 2, {"state": "closed"})
    monkeypatch.chdir(lab.root)
    back_up(lab.workspace, lab.scratch / "backup", silent)
    with pytest.raises(UserError, match="that this workspace lacks"):
        back_up(again.workspace, lab.scratch / "backup", silent)
    again.close()


@pytest.mark.sqlite
def test_a_lost_database_does_not_empty_the_backup_and_a_damaged_backup_is_named(lab, few):
    lab.add(few)
    lab.run("backup", backup := lab.scratch / "backup")
    lab.close()
    for path in lab.workspace.home.glob("annotator.db*"):
        path.unlink()
    assert "that this workspace lacks" in lab.run("backup", backup, status=1)
    assert "restore a backup" in lab.run("check", status=1)
    first, _, _ = backup.glob("frames/*/*")
    first.write_bytes(b"rot")
    assert "damaged or not at all: 1." in lab.run("restore-backup", backup, lab.scratch / "again", status=1)


@pytest.fixture
def versioned(lab, few):
    """Backed up, with a version, a model and a local setting."""
    (few / "labels.csv").write_text("image,subject,state\na.png,ann,closed\nb.png,bob,closed\nc.png,bob,hidden")
    lab.add(few)
    run("dvc", "repro", "snapshot")  # The other stages take long, and show nothing more.
    run("git", "add", "--force", "dvc.lock", "datasets.yaml")
    run("git", "commit", "-m", "First")
    run("git", "tag", "--annotate", "-m", "First", "v1")
    shutil.copytree(STARTERS / "eye", lab.workspace.models / "trained")
    with lab.workspace.database.writing() as session:
        session.add(Model(dataset_id=1, architecture="fast", folder="trained"))
    (lab.root / ".dvc/config.local").write_text("[core]\n")
    lab.run("backup", lab.scratch / "backup")
    return lab


@pytest.mark.slow
@pytest.mark.sqlite
def test_what_the_workspace_loses_stays_in_the_backup_is_named_and_comes_back(versioned):
    lab, backup, rows = versioned, versioned.scratch / "backup", versioned.rows()
    run("git", "clean", "-dxf")
    shutil.rmtree(lab.workspace.models / "trained")
    image = lab.workspace.frames.path(lab.records(Frame)[1].digest)
    image.write_bytes(bytes(image.stat().st_size))
    shutil.rmtree(lab.root / ".git")
    said = lab.run("backup", backup, status=1)
    for loss in ("1 image: set: b.png", "set, model 2", ".dvc/config.local", "it is missing", "files of: v1"):
        assert loss in said
    run("git", "init")
    assert "it has no commit" in lab.run("backup", backup, status=1)
    run("git", "commit", "--allow-empty", "-m", "Anew")
    run("git", "tag", "v1")
    assert "tags: v1-lost" in lab.run("backup", backup, status=1)
    lab.run("restore-backup", backup, again := lab.scratch / "again")
    assert lab.rows("set", "--version", "v1-lost", "--workspace", again) == rows

    assert "Brought back" in lab.run("backup", backup, "--bring-back")
    assert lab.rows("set", "--version", "v1-lost") == rows
    assert "Nothing is wrong" in lab.run("check")
    run("git", "tag", "--delete", "v1-lost")
    assert "tags: v1-lost" in lab.run("backup", backup, status=1)
    lab.run("backup", backup, "--forget-lost")
    assert run("git", "tag", cwd=backup / "git") == "v1\n"


@pytest.mark.slow
@pytest.mark.sqlite
def test_what_is_removed_on_purpose_leaves_the_backup(versioned, few):
    lab, backup = versioned, versioned.scratch / "backup"
    ann, bob = ((few / name).read_bytes() for name in ("a.png", "b.png"))
    lab.run("delete-model", 2, "--dataset", "set", "--yes")
    lab.run("erase", "ann", "--dataset", "set", "--yes")
    shutil.rmtree(lab.root / ".dvc/cache")
    assert "--bring-back" in lab.run("purge", "--dataset", "set", "--yes", status=1)
    assert "What was erased is still in v1" in lab.run("backup", backup, status=1)
    assert files_with(backup, ann) == files_with(backup / "cache", ann) != []
    assert not (backup / "models/trained").exists()
    lab.run("backup", backup, "--bring-back")
    lab.run("purge", "--dataset", "set", "--yes")
    lab.run("backup", backup)
    assert not files_with(backup, ann)
    assert files_with(backup / "cache", bob)

    lab.run("delete-dataset", "set", "--yes")
    shutil.rmtree(lab.root / ".dvc/cache")
    assert "What was erased is still in v1" in lab.run("backup", backup, status=1)
    lab.run("purge", "--dataset", "set", "--yes")
    lab.run("backup", backup)
    assert not files_with(backup, bob)


@pytest.mark.slow
@pytest.mark.sqlite
def test_a_backup_clears_what_a_killed_one_has_left_and_mends_its_own_damage(lab, few):
    lab.add(few)
    lab.run("backup", backup := lab.scratch / "backup")
    image, before = next(backup.glob("frames/*/*")), set(backup.rglob("*"))
    content = image.read_bytes()
    image.write_bytes(bytes(len(content)))
    left = set()
    for _ in killed_ever_later(lab, "backup", backup, stride=25):
        left |= {path.suffix for path in backup.iterdir()}
    assert left >= {".partial", ".new"}
    assert (set(backup.rglob("*")), image.read_bytes()) == (before, content)


@pytest.mark.sqlite
def test_an_erasure_in_an_older_database_does_not_make_it_pass_for_the_newer(lab, few):
    (few / "labels.csv").write_text("image,subject\na.png,ann\nb.png,bob")
    lab.add(few)
    lab.run("backup", backup := lab.scratch / "backup")
    lab.run("restore-backup", backup, older := lab.scratch / "older")
    relabel(lab.client(), 2, {"state": "closed"})
    lab.run("backup", backup)
    lab.run("erase", "ann", "--dataset", "set", "--yes", "--workspace", older)
    assert "that this workspace lacks" in lab.run("backup", backup, "--workspace", older, status=1)
