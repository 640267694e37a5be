"""`dvc repro` on a real data set with the default parameters: its time and its out-of-fold scores."""

import shutil
from pathlib import Path

from benchmarks import truth
from benchmarks.rig import arguments, show, timed, workspace


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--set", default="nir-22k", choices=["nir-22k", "bioid"])
    parser.add_argument("--keep", type=Path, help="where to copy the out-of-fold table, to score it with other tools")
    options = parser.parse_args()
    with workspace() as root:
        timed("annotator", "import", options.data / f"{options.set}.zip", "--dataset", "set", cwd=root)
        show({"repro": timed("dvc", "repro", cwd=root)})
        show({"repro_unchanged": timed("dvc", "repro", cwd=root)})
        table, labels = root / "results/set/fast/predictions.csv", truth.read(root / "snapshots/set/labels.csv")
        everyone = truth.subjects_of(labels)
        for name, subjects in (("all", everyone), ("unseen", truth.unseen_subjects(everyone))):
            show(
                {"subjects": name}
                | truth.scores(labels, truth.read(table), subjects)
                | truth.sureness(labels, table, subjects)
            )
        if options.keep:
            shutil.copy(table, options.keep)


if __name__ == "__main__":
    main()
