import pytest

from annotator.db.tables import Job
from benchmarks.services import wait_for
from tests.lab import queue, read_rows, shorten


@pytest.mark.slow
def test_workers_take_their_own_queues_and_share_the_folds(lab, eyes, few, redis_url, monkeypatch):
    monkeypatch.setenv("ANNOTATOR_REDIS_URL", redis_url)
    lab.add(few, dataset="bare")
    lab.start("worker", "--queue", "train")
    wait_for(lambda: any(job.kind == "propose" for job in lab.records(Job)))
    lab.add(eyes)
    shorten(lab.root, 2)
    for training in wait_for(lambda: [job for job in lab.records(Job) if job.kind == "train"]):
        lab.client().post(f"/jobs/{training.id}/cancel")
    for stage in (["snapshot"], ["folds"], ["train", "fast"], ["evaluate", "fast"]):
        lab.run("stage", stage[0], "set", *stage[1:])
    assert len(read_rows(lab.root / "results/set/fast/predictions.csv")) == 60
    statuses = [job.status for job in lab.records(Job) if job.kind in ("fold", "propose")]
    assert statuses == ["queued", "done", "done", "done"]
    lab.start("worker", "--queue", "predict")
    wait_for(lambda: lab.records(Job)[0].status == "done")
    assert queue(lab.client(), dataset="bare")
