"""A video's page, and the labelling screen's way through a recording."""

import base64

import numpy as np
import pytest
from playwright.sync_api import expect

from annotator.db.tables import Dataset, Frame, SpotCheck
from annotator.jobs.queue import cancel
from annotator.models.retraining import request_training
from tests.lab import API, save_of, send
from tests.videos import blinking, counting, drift, drifting, track_recordings, write_video

PAGE = "/datasets/set/video?path=eye.mkv"
# Notes each drawn ellipse's x, with the row of the picture under it.
NOTE_SHAPES = """async () => {
  const { Painter } = await import("/static/canvas/painter.js");
  const { image, ellipse } = Painter.prototype;
  let grey;
  window.drawn = [];
  Painter.prototype.image = function (canvas, ...more) {
    grey = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    image.call(this, canvas, ...more);
  };
  Painter.prototype.ellipse = function (shape, colour) {
    const y = Math.round(shape.cy);
    drawn.push([shape.cx, y, [...Array(grey.width).keys()].map((x) => grey.data[4 * (y * grey.width + x)])]);
    ellipse.call(this, shape, colour);
  };
}"""


def in_hand(screen, index):
    expect(screen.page.locator(f"[data-frame][data-index='{index}']")).to_have_count(1)


def test_a_dropped_video_is_plotted_stepped_through_and_marked_closed(lab, visit):
    clip = write_video(lab.scratch / "eye.mp4", blinking("oooccoooooo"))
    screen = visit("/upload", worker=True)
    page = screen.page
    script = (
        "text => { const data = new DataTransfer(); data.items.add(new File([Uint8Array.from(atob(text), "
        "c => c.charCodeAt())], 'eye.mp4')); return data; }"
    )
    page.dispatch_event(
        "#drop", "drop", {"dataTransfer": page.evaluate_handle(script, base64.b64encode(clip.read_bytes()).decode())}
    )
    screen.shows("#chosen", "1 file to upload")
    page.get_by_label("Dataset, new or existing").fill("set")
    screen.button("Upload")
    screen.shows("#outcome", "Added 11 frames")

    screen.open("/datasets/set")
    page.get_by_role("link", name="eye.mp4").click()
    screen.shows("#facts", "11 frames in 0:00.4 · 1 blink")
    plot = page.locator("#trace .u-over")
    plot.click(position={"x": 6.5 / 11 * plot.bounding_box()["width"], "y": 50})
    screen.shows("#address", "frame 6 · 0:00.240")
    screen.press(*"];]][];")
    screen.shows("#notice", "3 frames saved as closed")
    screen.shows("#facts", "2 blinks · 3 labelled")
    assert [(row["frame"], row["state"]) for row in lab.rows() if "state" in row] == [(n, "closed") for n in "789"]
    screen.press("z")
    assert len(screen.revisions()) == 6
    assert [row for row in lab.rows() if "state" in row] == []
    expect(page.locator("#facts")).to_have_text("11 frames in 0:00.4 · 1 blink")


def test_a_recording_plays_with_each_shape_on_its_frame_and_only_a_change_lists_one(lab, visit):
    lab.add(write_video(lab.scratch / "eye.mkv", frames := drifting(50), codec="ffv1", layout="gray"))
    screen = visit(PAGE)
    page = screen.page
    screen.shows("#doubts", "No doubtful stretch is left")  # and there is no worker
    expect(page.locator("#check")).to_have_attribute("href", "/datasets/set/check?path=eye.mkv")
    in_hand(screen, 0)
    page.evaluate(NOTE_SHAPES)
    screen.press("Space")
    in_hand(screen, 49)
    drawn = page.evaluate("drawn")
    assert len({x for x, _, _ in drawn}) > 45
    offsets = [x - drift(np.corrcoef(row, [each[y] for each in frames])[0, 1:].argmax()) for x, y, row in drawn]
    assert np.ptp(offsets) < 0.8  # One frame's lag would make it 1.8.

    screen.press("Home", "]")
    in_hand(screen, 1)
    page.wait_for_url("**index=1&*")
    page.reload()
    in_hand(screen, 1)
    assert len(lab.records(Frame)) == 24
    colleague = lab.client("ann")
    theirs = colleague.post(f"{API}/video/list", json={"path": "eye.mkv", "index": 1}).json
    send(colleague, save_of(theirs, {"only": {"state": "closed"}}))
    screen.press("ArrowRight", "Enter")
    screen.shows("#returned", "Conflict: ann has labelled eye.mkv, frame 1 meanwhile")
    screen.button("Use mine")
    screen.shows("#origin", "drawn by owner")
    screen.press("]", "]", "v")  # Frame 2 has no label, but the one that was labelled last has.
    screen.shows("#notice", "Copied from eye.mkv · frame 1")
    screen.press("Enter")
    screen.shows("#facts", "2 labelled")
    assert [frame.index for frame in lab.records(Frame)[24:]] == [1, 3]

    screen.open("/datasets/set/label?frame=26")
    page.get_by_role("link", name="Watch").click()
    in_hand(screen, 3)


def test_one_key_accepts_a_doubtful_stretch_and_goes_to_the_next(lab, visit):
    [opened] = blinking("o")
    frames = [opened] * 60
    frames[20] = frames[40] = opened[60:180, 80:240].repeat(2, 0).repeat(2, 1)  # a leap in size
    lab.add(write_video(lab.scratch / "eye.mkv", frames, codec="ffv1", layout="gray"))
    track_recordings(lab)
    screen = visit(PAGE)
    screen.shows("#doubts", "2 doubtful stretches left")
    screen.press("s")
    in_hand(screen, 20)
    screen.press("Enter", "Enter")  # The second is a slip, and must not accept a frame that nobody has seen.
    in_hand(screen, 40)
    screen.shows("#doubts", "1 doubtful stretch left")
    assert [revision.source for revision in screen.revisions()] == ["accepted"]
    screen.press("z")
    in_hand(screen, 20)
    screen.shows("#doubts", "2 doubtful stretches left")


@pytest.mark.parametrize("order", ["teaching", "imported", "shuffled"])
def test_the_queue_goes_through_a_recording_once(lab, visit, order):
    frames = (counting(20) * 3)[:45]
    lab.add(write_video(lab.scratch / "eye.mkv", frames, codec="ffv1", layout="gray"), "--kind", "eye")
    screen, seen = visit(f"/datasets/set/label?order={order}"), []
    for number in range(len(frames)):
        seen.append(screen.frame)
        screen.press("c" if number % 4 else "s")
        expect(screen.page.locator(f"[data-frame='{seen[-1]}']")).to_have_count(0)
    screen.shows("#phase", "12 frames still without a label")
    assert sorted(seen) == list(range(1, len(frames) + 1))


def test_a_spot_check_warns_of_a_training_and_gives_a_bound(lab, visit):
    lab.add(write_video(lab.scratch / "eye.mkv", blinking("o" * 30 + "ccc" + "o" * 30), codec="ffv1", layout="gray"))
    track_recordings(lab)
    job = request_training(lab.workspace, lab.records(Dataset)[0], "fast")
    screen = visit("/datasets/set/check?path=eye.mkv")
    screen.shows("#caution", "The worker is training")
    screen.press("Enter")
    screen.shows("dialog[open]", "Start all the same")
    screen.press("Escape")
    assert lab.records(SpotCheck) == []
    cancel(lab.workspace, job.id)
    expect(screen.page.locator("#caution")).to_be_empty()
    screen.press("Enter")
    for tiles in (50, 13):
        expect(screen.page.locator(".tile")).to_have_count(tiles)
        screen.page.wait_for_timeout(900)  # Any sooner, Enter is taken for a slip.
        screen.press("Enter")
    screen.shows("#headline", "None of the 63 unlabelled proposals are wrong")
    assert screen.revisions() == []
