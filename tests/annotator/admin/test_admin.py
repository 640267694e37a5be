import http.client
import pickle
import re
import shutil
import threading
from pathlib import Path

import pytest

from annotator.admin.backups import back_up
from annotator.db.tables import Frame, Job, Revision
from annotator.errors import UserError
from annotator.progress import silent
from annotator.workspace import Workspace
from benchmarks.services import new_database, wait_for
from ml.config import STARTERS
from tests.lab import Lab, queue, read_rows, relabel, run, save_of, shorten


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


@pytest.mark.sqlite
def test_a_workspace_moves_to_postgresql_and_a_server_left_behind_accepts_nothing(
    lab, eyes, few, postgresql, monkeypatch
):
    lab.add(eyes)
    old, rows = lab.client(), lab.rows()
    monkeypatch.setenv("ANNOTATOR_DATABASE_URL", new_database(postgresql))
    assert "move-database" in lab.add(few, status=1)
    lab.run("move-database")
    detail = old.get("/api/datasets/set/frames/1").json
    assert old.post("/api/saves", json={"saves": [save_of(detail, {"only": {"state": "closed"}})]}).status_code == 503
    assert old.get("/health").json["database"] is False
    assert lab.rows() == rows
    assert "Added 3 frames" in lab.add(few)
    assert "already" in lab.run("move-database", status=1)


def test_check_names_what_is_wrong(any_lab, few):
    any_lab.add(few)
    first, second, _ = (any_lab.workspace.frames.path(frame.digest) for frame in any_lab.records(Frame))
    first.rename(first.with_name("stray"))
    second.write_bytes(b"rot")
    lines = any_lab.run("check", status=1).splitlines()
    assert re.search("a.png.* missing", lines[0])
    assert re.search("b.png.* damaged", lines[1])
    assert "stray" in lines[2]
    any_lab.add(few)
    first.with_name("stray").unlink()
    assert "Nothing is wrong" in any_lab.run("check")


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


def test_a_model_from_elsewhere_cannot_run_code(lab, eyes):
    lab.add(eyes)
    lab.run("stage", "snapshot", "set")
    shutil.copytree(STARTERS / "eye", final := lab.root / "results/set/fast/weights/final")
    (final / "model.json").write_text("{}")
    for name in ("weights.safetensors", "outliner.onnx"):
        (final / name).write_bytes(pickle.dumps(Trap()))
    assert "cannot be opened" in lab.run("adopt", "--dataset", "set", status=1)
    from ml.models.fast.train import load

    with pytest.raises(Exception, match="header"):
        load(final, "eye")
    assert not Path("sprung").exists()


def test_behind_a_proxy_cookies_are_secure_and_health_needs_no_sign_in(lab):
    lab.serve("--no-worker", "--public-url", "https://labels.example.org")
    link = lab.link().replace("https://labels.example.org", "")
    connection = http.client.HTTPConnection("127.0.0.1", lab.port)
    connection.request("GET", link, headers={"Host": "labels.example.org", "X-Forwarded-Proto": "https"})
    with connection.getresponse() as answer:
        assert ("Secure" in answer.headers["Set-Cookie"], "Strict-Transport-Security" in answer.headers) == (True, True)
    connection.close()
    assert lab.client(None).get("/health").json == {"database": True, "disk": True, "workers": False}


def test_workers_take_their_own_queues_and_share_the_folds(lab, eyes, few, redis_url, monkeypatch):
    monkeypatch.setenv("ANNOTATOR_REDIS_URL", redis_url)
    lab.add(few, dataset="bare")
    lab.start("worker", "--queue", "train")
    wait_for(lambda: any(job.kind == "propose" for job in lab.records(Job)))
    lab.add(eyes)
    shorten(lab.root, 2)
    for training in wait_for(lambda: [job for job in lab.records(Job) if job.kind == "train"]):
        lab.client().post(f"/jobs/{training.id}/cancel")
    for stage in (["snapshot"], ["folds"], ["train", "fast"], ["evaluate", "fast"]):
        lab.run("stage", stage[0], "set", *stage[1:])
    assert len(read_rows(lab.root / "results/set/fast/predictions.csv")) == 60
    statuses = [job.status for job in lab.records(Job) if job.kind in ("fold", "propose")]
    assert statuses == ["queued", "done", "done", "done"]
    lab.start("worker", "--queue", "predict")
    wait_for(lambda: lab.records(Job)[0].status == "done")
    assert queue(lab.client(), dataset="bare")
