"""Random walks over the screen's and the sheet's keys, each with its own record of what must be stored."""

import random
from dataclasses import dataclass, replace

from annotator.db.tables import Dataset, Frame

# Notes the pupils that are drawn and the saves that are made, holds requests up at random, and lets time be skipped.
WATCH = """(seed) => {
  window.saves = [];
  const setItem = Storage.prototype.setItem;
  Storage.prototype.setItem = function (key, text) {
    if (key.startsWith("outbox/")) saves.push(JSON.parse(text).save);
    setItem.call(this, key, text);
  };
  const [send, now] = [fetch, performance.now.bind(performance)];
  const delay = () => new Promise((resolve) => setTimeout(resolve, ((seed = seed * 48271 % 2147483647) % 10) ** 2));
  window.fetch = (...request) => delay().then(() => send(...request)).then((answer) => delay().then(() => answer));
  window.skipped = 0;
  performance.now = () => now() + skipped;
  window.drawn = new Map();
  addEventListener("DOMContentLoaded", async () => {
    const { Painter } = await import("/static/canvas/painter.js");
    const { pupil } = Painter.prototype;
    Painter.prototype.pupil = function (shown) {
      drawn.set(this.context.canvas.ariaLabel, shown);
      pupil.call(this, shown);
    };
    window.isWatching = true;
  });
}"""
READ_SCREEN = """() => {
  const text = (id) => document.getElementById(id).textContent;
  const frame = Number(document.getElementById("stage").dataset.frame ?? 0);
  const question = document.getElementById("question")?.textContent ?? "";
  const isBusy = document.body.ariaBusy && !question || text("saving").includes("Fitting");
  if (!window.isWatching || isBusy || !frame && text("phase").startsWith("Loading")) return null;
  const eyes = drawn.has("Subject's left eye")
    ? { left: drawn.get("Subject's left eye"), right: drawn.get("Subject's right eye") }
    : { only: drawn.get("The frame") };
  return { frame, question, eyes, origin: text("origin"), returned: text("returned"), saves: saves.splice(0) };
}"""
READ_SHEET = """() => document.getElementById("phase").textContent.startsWith("Loading") ? null : {
  tiles: [...document.querySelectorAll(".tile")].map((tile) => [tile.title, tile.ariaChecked === "true"]),
  returned: document.getElementById("returned").textContent,
}"""
IS_ALL_SENT = "() => !Object.keys(localStorage).some((key) => key.startsWith('outbox/'))"

EDITS = ["ArrowRight", "Shift+ArrowDown", "2", "o", "Delete", "q", "v", "v", "click"]
MOVES = [*["Enter"] * 7, "c", "h", "s", "s", "b", "b", *"]]]]][[[", ";", ";", ";", "Escape", *"zzzzzyyy", "f"]
FOR_FACES = ["w", "w", "Shift+C", "click", "click", "click"]


@dataclass(frozen=True)
class Stored:
    """What a frame must have: for each eye the pupil that was shown, or a state alone where a key set it."""

    eyes: dict
    is_approved: bool = False
    is_sent_back: bool = False
    flags: int = 0


class Walk:
    def __init__(self, screen, client, dataset, seed):
        self.page, self.client, self.api = screen.page, client, f"/api/datasets/{dataset}"
        self.random, self.log = random.Random(seed), [f"seed {seed}:"]
        (dataset_id,) = (each.id for each in screen.lab.records(Dataset) if each.name == dataset)
        self.frames = {frame.id: frame for frame in screen.lab.records(Frame) if frame.dataset_id == dataset_id}
        self.page.add_init_script(f"({WATCH})({seed + 1})")

    def check(self, is_true, fault):
        assert is_true, f"{fault}, after {' '.join(self.log)}"

    def wait_for(self, script):
        return self.page.wait_for_function(script, polling=10).json_value()

    def detail(self, frame):
        return self.client.get(f"{self.api}/frames/{frame}").json


class ScreenWalk(Walk):
    def run(self, address, steps):
        self.is_review = "review" in address
        self.expected = {frame: self.stored(frame) for frame in self.frames}
        self.load(lambda: self.page.goto(address))
        self.is_face = "left" in self.view["eyes"]
        keys = [*EDITS, *MOVES, *(FOR_FACES if self.is_face else []), *(["/"] if self.is_review else [])]
        for _ in range(steps):
            if self.random.random() < 0.02:
                self.log.append("reload")
                self.load(self.page.reload)
            else:
                self.take(self.random.choice(keys))
            if self.random.random() < 0.15:
                self.compare([self.view["frame"]] if self.view["frame"] else [])
        self.compare(self.frames)

    def load(self, go):
        go()
        self.wait_for(READ_SCREEN)
        self.page.keyboard.press("Escape")  # which draws the frame again, now that it is watched
        self.view = self.wait_for(READ_SCREEN)
        self.done, self.undone, self.passed, self.range_start, self.has_gone_back = [], [], set(), 0, False
        self.ever_shown = {self.view["frame"]}

    def take(self, key):
        before = self.view
        self.log.append(f"{key}@{before['frame']}")
        self.press(key)
        self.view, answer = self.wait_for(READ_SCREEN), ""
        while self.view["question"]:
            answer = self.random.choice(["y", "y", "Escape", "u" if "without" in self.view["question"] else "y"])
            self.log.append(answer)
            self.page.keyboard.press(answer)
            self.view = self.wait_for(READ_SCREEN)
        self.check(not self.view["returned"], self.view["returned"])
        self.note_saves(key, before, answer)
        self.note_move(key, before)
        self.check_view()

    def press(self, key):
        if key == "click":
            box = self.random.choice(self.page.locator("canvas").all()).bounding_box()
            x, y = (self.random.uniform(0.42, 0.58) for _ in "xy")
            self.page.mouse.click(box["x"] + x * box["width"], box["y"] + y * box["height"])
            self.page.evaluate("new Promise((resolve) => setTimeout(resolve, 200))")  # until it says that it is fitting
        elif key == "f" and self.view["frame"]:
            for each in ("f", "x", "Enter"):
                self.page.keyboard.press(each)
        else:
            self.page.keyboard.press(key)

    def note_saves(self, key, before, answer):
        """Work out what must be stored from what was shown. The saves only tell whether the key stored anything."""
        frame, start = before["frame"], self.range_start
        if key == ";" and frame and answer != "Escape":
            self.range_start = 0 if start else frame
        elif key == "Escape":
            self.range_start = 0
        if not self.view["saves"]:
            return
        if key in "zy":
            source, target = (self.done, self.undone) if key == "z" else (self.undone, self.done)
            target.append(self.expected)
            self.expected = source.pop()
            return
        self.done.append(self.expected)
        self.undone, self.expected = [], dict(self.expected)
        old = self.expected[frame]
        if key == ";":
            self.note_range(min(start, frame), max(start, frame), spares_labels=answer == "u")
        elif key == "f" and self.is_review:
            self.expected[frame] = replace(old, is_approved=False, is_sent_back=True, flags=old.flags + 1)
        elif key == "f":
            self.expected[frame] = replace(old, flags=old.flags + 1)
        elif key == "/":
            self.note_label(frame, {eye: each["pupil"] for eye, each in self.detail(frame)["proposal"]["eyes"].items()})
        else:
            state = {"c": "closed", "Shift+C": "closed", "h": "hidden"}.get(key)
            self.note_label(frame, {eye: state or pupil for eye, pupil in before["eyes"].items()})

    def note_range(self, first, last, spares_labels):
        for frame in range(first, last + 1):
            labels = self.expected[frame].eyes.values()
            states = {pupil if isinstance(pupil, str) else pupil["state"] for pupil in labels}
            if states != {"closed"} and not (states and spares_labels):
                self.note_label(frame, dict.fromkeys(self.view["eyes"], "closed"))

    def note_label(self, frame, eyes):
        self.expected[frame] = Stored(eyes, self.is_review, flags=self.expected[frame].flags)

    def note_move(self, key, before):
        """Check that moving on brings no frame that is done, or that this pass has had."""
        left, frame = before["frame"], self.view["frame"]
        if key == "Enter" and not left:
            self.passed, self.has_gone_back = set(), False
        elif key in "bzy[]":
            self.passed -= {frame, *(save["frame"] for save in self.view["saves"])}
            self.has_gone_back |= key in "bzy"
        elif frame != left:
            self.passed.add(left)
            self.has_gone_back &= frame in self.ever_shown
            stored = self.expected.get(frame, Stored({}))
            is_done = stored.is_approved or stored.is_sent_back if self.is_review else bool(stored.eyes)
            may_repeat = not frame or self.has_gone_back or self.view["origin"] == "Your change"
            self.check(may_repeat or not (is_done or frame in self.passed), f"frame {frame} came twice")
        self.ever_shown.add(frame)

    def check_view(self):
        frame, origin = self.view["frame"], self.view["origin"]
        if frame and origin != "Your change":
            labels = self.expected[frame].eyes
            is_label = origin.startswith(("Your label", "Labelled", "Approved"))
            self.check(is_label == bool(labels), f"frame {frame} is shown as {origin!r}")
            self.check(not labels or are_same(labels, self.view["eyes"]), f"frame {frame} shows another label")

    def stored(self, frame):
        detail = self.detail(frame)
        eyes = {eye: label["pupil"] for eye, label in detail["labels"].items()}
        is_approved = any(label["reviewed"] for label in detail["labels"].values())
        return Stored(eyes, is_approved, detail["errand"] == "again", len(detail["comments"]))

    def compare(self, frames):
        self.wait_for(IS_ALL_SENT)
        self.check(not self.page.locator("#returned").text_content(), "a save came back")
        for frame in frames:
            stored, expected = self.stored(frame), self.expected[frame]
            is_right = are_same(expected.eyes, stored.eyes) and replace(expected, eyes=stored.eyes) == stored
            self.check(is_right, f"frame {frame} has {stored}, not {expected}")
            is_placed = (each["state"] != "open" or each["centre"] or each["contour"] for each in stored.eyes.values())
            self.check(all(is_placed), f"frame {frame} is open without a pupil")


def are_same(expected, found):
    return expected.keys() == found.keys() and all(
        found[eye]["state"] == pupil if isinstance(pupil, str) else found[eye] == pupil
        for eye, pupil in expected.items()
    )


class SheetWalk(Walk):
    def run(self, address, steps):
        self.accepted, self.doubted, self.marked, self.done = set(), set(), set(), []
        self.page.goto(address)
        self.read()
        for _ in range(steps):
            key = self.random.choice(["Enter", "Enter", "s", "s", "z", "z", "z", "click", "click", "reload"])
            self.log.append(key)
            self.take(key)
            self.read()
        self.wait_for(IS_ALL_SENT)
        self.read()
        labelled = {frame.path for frame in self.frames.values() if self.detail(frame.id)["labels"]}
        self.check(labelled == self.accepted, f"{labelled ^ self.accepted} are not as they were shown")

    def take(self, key):
        if key == "reload":
            self.done = []
            self.page.reload()
        elif key == "click" and self.shown:
            index = self.random.randrange(len(self.shown))
            self.marked ^= {self.shown[index]}
            self.page.locator(".tile").nth(index).dispatch_event("click")
        elif key != "click":
            self.page.evaluate("skipped += 1000")  # or Enter counts as a slip
            self.page.keyboard.press(key)
            self.note(key)

    def note(self, key):
        if key == "z" and self.done:
            accepted, wrong = self.done.pop()
            self.accepted, self.doubted, self.marked = (
                self.accepted - accepted,
                self.doubted - wrong,
                self.marked | wrong,
            )
        elif key != "z" and self.shown:
            wrong = self.marked & set(self.shown)
            accepted = set(self.shown) - wrong if key == "Enter" else set()
            self.done = [*self.done[-4:], (accepted, wrong)]
            self.accepted, self.doubted, self.marked = (
                self.accepted | accepted,
                self.doubted | wrong,
                self.marked - wrong,
            )

    def read(self):
        view = self.wait_for(READ_SHEET)
        self.shown = [path for path, _ in view["tiles"]]
        self.check(not view["returned"], view["returned"])
        is_repeated = len(set(self.shown)) < len(self.shown) or set(self.shown) & (self.accepted | self.doubted)
        self.check(not is_repeated, "a frame came twice")
        self.check(all(is_wrong == (path in self.marked) for path, is_wrong in view["tiles"]), "a mark is wrong")
