"""`dvc repro` on a real data set with the default parameters: its time and its out-of-fold scores."""

import shutil
from pathlib import Path

from benchmarks import truth
from benchmarks.rig import arguments, show, timed, workspace


def is_repeated(root: Path) -> bool:
    def outputs() -> list[bytes]:
        names = ("snapshots/set/dataset.json", "results/set/folds.json", "results/set/fast/predictions.csv")
        return [(root / name).read_bytes() for name in (*names, "results/set.json")]

    before = outputs()
    timed("dvc", "repro", "--force", cwd=root)
    return outputs() == before


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--set", default="nir-22k", choices=["nir-22k", "bioid", "mice"])
    parser.add_argument("--keep", type=Path, help="where to copy the workspace, for the benchmarks that go on from it")
    parser.add_argument("--force", action="store_true", help="run it all again, and compare the results")
    options = parser.parse_args()
    with workspace() as root:
        timed("annotator", "import", options.data / f"{options.set}.zip", "--dataset", "set", cwd=root)
        show({"repro": timed("dvc", "repro", cwd=root)})
        show({"repro_unchanged": [timed("dvc", "repro", cwd=root)["seconds"] for _ in range(3)]})
        table, labels = root / "results/set/fast/predictions.csv", truth.exported(root)
        everyone = truth.subjects_of(labels)
        unseen = everyone - truth.DEVELOPMENT_MICE if options.set == "mice" else truth.unseen_subjects(everyone)
        for name, subjects in (("all", everyone), ("unseen", unseen)):
            show(
                {"subjects": name}
                | truth.scores(labels, truth.read(table), subjects)
                | truth.confidence_scores(labels, table, subjects)
            )
        if options.force:
            show({"forced_gives_the_same": is_repeated(root)})
        if options.keep:
            shutil.copytree(root, options.keep)


if __name__ == "__main__":
    main()
