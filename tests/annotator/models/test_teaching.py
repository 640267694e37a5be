"""One label teaches the other frames of its rig at once, and before any label its confident frames do."""

import cv2
import numpy as np
import pytest
from PIL import Image

from annotator.db.tables import Frame, Job
from annotator.jobs.kinds import ProposeJob
from annotator.jobs.queue import Attempt
from annotator.models.proposals import propose_all
from annotator.progress import silent
from annotator.worker.scheduler import Scheduler
from tests.lab import API, edit, read_rows, save_of, send, undo
from tests.rigs import SIDE, card, half_of, proposed_halves, pupil_in, two_eyes, write_stills
from tests.videos import write_video


def correct(client, frame, half):
    send(client, save := save_of(card(client, frame), {"only": pupil_in(half)}))
    return save


def predicted_halves(lab, path):
    lab.run("predict", path, "--output", "out.csv", "--dataset", "set")
    return [half_of(row["x"], row["y"]) for row in read_rows(lab.root / "out.csv")]


@pytest.mark.slow
def test_a_correction_teaches_its_subject_or_recording_until_it_is_taken_back(any_lab):
    lab = any_lab
    lab.add(folder := write_stills(lab.scratch / "stills", ["ann"] * 3 + ["bob"] * 2 + [""] * 2), "--kind", "eye")
    for name in "ab":
        lab.add(write_video(lab.scratch / f"{name}.mkv", [two_eyes()] * 2, codec="ffv1", layout="gray"))
    client, colleague = lab.client(), lab.client("colleague")
    [usual] = set(proposed_halves(client, range(1, 12)))
    other = 1 - usual

    def taught(*frames):
        halves = proposed_halves(colleague, frames)
        return [frame for frame, half in zip(frames, halves, strict=True) if half == other]

    key = card(client, 2)["proposal_key"]
    save = correct(client, 1, other)
    assert client.get(f"{API}/leases?frames=2").json["proposal_keys"]["2"] != key
    assert taught(2, 3, 4, 6, 9) == [2, 3]
    assert predicted_halves(lab, folder) == [other] * 3 + [usual] * 4
    send(client, save_of(card(client, 1), {}, undoes=save["id"]))
    assert taught(1, 2, 3) == []

    correct(client, 6, other)
    correct(client, 8, other)
    assert taught(2, 4, 7, 9, 10) == [7, 9]
    assert predicted_halves(lab, lab.scratch / "a.mkv") == [other] * 2
    assert predicted_halves(lab, lab.scratch / "b.mkv") == [usual] * 2
    edit(client, "subject", "cat", frames=[6])
    assert taught(7) == []
    edit(client, "subject", "cat", frames=[7])
    assert taught(7) == [7]
    edit(client, "subject", "dan", frames=[7])
    lab.run("erase", "cat", "--dataset", "set", "--yes")
    assert taught(7) == []

    correct(client, 1, other)
    assert taught(3) == [3]
    sent_back = edit(client, "queue", frames=[1])
    assert taught(3) == []
    undo(client, sent_back)
    assert taught(3) == [3]
    correct(client, 2, usual)  # The camera has moved, and the newer correction counts.
    assert taught(3) == []
    x, y = pupil_in(other)["centre"]
    (folder / "labels.csv").write_text(f"image,state,x,y\n3.png,open,{x},{y}")
    lab.add(folder / "labels.csv")
    assert taught(5) == [5]
    assert predicted_halves(lab, write_stills(lab.scratch / "new", [""] * 8 + ["bob"]))[-1] == other


def test_the_worker_renews_only_what_a_label_has_changed(lab):
    lab.add(write_stills(lab.scratch / "stills", ["ann"] * 5 + ["bob"] * 2), "--kind", "eye")
    client, scheduler = lab.client(), Scheduler(lab.workspace)

    def renewed():
        """Run the proposing that the scheduler asks for, and count its frames."""
        scheduler.plan()
        count = 0
        for job in lab.records(Job):
            if job.kind == ProposeJob.kind and (attempt := Attempt.claim(lab.workspace, job.id)):
                count += propose_all(lab.workspace, job.dataset, 1, silent)[0]
                assert count
                attempt.finish("")
        return count

    assert [renewed(), renewed()] == [7, 0]
    [usual] = proposed_halves(client, [1])
    correct(client, 1, 1 - usual)
    assert [renewed(), renewed()] == [4, 0]
    assert [half_of(frame.x, frame.y) for frame in lab.records(Frame)] == [1 - usual] * 5 + [usual] * 2
    send(client, save_of(card(client, 2)))
    correct(client, 3, 1 - usual)  # a slight correction
    assert renewed() == 0


def test_the_newest_correction_still_counts_once_it_is_approved(lab):
    lab.add(write_stills(lab.scratch / "stills", ["ann"] * 3), "--kind", "eye")
    client = lab.client()
    [usual] = set(proposed_halves(client, [1, 2, 3]))
    correct(client, 1, 1 - usual)
    correct(client, 2, usual)
    edit(client, "approve", frames=[2])
    assert proposed_halves(client, [3]) == [usual]


def test_a_disputed_label_teaches_nothing_until_it_is_approved(lab):
    lab.add(write_stills(lab.scratch / "stills", ["ann"] * 3), "--kind", "eye")
    owner, colleague = lab.client(), lab.client("colleague")
    owner.post("/datasets/set/shares", data={"overlap": 100, "blind": 0})
    [usual] = set(proposed_halves(owner, [1, 2, 3]))
    correct(owner, 1, 1 - usual)
    assert proposed_halves(owner, [2]) == [1 - usual]
    send(colleague, save_of(card(colleague, 1), {"only": pupil_in(usual)}, second=True))
    assert proposed_halves(owner, [2]) == [usual]
    edit(owner, "approve", frames=[1])
    assert proposed_halves(owner, [2]) == [1 - usual]


def test_a_sheet_has_no_proposal_that_a_label_has_overruled(lab):
    lab.add(write_stills(lab.scratch / "stills", ["ann"] * 3), "--kind", "eye")
    client = lab.client()
    [usual] = set(proposed_halves(client, [1, 2, 3]))

    def on_sheet():
        frames = client.get(f"{API}/sheet").json["frames"]
        return {half_of(*frame["proposal"]["eyes"]["only"]["pupil"]["centre"]) for frame in frames}

    assert on_sheet() == {usual}
    correct(client, 1, 1 - usual)
    assert usual not in on_sheet()


@pytest.mark.slow
def test_a_recordings_confident_frames_guide_its_unsure_ones_in_the_app_and_in_predict(lab):
    blurred = [cv2.GaussianBlur(two_eyes(), (0, 0), sigma) for sigma in np.linspace(3, 9, 7)]
    for half in (0, 1):
        (folder := lab.scratch / f"rigs/{half}").mkdir(parents=True)
        plain = two_eyes()
        plain[:, (1 - half) * SIDE :][:, :SIDE] = np.median(plain)
        for number, frame in enumerate([plain] * 12 + blurred):
            Image.fromarray(frame).save(folder / f"{number:02}.png")
    lab.add(lab.scratch / "rigs", "--kind", "eye")
    lab.run("predict", lab.scratch / "rigs", "--output", "out.csv")
    xs = [float(row.get("x", "nan")) for row in read_rows(lab.root / "out.csv")]
    assert any(one < SIDE < other for one, other in zip(xs[12:19], xs[31:], strict=True))
    cards = lab.client().get(f"{API}/queue?count=38&order=imported").json["frames"]
    centres = [each["proposal"]["eyes"]["only"]["pupil"]["centre"] or [np.nan] for each in cards]
    assert [centre[0] for centre in centres] == pytest.approx(xs, abs=0.01, nan_ok=True)
