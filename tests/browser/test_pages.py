import zipfile
from pathlib import Path

import pytest

from tests.lab import read_rows

AXE = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"


def test_a_new_user_uploads_labels_and_exports(lab, visit, eyes, few):
    screen = visit("/", worker=True)
    page = screen.page
    page.get_by_role("link", name="Upload some frames").click()
    page.get_by_label("Dataset, new").fill("set")
    (few / "d.png").write_bytes(b"broken")
    page.locator("#files").set_input_files(sorted(few.iterdir()))
    screen.button("Upload")
    screen.shows("#outcome", "d.png: it is corrupt")

    page.locator("#files").set_input_files([])
    page.locator("#folder").set_input_files(eyes)
    page.get_by_label("Frames only").check()
    screen.button("Upload")
    screen.shows("#outcome", "Added 60 frames and 0 labels")
    page.get_by_role("link", name="Start labelling").click()
    stored = screen.accept()

    screen.open("/jobs")
    screen.shows("#live", "Added 60 frames")
    screen.open("/")
    screen.shows("#live", "1 of 60")
    lab.add(few / "a.png")
    screen.shows("#live", "1 of 61")
    page.get_by_role("link", name="Export").last.click()
    page.get_by_label("Only frames that have a label").check()
    with page.expect_download() as download:
        screen.button("Download")
    with zipfile.ZipFile(download.value.path()) as archive:
        (row,) = read_rows(zipfile.Path(archive, "set/labels.csv"))
    assert (row["state"], row["source"], row["labeller"]) == (stored.state, "accepted", "owner")


def test_a_model_is_chosen_for_a_dataset_and_the_page_says_who_proposes_meanwhile(lab, visit, few):
    lab.add(few)
    screen = visit("/jobs")
    screen.page.get_by_label("Model for set").select_option("deeppupil")
    screen.page.wait_for_timeout(2000)  # The page refreshes itself meanwhile.
    screen.button("Choose")
    screen.page.get_by_text("deeppupil learns from scratch and is not ready, so fast proposes").wait_for()
    assert screen.page.get_by_label("Model for set").input_value() == "deeppupil"


def test_no_page_has_a_serious_accessibility_fault_or_asks_another_host(lab, visit, eyes, faces):
    if not AXE.exists():
        pytest.skip("axe-core is not installed: run npm ci")
    lab.add(eyes, "--frames-only")
    lab.add(faces, "--frames-only", dataset="faces")
    lab.client().post("/datasets/set/train")
    screen, asked, faults = visit(), [], {}
    screen.page.on("request", lambda request: asked.append(request.url))

    def audit(name):
        screen.page.evaluate(AXE.read_text())
        found = screen.page.evaluate("axe.run()")["violations"]
        faults.update({(name, v["id"]): v["nodes"][0]["html"] for v in found if v["impact"] in ("serious", "critical")})

    for key in "gf":
        screen.press(key)
        audit(key)
        screen.press("Enter")
    for path in (
        "/",
        "/upload",
        "/jobs",
        "/export",
        "/nowhere",
        "/datasets/set",
        "/datasets/set/label",
        "/datasets/faces/label",
    ):
        screen.open(path)
        audit(path)
    screen.open("/datasets/set/sheet")
    screen.page.wait_for_selector(".tile")
    audit("sheet")
    screen.context.clear_cookies()
    screen.open("/")
    audit("signed out")
    assert faults == {}
    assert [url for url in asked if not url.startswith(lab.address)] == []
