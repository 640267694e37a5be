"""Fifty labelled frames of a source's development subjects and a minute's training, scored on its unseen subjects."""

import random
import shutil
import tempfile
from pathlib import Path

from benchmarks import truth
from benchmarks.rig import Json, arguments, show, timed, workspace

_SOURCES = {"nir-22k": ("itmo", "meye", "mrl"), "bioid": ("bioid",)}
_LABELS, _MOST_TESTED = 50, 2500


def main() -> None:
    data = arguments(__doc__).parse_args().data
    for name, sources in _SOURCES.items():
        labels = truth.labels_of(data / f"{name}.zip")
        unseen = truth.unseen_subjects(truth.subjects_of(labels))
        shuffled = random.Random(0).sample(sorted(labels.items()), len(labels))
        with tempfile.TemporaryDirectory() as scratch:
            shutil.unpack_archive(data / f"{name}.zip", scratch)
            for source in sources:
                rows = [(image, (subject, eyes)) for image, (subject, eyes) in shuffled if subject.startswith(source)]
                train_set = [(image, row) for image, row in rows if row[0] not in unseen][:_LABELS]
                test_set = [(image, row) for image, row in rows if row[0] in unseen][:_MOST_TESTED]
                _compare(source, dict(train_set), dict(test_set), Path(scratch, name))


def _compare(source: str, train_set: truth.Table, test_set: truth.Table, frames: Path) -> None:
    with workspace() as root:
        truth.write_part(train_set, frames, root / "train")
        truth.write_part(test_set, frames, root / "test")
        timed("annotator", "import", "train", "--dataset", "set", cwd=root)

        def scores() -> Json:
            timed("annotator", "predict", "test", "--dataset", "set", "--output", "out.csv", cwd=root)
            predictions = truth.read(root / "out.csv")
            return {"misses": truth.misses(test_set, predictions)} | truth.scores(test_set, predictions)

        show({"data": source, "model": "starter"} | scores())
        training = timed("annotator", "train", "--dataset", "set", "--seconds", 60, cwd=root)
        show({"data": source, "model": "trained"} | scores() | training)


if __name__ == "__main__":
    main()
