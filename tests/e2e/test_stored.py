"""Workspaces as earlier releases left them, made from rendered frames and made-up labels.

Each has a video, a model in use and a deleted one, the version v1, and after it an edit of the attribute `glasses`.
Frame 6 was sent back, 7 is disputed, and 8 awaits a second opinion. The folder `expected` holds that release's exports,
and its model's prediction for one image.
"""

import shutil
import zipfile
from pathlib import Path

import pytest

from annotator.workspace import Workspace
from tests.lab import API, Lab, ids, read_rows, undo

STORED = sorted((Path(__file__).parents[1] / "stored").glob("*.zip"))


@pytest.fixture(params=STORED, ids=lambda path: path.stem)
def old(request, tmp_path, monkeypatch):
    with zipfile.ZipFile(request.param) as archive:
        archive.extractall(root := tmp_path / "old")
    monkeypatch.chdir(root)
    lab = Lab(Workspace(root), tmp_path)
    yield lab
    lab.close()


def exported(lab, *options):
    return (lab.export("set", *options) / "labels.csv").read_bytes()


def test_its_exports_are_the_same_and_nothing_is_wrong(old):
    assert exported(old) == Path("expected/labels.csv").read_bytes()
    assert exported(old, "--version", "v1") == Path("expected/v1.csv").read_bytes()
    assert "set; 11 frames, 9 labels; fast: no scores" in old.run("versions")
    assert "Nothing is wrong" in old.run("check")


def test_its_model_predicts_the_same(old):
    def predicted(*options):
        old.run("predict", "expected/eye.jpg", "--output", "predicted.csv", *options)
        return numbers_of(Path("predicted.csv"))

    def numbers_of(table):
        (row,) = read_rows(table)
        return [float(row[name]) for name in ("x", "y", "rx", "ry", "confidence")]

    # Its networks are the same, but an unsure pupil is now the mean of several looks.
    expected = pytest.approx(numbers_of(Path("expected/predicted.csv")), abs=0.2)
    assert predicted("--dataset", "set") == expected
    assert predicted() != expected  # the starter's


def test_its_reviews_are_still_pending(old):
    owner = old.client()
    assert ids(owner, "review=sent back") == [6]
    assert ids(owner, "review=disputed") == [7]
    assert old.client("bob").get(f"{API}/frames/8").json["second"] is True


def test_its_edit_can_be_undone(old):
    undo(old.client(), 1)
    assert exported(old) == Path("expected/v1.csv").read_bytes()


@pytest.mark.slow
def test_its_snapshot_stays_the_same_in_a_new_version(old):
    manifest = Path("snapshots/set/dataset.json").read_bytes()
    old.run("version", "v2")
    assert Path("snapshots/set/dataset.json").read_bytes() == manifest
    assert exported(old, "--version", "v2") == Path("expected/labels.csv").read_bytes()
    assert "2 with another subject or attribute" in old.run("changes", "v1", "v2", "--dataset", "set")


def test_its_snapshot_restores_whole(old):
    old.close()
    shutil.rmtree(old.workspace.home)
    old.run("restore")
    assert exported(old) == Path("expected/labels.csv").read_bytes()
