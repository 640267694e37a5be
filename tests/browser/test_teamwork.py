"""What colleagues do while a screen is open."""

from playwright.sync_api import expect

from annotator.db.tables import Model, ModelStatus
from tests.browser.screen import landmark_frames
from tests.lab import API, SPOT, edit, ids, relabel, save_of, send

IN_ORDER = "/datasets/set/label?order=imported"
REVIEW = "/datasets/set/label?review="
LONG_COMMENT = "The <b>edge</b> is further out. " * 30 + "x" * 40


def comment(screen, text):
    screen.press("f")
    screen.page.keyboard.insert_text(text)
    screen.press("Enter")


def test_a_frame_is_sent_back_answered_and_approved_while_both_screens_stay_open(lab, visit):
    lab.add(landmark_frames(lab.scratch / "frames", 2))
    ann, client = visit(IN_ORDER, user="ann"), lab.client()
    ann.accept(), ann.accept()
    ann.shows("#phase", "Every frame has a label")
    owner = visit(REVIEW)
    first = owner.accept().frame_id
    second = owner.frame
    comment(owner, LONG_COMMENT)
    ann.comes_to(second)
    ann.shows("#notice", "Sent back, and next in your queue: 1 frame")
    ann.shows("#flags", f"owner: {LONG_COMMENT}")
    assert ann.page.locator("#flags").evaluate(
        "e => e.scrollHeight <= e.clientHeight && e.scrollWidth <= e.clientWidth"
    )

    owner.press("z")
    owner.comes_to(second)
    owner.revisions()
    assert (ids(client, "review=approved"), client.get(f"{API}/frames/{second}").json["comments"]) == ([first], [])
    ann.shows("#phase", "Every frame has a label")
    owner.press("y")
    ann.comes_to(second)

    expect(ann.page.get_by_title("Answer")).to_be_visible()
    comment(ann, "That is the iris.")
    ann.shows("#warning", "when you return the frame with Enter")
    ann.press("s")
    ann.shows("#phase", "Sent back, and still waiting: 1 frame")
    ann.button("1 frame answered but not returned")
    ann.comes_to(second)
    ann.press("Enter")
    ann.revisions()
    ann.shows("#phase", "Every frame has a label")
    owner.press("Enter")
    owner.shows("#flags", "ann: That is the iris.")
    owner.accept()
    assert sorted(ids(client, "review=approved")) == [1, 2]

    ann.open("/datasets/set/label?frame=1")
    ann.shows("#warning", "A reviewer has approved this label")
    for answer in ("Enter", "y"):
        assert sorted(ids(client, "review=approved")) == [1, 2]
        ann.press("c")
        ann.shows("#question", "returns it to review")
        ann.press(answer)
        ann.revisions()
    ann.shows("#notice", "goes to review")
    assert ids(client, "review=approved") == [2]


def test_frames_that_are_assigned_leave_one_screen_and_come_to_another(lab, visit):
    lab.add(landmark_frames(lab.scratch / "frames", 8))
    owner, _ = lab.client(), lab.client("bob")
    ann = visit(IN_ORDER, user="ann")
    edit(owner, "assign", "bob", frames=[1, 2, 3, 4, 5])
    ann.shows("#notice", "0.png is no longer yours to do")
    ann.comes_to(6)
    ann.press("ArrowRight")
    edit(owner, "assign", "bob", frames=[6, 7])
    ann.shows("#notice", "Your change is still here")
    assert [ann.accept().frame_id, ann.accept().frame_id] == [6, 8]
    ann.shows("#phase", "That was the last frame for you")
    edit(owner, "assign", "ann", frames=[1, 2, 3])
    ann.comes_to(1)

    with lab.workspace.database.writing() as session:
        session.add(Model(dataset_id=1, architecture="fast", folder="2", label_count=2, status=ModelStatus.REJECTED))
    ann.shows("#notice", "The retrained model (fast, trained on 2 labels) was set aside")
    ann.shows("#model", "set aside")

    ann.open("/datasets/set/sheet")
    expect(ann.page.locator(".tile")).to_have_count(3)
    edit(owner, "assign", "bob", frames=[2])
    ann.shows("#count", "2 frames to accept")
    ann.page.wait_for_timeout(800)
    ann.press("Enter")
    assert [revision.frame_id for revision in ann.revisions()] == [6, 8, 1, 3]

    send(owner, save_of(owner.get(f"{API}/frames/1").json, {}, flag="again", send_back=True))
    ann.shows("#sent-back", "1 frame sent back")
    ann.press("z")
    ann.page.wait_for_timeout(800)
    ann.press("Enter")  # A sheet shows no comment, so it answers none.
    assert (ann.revisions()[-2].frame_id, ids(owner, "review=sent back")) == (1, [1])


def test_use_mine_approves_the_label_that_was_seen_and_can_be_undone(lab, visit):
    lab.add(landmark_frames(lab.scratch / "frames", 1))
    ann = lab.client("ann")
    relabel(ann, 1, SPOT)
    owner = visit(REVIEW)
    relabel(ann, 1, {"state": "closed"})

    def stored():
        owner.revisions()
        return [(row.get("x"), row["labeller"], row.get("reviewed")) for row in lab.rows()]

    owner.press("Enter")
    owner.button("Use mine")
    assert stored() == [("50.0", "ann", "true")]
    owner.press("b")
    owner.shows("#origin", "Approved")
    owner.press("ArrowRight", "Enter")
    assert stored() == [("50.25", "owner", "true")]
    owner.press("z", "z", "z")
    owner.shows(".caption", "closed")
    assert stored() == [(None, "ann", None)]


def test_an_answer_reaches_a_reviewer_who_is_still_at_work(lab, visit):
    lab.add(landmark_frames(lab.scratch / "frames", 3))
    ann = lab.client("ann")
    for frame in (1, 2, 3):
        relabel(ann, frame, SPOT)
    owner = visit(REVIEW)
    comment(owner, "Again.")
    owner.revisions()
    relabel(ann, 1, {"state": "closed"})
    owner.accept(), owner.accept()
    owner.comes_to(1)


def test_an_erased_frame_leaves_the_screen_with_its_change(lab, visit):
    lab.add(landmark_frames(lab.scratch / "frames", 2))
    edit(lab.client(), "subject", "s1", frames=[1])
    ann = visit(IN_ORDER, user="ann")
    ann.press("ArrowRight")
    lab.run("erase", "s1", "--dataset", "set", "--yes")
    ann.shows("#notice", "has been erased")
    ann.comes_to(2)
    ann.press("b")
    assert ann.accept().frame_id == 2
