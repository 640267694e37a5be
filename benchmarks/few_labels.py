"""Fifty labelled frames of a source's development subjects and a minute's training, scored on its unseen subjects."""

import random
import shutil
import tempfile
from pathlib import Path

from benchmarks import truth
from benchmarks.rig import arguments, show, timed, workspace

_SOURCES = {"nir-22k": ("itmo", "meye", "mrl"), "bioid": ("bioid",)}
_LABELS, _MOST_TESTED = 50, 2500


def main() -> None:
    data = arguments(__doc__).parse_args().data
    for name, sources in _SOURCES.items():
        labels = truth.labels_of(data / f"{name}.zip")
        unseen, shuffled = (
            truth.unseen_subjects(truth.subjects_of(labels)),
            random.Random(0).sample(sorted(labels), len(labels)),
        )
        with tempfile.TemporaryDirectory() as scratch:
            shutil.unpack_archive(data / f"{name}.zip", scratch)
            for source in sources:
                images = [image for image in shuffled if labels[image][0].startswith(source)]
                taught = {image: labels[image] for image in [i for i in images if labels[i][0] not in unseen][:_LABELS]}
                tested = {
                    image: labels[image] for image in [i for i in images if labels[i][0] in unseen][:_MOST_TESTED]
                }
                _compare(source, taught, tested, Path(scratch, name))


def _compare(source: str, taught: truth.Table, tested: truth.Table, frames: Path) -> None:
    with workspace() as root:
        truth.write_part(taught, frames, root / "taught")
        truth.write_part(tested, frames, root / "tested")
        timed("annotator", "import", "taught", "--dataset", "set", cwd=root)
        for model in ("starter", "trained"):
            taken = (
                timed("annotator", "train", "--dataset", "set", "--seconds", 60, cwd=root) if model == "trained" else {}
            )
            timed("annotator", "predict", "tested", "--dataset", "set", "--output", "out.csv", cwd=root)
            found = truth.read(root / "out.csv")
            show(
                {"data": source, "model": model, "misses": truth.misses(tested, found)}
                | truth.scores(tested, found)
                | taken
            )


if __name__ == "__main__":
    main()
