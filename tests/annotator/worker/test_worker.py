"""Real Celery workers, in processes of their own."""

import json
import signal
import subprocess
from subprocess import PIPE

import psutil
import pytest
import redis

from annotator.db.tables import PART_FRAMES, Job, Model, StoredPrediction, TrackPart
from annotator.jobs.kinds import JOB_KINDS, EraseJob, ImportJob
from annotator.jobs.queue import cancel, request
from annotator.jobs.workers import count_workers, unserved_queues
from annotator.worker.scheduler import Scheduler
from benchmarks import services
from benchmarks.kills import without_room
from benchmarks.services import wait_for
from tests.proposals import accept_surest
from tests.videos import drifting, write_video


def inspect(*arguments):
    """Return each worker's answer."""
    command = ["celery", "-A", "annotator.worker", "inspect", "--json", "--timeout", "3", *arguments]
    answer = subprocess.run(command, capture_output=True, text=True)
    assert answer.returncode == 0 or "No nodes replied" in answer.stderr, answer.stderr
    return list(json.loads(answer.stdout or "{}").values())


def request_import(lab, few, name):
    (folder := lab.workspace.uploads / name).mkdir(parents=True)
    (folder / f"{name}.png").write_bytes((few / "a.png").read_bytes())
    return request(lab.workspace, ImportJob(dataset="set", upload=name, paths=[f"{name}.png"], options={}))


def statuses(lab, kind):
    return [job.status for job in lab.records(Job) if job.kind == kind]


def trainings(lab):
    return [job for job in lab.records(Job) if job.kind == "train"]


def wait_for_training(lab, attempt):
    return wait_for(
        lambda: [
            job for job in trainings(lab) if (job.attempt, job.message) == (attempt, "Training fast") and job.progress
        ]
    )[0]


@pytest.mark.slow
def test_serve_proposes_retrains_and_proposes_again_with_nobody_asking(lab, eyes):
    lab.add(eyes, "--frames-only")
    lab.serve()
    wait_for(lambda: len(lab.records(StoredPrediction)) == 60)
    client = lab.client()
    accept_surest(client, 5)
    labels = lab.rows()
    wait_for(lambda: sum(prediction.model_id == 2 for prediction in lab.records(StoredPrediction)) == 55, 600)
    assert lab.records(Model)[-1].label_count == 5
    assert lab.rows() == labels
    assert "trained on 5 labels" in client.get("/jobs").text


@pytest.mark.slow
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


@pytest.mark.slow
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
    assert not count_workers(lab.workspace)

    worker = lab.start("worker")
    job, client = wait_for_training(lab, 3), lab.client()
    assert "<progress" in client.get("/jobs").text
    client.post(f"/jobs/{job.id}/cancel")
    wait_for(lambda: not psutil.Process(worker.pid).children())
    Scheduler(lab.workspace).plan()
    assert [job.status for job in trainings(lab)] == ["cancelled"]
    assert len(lab.records(Model)) == 1
    assert list(lab.workspace.models.glob("*")) == []


@pytest.mark.slow
def test_a_worker_that_is_killed_in_a_recording_goes_on_where_it_was(lab):
    frames = drifting(64) * (PART_FRAMES * 6 // 64)
    lab.add(write_video(lab.scratch / "eye.mp4", frames, preset="ultrafast"), "--kind", "eye")
    worker = lab.start("worker")
    wait_for(lambda: lab.records(TrackPart))
    lab.kill(worker)
    left = len(frames) - PART_FRAMES * len(lab.records(TrackPart))
    assert left
    lab.start("worker")
    wait_for(lambda: statuses(lab, "track") == ["done"])
    assert sorted(part.number for part in lab.records(TrackPart)) == list(range(6))
    assert f"Proposals for {left:,} frames" in lab.client().get("/jobs").text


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


@pytest.mark.slow
def test_celery_inspect_shows_the_work_of_this_workspace_alone(lab, few, redis_url, monkeypatch):
    monkeypatch.setenv("ANNOTATOR_REDIS_URL", redis_url)
    monkeypatch.setenv("CELERY_BROKER_URL", f"redis://127.0.0.1:{lab.port}")  # where nothing listens
    lab.start("worker")
    with lab.workspace.lock("import"):  # which keeps the job running
        job = request_import(lab, few, "first")
        wait_for(lambda: statuses(lab, "import") == ["running"])
        ((task,),) = inspect("active")
        assert (task["name"], task["args"], task["kwargs"]) == ("annotator.import_files", [], {"job_id": job.id})
        assert task["delivery_info"]["routing_key"] == "other"
        assert inspect("registered") == [sorted(kind.task_name() for kind in JOB_KINDS.values())]
        assert inspect("ping") == [{"ok": "pong"}]
        monkeypatch.delenv("ANNOTATOR_DATABASE_URL", raising=False)
        lab.run("init", other := lab.scratch / "other")
        monkeypatch.setenv("ANNOTATOR_WORKSPACE", str(other))
        assert inspect("ping") == []


@pytest.mark.slow
def test_a_job_waits_for_room_and_goes_to_a_worker_that_has_some(lab, few, redis_url, monkeypatch):
    monkeypatch.setenv("ANNOTATOR_REDIS_URL", redis_url)
    lab.start("worker", "--queue", "other")
    wait_for(lambda: unserved_queues(lab.workspace) == ["train", "predict"])
    with lab.workspace.lock("import"):
        jobs = [request_import(lab, few, name) for name in "abcde"]
        wait_for(lambda: statuses(lab, "import").count("running") == 2)
        lab.start("worker", "--queue", "other")
        wait_for(lambda: statuses(lab, "import").count("running") == 4)
        assert [len(tasks) for tasks in inspect("active")] == [2, 2]
        cancel(lab.workspace, jobs[0].id)
    wait_for(lambda: statuses(lab, "import") == ["cancelled", "done", "done", "done", "done"])


def test_the_sweep_recovers_a_job_that_redis_never_heard_of(lab, few, monkeypatch, redis_url):
    lab.add(few)
    with services.redis() as server:
        monkeypatch.setenv("ANNOTATOR_REDIS_URL", server.url)
        lab.start("worker", "--queue", "other")
        wait_for(lambda: count_workers(lab.workspace))
        server.__exit__()
        request(lab.workspace, EraseJob(dataset="set", subject="Ann Lee"))
        server.__enter__()
        wait_for(lambda: statuses(lab, "erase") == ["failed"])
    (job,) = [job for job in lab.records(Job) if job.kind == "erase"]
    assert "has no frames of a subject" in job.message
    assert "Ann Lee" not in f"{job.arguments} {job.message}"


@pytest.mark.slow
@pytest.mark.sqlite
def test_a_worker_without_redis_outlives_a_full_disk(lab, few):
    command = ["annotator", "worker", "--queue", "other"]
    with services.Service(command, is_ready=lambda: count_workers(lab.workspace), stderr=subprocess.DEVNULL) as worker:
        with without_room(worker):
            request_import(lab, few, "first")
            wait_for(lambda: not count_workers(lab.workspace))
        wait_for(lambda: statuses(lab, "import") == ["done"])
        wait_for(lambda: count_workers(lab.workspace))
