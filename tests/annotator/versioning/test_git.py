"""Git, as people have set it up."""

import shutil

import pytest

from tests.lab import run, shorten

SETTINGS = """
[init]
    defaultBranch = trunk
    defaultRefFormat = reftable
[core]
    autocrlf = true
    safecrlf = true
    hooksPath = {home}/hooks
    excludesFile = {home}/ignore
[commit]
    gpgSign = true
[gpg]
    program = false
[color]
    ui = always
"""


@pytest.mark.slow
@pytest.mark.sqlite
def test_versions_are_written_and_read_whatever_git_prefers(lab, few, tmp_path, monkeypatch):
    (tmp_path / "settings").write_text(SETTINGS.format(home=tmp_path))
    (tmp_path / "ignore").write_text("*.lock\n*.json\n*.md\n*.yaml\n.dvc*\nresults/\n")
    (tmp_path / "hooks").mkdir()
    (hook := tmp_path / "hooks/pre-commit").write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "settings"))
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    lab.run("init", root := tmp_path / "new")
    monkeypatch.chdir(root)
    lab.add(few)
    hook.unlink()
    run("git", "config", "commit.gpgSign", "false")
    lab.run("version", "v1")
    assert lab.rows("set", "--version", "v1") == lab.rows()
    run("git", "clone", root, tmp_path / "clone")
    assert (tmp_path / "clone/results/set.json").read_bytes() == (root / "results/set.json").read_bytes()

    lab.run("backup", tmp_path / "backup")
    run("dvc", "gc", "--all-tags", "--force")
    lab.run("backup", tmp_path / "backup")  # which finds nothing lost


def test_what_keeps_git_from_reading_the_versions_is_told(lab, few, monkeypatch):
    client = lab.client()
    with monkeypatch.context() as as_another_user:
        as_another_user.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
        as_another_user.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
        as_another_user.setenv("GIT_CONFIG_NOSYSTEM", "1")
        for command in (["versions"], ["version", "v1"], ["restore", "--version", "v1"]):
            assert "dubious ownership" in lab.run(*command, status=1)
        assert "dubious ownership" in client.get("/versions").text
    shutil.rmtree(lab.root / ".git")
    assert ".git, which holds the versions, is missing" in lab.run("versions", status=1)
    lab.add(few)


@pytest.mark.slow
@pytest.mark.sqlite
def test_a_version_is_read_from_a_repository_that_dvc_cannot_read(lab, eyes, tmp_path):
    shutil.rmtree(lab.root / ".git")
    run("git", "init", "--object-format=sha256")
    run("git", "remote", "add", "origin", tmp_path / "hub.git")
    run("dvc", "remote", "add", "--default", "store", tmp_path / "store")
    lab.add(eyes)  # enough for scores, which the report compares with earlier versions'
    shorten(lab.root, 2)
    assert lab.run("version", "v1").endswith("and dvc push.\n")
    run("dvc", "push")
    shutil.rmtree(lab.root / ".dvc/cache")
    assert lab.rows("set", "--version", "v1") == lab.rows()
