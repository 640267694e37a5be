"""An older SQLite than this machine's, and PostgreSQL behind a pooler."""

import re
import sqlite3
import subprocess
from pathlib import Path

import pytest

import annotator
from annotator.db.tables import Frame, Job
from annotator.settings import ASSETS
from annotator.workspace import Workspace
from benchmarks import services
from tests.lab import SPOT, Lab, finished_job, relabel


def test_no_statement_needs_sqlite_3_35():
    sources = [*Path(annotator.__file__).parent.rglob("*.py"), *(ASSETS / "migrations").rglob("*.py")]
    too_new = re.compile(r"\.returning\(|\bop\.drop_column\(")
    assert [path.name for path in sources if too_new.search(path.read_text())] == []


@pytest.mark.sqlite
def test_an_sqlite_that_is_too_old_is_refused_at_once(lab, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 26, 0))
    for command in (["init", lab.scratch / "new"], ["users"]):
        assert "Python from conda-forge" in lab.run(*command, status=1)
    assert not (lab.scratch / "new").exists()


@pytest.mark.sqlite
def test_the_web_jobs_and_commands_work_behind_pgbouncer(lab, few, postgresql, monkeypatch):
    if not services.PGBOUNCER:
        pytest.skip("PgBouncer is not installed")
    with services.pgbouncer(services.new_database(postgresql)) as pooler:
        monkeypatch.setenv("ANNOTATOR_DATABASE_URL", pooler.url)
        lab.add(few, "--subject", "ann")
        pooled = Lab(Workspace(lab.root), lab.scratch)
        try:
            client = pooled.client()
            pooled.start("worker", "--queue", "other", stderr=subprocess.DEVNULL)
            for x in range(12):  # psycopg would prepare a statement at its fifth use.
                relabel(client, 1, SPOT | {"centre": [x, 5]})
            finished_job(client, "/export", dataset="set")
            assert [job.status for job in pooled.records(Job) if job.kind == "export"] == ["done"]
            assert pooled.rows()[0]["x"] == "11.0"
            lab.run("backup", lab.scratch / "backup")
            lab.run("erase", "ann", "--dataset", "set", "--yes")
            assert pooled.records(Frame) == []
        finally:
            pooled.close()
