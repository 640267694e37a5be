"""The starter beside MediaPipe on BioID: scores with and without each one's constant offset, speed, and the misses."""

import math
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import sheets, truth
from benchmarks.rig import arguments, show, timed
from ml.geometry.window import Window
from ml.metrics.scores import Eyes
from ml.pupil import Array, Eye, Pupil, State

_MISS = 0.05  # of the distance between the eyes
_TILE_SPANS = 0.6


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--mediapipe", type=Path, required=True, help="a Python that has it")
    parser.add_argument("--sheet", type=Path, help="where to draw the eyes of development's subjects that are missed")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        shutil.unpack_archive(options.data / "bioid.zip", scratch)
        folder = Path(scratch, "bioid")
        labels = truth.read(folder / "labels.csv")
        everyone = truth.subjects_of(labels)
        unseen = truth.unseen_subjects(everyone)
        commands = {
            "starter": ["annotator", "predict", folder, "--kind", "face", "--threads", 1, "--output"],
            "mediapipe": [options.mediapipe, Path(__file__).with_name("mediapipe_peer.py"), folder / "labels.csv"],
        }
        tables = []
        for by, command in commands.items():
            out = Path(scratch, f"{by}.csv")
            show({"by": by} | timed("taskset", "-c", min(os.sched_getaffinity(0)), *command, out))
            tables.append(truth.read(out))
            for group, subjects in (("development", everyone - unseen), ("unseen", unseen), ("all", everyone)):
                _show_scores(by, group, {image: row for image, row in labels.items() if row[0] in subjects}, tables[-1])
        if options.sheet:
            seen = {image: row for image, row in labels.items() if row[0] not in unseen}
            sheets.save(options.sheet, list(_missed_eyes(folder, seen, *tables)))


def _show_scores(by: str, group: str, labels: truth.Table, predictions: truth.Table) -> None:
    dx, dy = np.nanmedian([gap for image in labels for gap in _gaps(labels, predictions, image).values()], axis=0)
    moved: truth.Table = {
        image: (subject, {eye: pupil.moved(dx, dy) for eye, pupil in eyes.items()})
        for image, (subject, eyes) in predictions.items()
    }
    for offset, table in (([0, 0], predictions), ([round(dx, 2), round(dy, 2)], moved)):
        scores = {name: value for name, value in truth.scores(labels, table).items() if name.startswith("e<=")}
        show({"by": by, "subjects": group, "offset_added": offset} | scores)


def _centre(eyes: Eyes, eye: Eye) -> Array:
    return np.array((eye in eyes and eyes[eye].centre) or (np.nan, np.nan))


def _gaps(labels: truth.Table, predictions: truth.Table, image: str) -> dict[Eye, Array]:
    """Return label minus prediction for a frame's open eyes; NaN where nothing is predicted."""
    (_, eyes), (_, predicted) = labels[image], predictions.get(image, ("", {}))
    return {eye: _centre(eyes, eye) - _centre(predicted, eye) for eye in eyes if eyes[eye].state == State.OPEN}


def _missed_eyes(folder: Path, labels: truth.Table, starter: truth.Table, peer: truth.Table) -> Iterator[Array]:
    for image, (_, eyes) in labels.items():
        span = math.dist(_centre(eyes, Eye.LEFT), _centre(eyes, Eye.RIGHT))
        for eye, gap in _gaps(labels, starter, image).items():
            if not math.hypot(*gap) <= _MISS * span:
                pupils = [table.get(image, ("", {}))[1].get(eye, Pupil()) for table in (labels, starter, peer)]
                x, y = _centre(eyes, eye)
                yield sheets.tile(sheets.read_frame(folder / image), Window(x, y, _TILE_SPANS * span), pupils)


if __name__ == "__main__":
    main()
