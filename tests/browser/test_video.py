import base64

from playwright.sync_api import expect

from tests.videos import blinking, write_video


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
    screen.shows("#about", "11 frames, 1 blink.")
    width = page.locator("#trace").bounding_box()["width"]
    page.locator("#trace").click(position={"x": 56 + 0.6 * (width - 64), "y": 100})
    screen.shows("#address", "frame 6, 0.240 s")
    for key, frame in (("]", 7), (";", 7), ("]", 8), ("]", 9), ("[", 8), ("]", 9)):
        screen.press(key)
        expect(page.locator(f"[data-frame='{frame + 1}']")).to_have_count(1)
    screen.press(";")
    screen.shows("#notice", "3 frames saved as closed")
    screen.revisions()
    assert [(row["frame"], row["state"]) for row in lab.rows() if "state" in row] == [(n, "closed") for n in "789"]
    screen.press("z")
    assert len(screen.revisions()) == 6
    assert [row for row in lab.rows() if "state" in row] == []
