"""The starter on human close-ups that are pasted into wide frames, where the pupil is 1 to 2% of the width."""

import shutil
import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks import truth
from benchmarks.rig import arguments, show, timed
from ml.pupil import Array, Eye, Pupil

_FRAMES = 90  # of each group
_WIDEST = 1600  # pixels; a close-up that would need a wider frame is shrunk
_BACKGROUNDS = ("plain", "noise", "stretched edges")


def main() -> None:
    data, rng = arguments(__doc__).parse_args().data, np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        scratch, wide = Path(name), truth.Table()
        (scratch / "wide").mkdir()
        for source in ("other-cameras", "nir-22k"):
            shutil.unpack_archive(data / f"{source}.zip", scratch)
            labels = truth.labels_of(data / f"{source}.zip")
            for group, subjects in truth.groups_of(source, labels).items():
                outlined = truth.outlined(labels, subjects) if group.endswith("unseen") else []
                for image in outlined[:: len(outlined) // _FRAMES + 1]:
                    close_up = np.asarray(cv2.imread(str(scratch / source / image), cv2.IMREAD_GRAYSCALE))
                    background = _BACKGROUNDS[len(wide) % len(_BACKGROUNDS)]
                    frame, pupil = _pasted(close_up, labels[image][1][Eye.ONLY], background, rng)
                    cv2.imwrite(str(scratch / "wide" / (file := f"{len(wide)}.png")), frame)
                    wide[file] = background, {Eye.ONLY: pupil}
        taken = timed("annotator", "predict", scratch / "wide", "--output", scratch / "out.csv", "--threads", 1)
        predictions = truth.read(scratch / "out.csv")
        show(
            truth.scores(wide, predictions)
            | truth.confidence_scores(wide, scratch / "out.csv", set(_BACKGROUNDS))
            | taken
        )
        for background in _BACKGROUNDS:
            show({"background": background} | truth.scores(wide, predictions, [background]))


def _pasted(close_up: Array, pupil: Pupil, background: str, rng: np.random.Generator) -> tuple[Array, Pupil]:
    extent = pupil.extent()
    assert extent
    width = extent.diameter / rng.uniform(0.01, 0.02)
    scale = min(1, _WIDEST / width)
    close_up = cv2.resize(close_up, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    spare = np.array([0.75, 1]) * width * scale - close_up.shape
    (top, left), (rows, columns) = (spare * rng.random(2)).astype(int).tolist(), spare.astype(int).tolist()
    frame = cv2.copyMakeBorder(close_up, top, rows - top, left, columns - left, cv2.BORDER_REPLICATE)
    if background != "stretched edges":
        frame[:] = close_up.mean() if background == "plain" else rng.normal(60, 8, frame.shape)
        frame[top : top + close_up.shape[0], left : left + close_up.shape[1]] = close_up
    return frame, pupil.resized(scale, scale).moved(left, top)


if __name__ == "__main__":
    main()
