"""The upload page, and the grid's filters after an edit."""

import json
from collections import Counter

from playwright.sync_api import expect

from annotator.db.tables import Frame, Job


def test_two_uploads_over_a_failing_network_each_arrive_once_with_their_own_subject(lab, visit, few, eyes):
    screen = visit("/upload", worker=True)
    page = screen.page
    page.get_by_label("Dataset, new").fill("set")
    page.get_by_text("Subjects and paths").click()

    def upload(field, files, subject):
        page.locator(field).set_input_files(files)
        page.get_by_label("One subject for all").fill(subject)
        screen.button("Upload")

    page.route("**/api/uploads?*", lambda route: route.abort(), times=1)
    page.route("**/api/jobs/*", lambda route: route.abort(), times=2)
    upload("#folder", few, "s1")
    screen.shows("#outcome", "Added 3 frames")

    # The server gets the whole upload, and its answer is lost.
    page.evaluate("Object.defineProperty(XMLHttpRequest.prototype, 'status', { get: () => 0 })")
    upload("#files", sorted(eyes.rglob("*.png"))[-2:], "s2")
    screen.shows("#outcome", "Added 2 frames and 0 labels. Start")
    assert Counter(row["subject"] for row in lab.rows()) == {"s1": 3, "s2": 2}
    assert [job.kind for job in lab.records(Job)].count("import") == 2

    screen.open("/datasets/set/frames?subject=s2")
    screen.shows("#count", "2 frames")
    screen.button("Select all")
    page.get_by_label("Do with the selection").select_option("attribute")
    page.get_by_label("Value").fill("gaze=up")
    screen.button("Apply")
    expect(page.locator("select[name=attribute] option")).to_have_text(["any", "gaze=up"])
    expect(page.locator("select[name=subject]")).to_have_value("s2")


def test_a_preview_is_mended_by_a_meaning_then_imported_then_undone(lab, visit, few):
    shapes = [
        {"label": name, "shape_type": "circle", "points": [[x, 60.5], [x + 10, 60.5]]}
        for name, x in (("spot", 50.5), ("blob", 150.5))
    ]
    (few / "a.json").write_text(json.dumps({"shapes": shapes, "imagePath": "a.png"}))
    screen = visit("/upload", worker=True)
    page = screen.page
    page.get_by_label("Dataset, new").fill("set")
    page.locator("#folder").set_input_files(few)
    screen.button("Preview")
    screen.shows("[role=alert]", "--class")
    page.locator("[name=mapping]").fill("spot=pupil")
    screen.button("Preview again")
    screen.shows("#preview", "at (50.0, 60.0)")
    page.get_by_label("blob").fill("pupil")
    page.locator("[data-name=spot]").fill("ignore")
    expect(page.locator("#import")).to_be_disabled()
    screen.button("Preview again")
    screen.shows("#preview", "at (150.0, 60.0)")
    expect(page.locator("[name=mapping]")).to_have_value("blob=pupil\nspot=ignore")
    assert lab.records(Frame) == []

    screen.button("Import")
    screen.shows("#outcome", "Added 3 frames and 1 label")
    assert (lab.records(Frame)[0].path, lab.records(Frame)[0].x) == ("few/a.png", 150)
    page.get_by_role("link", name="Undo").click()
    page.on("dialog", lambda dialog: dialog.accept())
    screen.button("Undo")
    screen.shows("#live", "The dataset set, which it had made, is removed too.")
    assert lab.records(Frame) == []
