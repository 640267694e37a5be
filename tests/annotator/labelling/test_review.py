"""Review, second opinions and taking work back."""

import random
from pathlib import Path

import numpy as np
import pytest

from annotator.formats import table
from tests.lab import API, SPOT, edit, ids, queue, read_rows, relabel, save_of, send, undo


def test_one_persons_work_is_taken_back_with_its_approvals_and_any_revision_can_return(mixed):
    owner, ann, before = mixed.client(), mixed.client("ann"), mixed.rows()
    for frame in (1, 2, 3):
        relabel(ann, frame, SPOT | {"centre": [frame, 9]})
    edit(owner, "approve", frames=[1])
    relabel(owner, 2, {"state": "hidden"})
    labelled = mixed.rows()
    number = edit(owner, "take back", "ann", span=["2000-01-01T00:00", "2100-01-01T00:00"])
    assert mixed.rows() == [before[0], labelled[1], before[2]]
    undo(owner, number)
    assert mixed.rows() == labelled
    assert owner.get("/datasets/set/frames/1/history").text.count("Go back to this") == 4
    owner.post("/datasets/set/frames/1/history/1")
    assert mixed.rows()[0] == before[0]


def test_work_that_was_taken_back_stays_so_and_changes_are_undone_one_after_the_other(mixed):
    owner, before, ever = mixed.client(), mixed.rows(), ["2000-01-01T00:00", "2100-01-01T00:00"]
    for x, name in enumerate(("ann", "bob")):
        relabel(mixed.client(name), 1, SPOT | {"centre": [x, 9]})
    labelled = mixed.rows()
    numbers = [edit(owner, "approve"), *(edit(owner, "take back", name, span=ever) for name in ("bob", "ann"))]
    assert mixed.rows()[0] == before[0]
    for number in reversed(numbers):
        undo(owner, number)
    assert mixed.rows() == labelled


def test_a_second_opinion_can_be_withdrawn_and_becomes_the_label_if_the_first_is_gone(mixed):
    owner, ann, bob = mixed.client(), mixed.client("ann"), mixed.client("bob")
    owner.post("/datasets/set/shares", data={"overlap": 100, "blind": 0})
    relabel(ann, 3, SPOT)
    (card,) = queue(bob)
    send(bob, second := save_of(card, {"only": {"state": "closed"}}, second=True))
    disputed = owner.get(f"{API}/frames/3").json
    send(owner, settling := save_of(disputed, {}, approve=True))
    assert ids(owner, "review=disputed") == []
    send(owner, save_of(disputed, {}, undoes=settling["id"]))
    assert ids(owner, "review=disputed") == [3]
    undo(owner, edit(owner, "approve", frames=[3]))
    assert ids(owner, "review=disputed") == [3]
    send(bob, save_of(card, {}, undoes=second["id"]))
    assert (ids(owner, "review=disputed"), queue(bob)[0]["second"]) == ([], True)
    edit(owner, "take back", "ann", span=["2000-01-01T00:00", "2100-01-01T00:00"])
    send(bob, save_of(card, {"only": {"state": "closed"}}, second=True))
    assert mixed.rows()[2]["labeller"] == "bob"


def test_a_reviewer_approves_corrects_and_sends_back(mixed):
    ann, bob, rev = mixed.client("ann"), mixed.client("bob"), mixed.client("rev", "reviewer")
    for frame in (1, 2, 3):
        relabel(ann, frame, SPOT)
    first, second, _ = rev.get(f"{API}/review?count=9&filter=labeller%3Dann").json["frames"]
    assert send(ann, save_of(first, {}, approve=True))[0]["status"] == "refused"
    send(rev, save_of(first, {}, approve=True), save_of(second, {"only": {"state": "closed"}}, approve=True))
    edit(rev, "approve", frames=[3])
    send(rev, save_of(rev.get(f"{API}/frames/3").json, {}, flag="too far left", send_back=True))
    assert [(row["labeller"], row.get("reviewed")) for row in mixed.rows()] == [
        ("ann", "true"),
        ("rev", "true"),
        ("ann", None),
    ]
    assert rev.get(f"{API}/review?count=9").json["frames"] == queue(bob) == []
    rev.post(f"{API}/leases", json={"frames": []})
    (card,) = queue(ann)
    assert card["flags"] == [{"by": "rev", "comment": "too far left"}]
    send(ann, save_of(card, {"only": SPOT | {"centre": [55, 60]}}))
    assert ids(rev, "review=waiting") == [3]
    assert ids(rev, "review=flagged") == []


def test_a_labellers_bias_is_found_from_shared_frames_and_disputes_go_to_review(lab, eyes):
    lab.add(eyes, "--frames-only")
    owner, rng = lab.client(), random.Random(0)
    truth = {image: each["only"].label.pupil for (image, _), each in table.read_table(eyes / "labels.csv").items()}
    owner.post("/datasets/set/shares", data={"overlap": 100, "blind": 50})
    for name, bias in (("ann", 0), ("bob", 1)):
        client = lab.client(name)
        cards = queue(client, 100)
        assert (len(cards), [card for card in cards if card["labels"]]) == (60, [])
        assert 15 < sum(not card["proposal"]["eyes"] for card in cards) < 45
        for card in cards:
            pupil = truth[card["path"]]
            centre = pupil.centre and [pupil.centre.x + bias + rng.gauss(0, 0.3), pupil.centre.y + rng.gauss(0, 0.3)]
            label = (
                {"state": "hidden"} if (name, card["id"]) == ("bob", 1) else {"state": pupil.state, "centre": centre}
            )
            assert send(client, save_of(card, {"only": label}, second=name == "bob"))[0]["status"] == "saved"
        assert queue(client) == []
        client.post(f"{API}/leases", json={"frames": []})
    assert {row["labeller"] for row in lab.rows()} == {"ann"}
    lab.run("statistics", "agreement", "--dataset", "set", "--output", "agreement.csv")
    found = [[float(row[name]) for name in ("bias_x", "bias_y", "error")] for row in read_rows(Path("agreement.csv"))]
    assert np.allclose(found, [[0, 0, 0.35], [1, 0, 0.35]], atol=0.2)
    assert "Proposals pull labels" in owner.get("/datasets/set/quality").text
    card = owner.get(f"{API}/review?filter=review%3Ddisputed").json["frames"][0]
    assert (card["id"], card["other"]["eyes"]["only"]["state"]) == (1, "hidden")
    send(owner, save_of(card, {}, approve=True))
    assert 1 not in ids(owner, "review=disputed")


def dispute(lab):
    """Has ann and bob differ on frame 3, and returns the owner's client and theirs."""
    owner, ann, bob = lab.client(), lab.client("ann"), lab.client("bob")
    owner.post("/datasets/set/shares", data={"overlap": 100, "blind": 0})
    relabel(ann, 3, SPOT)
    send(bob, save_of(queue(bob)[0], {"only": {"state": "closed"}}, second=True))
    bob.post(f"{API}/leases", json={"frames": []})
    return owner, ann, bob


def send_back(client, frame):
    send(client, save_of(client.get(f"{API}/frames/{frame}").json, {}, flag="look again", send_back=True))


@pytest.mark.parametrize("requeue", [send_back, lambda client, frame: edit(client, "queue", frames=[frame])])
def test_a_frame_that_is_sent_back_stays_disputed(mixed, requeue):
    owner, ann, _ = dispute(mixed)
    requeue(owner, 3)
    assert ids(owner, "review=disputed") == ids(owner, "review=sent back") == [3]
    (frame,) = queue(ann)
    assert frame["other"] is None
    send(ann, save_of(frame, {}, checked=True))
    assert (ids(owner, "review=disputed"), ids(owner, "review=sent back")) == ([3], [])


def test_a_frame_that_is_sent_back_still_gets_its_second_opinion(mixed):
    owner, ann, bob = mixed.client(), mixed.client("ann"), mixed.client("bob")
    owner.post("/datasets/set/shares", data={"overlap": 100, "blind": 0})
    edit(owner, "queue", frames=[3])
    relabel(ann, 3, SPOT)
    send_back(owner, 3)
    assert queue(bob) == []
    relabel(ann, 3, SPOT | {"centre": [55, 60]})
    assert [(frame["id"], frame["second"]) for frame in queue(bob)] == [(3, True)]


def test_whoever_has_checked_a_requeued_label_gives_no_second_opinion_on_it(mixed):
    owner, ann, bob, cat = (mixed.client(name) for name in ("owner", "ann", "bob", "cat"))
    owner.post("/datasets/set/shares", data={"overlap": 100, "blind": 0})
    relabel(ann, 3, SPOT)
    edit(owner, "queue", frames=[3])
    send(bob, save_of(queue(bob)[0], {}, checked=True))
    assert (queue(bob), mixed.rows()[2]["labeller"]) == ([], "ann")
    bob.post(f"{API}/leases", json={"frames": []})
    assert queue(cat)[0]["second"]
