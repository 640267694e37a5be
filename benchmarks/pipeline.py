"""`dvc repro` on nir-22k with the default parameters: its time and its out-of-fold scores."""

import json
import shutil
from pathlib import Path

from benchmarks import truth
from benchmarks.rig import arguments, show, timed, workspace


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--keep", type=Path, help="where to copy the out-of-fold table, to score it with other tools")
    options = parser.parse_args()
    with workspace() as root:
        timed("annotator", "import", options.data / "nir-22k.zip", "--dataset", "nir", cwd=root)
        show({"repro": timed("dvc", "repro", cwd=root)})
        show({"repro_unchanged": timed("dvc", "repro", cwd=root)})
        show({"all_subjects": json.loads((root / "results/nir/fast/metrics.json").read_text())})
        table = root / "results/nir/fast/predictions.csv"
        labels = truth.read(root / "snapshots/nir/labels.csv")
        show(
            {
                "unseen_subjects": truth.scores(
                    labels, truth.read(table), truth.unseen_subjects(truth.subjects_of(labels))
                )
            }
        )
        if options.keep:
            shutil.copy(table, options.keep)


if __name__ == "__main__":
    main()
