from datetime import timedelta

from sqlalchemy import update

from annotator.db.tables import Job, WorkerHeartbeat, now
from annotator.jobs.kinds import EraseJob, ImportJob
from annotator.jobs.queue import Attempt, cancel, request, requeue_silent
from annotator.jobs.workers import record_heartbeat, unserved_queues
from annotator.worker.scheduler import Scheduler


def fall_silent(lab, table):
    with lab.workspace.database.writing() as session:
        session.execute(update(table).values(heartbeat_at=now() - timedelta(seconds=11)))


def test_a_job_is_run_by_one_attempt_at_a_time_and_given_up_if_it_keeps_killing_them(any_lab, few):
    any_lab.add(few)
    for _ in range(2):
        Scheduler(any_lab.workspace).plan()
    (job,) = any_lab.records(Job)
    first = Attempt.claim(any_lab.workspace, job.id)
    requeue_silent(any_lab.workspace)
    assert Attempt.claim(any_lab.workspace, job.id) is None
    fall_silent(any_lab, Job)
    requeue_silent(any_lab.workspace)
    while attempt := Attempt.claim(any_lab.workspace, job.id):
        assert attempt.beat("Working", 0.5)
        assert not first.beat("Working", 0.9)
        first.finish("Too late")
        attempt.died()
    cancel(any_lab.workspace, job.id)
    Scheduler(any_lab.workspace).plan()
    assert [(job.status, job.attempt) for job in any_lab.records(Job) if job.kind == "propose"] == [("failed", 5)]


def test_a_job_that_has_ended_keeps_no_upload_and_no_name_of_a_subject(any_lab):
    workspace = any_lab.workspace
    (workspace.uploads / "files").mkdir(parents=True)
    cancel(workspace, request(workspace, ImportJob(upload="files", paths=[], options={"subject": "Ann"})).id)
    attempt = Attempt.claim(workspace, request(workspace, EraseJob(dataset="set", subject="Ann")).id)
    cancel(workspace, attempt.job_id)
    attempt.finish("Erased.")
    assert [job.status for job in any_lab.records(Job)] == ["cancelled", "done"]
    assert "Ann" not in str([job.arguments for job in any_lab.records(Job)])
    assert list(workspace.uploads.iterdir()) == []


def test_a_silent_worker_counts_as_dead_unless_a_writer_keeps_it_waiting(any_lab):
    workspace = any_lab.workspace
    record_heartbeat(workspace, "one", ["train", "other"])
    assert unserved_queues(workspace) == ["predict"]
    fall_silent(any_lab, WorkerHeartbeat)
    assert unserved_queues(workspace) == ["train", "predict", "other"]
    with workspace.database.writing():
        assert ("train" not in unserved_queues(workspace)) == workspace.database.is_sqlite
    record_heartbeat(workspace, "one", ["train", "other"])
    assert unserved_queues(workspace) == ["predict"]
