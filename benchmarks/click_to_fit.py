"""How often one click, anywhere in the pupil's inner half, gives a `good` pupil with the starter, and how fast.

Over HTTP, on an even sample of the outlined frames of each group of subjects.
"""

import shutil
import tempfile
import time
from pathlib import Path

import numpy as np

from annotator.labelling.schemas import PUPIL_JSON
from benchmarks import truth
from benchmarks.rig import Json, arguments, import_frames, proposed, served, show, spread, workspace
from ml.metrics.scores import GOOD_ERROR, compare_areas
from ml.pupil import Eye, Pupil

_FRAMES = 300  # of each group


def main() -> None:
    data = arguments(__doc__).parse_args().data
    for name in ("other-cameras", "mice", "nir-22k"):
        labels = truth.labels_of(data / f"{name}.zip")
        with tempfile.TemporaryDirectory() as scratch:
            shutil.unpack_archive(data / f"{name}.zip", scratch)
            for group, subjects in truth.groups_of(name, labels).items():
                if outlined := truth.outlined(labels, subjects):
                    sample = {image: labels[image] for image in outlined[:: len(outlined) // _FRAMES + 1]}
                    truth.write_part(sample, Path(scratch, name), Path(scratch, "samples", group))
                    show({"data": group} | _click_on(sample, Path(scratch, "samples", group)))


def _click_on(labels: truth.Table, folder: Path) -> Json:
    rng, milliseconds, outcomes = np.random.default_rng(0), [], []
    with workspace() as root:
        import_frames(root, folder)
        with served(root, "--no-worker") as client:
            for card in client.whole_queue():
                label = labels[card["path"]][1][Eye.ONLY]
                centre, rim = np.array(label.place()), rng.choice(np.asarray(label.outline()))
                point = centre + (rim - centre) * np.sqrt(rng.random()) / 2
                start = time.perf_counter()
                answer = client.call(f"/api/frames/{card['id']}/fit", {"point": point.tolist()})
                milliseconds.append(1000 * (time.perf_counter() - start))
                fitted = PUPIL_JSON.validate_python(answer["pupil"])
                outcomes.append((_is_good(label, proposed(card)), _is_good(label, fitted)))
    before, after = np.array(outcomes).T
    counts = {"frames": len(after), "wrong_proposals": int((~before).sum()), "mended": int((after & ~before).sum())}
    return counts | {"good_after_click": round(100 * after.mean(), 1)} | spread(milliseconds)


def _is_good(label: Pupil, prediction: Pupil) -> bool:
    compared = compare_areas(label, prediction)
    return compared is not None and compared[0] <= GOOD_ERROR


if __name__ == "__main__":
    main()
