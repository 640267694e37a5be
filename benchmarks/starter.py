"""The starter's scores and speed on each real data set, beside the peers if given."""

import argparse
import os
import shlex
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from benchmarks import truth
from benchmarks.rig import arguments, show, timed

KINDS = {"other-cameras": "eye", "nir-22k": "eye", "bioid": "face"}
_COPIES = 20


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--peer", type=shlex.split, help="a command that takes LABELS.csv OUT.csv [--stretch]")
    parser.add_argument("--mediapipe", type=Path, help="a Python that has it")
    options = parser.parse_args()
    for name in KINDS:
        with tempfile.TemporaryDirectory() as scratch:
            _measure(name, Path(scratch), options)


def _measure(name: str, scratch: Path, options: argparse.Namespace) -> None:
    labels = truth.labels_of(options.data / f"{name}.zip")
    groups = defaultdict(set)
    for subject in truth.unseen_subjects(truth.subjects_of(labels)):
        groups[f"{subject.split('-')[0]}, unseen"].add(subject)
    if name != "nir-22k":
        groups[name] = truth.subjects_of(labels)
    shutil.unpack_archive(options.data / f"{name}.zip", scratch)
    folder, out = scratch / name, scratch / "out.csv"
    if name == "other-cameras":  # Too few frames to time, beside a program's start.
        labels = {f"{copy}/{image}": labels[image] for copy in range(_COPIES) for image in labels}
        folder = scratch / "copies"
        for copy in range(_COPIES):
            shutil.copytree(scratch / name / "images", folder / str(copy) / "images")
        (folder / "labels.csv").write_text("\n".join(["image", *labels]))

    def run(by: str, cores: int, command: Sequence[object]) -> None:
        out.unlink(missing_ok=True)
        taken = timed("taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores])), *command)
        show({"data": name, "by": by, "frames_a_second": round(len(labels) / taken["seconds"])} | taken)

    predict = ["annotator", "predict", folder, "--kind", KINDS[name], "--output", out, "--threads"]
    run("starter, two cores", 2, [*predict, 2])
    for by, command in ({"starter": [*predict, 1]} | _peers(KINDS[name], folder / "labels.csv", out, options)).items():
        run(by, 1, command)
        if predictions := truth.read(out):
            for group, subjects in sorted(groups.items()):
                confidence = truth.confidence_scores(labels, out, subjects) if by == "starter" else {}
                show({"data": group, "by": by} | truth.scores(labels, predictions, subjects) | confidence)


def _peers(kind: str, labels: Path, out: Path, options: argparse.Namespace) -> dict[str, list[object]]:
    if options.peer and kind == "eye":
        return {"peer": [*options.peer, labels, out], "peer, stretched": [*options.peer, labels, out, "--stretch"]}
    if options.mediapipe and kind == "face":
        return {"peer": [options.mediapipe, Path(__file__).with_name("mediapipe_peer.py"), labels, out]}
    return {}


if __name__ == "__main__":
    main()
