"""Drawing a region, a correction that teaches the frames ahead, and a second click."""

import numpy as np
from playwright.sync_api import expect

from annotator.db.tables import Dataset
from tests.lab import save_of, send
from tests.rigs import SIDE, card, half_of, proposed_halves, pupil_in, write_stills


def place_in(canvas, x, y):
    """Return where a point of the frame is on a canvas that shows all of it."""
    box = canvas.bounding_box()
    zoom = min(box["width"] / (2 * SIDE), box["height"] / SIDE)
    middle = np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])
    return (middle + zoom * np.array([x + 0.5 - SIDE, y + 0.5 - SIDE / 2])).tolist()


def test_a_click_teaches_the_frames_in_view_and_ahead_and_a_second_offers_another_shape(lab, visit):
    lab.add(write_stills(lab.scratch / "stills", ["ann"] * 5), "--kind", "eye")
    other = 1 - proposed_halves(lab.client(), [1])[0]
    screen = visit("/datasets/set/label?order=imported")
    page, canvas = screen.page, screen.page.locator("canvas")
    for _ in range(6):
        screen.press("-")
    screen.press("0")
    point = place_in(canvas, *pupil_in(other)["centre"])
    with page.expect_response("**/fit") as answer:
        page.mouse.click(*point)
    fits = answer.value.json()
    screen.shows("#origin", "Your change")
    with page.expect_response("**/proposals?frames=3*") as ahead:
        assert screen.accept().rx == fits["pupil"]["ellipse"]["rx"]
    ahead.value.finished()
    page.wait_for_timeout(600)  # An Enter straight after the change would be taken for a slip.
    for _ in range(2):
        revision = screen.accept()
        assert (revision.source, half_of(revision.x, revision.y)) == ("accepted", other)

    screen.press("0")
    with page.expect_response("**/fit") as answer:
        page.mouse.click(*point)
    screen.shows("#origin", "Your change")
    page.mouse.click(*point)
    assert screen.accept().rx == answer.value.json()["others"][0]["ellipse"]["rx"]


def test_a_renewed_proposal_takes_no_slip_and_waits_for_a_person_at_work(lab, visit):
    lab.add(write_stills(lab.scratch / "stills", ["ann"] * 4), "--kind", "eye")
    colleague = lab.client("bob", "labeller")
    [first] = proposed_halves(colleague, [1])
    screen = visit("/datasets/set/label?order=imported")
    page = screen.page

    def teach(half):
        with page.expect_response("**/proposals?frames=2*"):  # The one in view is fetched before these.
            assert send(colleague, save_of(card(colleague, 4), {"only": pupil_in(half)}))[0]["status"] == "saved"

    page.evaluate("performance.now = ((stopped) => () => stopped)(performance.now())")
    teach(1 - first)
    page.locator("canvas").click()
    screen.press("Enter")
    screen.shows("body", "The proposal has just changed")
    expect(page.locator("#origin")).not_to_contain_text("Your change")
    assert (screen.frame, len(screen.revisions())) == (1, 1)

    page.evaluate("delete performance.now")
    screen.press("+")
    teach(first)
    page.wait_for_timeout(600)
    revision = screen.accept()
    assert (revision.source, half_of(revision.x, revision.y)) == ("accepted", 1 - first)


def test_two_regions_are_drawn_and_give_the_screen_two_eyes(lab, visit):
    lab.add(write_stills(lab.scratch / "stills", ["ann"] * 40), "--kind", "eye")
    screen = visit("/datasets/set/label?order=imported")
    page, canvas = screen.page, screen.page.locator("canvas")
    colleague = visit(user="bob")
    page.get_by_role("link", name="Region").click()
    page.wait_for_selector("#drawing canvas")

    def drag(start, end):
        page.mouse.move(*place_in(canvas, *start))
        page.mouse.down()
        page.mouse.move(*place_in(canvas, *end), steps=3)
        page.mouse.up()

    drag((9.5, 4.5), (139.5, 400))
    drag((80, 80), (85, 78))
    drag((169.5, 9.5), (299.5, 139.5))
    drag((299.5, 139.5), (309.5, 149.5))
    screen.button("Save")
    screen.shows("#settings", "15,3,130,155 and 170,10,140,140")
    page.get_by_label("Second region").fill("200,10,140,140")
    screen.button("Save")
    screen.shows("#outcome", "reaches outside the frame of 320 x 160")
    assert lab.records(Dataset)[0].regions == "15,3,130,155 170,10,140,140"
    expect(colleague.page.locator("canvas")).to_have_count(3)

    screen.open("/datasets/set/label?order=imported")
    expect(canvas).to_have_count(3)
    page.mouse.click(*place_in(canvas.first, *pupil_in(1)["centre"]))
    screen.shows(".pane.active", "left eye")
    screen.shows("#origin", "Your change")
    screen.accept()
    saved = {each.eye: (each.source, half_of(each.cx, each.cy)) for each in screen.revisions()}
    assert saved["right"] == ("accepted", 0)
    assert saved["left"][1] == 1
