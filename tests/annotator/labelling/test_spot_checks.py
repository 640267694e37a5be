"""Spot checks, through the API and the command."""

import cv2
import pytest

from annotator.db.tables import CheckedSheet, Dataset, Frame, Revision, SpotCheck
from annotator.labelling.spot_checks.bounds import describe_bound, standing_bounds
from annotator.models.retraining import request_training
from tests.lab import API, edit, queue, read_rows, relabel, save_of, send, undo
from tests.proposals import proposed_stills
from tests.videos import bare_eye, drifting, track_recordings, write_video

COUNT, FRAMES = 200, 90


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("clip") / "eye.mp4", drifting(FRAMES))


class Checker:
    def __init__(self, client, query="bound=10"):
        self.client, self.query = client, query

    @property
    def status(self):
        return self.client.get(f"{API}/check?{self.query}").json

    def post(self, action, code=200, **body):
        answer = self.client.post(f"{API}/check/{action}?{self.query}", json=body)
        assert answer.status_code == code, answer.text
        return answer.json

    def confirm(self, status=None, wrong=0, code=200):
        """Mark the first so many of the next sheet."""
        status = status or self.status
        sheet = status["sheets"][0]
        draws, place = [draw["number"] for draw in sheet["draws"]], {"start": sheet["start"], "stop": sheet["stop"]}
        return self.post("confirm", code, check=status["id"], right=draws[wrong:], wrong=draws[:wrong], **place)


def shown(status):
    return [draw["frame"] for draw in status["sheets"][0]["draws"]]


def bounds(lab, paths=None):
    return standing_bounds(lab.workspace, lab.records(Dataset)[0], paths)


@pytest.fixture
def stills(any_lab):
    any_lab.add(proposed_stills(any_lab.scratch / "stills", COUNT))
    return any_lab


def test_sheets_give_a_bound_and_no_label_and_the_marked_frames_come_first(stills):
    checker = Checker(client := stills.client("ann"))
    assert "start a spot check, and check 33 frames on 1 sheet" in checker.status["remaining"]
    first = checker.post("start")
    assert (first["bound"], len(shown(first)), bounds(stills)) == (None, 50, [])
    status = checker.confirm(wrong=2)
    assert status["sheets"][0] == first["sheets"][1]
    assert "correct the 2 marked frames and check" in status["remaining"]
    status = checker.confirm()
    assert status["headline"] == "At most 7.0% of the 200 unlabelled proposals are wrong, with 95% confidence."
    assert (status["sheets"], status["frames_to_check"], stills.records(Revision)) == ([], 0, [])
    assert status["headline"] in stills.run("spot-check", "--dataset", "set")

    marked = sorted(frame["id"] for frame in shown(first)[:2])
    assert checker.post("corrections")["frames"] == marked
    assert [card["id"] for card in queue(client, 2)] == marked
    send(client, *(save_of(card, {"only": {"state": "closed"}}) for card in queue(client, 2)))
    [bound] = bounds(stills)
    assert (bound.proposals, bound.most_wrong, bound.checked, bound.marked) == (198, 12, 100, 2)
    assert describe_bound(bound).startswith("The whole dataset: at most 6.1% of the 198 unlabelled proposals")
    assert not any(frame.requeued for frame in stills.records(Frame))


def test_a_sheet_counts_once_whoever_sends_it_and_can_be_undone(stills):
    ann, bob = (Checker(stills.client(name), "bound=1") for name in ("ann", "bob"))
    first = ann.post("start")
    assert bob.post("start")["sheets"] == first["sheets"]
    assert ann.confirm(first) == ann.confirm(first)
    counted = bob.confirm(first, wrong=1)["bound"]
    assert (counted["checked"], counted["marked"]) == (50, 1)
    assert bob.post("undo", check=first["id"], start=0)["bound"]["marked"] == 0
    assert bob.confirm()["bound"]["checked"] == 100
    assert ann.post("undo", check=first["id"], start=0)["sheets"] == first["sheets"]
    assert ann.confirm()["bound"]["checked"] == 100
    ann.post("confirm", 400, check=first["id"], start=100, stop=COUNT + 1, right=[], wrong=[])
    ann.post("confirm", 400, check=first["id"], start=100, stop=150, right=[3], wrong=[])

    ann.post("start", 403, replaces=first["id"])
    assert Checker(stills.client()).post("start", replaces=first["id"])["bound"] is None
    assert "started again" in ann.confirm(first, code=400)["error"]
    assert ([check.attempt for check in stills.records(SpotCheck)], stills.records(CheckedSheet)) == ([2], [])


def test_changed_proposals_widen_the_bound_until_it_lapses(stills):
    checker = Checker(stills.client())
    checker.post("start")
    before = checker.confirm()["bound"]["most_wrong"]

    def move(count, x):
        rows = "".join(f"{number}.png,open,{x},12,10,10,predicted\n" for number in range(count))
        (table := stills.scratch / "stills/moved.csv").write_text(f"image,state,x,y,rx,ry,source\n{rows}")
        stills.add(table)
        return checker.status

    assert move(COUNT, 12.2)["bound"]["most_wrong"] == before
    assert move(3, 14)["bound"]["most_wrong"] == before + 3
    lapsed = move(before + 1, 14)
    assert (lapsed["headline"], lapsed["bound"], lapsed["sheets"]) == ("The bound has lapsed.", None, [])
    assert bounds(stills) == []
    assert "start again" in lapsed["remaining"]


def test_frames_that_were_away_while_the_sample_was_drawn_are_not_vouched_for(lab):
    lab.add(proposed_stills(lab.scratch / "stills", COUNT))
    checker = Checker(client := lab.client())
    checker.post("start")
    leaving = edit(client, "leave out", frames=list(range(51, COUNT + 1)))
    assert {frame["id"] for frame in shown(checker.status)} == set(range(1, 51))
    assert checker.confirm()["headline"].startswith("None of the 50 unlabelled proposals are wrong")
    undo(client, leaving)
    assert checker.status["bound"]["most_wrong"] == COUNT - 50


def test_a_recording_is_checked_without_listing_a_frame_or_showing_a_blind_one(lab, clip):
    lab.add(clip, "--kind", "eye")
    checker = Checker(client := lab.client(), "path=eye.mp4&bound=5")
    assert "too many frames have no proposal" in checker.status["remaining"]
    checker.post("start", 400)
    track_recordings(lab)
    client.post("/datasets/set/shares", data={"overlap": 0, "blind": 20})
    first = checker.post("start")
    checker.confirm(wrong=1)
    [bound] = bounds(lab, ["eye.mp4"])
    assert (bound.path, bound.checked, bound.proposals + bound.blind) == ("eye.mp4", 50, FRAMES)
    assert (len(lab.records(Frame)), bounds(lab, ["other.mp4"])) == (24, [])
    [marked] = checker.post("corrections")["frames"]
    assert client.get(f"{API}/frames/{marked}").json["index"] == shown(first)[0]["index"]
    relabel(client, marked, {"state": "closed"})
    assert bounds(lab)[0].most_wrong == bound.most_wrong - 1

    drawn = {draw["frame"]["index"] for sheet in first["sheets"] for draw in sheet["draws"]}
    blind = {card["index"] for card in queue(client, 100) if card["blind"]}
    assert (len(blind), drawn | blind, drawn & blind) == (bound.blind, set(range(FRAMES)), set())
    assert client.get(f"{API}/check?path=other.mp4").status_code == 404


def test_a_check_knows_which_rows_are_not_valid_which_doubts_are_settled_and_that_a_training_is_due(lab):
    frames = [bare_eye()] * 40
    frames[20] = cv2.resize(frames[20], None, fx=1.2, fy=1.2)[: len(frames[0]), : frames[0].shape[1]]
    lab.add(write_video(lab.scratch / "eye.mp4", frames), "--kind", "eye")
    track_recordings(lab)
    checker = Checker(client := lab.client(), "path=eye.mp4")
    first = checker.post("start")
    assert [frame["index"] for frame in shown(first) if frame["not_valid"]] == [20]
    assert "For 1 frame with valid=0" in checker.confirm()["basis"]
    assert (first["doubtful"], first["caution"]) == (1, "")
    send(client, save_of(client.post(f"{API}/video/list", json={"path": "eye.mp4", "index": 19}).json))
    assert checker.status["doubtful"] == 0
    send(client, save_of(client.post(f"{API}/video/list", json={"path": "eye.mp4", "index": 20}).json))
    assert read_rows(lab.export("set", "--format", "trace") / "eye.mp4.csv")[20]["valid"] == "0"
    request_training(lab.workspace, lab.records(Dataset)[0], "fast")
    assert checker.status["caution"] in lab.run("spot-check", "--dataset", "set").splitlines()[-1:]


def test_exports_of_proposals_state_the_bound_while_it_stands(lab, clip):
    def readme(*options):
        return " ".join((lab.export("set", *options) / "README.txt").read_text().split())

    lab.add(clip, "--kind", "eye")
    assert "No spot check says" in readme("--format", "trace")
    checker = Checker(client := lab.client(), "path=eye.mp4")
    checker.post("start")
    statement = checker.confirm()["headline"][1:]
    for options in (("--format", "trace"), ("--format", "nwb"), ("--predictions", "--no-images")):
        assert f"eye.mp4: a{statement}" in readme(*options)
    assert "confidence." not in readme("--no-images")
    relabel(client, 12, {"state": "open", "ellipse": {"cx": 20, "cy": 20, "rx": 9, "ry": 9, "angle": 0}})
    assert statement not in readme("--format", "trace")


def test_a_dataset_is_checked_whole_and_frames_without_proposals_count_as_wrong(lab, clip, few):
    lab.add(proposed_stills(lab.scratch / "stills", FRAMES))
    lab.add(clip)
    track_recordings(lab)
    lab.add(few)
    checker = Checker(lab.client())
    assert {frame["id"] is None for frame in shown(checker.post("start"))} == {True, False}
    bound = checker.confirm()["bound"]
    assert (bound["proposals"], bound["unproposed"], bound["changed"]) == (2 * FRAMES + 3, 3, 0)


@pytest.mark.parametrize("removal", [("erase", "ann", "--dataset"), ("undo-import", "--dataset"), ("delete-dataset",)])
def test_nothing_of_removed_frames_stays_in_a_spot_check(lab, clip, few, removal):
    lab.add(proposed_stills(lab.scratch / "stills", 60), "--subject", "ann")
    checker = Checker(lab.client())
    checker.post("start")
    checker.confirm()
    lab.add(few)
    lab.run("undo-import", "--dataset", "set", "--yes")
    assert len(bounds(lab)) == 1
    lab.run(*removal, "set", "--yes")
    assert lab.records(SpotCheck) == lab.records(CheckedSheet) == []


def test_the_ordinary_sheets_go_on_into_a_recording(lab, clip):
    lab.add(clip, "--kind", "eye")
    track_recordings(lab)
    client = lab.client()
    queue(client, 24)
    first = client.get(f"{API}/sheet?count=50").json["frames"]
    rest = client.get(f"{API}/sheet?count=50&after={first[-1]['id']}").json["frames"]
    assert (len(first), sorted(card["index"] for card in first + rest)) == (50, list(range(FRAMES)))
    assert all(card["proposal"]["eyes"] for card in first + rest)
