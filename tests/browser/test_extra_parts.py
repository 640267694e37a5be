"""A part that is added to `Pupil`, and nowhere else, reaches the screen."""

import os

import numpy as np
import pytest

from tests.browser.screen import landmark_frames
from tests.lab import ml_with_extra_parts

SPECKS = [[95, 75], [104, 76]]
FRINGE = [[50, 80], [100, 45], [150, 80], [100, 115]]
FITTED = {"state": "open", "centre": [90, 70], "ellipse": {"cx": 90, "cy": 70, "rx": 9, "ry": 9, "angle": 0}}


@pytest.fixture
def screen(lab, visit, monkeypatch):
    """Serve a copy of `ml` with more fields, and draw each of them on the first frame."""
    lab.add(landmark_frames(lab.scratch / "frames", 4))
    monkeypatch.setenv("PYTHONPATH", str(ml_with_extra_parts(lab.scratch / "changed")), prepend=os.pathsep)

    screen = visit("/datasets/set/label?order=imported")
    screen.find_landmarks()
    screen.button("Halo")
    screen.drag((70, 80), (130, 80))
    for name, points in (("Spot", [[60, 40]]), ("Specks", SPECKS), ("Fringe", FRINGE)):
        screen.button(name)
        for point in points:
            screen.click(*point)
    screen.press("e")
    return screen


def saved_pupil(screen, frame):
    screen.revisions()
    answer = screen.page.request.get(f"{screen.lab.address}/api/datasets/set/frames/{frame}")
    return answer.json()["labels"]["only"]["pupil"]


def assert_has_extra_parts(pupil, dx=0):
    halo = [pupil["halo"][field] for field in ("cx", "cy", "rx", "ry")]
    assert halo == pytest.approx([100 + dx, 80, 30, 30], abs=0.1)
    points = [pupil["spot"], *pupil["specks"], *pupil["fringe"]]
    assert np.subtract(points, [dx, 0]) == pytest.approx(np.array([[60, 40], *SPECKS, *FRINGE]), abs=0.1)


def is_drawn_at(screen, x, y):
    """Tell whether there is a blue line near this point of the grey frame."""
    column, row = map(round, screen.at(x, y))
    patch = screen.screenshot()[row - 4 : row + 5, column - 4 : column + 5]
    return bool((patch[..., 2] - patch[..., 0] > 40).any())


def test_extra_parts_are_kept_through_every_correction_of_the_pupil(screen):
    screen.page.route("**/snap", lambda route: route.fulfill(json={"pupil": FITTED}))  # The frame has no edge.
    screen.drag((120, 80), (124, 80))
    screen.drag((40, 100), (52, 116))
    for ask in (lambda: screen.click(100, 80), lambda: screen.press("n")):
        with screen.page.expect_response(lambda response: response.request.method == "POST"):
            ask()
        screen.shows("#saving", "Changed, not saved yet")
    screen.press("2", "q", "z", "Shift+ArrowRight", "Enter")
    first = saved_pupil(screen, 1)
    assert (first["centre"], first["ellipse"]["rx"]) == ([92, 70], 9.25)
    assert_has_extra_parts(first, dx=2)

    screen.press("v", "c")
    closed = saved_pupil(screen, 2)
    assert (closed["state"], closed["ellipse"]) == ("closed", None)
    assert_has_extra_parts(closed, dx=2)

    screen.press("Enter")
    screen.button("Spot")
    screen.click(60, 40)
    screen.press("v", "Enter")  # The label that is copied has no spot.
    assert saved_pupil(screen, 4)["spot"] == pytest.approx([60, 40], abs=0.1)


def test_stored_extra_parts_are_shown_and_edited_with_the_tool_of_their_type(screen):
    screen.press("Enter")
    before = saved_pupil(screen, 1)
    assert_has_extra_parts(before)
    screen.open("/datasets/set/label?frame=1")
    places = [(100, 110), (60, 40), SPECKS[0], (125, 62.5), (60, 110)]
    assert [is_drawn_at(screen, *place) for place in places] == [True, True, True, True, False]

    screen.button("Halo")
    screen.drag((130, 80), (136, 80))
    screen.press("4")
    screen.button("Spot")
    screen.press("Delete")
    screen.button("Specks")
    screen.press(".", "Delete")
    screen.button("Fringe")
    screen.drag(FRINGE[1], (100, 50))
    screen.press("Enter")
    after = saved_pupil(screen, 1)
    assert [after["halo"]["rx"], *after["fringe"][1]] == pytest.approx([36.25, 100, 50], abs=0.1)
    assert (after["spot"], after["specks"], after["ellipse"]) == (None, before["specks"][:1], before["ellipse"])
    screen.press(*"zzzzzz")  # the save, and five edits
    assert saved_pupil(screen, 1) == before
