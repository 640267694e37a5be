"""A person at the browser, who knows where things are only from what is drawn."""

import io

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from annotator.db.tables import Revision

expect.set_options(timeout=30_000)

WIDTH, HEIGHT = 200, 160
LANDMARKS = {"red": (80, 64), "blue": (112, 88)}  # the top left pixels of two squares
LANDMARK_SIDE = 8


def landmark_frames(folder, count, proposal="open,100,80,20,12,0"):
    """Write grey frames with two coloured squares to find one's way by, and a known proposal for saved."""
    folder.mkdir()
    pixels = np.full((HEIGHT, WIDTH, 3), 90, np.uint8)
    for (x, y), colour in zip(LANDMARKS.values(), ((255, 90, 90), (90, 90, 255)), strict=True):
        pixels[y : y + LANDMARK_SIDE, x : x + LANDMARK_SIDE] = colour
    rows = ["image,state,x,y,rx,ry,angle,source,confidence"]
    for number in range(count):
        Image.fromarray(pixels).save(folder / f"{number}.png")
        rows.append(f"{number}.png,{proposal},predicted,0.95")
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder


class Screen:
    def __init__(self, lab, context, server):
        self.lab, self.context, self.server, self.errors = lab, context, server, []
        context.on("weberror", lambda error: self.errors.append(str(error.error)))
        self.page = context.new_page()

    def sign_in(self, user="owner"):
        with self.context.new_page() as page:
            page.goto(self.lab.link(user))

    def open(self, path):
        self.page.goto(self.lab.address + path)
        if "/label" in path:
            self.page.wait_for_selector("[data-frame]")

    @property
    def frame(self):
        return int(self.page.locator("[data-frame]").get_attribute("data-frame"))

    def comes_to(self, frame):
        expect(self.page.locator(f"[data-frame='{frame}']")).to_have_count(1)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def button(self, name):
        self.page.get_by_role("button", name=name).first.click()

    def shows(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text)

    def revisions(self):
        self.shows("#saving", "All saved")
        return self.lab.records(Revision)

    def accept(self):
        """Press Enter, and return the revision that it stored."""
        before = self.frame
        self.press("Enter")
        expect(self.page.locator(f"[data-frame='{before}']")).to_have_count(0)
        return self.revisions()[-1]

    def screenshot(self):
        return np.asarray(Image.open(io.BytesIO(self.page.screenshot())).convert("RGB")).astype(float)

    def find_landmarks(self):
        """Learn from a screenshot, not from the page's own arithmetic, where the frame lies."""
        self.page.keyboard.down("Space")
        shot = self.screenshot()
        self.page.keyboard.up("Space")
        ratio, box = self.page.evaluate("devicePixelRatio"), self.page.locator("canvas").bounding_box()
        rows = slice(int(box["y"] * ratio) + 2, int((box["y"] + box["height"] - 60) * ratio))
        columns = slice(0, int(box["width"] * ratio) - 2)
        ys, xs = np.r_[rows], np.r_[columns]
        seen = []
        for channel in (0, 2):
            weights = np.maximum(shot[rows, columns, channel] - shot[rows, columns, 1] - 4, 0)
            middle = np.average(xs, weights=weights.sum(axis=0)), np.average(ys, weights=weights.sum(axis=1))
            seen.append((np.array(middle) + 0.5) / ratio)
        centres = np.array(list(LANDMARKS.values())) + (LANDMARK_SIDE - 1) / 2
        self.zoom = (seen[1] - seen[0]) / (centres[1] - centres[0])
        self._origin = seen[0] - centres[0] * self.zoom

    def at(self, x, y):
        return tuple(self._origin + np.array([x, y]) * self.zoom)

    def click(self, x, y):
        self.page.mouse.click(*self.at(x, y))

    def drag(self, start, end, button="left"):
        self.page.mouse.move(*self.at(*start))
        self.page.mouse.down(button=button)
        self.page.mouse.move(*self.at(*end), steps=4)
        self.page.mouse.up(button=button)
