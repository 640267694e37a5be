"""The starter's scores and one-core speed on each real data set, beside the near-infrared peer if given."""

import shlex
import shutil
import tempfile
from pathlib import Path

from benchmarks import truth
from benchmarks.rig import arguments, show, timed

KINDS = {"other-cameras": "eye", "nir-22k": "eye", "bioid": "face"}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--peer", type=shlex.split, help="a command that takes LABELS.csv OUT.csv [--stretch]")
    options = parser.parse_args()
    for name, kind in KINDS.items():
        labels = truth.labels_of(options.data / f"{name}.zip")
        unseen = truth.unseen_subjects(truth.subjects_of(labels))
        parts = {name: unseen}
        if name == "nir-22k":
            parts = {part: {s for s in unseen if s.startswith(part)} for part in ("itmo", "meye", "mrl")}
        with tempfile.TemporaryDirectory() as scratch:
            shutil.unpack_archive(options.data / f"{name}.zip", scratch)
            folder, out = Path(scratch, name), Path(scratch, "out.csv")
            commands = {"starter": ["annotator", "predict", folder, "--kind", kind, "--threads", 1, "--output", out]}
            if options.peer and kind == "eye":
                commands["peer"] = [*options.peer, folder / "labels.csv", out]
                commands["peer, stretched"] = [*commands["peer"], "--stretch"]
            for who, command in commands.items():
                show({"data": name, "by": who, "frames": len(labels)} | timed(*command))
                predictions = truth.read(out)
                for part, subjects in parts.items():
                    show({"data": part, "by": who} | truth.scores(labels, predictions, subjects))


if __name__ == "__main__":
    main()
