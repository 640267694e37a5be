"""Real Celery workers, in processes of their own."""

import io
import os
import signal
import subprocess
import sys
import time
from subprocess import PIPE

import psutil
import pytest
import redis

from annotator.db.tables import Frame, Job, Model, StoredPrediction
from annotator.jobs import queue as job_queue
from annotator.jobs.kinds import (
    ImportJob,
)
from annotator.jobs.queue import Attempt, cancel, due_jobs
from annotator.jobs.workers import sign_of
from annotator.progress import silent
from annotator.worker.scheduler import Scheduler
from annotator.worker.tasks import run_task
from benchmarks.services import is_dead, is_listening, wait_for
from tests.lab import queue, save_of, send


def trainings(lab):
    return [job for job in lab.records(Job) if job.kind == "train"]


def wait_for_training(lab, attempt):
    return wait_for(
        lambda: [j for j in trainings(lab) if (j.attempt, j.message) == (attempt, "Training fast") and j.progress]
    )[0]


def test_serve_proposes_retrains_and_proposes_again_with_nobody_asking(lab, eyes):
    lab.add(eyes, "--frames-only")
    lab.serve()
    wait_for(lambda: len(lab.records(StoredPrediction)) == 60)
    client = lab.client()
    send(client, *map(save_of, queue(client, 20)))
    labels = lab.rows()
    wait_for(lambda: sum(prediction.model_id == 2 for prediction in lab.records(StoredPrediction)) == 40, 600)
    assert lab.records(Model)[-1].label_count == 20
    assert lab.rows() == labels
    assert "trained on 20 labels" in client.get("/jobs").text


def test_the_same_tasks_run_on_redis(any_lab, few, redis_url, monkeypatch):
    monkeypatch.setenv("ANNOTATOR_REDIS_URL", redis_url)
    any_lab.start("worker")
    with (few / "a.png").open("rb") as image:
        any_lab.client().post("/api/uploads", data={"dataset": "set", "files": (image, "a.png")})
    wait_for(
        lambda: [job.kind for job in any_lab.records(Job) if job.status == "done"] == ["import", "propose", "survey"]
    )
    assert len(any_lab.records(StoredPrediction)) == 1
    assert list(any_lab.workspace.uploads.iterdir()) == []
    with redis.Redis.from_url(redis_url) as server:
        assert server.info("commandstats")["cmdstat_lpush"]["calls"] >= 3


def test_a_job_goes_on_after_a_kill_or_a_stop_and_can_be_cancelled(lab, eyes):
    lab.add(eyes)
    worker = lab.start("worker")
    wait_for_training(lab, 1)
    lab.kill(worker)
    worker = lab.start("worker")
    wait_for_training(lab, 2)
    worker.send_signal(signal.SIGTERM)
    worker.wait(60)
    assert trainings(lab)[0].status == "queued"

    worker = lab.start("worker")
    job, client = wait_for_training(lab, 3), lab.client()
    assert "<progress" in client.get("/jobs").text
    client.post(f"/jobs/{job.id}/cancel")
    wait_for(lambda: not psutil.Process(worker.pid).children())
    Scheduler(lab.workspace).plan()
    assert [job.status for job in trainings(lab)] == ["cancelled"]
    assert len(lab.records(Model)) == 1
    assert list(lab.workspace.models.glob("*")) == []


def test_serve_listens_on_loopback_replaces_a_dead_worker_and_leaves_none_behind(lab, few):
    server = psutil.Process(lab.serve().pid)
    assert {connection.laddr.ip for connection in server.net_connections()} == {"127.0.0.1"}
    wait_for(lambda: [each for each in server.children(recursive=True) if "worker" in each.cmdline()])[0].kill()
    lab.add(few)
    wait_for(lambda: len(lab.records(StoredPrediction)) == 3)
    assert f"being served already, at {lab.address}" in lab.run("serve", status=1)
    family = server.children(recursive=True)
    server.kill()
    wait_for(lambda: all(map(is_dead, family)), 60)
    assert not is_listening(lab.port)


def test_a_worker_that_comes_late_gets_a_part_of_the_proposing(lab, few, monkeypatch):
    monkeypatch.setattr("annotator.worker.scheduler._WORTH_A_WORKER", 1)
    lab.add(few)
    for worker in ("first", "second", "second"):
        sign_of(lab.workspace, worker, "predict").touch()
        Scheduler(lab.workspace).plan()
    assert [(job.part, job.arguments["parts"]) for job in lab.records(Job)] == [(0, 1), (1, 2)]


def test_a_job_is_run_by_one_attempt_at_a_time_and_given_up_if_it_keeps_killing_them(any_lab, few):
    any_lab.add(few)
    for _ in range(2):
        Scheduler(any_lab.workspace).plan()
    ((job_id, _),) = due_jobs(any_lab.workspace)
    first = Attempt.claim(any_lab.workspace, job_id)
    assert Attempt.claim(any_lab.workspace, job_id) is None
    first.died()
    while attempt := Attempt.claim(any_lab.workspace, job_id):
        assert attempt.beat("Working", 0.5)
        assert not first.beat("Working", 0.9)
        attempt.died()
    cancel(any_lab.workspace, job_id)
    Scheduler(any_lab.workspace).plan()
    assert [(job.status, job.attempt) for job in any_lab.records(Job) if job.kind == "propose"] == [("failed", 5)]


def test_two_jobs_share_the_proposing_and_do_no_frame_twice(lab, eyes):
    lab.add(eyes, "--frames-only")
    script = """
import pathlib, sys
from annotator.datasets import get_dataset
from annotator.learning import proposals
from annotator.workspace import Workspace
proposals._CHUNK, workspace = int(sys.argv[1]), Workspace(pathlib.Path())
with workspace.database.reading() as session:
    dataset = get_dataset(session, "set")
def pause_at_first_stretch(task, done):
    if done and not sys.stdin.closed:
        print("holding", flush=True)
        sys.stdin.read(), sys.stdin.close()
print(proposals.propose_all(workspace, dataset, 1, pause_at_first_stretch, leads=False)[0])
"""
    jobs = []
    for chunk in ("7", "5"):
        jobs.append(subprocess.Popen([sys.executable, "-c", script, chunk], stdin=PIPE, stdout=PIPE, text=True))
        assert jobs[-1].stdout.readline() == "holding\n"
    jobs[1].stdin.close()
    wait_for(lambda: len(lab.records(StoredPrediction)) == 55)
    with jobs[1]:
        assert int(jobs[0].communicate()[0]) + int(jobs[1].stdout.read()) == len(lab.records(StoredPrediction)) == 60


def test_what_killed_processes_left_is_tidied_away_but_not_what_is_in_use(lab):
    job_queue.request(lab.workspace, ImportJob(upload="waiting", paths=[], options={}))
    for name, hours in {"waiting": 30, "left": 30, "arriving": 2}.items():
        (lab.workspace.uploads / name).mkdir(parents=True)
        os.utime(lab.workspace.uploads / name, (time.time() - hours * 3600,) * 2)
    Scheduler(lab.workspace).plan()
    assert sorted(path.name for path in lab.workspace.uploads.iterdir()) == ["arriving", "waiting"]


def test_a_wrong_redis_setting_is_explained(lab, monkeypatch):
    monkeypatch.setenv("ANNOTATOR_REDIS_URL", "amqp://x")
    assert "must look like" in lab.run("worker", status=1)


@pytest.mark.parametrize(
    ("name", "url"), [("REDIS", "redis://127.0.0.1:{}"), ("DATABASE", "postgresql://127.0.0.1:{}")]
)
def test_a_worker_waits_for_a_server_that_is_down_and_says_so(lab, monkeypatch, name, url):
    monkeypatch.setenv(f"ANNOTATOR_{name}_URL", url.format(lab.port))
    with (worker := lab.start("worker", stderr=PIPE, text=True)).stderr as log:
        complaints = (line for line in log if "Waiting for" in line)
        assert name.lower() in next(complaints).lower()
        assert next(complaints)
        worker.terminate()
        worker.wait(60)


def test_a_damaged_frame_keeps_no_other_from_its_proposal(lab, few):
    lab.add(few)
    lab.workspace.frames.path(lab.records(Frame)[0].digest).write_bytes(b"rot")
    Scheduler(lab.workspace).plan()
    (job,) = lab.records(Job)
    assert run_task(lab.workspace, job, silent).startswith("Proposals for 2 frames. 1 frame cannot be read")
    assert sorted(len(card["proposal"]["eyes"]) for card in queue(lab.client(), 3)) == [0, 1, 1]


def test_an_upload_of_many_files_keeps_one_open_at_a_time_and_a_refused_one_leaves_nothing(lab):
    client, process = lab.client(), psutil.Process()
    limits = process.rlimit(psutil.RLIMIT_NOFILE)
    for dataset, status in (("not a name", 400), ("set", 202)):
        files = [(io.BytesIO(bytes([number]) * 600_000), f"{number}.png") for number in range(40)]
        process.rlimit(psutil.RLIMIT_NOFILE, (max(map(int, os.listdir("/proc/self/fd"))) + 20, limits[1]))  # noqa: PTH208
        try:
            with client.post("/api/uploads", data={"dataset": dataset, "files": files}) as answer:
                answer.request.input_stream.close()
        finally:
            process.rlimit(psutil.RLIMIT_NOFILE, limits)
        stored = {path.name: path.read_bytes()[-1] for path in lab.workspace.uploads.rglob("*") if path.is_file()}
        assert (answer.status_code, stored) == (status, {f"{n}.png": n for n in range(40 * (status == 202))})
