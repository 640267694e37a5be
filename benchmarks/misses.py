"""The close-ups whose proposal is not right, counted by the way in which it differs from the label, and drawn.

Each tile gives the labelled state, the proposed one and the confidence. The label is green, and the proposal red.
"""

import shutil
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from annotator.formats.table import read_table
from benchmarks import sheets, truth
from benchmarks.rig import arguments, show, timed
from ml.geometry.window import Window
from ml.metrics.matching import are_right
from ml.pupil import Array, Eye, Pupil

_NEAR_PIXELS = 2
_INSIDE, _MOST_GROWTH = 1.1, 1.5  # how far out a label's outline may lie, in the proposal's radii; diameter to diameter
_MOST_TILES = 120


def kind_of_miss(label: Pupil, proposal: Pupil) -> str:
    centre, outline, extent = label.place(), label.outline(), label.extent()
    if label.state not in (None, proposal.state) or not (centre and proposal.centre and proposal.ellipse):
        return "another state"
    if centre.distance(proposal.centre) <= _NEAR_PIXELS:
        return f"within {_NEAR_PIXELS} pixels"
    is_like_in_size = extent and proposal.ellipse.diameter < _MOST_GROWTH * extent.diameter
    if is_like_in_size and outline is not None and np.max(proposal.ellipse.reach(outline)) < _INSIDE:
        return "the label is a part of the proposal"
    return "another shape"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--set", default="mice", choices=["mice", "other-cameras", "nir-22k"])
    parser.add_argument("--predictions", type=Path, help="a table of predictions, in place of the starter's")
    parser.add_argument("--sheets", type=Path, help="a folder for the sheets")
    options = parser.parse_args()
    source = options.data / f"{options.set}.zip"
    labels = truth.labels_of(source)
    with tempfile.TemporaryDirectory() as scratch:
        shutil.unpack_archive(source, scratch)
        folder, table = Path(scratch, options.set), options.predictions or Path(scratch, "out.csv")
        if not options.predictions:
            timed("annotator", "predict", folder, "--output", table)
        rows = {image: eyes[Eye.ONLY] for (image, _), eyes in read_table(table).items()}
        for group, subjects in truth.groups_of(options.set, labels).items():
            labelled = {image: eyes[Eye.ONLY] for image, (subject, eyes) in labels.items() if subject in subjects}
            misses = {
                image: kind_of_miss(label, rows[image].label.pupil)
                for image, label in labelled.items()
                if not (label.is_empty or are_right({Eye.ONLY: label}, {Eye.ONLY: rows[image].label.pupil})[Eye.ONLY])
            }
            sure = [kind for image, kind in misses.items() if (rows[image].confidence or 0) >= truth.CONFIDENT]
            show({"data": group, "frames": len(labelled), "misses": Counter(misses.values()), "sure": Counter(sure)})
            if options.sheets and misses:
                tiles = [
                    _tile(folder / image, labelled[image], rows[image].label.pupil, rows[image].confidence or 0)
                    for image in sorted(misses, key=misses.__getitem__)[:: len(misses) // _MOST_TILES + 1]
                ]
                sheets.save(options.sheets / f"{group}.png", tiles)


def _tile(file: Path, label: Pupil, proposal: Pupil, confidence: float) -> Array:
    frame, extent = sheets.read_frame(file), label.extent()
    window = Window(*extent.centre, 3 * extent.diameter) if extent else Window.around(frame)
    if not extent and proposal.ellipse:
        window = Window(*proposal.ellipse.centre, min(window.side, 8 * proposal.ellipse.diameter + 60))
    return sheets.tile(frame, window, [label, proposal], f"{label.state or '-'} {proposal.state} {confidence:.2f}")


if __name__ == "__main__":
    main()
