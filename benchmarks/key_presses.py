"""How many key presses a labeller who knows the truth needs, until at most 1% of the frames are wrong.

It works over HTTP while the real worker runs. In a recording it goes where the model doubts, and then does a spot
check until that says 1%. Of stills it does the sheets, what it marked there and the hardest, and lets the model learn.
A right proposal costs Enter, a closed eye C, and another pupil a click and Enter. A sheet costs Enter, and a click for
each wrong tile. What has no trustworthy label, such as the shape where only the state is known, is taken for right.
"""

import secrets
import shutil
import tempfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from urllib.parse import urlencode

import numpy as np

from annotator.formats.table import read_table
from annotator.labelling.schemas import PUPIL_JSON, pupil_json
from benchmarks import truth
from benchmarks.rig import Client, Json, arguments, import_frames, proposed, save_of, served, show, timed, workspace
from ml.metrics.matching import are_right
from ml.pupil import Eye, Pupil, State
from ml.quality.bounds import RandomSample

Truth = Mapping[tuple[str, int], Pupil]  # by path and index
_API = "/api/datasets/set"
_GOAL = 0.01
_QUEUE_PAGE, _HARDEST_A_ROUND = 100, 300
_CHECKS, _SHEET, _MOST_SHEETS = 1000, 50, 40


class Labeller:
    def __init__(self, root: Path, client: Client, labels: Truth) -> None:
        self.root, self.client, self.labels, self.presses = root, client, labels, 0

    def is_right(self, frame: Json, pupil: Pupil) -> bool:
        label = self.labels.get((frame["path"], frame["index"]))
        return label is None or are_right({Eye.ONLY: label}, {Eye.ONLY: pupil})[Eye.ONLY]

    def label(self, frame: Json) -> bool:
        """Accept or correct it, and return whether it was right. A shape that cannot be judged is not saved."""
        label, is_right = self.labels.get((frame["path"], frame["index"])), self.is_right(frame, proposed(frame))
        is_accepted = label is None or (is_right and bool(label.centre or not proposed(frame).centre))
        self.client.save(frame, None if is_accepted or label is None else pupil_json(label))
        self.presses += 1 if is_right or (label and label.state == State.CLOSED) else 2
        return is_right

    def wrong(self) -> list[bool]:
        """Say of each frame with a true label whether an export would now have it wrong."""
        self.client.wait_for_worker()
        with tempfile.TemporaryDirectory() as out:
            timed("annotator", "export", out, "--dataset", "set", "--predictions", "--no-images", cwd=self.root)
            found = _pupils(Path(out, "labels.csv"))
        self.client.hang_up()
        return [not self.is_right({"path": path, "index": index}, found[path, index]) for path, index in self.labels]

    def report(self, after: str) -> list[bool]:
        wrong = self.wrong()
        show({"after": after, "presses": self.presses, "wrong": round(100 * float(np.mean(wrong)), 2)})
        return wrong

    def settle_doubts(self, path: str) -> None:
        index, self.presses = 0, self.presses + 1
        while stretch := self.client.call(f"{_API}/video/doubt?{urlencode({'path': path, 'index': index})}")["stretch"]:
            index = stretch["index"]
            if not self.label(self.client.call(f"{_API}/video/list", {"path": path, "index": index})):
                self.presses += 1  # S, since the page stays after a correction

    def do_sheets(self) -> int:
        """Return how many tiles were marked wrong."""
        marked = 0
        for state in (State.CLOSED, State.OPEN):
            after = 0
            while frames := self.client.call(f"{_API}/sheet?state={state}&count={_SHEET}&after={after}")["frames"]:
                saves = [self._verdict_on_tile(frame) for frame in frames]
                self.client.send(saves)
                wrong, after = sum("doubted" in save for save in saves), frames[-1]["id"]
                marked, self.presses = marked + wrong, self.presses + wrong + 1
        return marked

    def do_hardest(self, count: int) -> None:
        for done in range(0, count, _QUEUE_PAGE):
            page = min(_QUEUE_PAGE, count - done)
            for frame in self.client.call(f"{_API}/queue?order=teaching&count={page}")["frames"]:
                self.label(frame)

    def _verdict_on_tile(self, frame: Json) -> Json:
        if self.is_right(frame, proposed(frame)):
            return save_of(frame) | {"bulk": True}
        return {"id": secrets.token_hex(8), "frame": frame["id"], "base": frame["version"], "doubted": True}

    def spot_check(self) -> None:
        status = self.client.call(f"{_API}/check")
        while status["frames_to_check"] != 0 or status["to_correct"]:
            self.presses += 1
            if status["frames_to_check"] is None:
                self.client.call(f"{_API}/check/start", {"replaces": status["id"]})
            elif status["sheets"]:
                self._confirm(status)
            else:
                for frame_id in self.client.call(f"{_API}/check/corrections", {})["frames"]:
                    self.label(self.client.call(f"{_API}/frames/{frame_id}"))
                self.client.wait_for_worker()
            status = self.client.call(f"{_API}/check")
        show({"stated": f"{status['headline']} {status['basis']}"})

    def _confirm(self, status: Json) -> None:
        sheet, verdicts = status["sheets"][0], {"right": list[int](), "wrong": list[int]()}
        for draw in sheet["draws"]:
            is_right = self.is_right(draw["frame"], PUPIL_JSON.validate_python(draw["frame"]["eyes"]["only"]))
            verdicts["right" if is_right else "wrong"].append(draw["number"])
        self.presses += len(verdicts["wrong"])
        place = {"check": status["id"], "start": sheet["start"], "stop": sheet["stop"]}
        self.client.call(f"{_API}/check/confirm", place | verdicts)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--set", default="head-mounted", choices=["head-mounted", "nir-22k"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, workspace() as root:
        if is_recording := options.set == "head-mounted":
            shutil.unpack_archive(options.data / "recordings.zip", scratch)
            source = Path(scratch, "recordings/head-mounted/eye.mp4")
            labels = _pupils(source.with_name("labels.csv"))
        else:
            source = options.data / "nir-22k.zip"
            labels = {(image, 0): eyes[Eye.ONLY] for image, (_, eyes) in truth.labels_of(source).items()}
        import_frames(root, source)
        with served(root) as client:
            labeller = Labeller(root, client, labels)
            _show_coverage(wrong := labeller.report("nothing"))
            if is_recording:
                labeller.settle_doubts(source.name)
                wrong = labeller.report("the doubtful stretches")
            while not is_recording and np.mean(wrong) > _GOAL:
                labeller.do_hardest(labeller.do_sheets() + _HARDEST_A_ROUND)
                wrong = labeller.report("a round of the sheets and the queue")
            _show_coverage(wrong)
            if is_recording:
                labeller.spot_check()
                labeller.report("the spot check")


def _pupils(table: Path) -> dict[tuple[str, int], Pupil]:
    return {key: eyes[Eye.ONLY].label.pupil for key, eyes in read_table(table).items()}


def _show_coverage(wrong: list[bool]) -> None:
    """Count the simulated checks in which the bound held after every one of their sheets."""
    random, total, held = np.random.default_rng(0), sum(wrong), 0
    most_wrong = cache(lambda drawn, found: RandomSample(len(wrong), drawn, found).most_wrong())
    for _ in range(_CHECKS):
        found = random.permutation(wrong)[: _SHEET * _MOST_SHEETS].reshape(-1, _SHEET).sum(axis=1).cumsum()
        held += all(most_wrong(_SHEET * sheets, count) >= total for sheets, count in enumerate(found.tolist(), 1))
    show({"checks": _CHECKS, "in_which_the_bound_held": held})


if __name__ == "__main__":
    main()
