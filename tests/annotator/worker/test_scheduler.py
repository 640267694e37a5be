import os
import time

from annotator.db.tables import Dataset, Job
from annotator.jobs.kinds import ImportJob, QualityScanJob
from annotator.jobs.queue import cancel, enqueue, request
from annotator.jobs.workers import record_heartbeat
from annotator.worker.scheduler import Scheduler


def test_a_worker_that_comes_late_gets_a_part_of_the_proposing(lab, few, monkeypatch):
    monkeypatch.setattr("annotator.worker.scheduler._FRAMES_PER_WORKER", 1)
    lab.add(few)
    for worker, parts in (("first", [0]), ("second", [0, 1]), ("second", [0, 1])):
        record_heartbeat(lab.workspace, worker, ["predict"])
        Scheduler(lab.workspace).plan()
        assert [job.part for job in lab.records(Job)] == parts


def test_a_cancelled_job_is_queued_again_only_for_a_new_cause(lab, few):
    def plan_and_cancel():
        known = len(lab.records(Job))
        for _ in range(3):
            Scheduler(lab.workspace).plan()
            cancel(lab.workspace, lab.records(Job)[-1].id)
        return [job.kind for job in lab.records(Job)[known:]]

    lab.add(few)
    assert plan_and_cancel() == ["propose", "survey"]
    cancel(lab.workspace, enqueue(lab.workspace, lab.records(Dataset)[0], QualityScanJob(user="owner")).id)
    assert plan_and_cancel() == []
    lab.add(few, "--prefix", "more")
    assert plan_and_cancel() == ["propose", "survey"]


def test_what_killed_processes_left_is_tidied_away_but_not_what_is_in_use(lab):
    request(lab.workspace, ImportJob(upload="waiting", paths=[], options={}))
    for name, hours in {"waiting": 30, "left": 30, "arriving": 2}.items():
        (lab.workspace.uploads / name).mkdir(parents=True)
        os.utime(lab.workspace.uploads / name, (time.time() - hours * 3600,) * 2)
    Scheduler(lab.workspace).plan()
    assert sorted(path.name for path in lab.workspace.uploads.iterdir()) == ["arriving", "waiting"]
