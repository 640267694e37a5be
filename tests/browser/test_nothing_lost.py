from collections import Counter

import pytest
from playwright.sync_api import expect

from annotator.db.tables import Model, Revision
from benchmarks.services import wait_for
from tests.browser.screen import landmark_frames


def accept_frames(screen, count):
    """Accept so many frames, and return their ids."""
    frames = []
    for _ in range(count):
        frames.append(screen.frame)
        screen.press("Enter")
    return frames


def test_200_labels_survive_a_killed_server_a_cut_network_a_reload_a_closed_tab_and_a_sign_out(lab, visit):
    lab.add(landmark_frames(lab.scratch / "frames", 230))
    screen = visit()

    def settle():
        screen.revisions()
        screen.page.wait_for_timeout(1500)  # for the frames ahead to load

    done = accept_frames(screen, 40)
    settle()
    lab.kill(screen.server)
    done += accept_frames(screen, 5)
    screen.shows("#saving", "5 changes not sent yet")
    lab.serve("--no-worker")
    done += accept_frames(screen, 40)

    settle()
    screen.context.set_offline(True)
    done += accept_frames(screen, 5)
    screen.context.route("**/api/saves", lambda route: route.abort())
    screen.context.set_offline(False)
    screen.page.reload()
    done += accept_frames(screen, 30)
    screen.shows("#saving", "35 changes not sent yet")
    screen.page.close()

    # Now the saves arrive, but their acknowledgements do not.
    screen.context.unroute_all()
    screen.context.route("**/api/saves", lambda route: (route.fetch(), route.abort()), times=2)
    screen.page = screen.context.new_page()
    screen.open("/datasets/set/label")
    done += accept_frames(screen, 40)

    settle()
    screen.context.clear_cookies()
    done += accept_frames(screen, 5)
    screen.shows("#saving", "not signed in")
    screen.sign_in()
    done += accept_frames(screen, 35)
    assert len(set(done)) == 200
    assert Counter(revision.frame_id for revision in screen.revisions()) == Counter(done)


def test_a_held_enter_accepts_one_frame(lab, visit):
    lab.add(landmark_frames(lab.scratch / "frames", 12))
    screen = visit()
    for _ in range(8):
        screen.page.keyboard.down("Enter")  # All but the first are sent as repeats.
    assert len(screen.revisions()) == 1


def test_enter_does_nothing_until_the_picture_is_there_and_a_lost_picture_can_be_skipped(lab, visit):
    lab.add(landmark_frames(lab.scratch / "frames", 1))
    screen, held = visit("/"), []
    screen.page.route("**/image", lambda route: held.append(route))
    screen.page.goto(f"{lab.address}/datasets/set/label")
    wait_for(lambda: screen.page.wait_for_timeout(20) or held)
    screen.press("Enter", "c")
    screen.shows("#phase", "Loading")
    held[0].fulfill(status=404, json={"error": "It is gone."})
    screen.shows("#phase", "cannot be shown")
    screen.press("Enter", "s")
    screen.shows("#phase", "1 frame still without a label")
    assert screen.revisions() == []
    screen.page.unroute_all()
    screen.press("Enter")
    assert screen.accept().frame_id == 1


def test_a_full_browser_store_keeps_the_frame_in_hand(lab, visit):
    lab.add(landmark_frames(lab.scratch / "frames", 3))
    screen = visit()
    frame = screen.frame
    screen.page.evaluate("for (let n = 1 << 23; n > 8; n >>= 1) try { localStorage[n] = 'x'.repeat(n) } catch {}")
    screen.press("Enter")
    screen.shows("#notice", "no room")
    assert screen.frame == frame


@pytest.mark.parametrize(("choice", "state"), [("Use mine", "closed"), ("Keep theirs", "hidden")])
def test_a_colleague_opens_the_frames_address_and_a_conflict_keeps_both(lab, visit, choice, state):
    lab.add(landmark_frames(lab.scratch / "frames", 6))
    owner = visit()
    owner.press("s", "s", "ArrowRight")  # An unchanged frame would leave the screen once sam has labelled it.
    sam = visit(owner.page.url.removeprefix(lab.address), user="sam")
    assert sam.frame == owner.frame
    sam.press("h")
    sam.revisions()
    owner.press("c")
    owner.shows("#returned", "Conflict: sam")
    owner.page.reload()
    owner.button("Show the frame")
    owner.shows("#origin", "drawn by sam")
    owner.button(choice)
    owner.shows(".caption", state)
    assert [(saved.labeller, saved.state) for saved in owner.revisions()][:2] == [
        ("sam", "hidden"),
        ("owner", "closed"),
    ]
    assert [row["state"] for row in lab.rows("set", "--labelled-only")] == [state]


def test_a_new_model_is_announced_and_changes_only_the_frames_to_come(lab, visit, few):
    lab.add(few)
    screen = visit()
    screen.shows("#model", "starter")
    with lab.workspace.database.writing() as session:
        session.add(Model(dataset_id=1, architecture="fast"))
    screen.shows("#notice", "A new model has taken over")
    in_view = screen.accept()
    assert (in_view.source, in_view.proposal["model"]) == ("accepted", 1)
    assert screen.accept().proposal["model"] == 2


def test_a_changed_frame_that_was_skipped_is_pointed_out(lab, visit):
    lab.add(landmark_frames(lab.scratch / "frames", 3))
    screen = visit()
    screen.press("ArrowRight", "s")
    screen.button("1 frame changed but not saved")
    assert screen.accept().x == 100.25


@pytest.mark.parametrize(("state", "proposal"), [("open", "open,100,80,20,12,0"), ("closed", "closed,,,,,")])
def test_a_sheet_is_accepted_with_one_key_less_the_marked_and_taken_back_with_one(lab, visit, state, proposal):
    lab.add(landmark_frames(lab.scratch / "frames", 60, proposal))
    screen = visit(f"/datasets/set/sheet?state={state}")
    tiles = screen.page.locator(".tile")
    expect(tiles).to_have_count(50)
    tiles.nth(2).click()
    screen.page.wait_for_timeout(800)
    screen.press("ArrowDown", "x", "Enter", "Enter")
    expect(tiles).to_have_count(10)
    stored = screen.revisions()
    assert {revision.frame_id for revision in stored} == set(range(1, 51)) - {3, 13}
    assert {(revision.source, revision.state) for revision in stored} == {("bulk", state)}

    screen.press("z")
    expect(screen.page.locator(".tile[aria-checked=true]")).to_have_count(2)
    screen.shows("#saving", "2 marks not saved yet")
    assert lab.rows("set", "--labelled-only") == []
    for left in (10, 0):
        screen.page.wait_for_timeout(800)
        screen.press("Enter")
        expect(tiles).to_have_count(left)
    screen.revisions()
    screen.page.reload()
    screen.shows("#phase", "No more frames")
    screen.open("/datasets/set/label")
    assert screen.frame in (3, 13)
    assert len(lab.records(Revision)) == 48 + 48 + 58


def test_a_frame_that_comes_round_again_keeps_its_change_and_can_be_saved_twice(lab, visit):
    lab.add(landmark_frames(lab.scratch / "frames", 2))
    screen = visit("/datasets/set/label?order=imported")
    screen.press("ArrowRight", "s")
    assert screen.frame == 2
    screen.press("s")
    screen.shows("#phase", "looks again")
    screen.press("Enter")
    assert screen.accept().x == 100.25
    screen.press("b", "ArrowRight")
    assert (screen.accept().x, lab.rows()[0]["x"]) == (100.5, "100.5")


def test_a_double_click_on_a_button_saves_one_frame(lab, visit):
    lab.add(landmark_frames(lab.scratch / "frames", 6))
    screen = visit()
    screen.page.get_by_title("Closed", exact=True).dblclick()
    assert len(screen.revisions()) == 1
