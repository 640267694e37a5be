from concurrent.futures import ThreadPoolExecutor

import pytest

from annotator.db.tables import Flag, Revision
from tests.lab import queue, save_of, send

HIDDEN = {"only": {"state": "hidden"}}


def undo_of(save):
    return {"id": f"undo-{save['id']}", "frame": save["frame"], "base": save["base"], "undoes": save["id"]}


def test_the_very_first_frame_has_a_proposal_and_accepting_records_it(any_lab, few):
    any_lab.add(few)
    client = any_lab.client()
    first, second, third = queue(client, 5)
    send(client, save_of(first), save_of(second, {"only": {"state": "open", "centre": [10.125, 20.5]}}))
    accepted, drawn = any_lab.records(Revision)
    assert (accepted.source, accepted.labeller, accepted.seconds) == ("accepted", "owner", 1.5)
    assert (drawn.source, drawn.x, drawn.y) == ("drawn", 10.125, 20.5)
    assert drawn.proposal == {"model": 1, **second["proposal"]["eyes"]["only"]}
    assert [card["id"] for card in queue(client, 5)] == [third["id"]]
    status = client.get("/api/datasets/set").json
    assert (status["labelled"], status["pace"]) == (2, {"seconds": 1.5, "accepted": 0.5})


def test_each_user_gets_every_frame_once_from_a_start_of_their_own(any_lab, eyes):
    any_lab.add(eyes, "--frames-only")
    orders = []
    for client in (any_lab.client(), any_lab.client("sam")):
        ids = []
        while cards := queue(client, 7, after=ids[-1] if ids else 0):
            ids += [card["id"] for card in cards]
        orders.append(ids)
        client.post("/api/datasets/set/leases", json={"frames": []})
    assert sorted(orders[0]) == sorted(orders[1]) == list(range(1, 61))
    assert not set(orders[0][:10]) & set(orders[1][:10])


def test_a_save_sent_many_times_at_once_counts_once(any_lab, few):
    any_lab.add(few)
    clients = [any_lab.client() for _ in range(4)]
    save = save_of(queue(clients[0])[0], flag="look")
    with ThreadPoolExecutor(4) as pool:
        outcomes = list(pool.map(lambda client: send(client, save, save), clients))
    assert {outcome["status"] for pair in outcomes for outcome in pair} == {"saved"}
    assert len(any_lab.records(Revision)) == len(any_lab.records(Flag)) == 1


def test_a_save_over_someone_elses_newer_label_is_a_conflict_and_both_are_kept(any_lab, few):
    any_lab.add(few / "a.png")
    owner, sam = any_lab.client(), any_lab.client("sam")
    (card,) = queue(owner)
    send(sam, save_of(card, HIDDEN))
    late = save_of(card, {"only": {"state": "closed"}})
    outcome, repeated = send(owner, late, late)
    assert outcome == repeated
    assert (outcome["status"], "sam" in outcome["message"]) == ("conflict", True)
    assert [revision.state for revision in any_lab.records(Revision)] == ["hidden", "closed"]
    assert any_lab.rows()[0]["state"] == "hidden"
    send(owner, late | {"id": "insisting", "base": outcome["version"]})
    assert any_lab.rows()[0]["state"] == "closed"


def test_a_stale_tab_of_the_same_user_conflicts_but_a_save_that_follows_its_own_does_not(lab, few):
    lab.add(few)
    client = lab.client()
    (card,) = queue(client)
    first = save_of(card, HIDDEN)
    outcomes = send(client, first, save_of(card, bulk=True), save_of(card, follows=first["id"]))
    assert [outcome["status"] for outcome in outcomes] == ["saved", "conflict", "saved"]


def test_undo_restores_what_stood_before_under_its_makers_name(any_lab, few):
    (few / "labels.csv").write_text("image,state,labeller\na.png,open,lab-b\n")
    any_lab.add(few)
    client, before = any_lab.client(), any_lab.rows()
    saves = [save_of(client.get(f"/api/datasets/set/frames/{number}").json, HIDDEN) for number in (1, 2)]
    send(client, *saves)
    send(any_lab.client("sam"), undo_of(saves[0]))
    assert [row.get("state") for row in any_lab.rows()] == ["hidden", "hidden", None]
    send(client, *map(undo_of, saves))
    assert any_lab.rows() == before
    assert len(queue(client, 5)) == 2


@pytest.mark.parametrize(
    ("pupils", "cause"),
    [
        ({"left": {"state": "open"}}, "named only"),
        ({"only": {"ellipse": {"cx": 1, "cy": 1, "rx": -1, "ry": 1, "angle": 0}}}, "negative"),
        ({"only": {"contour": [[1, 2]]}}, "needs 3"),
        ({"only": {"state": "ajar"}}, "eyes.only.state"),
    ],
)
def test_a_refused_save_does_not_hold_up_the_next(lab, few, pupils, cause):
    lab.add(few)
    client = lab.client()
    first, second = queue(client, 2)
    refused, saved = send(client, save_of(first, pupils), save_of(second))
    assert (refused["status"], cause in refused["message"], saved["status"]) == ("refused", True, "saved")
    assert [revision.frame_id for revision in lab.records(Revision)] == [second["id"]]


def test_one_users_unsent_labels_are_not_taken_as_anothers(lab, few):
    lab.add(few)
    client = lab.client("sam")
    assert client.post("/api/saves", json={"user": "owner", "saves": [save_of(queue(client)[0])]}).status_code == 401
    assert lab.records(Revision) == []


def test_a_face_stays_in_the_queue_until_both_eyes_have_a_label(lab, faces):
    lab.add(faces, "--frames-only")
    client = lab.client()
    (card,) = queue(client)
    assert card["proposal"]["eyes"].keys() == {"left", "right"}
    send(client, save_of(card, {"left": {"state": "hidden"}}))
    assert queue(client)[0]["id"] == card["id"]
    send(client, save_of(queue(client)[0], {"right": {"state": "hidden"}}))
    assert queue(client)[0]["id"] != card["id"]


def test_a_sheet_offers_only_sure_frames_that_nobody_has_doubted_or_flagged(any_lab, eyes):
    any_lab.add(eyes, "--frames-only")
    client = any_lab.client()
    proposals = {card["id"]: card["proposal"]["eyes"]["only"] for card in queue(client, 100)}

    def sheet(state):
        return client.get(f"/api/datasets/set/sheet?state={state}&count=100").json["frames"]

    sure = sorted(i for i, each in proposals.items() if each["pupil"]["state"] == "open" and each["confidence"] >= 0.9)
    assert [card["id"] for card in sheet("open")] == sure
    assert {card["id"] for card in sheet("closed")} == {
        i for i, each in proposals.items() if each["pupil"]["state"] == "closed"
    }
    first, second, third, *rest = sheet("open")
    send(client, save_of(first, {}, doubted=True), save_of(second, {}, flag=""), save_of(third, bulk=True))
    # The accepted frame teaches its subject's others, whose confidence may change by that.
    others = [[card["id"] for card in cards if card["subject"] != third["subject"]] for cards in (sheet("open"), rest)]
    assert others[0] == others[1] != []
    assert {first["id"], second["id"], third["id"]}.isdisjoint(card["id"] for card in sheet("open"))
    assert [revision.source for revision in any_lab.records(Revision)] == ["bulk"]
    assert len(queue(client, 100)) == 59


def test_a_frame_that_is_marked_wrong_on_a_sheet_comes_first_until_the_mark_is_taken_back(any_lab, eyes):
    any_lab.add(eyes, "--frames-only")
    client = any_lab.client()

    def hardest_first():
        return client.get("/api/datasets/set/queue?order=teaching&count=100").json["frames"]

    *others, last = hardest_first()
    send(client, save_of(last, {}, doubted=True))
    assert [card["id"] for card in hardest_first()] == [card["id"] for card in (last, *others)]
    send(client, save_of(last, {}, doubted=False))
    assert [card["id"] for card in hardest_first()] == [card["id"] for card in (*others, last)]
