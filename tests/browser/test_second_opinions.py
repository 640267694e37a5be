"""Second opinions and disputes, on screens that stay open."""

from annotator.db.tables import Frame
from tests.browser.screen import landmark_frames
from tests.browser.test_teamwork import IN_ORDER, REVIEW, comment
from tests.lab import SPOT, edit, ids, queue, relabel


def test_two_labellers_differ_and_the_reviewer_takes_the_second_opinion(lab, visit):
    lab.add(landmark_frames(lab.scratch / "frames", 4))
    client, cat = lab.client(), lab.client("cat")
    client.post("/datasets/set/shares", data={"overlap": 100, "blind": 0})
    edit(client, "assign", "cat", frames=[4])
    ann = visit(IN_ORDER, user="ann")
    ann.accept()
    assert [(frame["id"], frame["second"]) for frame in queue(cat)] == [(1, True)]
    ann.press("z")  # It is hers again, though a colleague has fetched it.
    ann.revisions()
    relabel(cat, 2, SPOT)  # Her tab holds it, and now gives the second opinion in place of a conflict.
    with ann.page.expect_response(lambda response: "/leases?" in response.url and response.json()["second"] == [2]):
        pass
    assert [(each.frame_id, each.is_opinion) for each in (ann.accept(), ann.accept())] == [(1, False), (2, True)]
    ann.accept()
    ann.shows("#phase", "That was the last frame for you")
    relabel(cat, 4, SPOT)
    ann.shows("#phase", "More frames are waiting for you")
    assert ids(client, "review=disputed") == [2]

    owner = visit(f"{REVIEW}review%3Ddisputed")
    owner.shows("#hint", "The rings are ann's label")

    def stored():
        owner.revisions()
        frame = lab.records(Frame)[1]
        return frame.labeller, frame.x, frame.reviewed, frame.disputed

    owner.press("/")
    assert stored() == ("ann", 100, True, False)
    owner.shows("#phase", "That was the last label")
    owner.press("b")
    owner.shows("#origin", "Approved: ann's label")
    owner.press("z")
    assert stored() == ("cat", 50, False, True)

    relabel(cat, 2, {"state": "closed"})
    comment(owner, "Too far left.")
    owner.shows("#returned", "Not sent back: cat has labelled 1.png meanwhile")
    owner.button("Show the frame")
    owner.shows(".caption", "closed")
    owner.shows("#flags", "Too far left.")
    comment(owner, "It is open.")
    assert stored() == ("cat", None, False, True)
    assert ids(client, "review=sent back") == [2]


def test_a_suspect_takes_the_answer_that_it_was_compared_with(lab, few, visit):
    (few / "labels.csv").write_text("image,state,x,y,source\na.png,open,11,12,predicted")
    lab.add(few)
    relabel(lab.client("ann"), 1, {"state": "open", "centre": [12, 12]})
    assert "a.png" in lab.run("suspects", "--dataset", "set")
    owner = visit(REVIEW)
    owner.press("/")
    taken = owner.revisions()[-1]
    assert (taken.source, taken.reviewed, taken.x > 50) == ("accepted", True, True)
