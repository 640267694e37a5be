"""To walk further, set WALK_SEEDS to a range such as 10-40, and WALK_STEPS."""

import os
import shutil

import pytest
from PIL import Image

from tests.browser.screen import landmark_frames
from tests.browser.walk import ScreenWalk, SheetWalk
from tests.lab import queue, save_of, send
from tests.videos import blinking, write_video

FIRST, LAST = map(int, os.environ.get("WALK_SEEDS", "0-1").split("-"))
STEPS = int(os.environ.get("WALK_STEPS", "60"))
ORDERS = ["imported", "teaching", "shuffled"]


def video(lab, faces):
    return write_video(lab.scratch / "eye.mp4", blinking("ooooccooooooocoooooo")), "--kind", "eye"


def faces_of_which_some_are_missed(lab, faces):
    folder = lab.scratch / "faces"
    folder.mkdir()
    for number, image in enumerate(sorted(faces.rglob("*.png"))):
        if number % 3:
            shutil.copy(image, folder / f"{number}.png")
        else:
            Image.new("L", (400, 200), 90).save(folder / f"{number}.png")
    return folder, "--kind", "face"


def walks(lab, visit, source):
    """For each seed, import a dataset and open a tab. Yield what a `Walk` needs."""
    screen, client = visit("/"), lab.client()
    for seed in range(FIRST, LAST + 1):
        lab.add(*source, dataset=f"set{seed}")
        screen.page.close()
        screen.page = screen.context.new_page()
        screen.page.on("dialog", lambda dialog: dialog.accept())
        screen.page.on("console", lambda line: line.type == "error" and note_error(screen, line))
        yield screen, client, f"set{seed}", seed


def note_error(screen, line):
    if "/neighbour" not in line.location["url"]:  # At a recording's end there is none.
        screen.errors.append(f"{line.text} at {line.location['url']}")


@pytest.mark.parametrize("source", [video, faces_of_which_some_are_missed])
def test_whatever_keys_a_labeller_presses_what_was_shown_is_stored(lab, visit, faces, source):
    for screen, client, name, seed in walks(lab, visit, source(lab, faces)):
        address = f"{lab.address}/datasets/{name}/label?order={ORDERS[seed % len(ORDERS)]}"
        ScreenWalk(screen, client, name, seed).run(address, STEPS)


def test_whatever_keys_a_reviewer_presses_what_was_shown_is_approved(lab, visit, faces):
    for screen, client, name, seed in walks(lab, visit, video(lab, faces)):
        ann = lab.client("ann", "labeller")
        send(ann, *(save_of(card) for card in queue(ann, 100, name)))
        ScreenWalk(screen, client, name, seed).run(f"{lab.address}/datasets/{name}/label?review=", STEPS)


def test_whatever_is_done_on_sheets_each_frame_is_accepted_once(lab, visit):
    for screen, client, name, seed in walks(lab, visit, [landmark_frames(lab.scratch / "frames", 56)]):
        SheetWalk(screen, client, name, seed).run(f"{lab.address}/datasets/{name}/sheet", STEPS // 4)
