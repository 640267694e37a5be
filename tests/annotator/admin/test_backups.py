import threading
from pathlib import Path

import pytest

from annotator.admin.backups import back_up
from annotator.db.tables import Revision
from annotator.errors import UserError
from annotator.progress import silent
from annotator.workspace import Workspace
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
