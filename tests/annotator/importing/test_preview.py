"""A dry run, and an upload that waits for a look at its preview."""

import io
import json
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from annotator.db.tables import Dataset, Frame, Import, Job, Revision
from annotator.errors import UserError
from annotator.jobs.queue import Attempt
from annotator.progress import silent
from annotator.worker.cleanup import clean_up
from annotator.worker.tasks import run_task
from tests.erasing import files_with


@pytest.fixture(autouse=True)
def own_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def two_classes(folder):
    shapes = [
        {"label": name, "shape_type": "circle", "points": [[x, 60.5], [x + 10, 60.5]]}
        for name, x in (("<b>spot", 50.5), ("blob", 150.5))
    ]
    (folder / "a.json").write_text(json.dumps({"shapes": shapes, "imagePath": "a.png", "imageData": None}))
    return folder


def work(lab):
    """Do the newest job, as a worker would."""
    job = lab.records(Job)[-1]
    Attempt.claim(lab.workspace, job.id).finish(message := run_task(lab.workspace, job, silent))
    return message


def form(folder, /, **fields):
    files = [(io.BytesIO(path.read_bytes()), path.name) for path in folder.iterdir()]
    return {"dataset": "set", "files": files} | fields


def test_a_dry_run_says_what_the_import_then_does_and_leaves_nothing(any_lab, eyes):
    lab, files = any_lab, {path for path in any_lab.root.rglob("*") if path.is_file()}
    said = lab.add(eyes, "--dry-run")
    assert lab.records(Dataset) == []
    assert {path.name for path in lab.root.rglob("*") if path.is_file() and path not in files} <= {"import.lock"}
    page = Path(said.split()[-1].removeprefix("file://"))
    assert page.parent.stat().st_mode & 0o077 == 0
    assert page.read_text().count("<figure>") == 12 and "closed" in page.read_text()
    assert lab.add(eyes).splitlines()[0] == said.splitlines()[0].replace("Would add", "Added")
    assert not page.parent.exists()


def test_a_dry_run_counts_what_would_change_and_draws_the_label_where_it_is(mixed, few):
    rows, revisions = mixed.rows(), len(mixed.records(Revision))
    said = mixed.add(two_classes(few) / "a.json", "--map", "blob=pupil", "--preview", page := few / "look.html")
    assert "Labels that changed, the old ones staying in the history: 1." in said
    assert "Taken as pupil: blob." in said and "Taken as ignore: <b>spot." in said
    assert (mixed.rows(), len(mixed.records(Revision)), len(mixed.records(Import))) == (rows, revisions, 1)
    cross = re.search(r'<path d="M([\d.]+) ([\d.]+)', text := page.read_text())
    assert [float(share) * 3.2 for share in cross.groups()] == pytest.approx([150.5, 60.5 + 40], abs=0.2)
    assert "<b>" not in text
    assert "has to end in .html" in mixed.add(few, "--preview", few / "a.png", status=1)


def test_a_dry_run_of_labels_goes_on_without_a_lost_image(lab, few):
    lab.add(few, "--kind", "eye")
    lab.workspace.frames.path(lab.records(Frame)[0].digest).unlink()
    (table := lab.scratch / "labels.csv").write_text("image,x,y\na.png,5,5\nb.png,6,6")
    assert "Would add 0 frames and 2 labels" in lab.add(table, "--dry-run")


def test_options_change_without_sending_the_files_again_and_the_import_is_the_one_previewed(any_lab, few):
    lab, client = any_lab, any_lab.client()
    address = "/api/previews?key=k"
    first = [client.post(address, data=form(two_classes(few), folder="ann")).json for _ in range(2)]
    assert first[0] == first[1] and client.get(address).json["preview"] is None
    work(lab)
    assert "blob" in client.get(address).json["preview"]["error"]
    assert client.post("/api/previews/import?key=k").status_code == 400

    job = client.post(address, data={"dataset": "set", "mapping": "blob=pupil"}).json["job"]
    work(lab)
    preview = client.get(address).json["preview"]
    assert {each["name"]: each["part"] for each in preview["meanings"]} == {"blob": "pupil", "<b>spot": "ignore"}
    assert [frame["title"] for frame in preview["frames"]] == ["ann/a.png", "ann/b.png", "ann/c.png"]
    assert "<b>" not in client.get("/upload/preview?key=k").text
    assert lab.records(Dataset) == []
    assert "changed since" in client.post(f"/api/previews/import?key=k&job={first[0]['job']}").text

    assert len({client.post(f"/api/previews/import?key=k&job={job}").json["job"] for _ in range(2)}) == 1
    assert "Added 3 frames and 1 label" in work(lab)
    assert (lab.records(Frame)[0].x, lab.records(Import)[0].user) == (150, "owner")
    assert "Added 3 frames" in client.get("/upload/preview?key=k", follow_redirects=True).text
    assert not [*lab.workspace.previews.iterdir(), *lab.workspace.uploads.iterdir()]


@pytest.mark.parametrize("end", ["discarded", "a day later", "erasure", "role lost"])
def test_a_waiting_upload_is_its_sender_s_alone_and_is_cleared(lab, few, end):
    lab.add(few / "a.png", "--subject", "s1", "--kind", "eye")
    ann, admin = lab.client("ann", "owner"), lab.client()
    ann.post("/api/previews?key=k", data=form(few, folder="quentin", subject="quentin"))
    work(lab)
    assert "quentin" in ann.get("/upload").text and "quentin" not in admin.get("/upload").text
    assert admin.get("/api/previews?key=k").json == {"job": None, "preview": None}
    assert admin.post("/api/previews/import?key=k").status_code == 404
    if end == "role lost":
        lab.run("role", "ann", "labeller", "--dataset", "set")
        assert {ann.get("/api/previews?key=k").status_code, ann.post("/api/previews/import?key=k").status_code} == {403}
    if end == "erasure":
        lab.run("erase", "s1", "--dataset", "set", "--yes")
    elif end == "a day later":
        os.utime(next(lab.workspace.previews.iterdir()), (0, 0))
        clean_up(lab.workspace)
    else:
        assert ann.post("/api/previews/discard?key=k").json == {"discarded": True}
    assert not files_with(lab.root, (few / "b.png").read_bytes(), b"data:image")
    assert "quentin" not in str([(job.arguments, job.message) for job in lab.records(Job)])


def test_an_upload_without_a_folder_s_name_keeps_its_paths_and_refuses_other_images_under_them(lab, few):
    client = lab.client()
    client.post("/api/uploads", data=form(few, kind="eye"))
    work(lab)
    (few / "a.png").rename(few / "b.png")
    (few / "c.png").rename(few / "a.png")
    client.post("/api/uploads", data=form(few))
    with pytest.raises(UserError, match="already has another image"):
        work(lab)
    client.post("/api/uploads", data=form(few, folder="bob"))
    work(lab)
    assert [frame.path for frame in lab.records(Frame)] == ["a.png", "b.png", "c.png", "bob/a.png", "bob/b.png"]
    for name in ("..", "a/b", "/"):
        assert client.post("/api/uploads", data=form(few, folder=name)).status_code == 400


def test_a_chosen_folder_of_zips_may_have_hidden_files(lab, few):
    (folder := lab.scratch / "zips").mkdir()
    shutil.make_archive(folder / "ann", "zip", few)
    (folder / ".DS_Store").write_bytes(b"\0")
    lab.client().post("/api/uploads", data=form(folder, folder="zips", kind="eye"))
    assert "Added 3 frames" in work(lab)
