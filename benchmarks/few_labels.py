"""What a few labels and a short training give: on each rig of `mice`, and on other people of a human source."""

import random
import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path

from benchmarks import truth
from benchmarks.rig import Json, arguments, show, timed, workspace

_RIG_LABELS, _RIG_SECONDS = (5, 20, 50), 10
_FEWEST_TESTED = 20  # frames of a mouse, beside those that are labelled
_HUMAN_SOURCES = {"nir-22k": ("itmo", "meye", "mrl"), "bioid": ("bioid",)}
_HUMAN_LABELS, _HUMAN_SECONDS, _MOST_TESTED = 50, 60, 2500


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", choices=("mice", "humans"))
    parser.add_argument("--development", action="store_true", help="the development mice, in place of the others")
    parser.add_argument("--draws", type=int, default=3, help="of each mouse's labels")
    options = parser.parse_args()
    if options.only != "humans":
        _on_new_rigs(options.data / "mice.zip", options.development, options.draws)
    if options.only != "mice":
        for name, sources in _HUMAN_SOURCES.items():
            _on_other_people(options.data / f"{name}.zip", sources)


def _on_new_rigs(archive: Path, development: bool, draws: int) -> None:
    """Label random frames of one mouse, and score on the rest: the same frames for each number of labels."""
    labels = truth.labels_of(archive)
    mice = sorted(mouse for mouse in truth.subjects_of(labels) if (mouse in truth.DEVELOPMENT_MICE) == development)
    with tempfile.TemporaryDirectory() as scratch:
        shutil.unpack_archive(archive, scratch)
        for mouse in mice:
            rows = sorted((image, row) for image, row in labels.items() if row[0] == mouse)
            for draw in range(draws) if len(rows) >= max(_RIG_LABELS) + _FEWEST_TESTED else ():
                shuffled = random.Random(draw).sample(rows, len(rows))
                test_set = dict(shuffled[max(_RIG_LABELS) :])
                for count in (0, *_RIG_LABELS):
                    figures = _measure(dict(shuffled[:count]), test_set, Path(scratch, archive.stem), _RIG_SECONDS)
                    show({"data": mouse, "draw": draw} | figures)


def _on_other_people(archive: Path, sources: Collection[str]) -> None:
    """Label frames of each source's development subjects, and score on its unseen subjects."""
    labels = truth.labels_of(archive)
    unseen = truth.unseen_subjects(truth.subjects_of(labels))
    shuffled = random.Random(0).sample(sorted(labels.items()), len(labels))
    with tempfile.TemporaryDirectory() as scratch:
        shutil.unpack_archive(archive, scratch)
        for source in sources:
            rows = [(image, row) for image, row in shuffled if row[0].startswith(source)]
            train_rows = [(image, row) for image, row in rows if row[0] not in unseen]
            test_set = dict([(image, row) for image, row in rows if row[0] in unseen][:_MOST_TESTED])
            for count in (0, _HUMAN_LABELS):
                figures = _measure(dict(train_rows[:count]), test_set, Path(scratch, archive.stem), _HUMAN_SECONDS)
                show({"data": source} | figures)


def _measure(train_set: truth.Table, test_set: truth.Table, frames: Path, seconds: int) -> Json:
    """Train on the labels, if there are any, and score the model that then proposes."""
    with workspace() as root:
        truth.write_part(test_set, frames, root / "test")
        truth.write_part(train_set or test_set, frames, root / "train")
        timed("annotator", "import", "train", "--dataset", "set", cwd=root)
        training = timed("annotator", "train", "--dataset", "set", "--seconds", seconds, cwd=root) if train_set else {}
        timed("annotator", "predict", "test", "--dataset", "set", "--output", "out.csv", cwd=root)
        predictions = truth.read(root / "out.csv")
        confidence = truth.confidence_scores(test_set, root / "out.csv", truth.subjects_of(test_set))
    counts = {"trained_on": len(train_set), "tested_on": len(test_set), "misses": truth.misses(test_set, predictions)}
    return counts | truth.scores(test_set, predictions) | confidence | training


if __name__ == "__main__":
    main()
