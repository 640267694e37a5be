"""Workspaces as earlier releases left them. Each zip has, as `expected.csv`, the table that its release exported."""

import shutil
import zipfile
from pathlib import Path

import pytest

from annotator.workspace import Workspace
from tests.lab import Lab, read_rows, run

STORED = sorted((Path(__file__).parents[1] / "stored").glob("*.zip"))


@pytest.fixture(params=STORED, ids=lambda path: path.stem)
def old(request, tmp_path, monkeypatch):
    with zipfile.ZipFile(request.param) as archive:
        archive.extractall(root := tmp_path / "old")
    monkeypatch.chdir(root)
    lab = Lab(Workspace(root), tmp_path)
    yield lab
    lab.close()


def test_its_database_opens_whole_and_it_can_be_versioned(old):
    expected = read_rows(old.root / "expected.csv")
    assert old.rows() == expected
    run("git", "init")
    old.run("version", "new")
    assert old.rows("set", "--version", "new") == expected


def test_its_snapshot_restores_whole(old):
    old.close()
    shutil.rmtree(old.workspace.home)
    old.run("restore")
    assert old.rows() == read_rows(old.root / "expected.csv")
