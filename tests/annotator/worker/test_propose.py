from annotator.db.tables import Dataset, Frame, Job, StoredPrediction
from annotator.jobs.kinds import ProposeJob
from annotator.jobs.queue import Attempt, claim_frames, enqueue
from annotator.progress import silent
from annotator.worker.scheduler import Scheduler
from annotator.worker.tasks import run_task
from tests.lab import queue


def start_parts(lab):
    for part in range(2):
        job = enqueue(lab.workspace, lab.records(Dataset)[0], ProposeJob(model=1, frame=60, edit=None), part)
        Attempt.claim(lab.workspace, job.id)
    return lab.records(Job)


def test_two_jobs_share_the_proposing_and_do_no_frame_twice(any_lab, eyes, monkeypatch):
    lab = any_lab
    monkeypatch.setattr("annotator.models.proposals._CHUNK", 7)
    lab.add(eyes, "--frames-only")
    first, second = start_parts(lab)
    read, reads, messages = lab.workspace.frames.grey, [], []

    def run_second_during_first_read(digest, index):
        reads.append(digest)
        if len(reads) == 1:
            messages.append(run_task(lab.workspace, second, silent))
        return read(digest, index)

    monkeypatch.setattr(lab.workspace.frames, "grey", run_second_during_first_read)
    messages.append(run_task(lab.workspace, first, silent))
    assert messages == ["Proposals for 53 frames.", "Proposals for 7 frames."]
    assert len(reads) == len(lab.records(StoredPrediction)) == 60


def test_the_frames_of_a_dead_job_are_free_again(any_lab, few):
    any_lab.add(few)
    first, second = start_parts(any_lab)
    assert claim_frames(any_lab.workspace, first, [1, 2]) == [1, 2]
    assert claim_frames(any_lab.workspace, second, [2, 3]) == [3]
    Attempt(any_lab.workspace, first.id, 1).died()
    assert claim_frames(any_lab.workspace, second, [2, 3]) == [2, 3]


def test_a_damaged_frame_keeps_no_other_from_its_proposal(lab, few):
    lab.add(few)
    lab.workspace.frames.path(lab.records(Frame)[0].digest).write_bytes(b"rot")
    Scheduler(lab.workspace).plan()
    (job,) = lab.records(Job)
    assert run_task(lab.workspace, job, silent).startswith(
        "Proposals for 2 frames. Skipped 1 frame whose stored image is missing or damaged: a.png."
    )
    assert sorted(len(frame["proposal"]["eyes"]) for frame in queue(lab.client(), 3)) == [0, 1, 1]
