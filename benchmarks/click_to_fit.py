"""How often one click, anywhere in the pupil's inner half, mends a wrong proposal of the starter, and how fast.

Pooled over the subjects of other-cameras and nir-22k that development has not seen.
"""

import time

import numpy as np

from annotator.labelling.schemas import PUPIL_JSON
from benchmarks import truth
from benchmarks.rig import arguments, import_frames, proposed, served, show, spread, workspace
from ml.metrics.scores import GOOD_ERROR, compare_areas
from ml.pupil import Eye, Pupil

CLICKS = 5  # for each wrong proposal


def is_wrong(label: Pupil, guess: Pupil) -> bool:
    compared = compare_areas(label, guess)
    return compared is not None and compared[0] > GOOD_ERROR


def main() -> None:
    data, rng = arguments(__doc__).parse_args().data, np.random.default_rng(0)
    mended: dict[str, list[bool]] = {}
    milliseconds = []
    for name in ("other-cameras", "nir-22k"):
        labels = truth.labels_of(data / f"{name}.zip")
        unseen = truth.unseen_subjects(truth.subjects_of(labels))
        with workspace() as root:
            import_frames(root, data / f"{name}.zip")
            with served(root, "--no-worker") as client:
                for card in client.whole_queue():
                    subject, eyes = labels[card["path"]]
                    label, outline = eyes[Eye.ONLY], eyes[Eye.ONLY].outline()
                    if subject not in unseen or outline is None or not is_wrong(label, proposed(card)):
                        continue
                    for _ in range(CLICKS):
                        point = label.centre + (rng.choice(outline) - label.centre) * np.sqrt(rng.random()) / 2
                        start = time.perf_counter()
                        answer = client.call(f"/api/frames/{card['id']}/fit", {"point": point.tolist()})
                        milliseconds.append(1000 * (time.perf_counter() - start))
                        fitted = PUPIL_JSON.validate_python(answer["pupil"])
                        for group in ("pooled", subject.partition("-")[0]):
                            mended.setdefault(group, []).append(not is_wrong(label, fitted))
    for group, hits in mended.items():
        show(
            {"frames": group, "wrong_proposals": len(hits) // CLICKS, "good_after_click": round(100 * np.mean(hits), 1)}
        )
    show({"over_http": spread(milliseconds)})


if __name__ == "__main__":
    main()
