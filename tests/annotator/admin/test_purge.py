"""Versions after an erasure: what comes out of them, and how they are purged here, on remotes and in clones."""

import shutil
from contextlib import chdir, closing
from pathlib import Path

import pytest
from sqlalchemy import delete

from annotator.db.frames import frame_mark
from annotator.db.tables import Erasure, Frame, Model, Revision
from annotator.workspace import Workspace
from tests.erasing import add_stack, files_with, killed_ever_later, pages_under
from tests.lab import Lab, edit, finished_job, read_rows, relabel, run, send, shorten

pytestmark = [pytest.mark.slow, pytest.mark.sqlite]
GONE = "secret-person"


def add_subjects(lab, eyes):
    """Add the rendered subjects, of whom the first has a name and paths to search for, and pages in a shared file."""
    rows = read_rows(eyes / "labels.csv")[:40]
    (folder := lab.scratch / "frames").mkdir()
    lines = ["image,subject,state,x,y,rx,ry"]
    for number, row in enumerate(rows):
        subject = GONE if number < 10 else f"p{number // 10}"
        shutil.copy(eyes / row["image"], folder / f"{subject}-{number}.png")
        cells = (row.get(name, "") for name in ("state", "x", "y", "rx", "ry"))
        lines.append(",".join([f"{subject}-{number}.png", subject, *cells]))
    (folder / "labels.csv").write_text("\n".join(lines))
    lab.add(folder)
    add_stack(lab, (GONE, "p1", GONE, "p1"))
    return [b"secret-", *(path.read_bytes() for path in folder.glob(f"{GONE}*"))]


def share(lab):
    run("git", "init", "--bare", lab.scratch / "origin")
    run("git", "remote", "add", "origin", lab.scratch / "origin")
    with (lab.root / ".dvc/config").open("a") as config:
        config.write(f"    remote = store\n['remote \"store\"']\n    url = {lab.scratch / 'store'}\n")


def push():
    run("git", "push", "--set-upstream", "--follow-tags", "origin", "HEAD")
    run("dvc", "push", "--all-tags")


def exported_in_clone(lab, name, version):
    """Return the export of a version from a fresh clone, whose files are only on the DVC remote."""
    run("git", "clone", lab.scratch / "origin", clone := lab.scratch / name)
    with chdir(clone):
        return lab.export("set", "--version", version)


def test_nothing_of_an_erased_subject_comes_out_of_a_version_and_a_purge_keeps_the_rest(lab, eyes):
    secrets, owner = add_subjects(lab, eyes), lab.client()
    share(lab)
    shorten(lab.root, 2)
    for frame, comment in ((1, "secret-comment"), (11, "stays")):
        assert send(owner, {"id": f"comment-{frame}", "frame": frame, "flag": comment})[0]["status"] == "saved"
    edit(owner, "subject", GONE, frames=[12])  # by mistake
    lab.run("version", "v1", "--message", "The first")
    push()
    assert len(read_rows(exported_in_clone(lab, "before", "v1") / "labels.csv")) == 44
    with chdir(lab.scratch / "before"):
        run("dvc", "pull")
        lab.run("restore")
    edit(owner, "subject", "p1", frames=[12])
    relabel(owner, 11, {"state": "hidden"})

    output = lab.run("erase", GONE, "--dataset", "set", "--yes")
    for place in ("version v1", lab.root / ".dvc/cache", lab.root / "results/set", lab.scratch / "store", "origin"):
        assert str(place) in output
    assert {path.relative_to(lab.root).parts[0] for path in files_with(lab.root, *secrets)} == {".dvc"}
    old = lab.export("set", "--version", "v1")
    rows = read_rows(old / "labels.csv")
    assert (files_with(old, *secrets), pages_under(old), len(rows)) == ([], {1, 3}, 32)
    for name in ("changes.html", "changes.csv"):
        lab.run("changes", "v1", "--dataset", "set", "--output", lab.scratch / "out" / name)
    assert [row["image"] for row in read_rows(lab.scratch / "out/changes.csv")] == ["p1-10.png"]
    assert files_with(lab.scratch / "out", *secrets) == []
    run("dvc", "checkout")  # which brings the subject's files back
    assert (lab.root / "results/set.html").exists()
    assert owner.get("/datasets/set/report").status_code == 404
    lab.run("adopt", "--dataset", "set")

    form, on_remote = {"dataset": "set", "confirmation": "set"}, files_with(lab.scratch / "store", b"")
    assert lab.client("rita", "reviewer").post("/versions/purge", data=form).status_code == 403
    assert lab.client("olga", "owner").post("/versions/purge", data=form | {"remotes": "on"}).status_code == 403
    worker = lab.start("worker", "--queue", "other")
    page = finished_job(lab.client("olga"), "/versions/purge", **form).text
    lab.kill(worker)
    assert "Versions that were rewritten: v1" in page
    assert "Not touched: the DVC remote store" in page
    assert (files_with(lab.root, *secrets), pages_under(lab.root)) == ([], {1, 3})
    assert [model.status for model in lab.records(Model) if model.folder] == ["deleted"]
    assert files_with(lab.root, b"onnx::") == list(lab.root.rglob("*.onnx")) == []
    assert files_with(lab.scratch / "store", b"") == on_remote
    assert lab.rows("set", "--version", "v1") == rows
    assert "The first" in lab.run("versions")
    assert "added 0 frames and 0 revisions" in lab.run("restore", "--version", "v1")
    assert lab.run("restore") == "set: added 0 frames and 0 revisions.\n"

    assert "Also purged" in lab.run("purge", "--dataset", "set", "--remotes", "--yes")
    assert (files_with(lab.scratch / "store", *secrets), pages_under(lab.scratch / "store")) == ([], {1, 3})
    assert read_rows(exported_in_clone(lab, "after", "v1") / "labels.csv") == rows
    with chdir(lab.scratch / "after"):
        run("dvc", "pull", "--all-tags")
        assert "added 32 frames" in lab.run("restore")
    assert files_with(lab.scratch / "after/snapshots", b"stays")
    with chdir(lab.scratch / "before"):  # A colleague's clone, which learns of the erasure from the purged version.
        run("git", "pull")
        run("git", "fetch", "--tags", "--force")
        run("dvc", "pull")
        assert GONE in lab.run("restore")
        with closing(Lab(Workspace(lab.scratch / "before"), lab.scratch)) as clone:
            edit(clone.client(), "subject", "p1", frames=[12])
        lab.run("erase", GONE, "--dataset", "set", "--yes")
        assert "rewritten" not in lab.run("purge", "--dataset", "set", "--yes")
    assert (files_with(lab.scratch / "before", *secrets), pages_under(lab.scratch / "before")) == ([], {1, 3})
    assert "Nothing is wrong" in lab.run("check")


def tag_snapshots(name, *messages):
    """Make a version without the later stages, which take seconds."""
    run("dvc", "repro", "snapshot")
    run("git", "add", "--update")
    run("git", "add", "dvc.lock")
    run("git", "commit", "--message", name)
    run("git", "tag", "--annotate", name, *(f"--message={text}" for text in messages or [name]))


def test_a_purge_of_a_remote_takes_nothing_of_another_workspace_and_gives_it_no_other_dataset(lab, few, blank):
    store = lab.scratch / "store"
    add_stack(lab)
    lab.add(few / "a.png", dataset="private")
    tag_snapshots("v1", "Before the remote.", "More about it.")
    share(lab)
    lab.run("erase", "s2", "--dataset", "set", "--yes")
    assert "No file was found on the DVC remote store" in lab.run("purge", "--dataset", "set", "--remotes", "--yes")
    assert run("git", "tag", "--format=%(contents)", "--list").strip() == "Before the remote.\n\nMore about it."

    with chdir(shutil.copytree(blank, lab.scratch / "unrelated")):  # with the same names
        lab.add(few / "b.png", "--subject", "s1")
        run("dvc", "remote", "add", "--default", "store", store)
        run("dvc", "repro", "folds")
        run("dvc", "push", "snapshot", "folds")
    theirs = files_with(store, b"")
    run("dvc", "checkout", "--force", "snapshot@set")
    run("dvc", "push", "snapshot@set")
    lab.run("erase", "s1", "--dataset", "set", "--yes")
    assert "not of others' snapshots of set" in lab.run("purge", "--dataset", "set", "--remotes", "--yes")
    assert (pages_under(store), files_with(store, b"a.png")) == (set(), [])
    lab.run("delete-dataset", "set", "--yes")
    lab.run("purge", "--dataset", "set", "--remotes", "--yes")
    assert set(theirs) <= set(files_with(store, b""))


def test_a_purge_takes_nothing_of_another_workspace_from_a_shared_cache(lab, few, blank):
    cache = lab.scratch / "cache"
    with chdir(shutil.copytree(blank, lab.scratch / "unrelated")):
        lab.add(few / "b.png")
        run("dvc", "cache", "dir", "--local", cache)
        run("dvc", "repro", "snapshot")
    theirs = files_with(cache, b"")
    lab.add(few / "a.png")
    run("dvc", "cache", "dir", "--local", cache)
    tag_snapshots("v1")
    lab.run("delete-dataset", "set", "--yes")
    assert f"cache in {cache}" in lab.run("purge", "--dataset", "set", "--yes")
    assert (set(theirs) - set(files_with(cache, b"")), files_with(cache, b"a.png")) == (set(), [])


def test_a_colleague_with_a_version_of_their_own_is_told_how_to_go_on_and_loses_nothing(lab, few):
    add_stack(lab)
    tag_snapshots("v1")
    run("git", "clone", lab.root, clone := lab.scratch / "clone")
    shutil.copytree(lab.root / ".dvc/cache", clone / ".dvc/cache")
    with chdir(clone):
        lab.run("restore", "--version", "v1")
        lab.add(few)
        tag_snapshots("theirs")
    lab.run("erase", "s2", "--dataset", "set", "--yes")
    lab.run("purge", "--dataset", "set", "--yes")
    shutil.copytree(lab.root / ".dvc/cache", clone / ".dvc/cache", dirs_exist_ok=True, copy_function=copy_new)
    with chdir(clone):
        run("sh", "-c", "! git pull --no-rebase")
        assert "middle of a merge" in lab.run("version", "v2", status=1)
        run("sh", "-c", lab.run("restore", status=1).split("`")[1])
        run("dvc", "checkout", "snapshot")
        assert "annotator erase s2" in lab.run("restore")
        assert len(lab.rows()) == 7
        shutil.copytree(".dvc/cache", lab.root / ".dvc/cache", dirs_exist_ok=True, copy_function=copy_new)
    run("git", "pull", "--no-rebase", "--no-tags", clone, "HEAD")
    run("git", "checkout", "FETCH_HEAD~", "dvc.lock")  # as if the colleague's file had been taken
    run("git", "commit", "--message", "Theirs")
    run("dvc", "checkout", "snapshot")
    assert "What was erased is in snapshots/set" in lab.run("restore")
    lab.run("purge", "--dataset", "set", "--yes")
    assert (pages_under(lab.root), lab.run("restore")) == ({1, 3}, "set: added 0 frames and 0 revisions.\n")
    assert len(lab.rows()) == 5


def copy_new(source, target):
    return Path(target).exists() or shutil.copy(source, target)


def test_a_subject_who_is_imported_again_has_in_each_version_only_the_attributes_given_since(lab, few):
    def attributes(version):
        (row,) = lab.rows("set", "--version", version)
        return [row.get(name) for name in ("illness", "drug", "gaze", "day")]

    (few / "labels.csv").write_text("image,subject,illness\na.png,ann,secret-flu")
    lab.add(few / "labels.csv")
    edit(lab.client(), "attribute", "drug=secret-pill")
    tag_snapshots("v1")
    lab.run("erase", "ann", "--dataset", "set", "--yes")
    (few / "labels.csv").write_text("image,subject,gaze\na.png,ann,up")
    lab.add(few / "labels.csv")
    edit(lab.client(), "attribute", "day=1")
    tag_snapshots("v2")
    for correction in ("gaze=down", "day=2"):
        edit(lab.client(), "attribute", correction)
    assert attributes("v1") == [None] * 4
    assert "rewritten: v1." in lab.run("purge", "--dataset", "set", "--yes")
    assert (attributes("v2"), files_with(lab.root, b"secret-")) == ([None, None, "up", "1"], [])


def test_a_purge_clears_the_pages_that_an_erasure_by_an_older_release_left(lab):
    add_stack(lab)
    lab.run("stage", "snapshot", "set")
    with lab.workspace.database.writing() as session:
        session.execute(delete(Revision).where(Revision.frame_id.in_([1, 3])))
        session.execute(delete(Frame).where(Frame.id.in_([1, 3])))
        marks = [frame_mark("stack.tif", index) for index in (0, 2)]
        session.add(Erasure(dataset_id=1, last_frame_id=3, frames={"marks": marks}))
    lab.run("purge", "--dataset", "set", "--yes")
    assert pages_under(lab.root) == {1, 3}


def test_a_new_dataset_under_a_deleted_name_gets_none_of_its_frames_and_labels(lab, few):
    add_stack(lab)
    lab.add(few)
    shorten(lab.root, 2)
    lab.run("version", "v1")
    lab.run("delete-dataset", "set", "--yes")
    assert len(lab.rows("set", "--version", "v1")) == 7
    lab.add(lab.scratch / "stack", "--frames-only")
    assert [(row["image"], row.get("x")) for row in lab.rows("set", "--version", "v1")] == [("stack.tif", None)] * 4
    lab.run("stage", "snapshot", "set")
    lab.run("restore", "--version", "v1")
    assert lab.rows("set", "--version", "v1") == lab.rows()


def test_a_deleted_dataset_is_purged_in_spite_of_kills_and_the_other_stays_whole(lab, few):
    add_stack(lab, ["secret-person"] * 4)
    lab.add(few, dataset="other")
    shorten(lab.root, 2)
    lab.run("version", "v1")
    assert f"version v1; DVC's cache in {lab.root}" in lab.run("delete-dataset", "set", "--yes")
    assert "Purge set" in lab.client().get("/versions").text
    kills = [lab.invoke("check").output for _ in killed_ever_later(lab, "purge", "--dataset", "set", "--yes", stride=3)]
    assert any("a purge is unfinished" in output for output in kills)
    assert "Nothing is wrong" in lab.run("check")
    assert (files_with(lab.root, b"secret-"), pages_under(lab.root)) == ([], set())
    assert "It has: other." in lab.run("export", "out", "--dataset", "set", "--version", "v1", status=1)
    assert len(lab.rows("other", "--version", "v1")) == 3
    assert run("git", "status", "--porcelain") == ""
