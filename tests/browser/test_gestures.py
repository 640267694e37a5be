import math

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from annotator.db.tables import Flag
from ml.pupil import Ellipse, Polygon
from ml.synthetic.eyes import clear_eye
from tests.browser.screen import landmark_frames
from tests.lab import read_rows


def near(*values):
    return pytest.approx(values, abs=0.05)


def shape(revision):
    return revision.cx, revision.cy, revision.rx, revision.ry


@pytest.fixture
def screen(lab, visit):
    lab.add(landmark_frames(lab.scratch / "frames", 12))
    screen = visit()
    screen.find_landmarks()
    return screen


def test_one_key_each_accepts_closes_hides_skips_flags_and_goes_back(screen):
    seen = []
    for key in ("Enter", "c", "h", "s"):
        seen.append(screen.frame)
        screen.press(key)
    flagged = screen.frame
    screen.press("f")
    screen.page.keyboard.type("<i>check</i> this")
    screen.press("Enter")
    stored = [(saved.frame_id, saved.state, saved.source, saved.x) for saved in screen.revisions()]
    assert stored == [
        (seen[0], "open", "accepted", 100),
        (seen[1], "closed", "drawn", None),
        (seen[2], "hidden", "drawn", None),
    ]
    assert [(flag.frame_id, flag.comment) for flag in screen.lab.records(Flag)] == [(flagged, "<i>check</i> this")]
    screen.shows("#count", "3 done, 9 left")
    screen.shows("#pace", "33% accepted")
    screen.press("b")
    screen.shows("#flags", "<i>check</i> this")
    screen.press("b", "b", "Enter")
    assert screen.frame == seen[3]
    assert len(screen.revisions()) == 3
    screen.open("/datasets/set")
    screen.button("Resolve")
    screen.shows("main", "None.")


def test_dragging_moves_resizes_turns_and_draws(screen):
    screen.drag((105, 82), (98, 85))
    moved = screen.accept()
    assert (*shape(moved), moved.x, moved.y) == near(93, 83, 20, 12, 93, 83)
    screen.drag((120, 80), (126, 81))
    screen.drag((100, 68), (100, 65))
    assert shape(screen.accept()) == near(100, 80, 26, 15)
    screen.drag((120 + 22 / screen.zoom[0], 80), (120, 100))
    assert screen.accept().angle == pytest.approx(45, abs=0.3)
    screen.drag((40, 40), (52, 56))
    assert shape(screen.accept()) == near(46, 48, 10, 10)


def test_edge_points_fit_a_circle_then_an_ellipse_from_part_of_the_rim(screen):
    screen.press("r")
    for point in Ellipse(90, 70, 15, 15, 0).outline(8)[:3]:
        screen.click(*point)
    assert shape(screen.accept()) == pytest.approx((90, 70, 15, 15), abs=0.1)
    truth = Ellipse(110, 85, 30, 18, 25)
    for point in truth.outline(10)[:6]:
        screen.click(*point)
    stored = screen.accept()
    assert Ellipse(*shape(stored), stored.angle).reach(truth.outline()) == pytest.approx(1, abs=0.01)


def test_a_contour_is_laid_and_edited_point_by_point(screen):
    screen.press("t", "q")
    for point in ((80, 70), (120, 70), (120, 95), (100, 100), (80, 95)):
        screen.click(*point)
    screen.drag((120, 95), (125, 90))
    screen.click(100, 100)
    screen.press("Delete", ",", "ArrowDown")
    stored = screen.accept()
    assert tuple(Polygon(stored.contour).points.ravel()) == near(80, 70, 120, 70.25, 125, 90, 80, 95)
    assert shape(stored) == (100, 80, 20, 12)
    screen.click(100, 60)  # bends the ellipse's own outline
    points = Polygon(screen.accept().contour).points
    assert (len(points), *points[points[:, 1].argmin()]) == near(17, 100, 60)


def test_the_centre_follows_the_ellipse_until_it_is_placed_by_itself(screen):
    screen.press("x")
    screen.click(103, 77)
    screen.press("e", "2", "2")
    stored = screen.accept()
    assert (stored.x, stored.y, *shape(stored)) == near(103, 77, 100, 80, 20.5, 12.5)
    screen.press("x")
    screen.click(40, 40)
    assert screen.accept().rx is None


def test_a_slip_or_half_a_gesture_stores_no_nonsense(screen):
    screen.page.route("**/fit", lambda route: route.abort())
    screen.drag((40, 40), (40 + 6 / screen.zoom[0], 40))
    screen.shows("#notice", "cannot be reached")  # It was taken for a click.
    screen.press("r")
    screen.click(50, 50)
    screen.press("Enter")
    screen.shows("#notice", "Click more of the edge")
    assert screen.revisions() == []


def test_keys_alone_nudge_point_and_copy(screen):
    screen.press("ArrowRight", "ArrowRight", "Shift+ArrowUp", "4", "6")
    stored = screen.accept()
    assert (*shape(stored), stored.angle) == (100.5, 78, 20.25, 12, 3)
    screen.press("v")
    assert shape(screen.accept()) == shape(stored)
    screen.press("x", "l", "l", "k", "p")
    stored = screen.accept()
    assert (stored.x, stored.y) == near(100 + 24 / screen.zoom[0], 80 + 12 / screen.zoom[1])


def test_a_pen_alone_corrects_and_accepts(screen):
    pen = screen.context.new_cdp_session(screen.page)
    for kind, point in (("mousePressed", (100, 80)), ("mouseMoved", (110, 84)), ("mouseReleased", (110, 84))):
        x, y = screen.at(*point)
        event = {"type": kind, "x": x, "y": y, "button": "left", "buttons": 1, "clickCount": 1, "pointerType": "pen"}
        pen.send("Input.dispatchMouseEvent", event)
    for name in ("Nudge left", "Accept", "Closed"):
        screen.button(name)
    screen.press("Enter")  # The clicked button has not taken the key.
    moved, closed, accepted = screen.revisions()
    assert shape(moved) == near(109.75, 84, 20, 12)
    assert (closed.state, accepted.source) == ("closed", "accepted")


def test_undo_and_redo_go_through_edits_and_saves(screen):
    first = screen.frame
    screen.press("ArrowRight", "ArrowRight", "z", "Enter", "z")
    assert screen.frame == first
    screen.shows("#count", "0 done")
    screen.shows("#saving", "Changed, not saved yet")
    screen.press("z")
    screen.revisions()
    assert screen.lab.rows("set", "--labelled-only") == []
    screen.press("y", "y")
    assert screen.frame != first
    screen.revisions()
    assert [row["x"] for row in screen.lab.rows("set", "--labelled-only")] == ["100.25"]


@pytest.mark.parametrize(
    ("width", "height", "ratio"), [(1280, 800, 1), (1001, 733, 1.25), (1500, 901, 1.1), (900, 700, 2)]
)
def test_a_saved_coordinate_is_right_at_every_zoom_size_and_pixel_ratio(lab, visit, width, height, ratio):
    lab.add(landmark_frames(lab.scratch / "frames", 5))
    screen = visit(viewport={"width": width, "height": height}, device_scale_factor=ratio)
    screen.press("x")
    for wheel in (0, 250, -330, -130):
        screen.find_landmarks()
        held = screen.at(101, 79)
        screen.page.mouse.move(*held)
        screen.page.mouse.wheel(0, wheel)
        screen.find_landmarks()
        assert screen.at(101, 79) == pytest.approx(held, abs=2)  # It zooms about the pointer.
        screen.drag((90, 70), (93.3, 67.9), "right")
        screen.find_landmarks()
        screen.click(97.37, 83.81)
        stored = screen.accept()
        assert (stored.x, stored.y) == near(97.37, 83.81)


def test_a_click_fits_the_pupil_and_one_key_snaps_to_its_edge(lab, visit):
    example = next(eye for seed in range(99) if (eye := clear_eye(seed)).pupil.ellipse and eye.pupil.ellipse.rx > 22)
    truth, folder = example.pupil.ellipse, lab.scratch / "off"
    folder.mkdir()
    rows = ["image,state,x,y,rx,ry,source,confidence"]
    for name in ("a.png", "b.png"):
        Image.fromarray(example.image).save(folder / name)
        rows.append(f"{name},open,{truth.cx + 3},{truth.cy + 2},{truth.rx},{truth.rx},predicted,0.1")
    (folder / "labels.csv").write_text("\n".join(rows))
    lab.add(folder)
    screen = visit()
    box = screen.page.locator("canvas").bounding_box()
    zoom = min(box["width"] / 320, box["height"] / 240)
    screen.page.mouse.click(
        box["width"] / 2 + (truth.cx - 168) * zoom, box["y"] + box["height"] / 2 + (truth.cy - 119.5) * zoom
    )
    fitted = screen.accept()  # at once, before the answer has come
    screen.press("n")
    for stored in (fitted, screen.accept()):
        assert math.dist((stored.x, stored.y), truth.centre) < 1.5
        assert stored.rx * stored.ry == pytest.approx(truth.rx * truth.ry, rel=0.15)


def test_one_key_finds_the_whole_pupil_behind_a_contour_that_a_lid_cuts(lab, visit, few):
    arc = " ".join(f"{160 + 30 * math.cos(t / 5)} {120 + 30 * math.sin(t / 5)}" for t in range(-1, 18))
    (few / "labels.csv").write_text(f"image,state,contour,source,confidence\na.png,open,{arc},predicted,0.1")
    lab.add(few / "labels.csv")
    screen = visit()
    screen.press("n")
    stored = screen.accept()
    assert (stored.x, stored.y, stored.rx, stored.ry) == pytest.approx((160, 120, 30, 30), abs=2.5)
    assert len(stored.contour) == 19 * 16


def test_both_eyes_of_a_face_have_their_own_label_under_the_subjects_own_side(lab, visit, faces):
    lab.add(faces, "--frames-only")
    screen = visit()
    right, left = (screen.page.get_by_label(f"Subject's {side} eye") for side in ("right", "left"))
    assert right.bounding_box()["x"] < left.bounding_box()["x"]
    screen.press("c")
    left.click(position={"x": 200, "y": 200})
    screen.press("t")
    for x, y in ((150, 150), (250, 150), (200, 260)):
        left.click(position={"x": x, "y": y})
    screen.accept()
    stored = {revision.eye: revision for revision in screen.revisions()}
    assert (stored["right"].state, stored["left"].state) == ("closed", "open")
    truth = [row for row in read_rows(faces / "labels.csv") if row["eye"] == "left"][stored["left"].frame_id - 1]
    assert stored["right"].x < stored["left"].x == pytest.approx(float(truth["x"]), abs=12)
    assert (len(Polygon(stored["left"].contour).points), stored["right"].contour) == (3, None)
    screen.press("Shift+C")
    assert [revision.state for revision in screen.revisions()[2:]] == ["closed", "closed"]


def test_eyes_that_the_model_missed_are_placed_by_hand(lab, visit):
    Image.new("L", (400, 200), 90).save(lab.scratch / "blank.png")
    lab.add(lab.scratch / "blank.png", "--kind", "face")
    screen = visit()
    screen.press("Enter")
    screen.shows("#notice", "The right eye")
    box = screen.page.locator(".face canvas").bounding_box()
    for dx in (50, -50):  # in either order
        screen.page.mouse.click(box["width"] / 2 + dx * box["height"] / 200, box["y"] + box["height"] / 2)
    screen.accept()
    stored = {revision.eye: (revision.x, revision.y) for revision in screen.revisions()}
    assert (*stored["right"], *stored["left"]) == near(149.5, 99.5, 249.5, 99.5)
    screen.shows("#phase", "Every frame has a label")


def test_contrast_spans_a_deep_frames_own_range_and_the_overlay_hides_while_held(lab, visit):
    faint = np.full((100, 100), 3000, np.uint16)
    faint[:, 50:] = 3004  # one grey, in 8 bits
    Image.fromarray(faint).save(lab.scratch / "deep.png")
    (lab.scratch / "labels.csv").write_text("image,x,y,rx,ry,source\ndeep.png,50,50,20,20,predicted")
    lab.add(lab.scratch / "labels.csv")
    screen = visit()

    def step_and_overlay():
        shot = screen.screenshot()[150:600, 200:800]
        return shot[0, -1, 0] - shot[0, 0, 0], bool((shot[..., 1] - shot[..., 0] > 80).any())

    assert step_and_overlay() == (pytest.approx(212, abs=2), True)
    screen.page.keyboard.down("Space")
    screen.press("a")
    assert step_and_overlay() == (pytest.approx(0, abs=1), False)
    expect(screen.page.locator("#white-level")).to_have_text("4095")
    screen.page.keyboard.up("Space")
    screen.page.locator("#white").click(position={"x": 20, "y": 5})
    assert (screen.screenshot()[150, 200, 0], step_and_overlay()[1]) == (255, True)


def test_the_loupe_magnifies_what_is_under_the_pointer(screen):
    def red_in_corner():
        corner = screen.screenshot()[54:274, 754:974]
        return (corner[..., 0] - corner[..., 1] > 80).sum()

    screen.page.mouse.move(*screen.at(83.5, 67.5))
    assert red_in_corner() == 0
    screen.press("u")
    assert red_in_corner() == pytest.approx((3 * 8 * screen.zoom[0]) ** 2, rel=0.15)


def test_accepting_a_half_labelled_face_leaves_the_labelled_eye_to_its_maker(lab, visit, faces):
    (lab.scratch / "face.png").write_bytes(min(faces.rglob("*.png")).read_bytes())
    (lab.scratch / "labels.csv").write_text("image,eye,state,labeller\nface.png,left,hidden,lab-b")
    lab.add(lab.scratch / "labels.csv", "--kind", "face")
    visit().accept()
    assert [(row["eye"], row["labeller"]) for row in lab.rows()] == [("left", "lab-b"), ("right", "owner")]


def test_skipping_through_the_teaching_order_meets_every_frame_once(lab, visit, eyes):
    lab.add(eyes, "--frames-only")
    screen, seen = visit(), []
    for _ in range(60):
        seen.append(screen.frame)
        screen.press("s")
        screen.page.locator(f"[data-frame='{seen[-1]}']").wait_for(state="detached")
    assert len(set(seen)) == 60
    screen.page.get_by_text("That was the last frame").wait_for()
