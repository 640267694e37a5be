"""Frames that come out of the queue's order, and what may not be saved."""

from PIL import Image
from playwright.sync_api import expect

from annotator.db.tables import Frame
from tests.browser.screen import landmark_frames

IN_ORDER = "/datasets/set/label?order=imported"


def labels(screen, *columns):
    """Return these columns of each labelled row, by its image's name."""
    screen.revisions()
    rows = screen.lab.rows("set", "--labelled-only")
    return {
        row["image"].rsplit("/")[-1].removesuffix(".png") + row.get("eye", "")[:1]: tuple(map(row.get, columns))
        for row in rows
    }


def test_a_frame_corrected_by_stepping_stays_corrected_and_v_copies_the_frame_before(lab, visit):
    lab.add(landmark_frames(lab.scratch / "frames", 7))
    screen = visit(IN_ORDER)
    screen.press("ArrowLeft", "Enter")
    screen.comes_to(2)
    screen.press("]", "]", "v")
    screen.shows("#notice", "The frame before this one has no label")
    screen.press("ArrowRight", "Enter")
    screen.comes_to(2)
    screen.press("v", "Enter")  # from the first frame, not from the one that was labelled last
    screen.comes_to(3)
    screen.press("]", "]", "v", "ArrowRight", "Enter")
    screen.comes_to(3)
    screen.press("Enter")
    screen.comes_to(6)
    for keys in (["Delete"], ["z", "q", "o"]):
        screen.press(*keys, "Enter")
        screen.shows("#notice", "Place the pupil")
        assert screen.frame == 6
    screen.press("z", "z")
    assert labels(screen, "x") == {"0": ("99.75",), "1": ("99.75",), "2": ("100.0",), "3": ("100.25",), "4": ("100.5",)}
    assert not any(revision.in_conflict for revision in screen.revisions())


def test_a_range_is_in_sight_takes_quick_keys_and_asks_before_it_replaces_labels(lab, visit):
    lab.add(landmark_frames(lab.scratch / "frames", 9))
    screen, held = visit(IN_ORDER), []
    screen.page.route("**/neighbour*", lambda route: held.append(route), times=1)
    screen.press(";", "]", "]", ";", ";", "]", "]")  # all before the first step is answered
    screen.page.wait_for_timeout(100)
    held[0].continue_()
    screen.shows("#range", "Range from 2.png to here: 3 frames")
    screen.press("Escape", "h")
    expect(screen.page.locator("#range")).to_be_empty()
    before = labels(screen, "state")
    assert before == {"0": ("closed",), "1": ("closed",), "2": ("closed",), "4": ("hidden",)}

    screen.comes_to(4)
    screen.press(";", "Enter")
    screen.comes_to(6)
    screen.press(";")
    screen.shows("#question", "You have not looked at 1 of them.\nClosing all replaces 2 labels.")
    screen.press("Enter")  # which cancels
    before["3"] = ("open",)
    assert labels(screen, "state") == before
    for key, closed in (("u", "5"), ("y", "345")):
        screen.press(";")
        screen.shows("#question", "The range has 3 frames")
        screen.press(key)
        screen.shows("#notice", f"{len(closed)} frame")
        assert labels(screen, "state") == before | dict.fromkeys(closed, ("closed",))
        screen.press("z")
        assert labels(screen, "state") == before
        screen.press("[", "[", ";", "]", "]")


def test_the_eye_that_is_chosen_is_the_one_placed_and_swapped_eyes_are_asked_about(lab, visit):
    (folder := lab.scratch / "faces").mkdir()
    for number in range(6):
        Image.new("L", (400, 200), 90).save(folder / f"{number}.png")
    lab.add(folder, "--kind", "face")
    screen = visit(IN_ORDER)
    box = screen.page.locator(".face canvas").bounding_box()

    def do(frame, *actions):
        """Press the keys, and click the whole face at each x."""
        screen.comes_to(frame)
        for action in actions:
            if isinstance(action, str):
                screen.press(action)
            else:
                x = box["width"] / 2 + (action - 199.5) * box["height"] / 200
                screen.page.mouse.click(x, box["y"] + box["height"] / 2)

    do(1, "w", 150, "w", "h", "Enter")
    do(2, "c", 180, 120, "Enter")
    do(3, 180, "c", 120, "Enter")
    do(4, "w", 150, "w", 250, "Enter")
    screen.shows("#question", "The eyes look swapped")
    screen.press("w")
    screen.shows("#saving", "Changed, not saved yet")
    do(4, "Enter")
    do(5, 150, 250, ";", "]")
    do(6, "v", ";")
    screen.shows("#notice", "2 frames saved as closed")
    stored = {name: (state, x and round(float(x))) for name, (state, x) in labels(screen, "state", "x").items()}
    assert [(stored[f"{number}r"], stored[f"{number}l"]) for number in range(6)] == [
        (("hidden", None), ("open", 150)),
        (("closed", 120), ("open", 180)),
        (("open", 120), ("closed", 180)),
        (("open", 150), ("open", 250)),
        *[(("closed", 150), ("closed", 250))] * 2,
    ]


def test_a_sheet_keeps_its_marks_and_has_each_frame_once(lab, visit):
    folder = landmark_frames(lab.scratch / "frames", 7)
    table = folder / "labels.csv"
    table.write_text(table.read_text().replace("6.png,open,100,80,20,12,0", "6.png,open,,,,,"))
    lab.add(folder)
    screen = visit("/datasets/set/sheet")
    tiles = screen.page.locator(".tile")
    tiles.nth(2).click()
    screen.page.reload()
    expect(screen.page.locator(".tile[aria-checked=true]")).to_have_attribute("title", "2.png")
    for key, count in (("s", 0), ("Enter", 5), ("z", 6)):
        screen.press(key)
        expect(tiles).to_have_count(count)
    screen.page.wait_for_timeout(800)
    screen.press("Enter")
    screen.shows("#phase", "No more frames")
    assert [(revision.frame_id, revision.in_conflict) for revision in screen.revisions()] == [
        (frame, False) for frame in (1, 2, 4, 5, 6)
    ]
    assert [frame.id for frame in lab.records(Frame) if frame.doubted] == [3]
