"""The starter's scores and speed on each real data set, beside the peers if given."""

import os
import shlex
import shutil
import tempfile
from pathlib import Path

from benchmarks import truth
from benchmarks.rig import arguments, show, timed

KINDS = {"other-cameras": "eye", "nir-22k": "eye", "bioid": "face"}
_LARGE_COPIES = 20


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--peer", type=shlex.split, help="a command that takes LABELS.csv OUT.csv [--stretch]")
    parser.add_argument("--mediapipe", type=Path, help="a Python that has it")
    options = parser.parse_args()
    for name, kind in KINDS.items():
        labels = truth.labels_of(options.data / f"{name}.zip")
        unseen = truth.unseen_subjects(truth.subjects_of(labels))
        parts = {
            f"{part}, unseen": {s for s in unseen if s.startswith(part)} for part in {s.split("-")[0] for s in unseen}
        }
        if name != "nir-22k":
            parts[name] = truth.subjects_of(labels)
        with tempfile.TemporaryDirectory() as scratch:
            shutil.unpack_archive(options.data / f"{name}.zip", scratch)
            folder, out = Path(scratch, name), Path(scratch, "out.csv")
            if name == "other-cameras":  # Too few frames to time, beside a program's start.
                copies = {f"{copy}/{image}": labels[image] for copy in range(_LARGE_COPIES) for image in labels}
                for copy in range(_LARGE_COPIES):
                    shutil.copytree(folder / "images", Path(scratch, "copies", str(copy), "images"))
                labels, folder = copies, Path(scratch, "copies")
                (folder / "labels.csv").write_text("\n".join(["image", *labels]))
            predict = ["annotator", "predict", folder, "--kind", kind, "--output", out, "--threads"]
            commands = {"starter, two cores": [*predict, 2], "starter": [*predict, 1]}
            if options.peer and kind == "eye":
                commands["peer"] = [*options.peer, folder / "labels.csv", out]
                commands["peer, stretched"] = [*commands["peer"], "--stretch"]
            if options.mediapipe and kind == "face":
                commands["peer"] = [
                    options.mediapipe,
                    Path(__file__).with_name("mediapipe_peer.py"),
                    folder / "labels.csv",
                    out,
                ]
            for who, command in commands.items():
                out.unlink(missing_ok=True)
                cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[: 2 if "two" in who else 1]))
                taken = timed("taskset", "-c", cores, *command)
                show({"data": name, "by": who, "frames_a_second": round(len(labels) / taken["seconds"])} | taken)
                predictions = {} if "two" in who else truth.read(out)
                for part, subjects in sorted(parts.items()) if predictions else ():
                    sure = truth.sureness(labels, out, subjects) if who == "starter" else {}
                    show({"data": part, "by": who} | truth.scores(labels, predictions, subjects) | sure)


if __name__ == "__main__":
    main()
