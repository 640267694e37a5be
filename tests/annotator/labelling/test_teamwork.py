"""Review, comments, assignments and undo, used together."""

import html
import re

import pytest

from tests.lab import API, SPOT, edit, ids, queue, relabel, save_of, send, undo

EVER = ["2000-01-01T00:00", "2100-01-01T00:00"]
CLOSED = {"only": {"state": "closed"}}
ELSEWHERE = SPOT | {"centre": [200, 60], "ellipse": {"cx": 200, "cy": 60, "rx": 9, "ry": 9, "angle": 0}}


@pytest.fixture
def team(any_lab, few):
    """Three frames without labels, and the clients of the owner, a reviewer and two labellers."""
    any_lab.add(few)
    return any_lab.client(), any_lab.client("rev", "reviewer"), any_lab.client("ann"), any_lab.client("bob")


def detail(client, frame):
    return client.get(f"{API}/frames/{frame}").json


def everything(owner):
    """Without the proposals, which the other frames' labels change while a frame has none."""
    unstable = dict.fromkeys(("version", "proposal", "proposal_key"))
    return [detail(owner, frame) | unstable for frame in (1, 2, 3)]


def act(client, frame, eyes=None, **more):
    """Saves the frame as it is now, and returns the save."""
    save = save_of(detail(client, frame), eyes or {}, **more)
    assert send(client, save)[0]["status"] == "saved"
    return save


def take_back(client, save):
    return send(
        client, {"id": f"undo-{save['id']}", "frame": save["frame"], "base": save["base"], "undoes": save["id"]}
    )


def with_opinions(owner, ann, bob):
    """Ann labels all three frames. Bob differs on the first, agrees on the second, and leaves the third."""
    owner.post("/datasets/set/shares", data={"overlap": 100, "blind": 0})
    for frame in (1, 2, 3):
        relabel(ann, frame, SPOT)
    act(bob, 1, CLOSED, second=True)
    act(bob, 2, {"only": SPOT}, second=True)


def test_a_take_back_covers_opinions_counts_what_it_changed_and_is_undone_whole(team):
    owner, _, ann, bob = team
    with_opinions(owner, ann, bob)
    take_back(bob, act(bob, 3, CLOSED, second=True))
    before = everything(owner)
    assert [frame["errand"] for frame in before] == ["disputed", None, "second"]
    for name, count, errands in (("ann", 3, [None] * 3), ("bob", 2, ["second"] * 3)):
        answer = owner.post(f"{API}/edits", json={"action": "take back", "value": name, "span": EVER}).json
        assert f"{name}'s work on {count} frames" in answer["message"]
        assert [frame["errand"] for frame in everything(owner)] == errands
        assert "No frame has been labelled by two" in owner.get("/datasets/set/quality").text or name == "ann"
        undo(owner, answer["edit"])
        assert everything(owner) == before


def test_a_send_back_reaches_a_labeller_at_work_and_the_answer_reaches_the_reviewer(team):
    owner, rev, ann, bob = team
    held = queue(ann, 3)
    send(ann, *(save_of(frame, {"only": SPOT}) for frame in held))
    assert len(rev.get(f"{API}/review?count=9").json["frames"]) == 3  # though ann's tab is open
    act(rev, 1, flag=(long := "too far left " * 76), send_back=True)
    assert [client.get(f"{API}/leases").json["sent_back"] for client in (ann, bob)] == [[1], []]
    act(ann, 1, flag="it is the glint")
    act(ann, 1, checked=True)
    (frame,) = rev.get(f"{API}/review?filter=review%3Dflagged").json["frames"]
    exchange = [(each["by"], each["comment"], each["is_open"]) for each in frame["comments"]]
    assert exchange == [("rev", long, False), ("ann", "it is the glint", True)]
    act(rev, 1, approve=True)
    assert ids(rev, "review=flagged") == ids(rev, "assignee=ann") == []
    history = owner.get("/datasets/set/frames/1/history").text
    assert history.index(long) < history.index("it is the glint")


def test_resolving_and_approving_keep_the_comment_and_the_queue_in_step(team):
    owner, rev, ann, _ = team
    for frame in (1, 2, 3):
        relabel(ann, frame, SPOT)
        act(rev, frame, flag="again", send_back=True)
    before = everything(owner)
    number = edit(rev, "approve")
    assert ids(rev, "review=flagged") == ids(rev, "review=sent back") == queue(ann) == []
    undo(rev, number)
    assert everything(owner) == before
    rev.post("/datasets/set/flags/2/resolve")
    assert ids(rev, "review=flagged") == ids(rev, "review=sent back") == [1, 3]


def test_a_comment_that_was_not_on_screen_stays_open(team):
    _, rev, ann, _ = team
    relabel(ann, 1, SPOT)
    loaded, first = detail(ann, 1), act(ann, 1, {"only": ELSEWHERE})
    act(rev, 1, flag="again", send_back=True)
    send(ann, first, save_of(loaded, CLOSED, follows=first["id"], last_comment=0))
    assert queue(ann)[0]["flags"] == [{"by": "rev", "comment": "again"}]


def test_assigned_frames_leave_a_colleagues_screen_for_the_assignees(team):
    owner, _, ann, bob = team
    assert len(queue(bob, 3)) == 3
    edit(owner, "assign", "ann", frames=[1, 3])
    assert bob.get(f"{API}/leases?frames=1,2,3").json["lost"] == [1, 3]
    assert bob.post(f"{API}/leases", json={"frames": [1, 2, 3]}).json["lost"] == [1, 3]
    assert sorted(ann.get(f"{API}/leases").json["assigned"]) == sorted(each["id"] for each in queue(ann, 3)) == [1, 3]


def test_a_frame_is_lost_to_whoever_labels_it_but_renewing_passes_over_ones_own(team):
    _, _, ann, bob = team
    take_back(ann, act(ann, 1, CLOSED))
    act(ann, 2, CLOSED)
    act(bob, 1, CLOSED)
    assert ann.post(f"{API}/leases", json={"frames": [1, 2, 3]}).json["lost"] == [1]
    assert ann.get(f"{API}/leases?frames=1,2,3").json["lost"] == [1, 2]  # She may have done it in another tab.


def test_renewing_leases_in_one_dataset_ends_none_in_another(any_lab, few, team):
    owner, _, ann, _ = team
    any_lab.add(few, dataset="other")
    assert len(queue(owner, 3)) == 3
    owner.post("/api/datasets/other/leases", json={"frames": []})
    assert queue(ann) == []


def test_somebody_who_gave_only_opinions_is_offered_for_a_take_back(team):
    owner, _, ann, bob = team
    with_opinions(owner, ann, bob)
    assert "<option>bob</option>" in owner.get("/datasets/set/quality").text


def test_each_decision_of_a_reviewer_is_undone_by_itself(team):
    owner, rev, ann, bob = team
    with_opinions(owner, ann, bob)
    edit(owner, "assign", "bob")
    states, saves = [], []
    decisions = [
        (1, {"approve": True}),
        (2, {"flag": "again", "send_back": True}),
        (1, {"flag": "", "send_back": True}),
    ]
    for frame, decision in decisions:
        states.append(everything(owner))
        saves.append(act(rev, frame, **decision))
    for save, state in zip(saves[::-1], states[::-1], strict=True):
        assert take_back(rev, save)[0]["status"] == "saved"
        assert everything(owner) == state
    assert ids(owner, "assignee=bob") == [1, 2, 3]


def test_a_reviewer_who_insists_approves_the_label_that_they_saw(any_lab, team):
    _, rev, ann, bob = team
    relabel(ann, 1, SPOT)
    approval = save_of(detail(rev, 1), {}, approve=True)
    relabel(bob, 1, ELSEWHERE)
    (outcome,) = send(rev, approval)
    assert (outcome["status"], ids(rev, "review=approved")) == ("conflict", [])
    send(rev, approval | {"id": "use-mine", "replaces": outcome["version"]})
    assert [any_lab.rows()[0][name] for name in ("x", "labeller", "reviewed")] == ["50.0", "ann", "true"]


def test_an_opinion_that_a_reviewer_takes_stays_its_makers_and_goes_with_their_work(any_lab, team):
    owner, rev, ann, bob = team
    with_opinions(owner, ann, bob)
    act(rev, 1, detail(rev, 1)["other"]["eyes"], approve=True)
    assert [any_lab.rows()[0][name] for name in ("state", "labeller", "reviewed")] == ["closed", "bob", "true"]
    edit(owner, "take back", "bob", span=EVER)
    assert [any_lab.rows()[0].get(name) for name in ("state", "labeller", "reviewed")] == ["open", "ann", None]


def test_a_labeller_who_replaces_an_approved_label_is_told_and_the_reviewer_sees_both(team):
    _, rev, ann, bob = team
    relabel(ann, 1, SPOT)
    act(rev, 1, approve=True)
    (outcome,) = send(bob, save_of(detail(bob, 1), CLOSED))
    assert outcome["message"] == "The label of a.png was approved, so yours goes to review."
    (frame,) = rev.get(f"{API}/review").json["frames"]
    assert (frame["errand"], frame["other"]["by"], frame["other"]["eyes"]["only"]["state"]) == (
        "disputed",
        "ann",
        "open",
    )


def test_an_edit_counts_only_the_frames_that_it_changes(team):
    owner, _, ann, _ = team
    relabel(ann, 1, SPOT)
    edit(owner, "attribute", "glasses=yes", frames=[1])
    for action, value, message in (
        ("approve", "", "Approved the labels of 1 frame. 2 other frames stayed the same."),
        ("attribute", "glasses=yes", "Gave 2 frames glasses=yes. 1 other frame stayed the same."),
    ):
        assert owner.post(f"{API}/edits", json={"action": action, "value": value}).json["message"] == message


def test_a_person_is_found_in_any_case(team):
    owner, _, ann, _ = team
    relabel(ann, 1, SPOT)
    edit(owner, "assign", "ANN", frames=[2])
    edit(owner, "take back", "Ann", span=EVER)
    assert (ids(owner, "assignee=ann"), ids(owner, "labelled=1")) == ([2], [])


def test_a_label_that_has_changed_is_not_sent_back_unseen(team):
    _, rev, ann, _ = team
    relabel(ann, 1, SPOT)
    seen = detail(rev, 1)
    relabel(ann, 1, ELSEWHERE)
    (outcome,) = send(rev, save := save_of(seen, {}, flag="too far left", send_back=True))
    assert (outcome["status"], ids(rev, "review=sent back"), ids(rev, "review=flagged")) == ("conflict", [], [1])
    send(rev, save | {"id": "insisting", "base": outcome["version"]})
    assert ids(rev, "review=sent back") == [1]


def test_an_opinion_stays_its_makers_though_a_colleague_has_settled_the_dispute(team):
    owner, rev, ann, bob = team
    owner.post("/datasets/set/shares", data={"overlap": 100, "blind": 0})
    relabel(ann, 1, SPOT)
    act(bob, 1, CLOSED, second=True)
    seen = detail(rev, 1)
    act(owner, 1, approve=True)
    send(rev, save_of(seen, seen["other"]["eyes"], approve=True))
    assert detail(rev, 1)["labels"]["only"]["labeller"] == "bob"


def test_a_second_opinion_goes_to_the_assignee_unless_they_gave_the_first(team):
    owner, rev, ann, bob = team
    owner.post("/datasets/set/shares", data={"overlap": 100, "blind": 0})
    edit(owner, "assign", "ann")
    relabel(ann, 1, SPOT)
    relabel(bob, 2, SPOT)
    assert [client.get(f"{API}/leases").json["second"] for client in (rev, ann)] == [[1], [2]]


def press(client, page, button):
    """Posts the form of the page's last button with that text, and returns the page that follows."""
    address = re.findall(rf'action="([^"]+)"[^\n]*?<button >{button}<', page)[-1]
    return client.post(html.unescape(address), follow_redirects=True).text


def test_going_back_and_resolving_are_undone_and_do_nothing_from_a_stale_page(team):
    owner, rev, ann, bob = team
    owner.post("/datasets/set/shares", data={"overlap": 100, "blind": 0})
    relabel(ann, 1, SPOT)
    act(bob, 1, CLOSED, second=True)
    stale = rev.get("/datasets/set/frames/1/history").text
    relabel(ann, 1, ELSEWHERE)
    act(rev, 1, flag="again", send_back=True)
    before = everything(owner)
    page = press(rev, stale, "Go back to this")
    assert ("Nothing was changed" in page, everything(owner)) == (True, before)
    page = press(rev, page, "Go back to this")
    assert (ids(rev, "review=approved"), ids(rev, "review=flagged"), ids(rev, "review=sent back")) == ([1], [], [])
    press(rev, page, "Undo")
    assert (everything(owner), ids(rev, "review=disputed")) == (before, [1])

    stale = rev.get("/datasets/set").text
    page = press(rev, stale, "Resolve")
    assert ids(rev, "review=sent back") == ids(rev, "assignee=ann") == []
    assert "no longer open" in press(rev, stale, "Resolve")
    press(rev, page, "Undo")
    assert (everything(owner), ids(rev, "assignee=ann")) == (before, [1])
    press(rev, stale, "Resolve")
    press(rev, rev.get("/datasets/set/frames/1/history").text, "Reopen")
    assert everything(owner) == before
