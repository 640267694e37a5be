from contextlib import closing

import pytest
from sqlalchemy import JSON, column, insert, table

from annotator.db.database import Database
from annotator.db.tables import Frame, Job
from benchmarks.services import wait_for

COLUMNS = {"progress": 0, "message": "", "attempt": 1, "deaths": 0, "created_at": "2020-01-01 00:00:00"}


@pytest.mark.slow
@pytest.mark.sqlite
def test_the_jobs_that_the_first_release_left_still_run_and_show(lab, few):
    lab.workspace.database.close()
    (lab.workspace.home / "annotator.db").unlink()
    jobs = table("jobs", *map(column, ["kind", "status", "heartbeat_at", *COLUMNS]), column("arguments", JSON))
    with closing(Database(lab.workspace.home / "annotator.db")) as database:
        database.upgrade("0003")
        for status in ("done", "queued", "running"):
            arguments = {"dataset": "set", "upload": status, "paths": ["a.png"], "user": "owner", "prefix": status}
            row = {"kind": "import", "status": status, "arguments": arguments, "heartbeat_at": COLUMNS["created_at"]}
            with database.writing() as session:
                session.execute(insert(jobs).values(COLUMNS | row))
            (lab.workspace.uploads / status).mkdir(parents=True)
            (lab.workspace.uploads / status / "a.png").write_bytes((few / "a.png").read_bytes())
        database.upgrade()
    lab.start("worker", "--queue", "other")
    wait_for(lambda: not any(job.is_active for job in lab.records(Job) if job.kind == "import"))
    assert sorted(frame.path for frame in lab.records(Frame)) == ["queued/a.png", "running/a.png"]
    client = lab.client()
    assert [client.get(path).status_code for path in ("/jobs", "/jobs/1")] == [200, 200]
