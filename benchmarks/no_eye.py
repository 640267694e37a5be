"""What the starter says of real frames without an eye: the room and the chest beside a face, and a mouse's muzzle."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import cv2

from benchmarks import truth
from benchmarks.rig import arguments, show, timed
from benchmarks.sheets import read_frame
from ml.metrics.scores import Eyes
from ml.pupil import Array, Eye

_SMALLEST_SIDE = 60  # pixels
_EVERY = {"bioid": 4, "mice": 2}
_CLEAR_OF_EYE = 0.15  # of a mouse's frame


def main() -> None:
    data = arguments(__doc__).parse_args().data
    with tempfile.TemporaryDirectory() as name:
        scratch, kinds = Path(name), dict[str, str]()
        for source, parts in (("bioid", _beside_a_face), ("mice", _beside_an_eye)):
            shutil.unpack_archive(data / f"{source}.zip", scratch)
            labels = truth.read(scratch / source / "labels.csv")
            everyone = truth.subjects_of(labels)
            unseen = everyone - truth.DEVELOPMENT_MICE if source == "mice" else truth.unseen_subjects(everyone)
            for image in [image for image in labels if labels[image][0] in unseen][:: _EVERY[source]]:
                for kind, part in parts(read_frame(scratch / source / image), labels[image][1]):
                    if min(part.shape) >= _SMALLEST_SIDE:
                        file = f"{len(kinds)}/frame.png"  # A folder each, so that none is taken for a recording.
                        (scratch / "parts" / file).parent.mkdir(parents=True)
                        cv2.imwrite(str(scratch / "parts" / file), part)
                        kinds[file] = kind
        timed("annotator", "predict", scratch / "parts", "--output", scratch / "out.csv")
        answers = truth.read(scratch / "out.csv")
    for kind in sorted(set(kinds.values())):
        show({"frames": kind, **Counter(str(answers[f][1][Eye.ONLY].state) for f in kinds if kinds[f] == kind)})


def _beside_a_face(frame: Array, eyes: Eyes) -> Iterator[tuple[str, Array]]:
    (right, y), (left, _) = sorted(pupil.centre for pupil in eyes.values() if pupil.centre)
    span = left - right
    first, last = max(0, int(right - span)), int(left + span)
    yield "room", max(frame[:, :first], frame[:, last:], key=lambda part: part.size)
    yield "chest", frame[int(y + 2 * span) :, first:last]


def _beside_an_eye(frame: Array, eyes: Eyes) -> Iterator[tuple[str, Array]]:
    if centre := eyes[Eye.ONLY].centre:
        x, y = (int(value + _CLEAR_OF_EYE * max(frame.shape)) for value in centre)
        yield "muzzle", max(frame[:, x:], frame[y:], key=lambda part: min(part.shape))


if __name__ == "__main__":
    main()
