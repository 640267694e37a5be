"""The starter's scores and speed on each real data set, beside the peers if given."""

import argparse
import shlex
import shutil
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import cv2

from benchmarks import truth
from benchmarks.rig import arguments, on_cores, show, timed

KINDS = {"other-cameras": "eye", "mice": "eye", "nir-22k": "eye", "bioid": "face"}
_COPIES = {"other-cameras": 20, "mice": 3}  # These have too few frames to time, beside a program's start.
_LEARNED_FRAMES = {"meyelens": 120, "sam2": 15}  # of each group; they take up to seconds a frame


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--peer", type=shlex.split, help="a command that takes LABELS.csv OUT.csv [--stretch]")
    parser.add_argument("--learned", type=shlex.split, help="a command that takes meyelens|sam2 LABELS.csv OUT.csv")
    parser.add_argument("--mediapipe", type=Path, help="a Python that has it")
    options = parser.parse_args()
    for name in options.sets:
        with tempfile.TemporaryDirectory() as scratch:
            shutil.unpack_archive(options.data / f"{name}.zip", scratch)
            labels = truth.labels_of(options.data / f"{name}.zip")
            _measure(name, labels, Path(scratch), options)
            if options.learned and KINDS[name] == "eye":
                _measure_learned_peers(name, labels, Path(scratch), options.learned)


def _measure(name: str, labels: truth.Table, scratch: Path, options: argparse.Namespace) -> None:
    folder, out = scratch / name, scratch / "out.csv"
    if copies := _COPIES.get(name):
        labels = {f"{copy}/{image}": labels[image] for copy in range(copies) for image in labels}
        folder = scratch / "copies"
        for copy in range(copies):
            shutil.copytree(scratch / name / "images", folder / str(copy) / "images")
        (folder / "labels.csv").write_text("\n".join(["image", *labels]))
    decoding = _decoding_seconds([folder / image for image in labels])

    def run(by: str, cores: int, command: Sequence[object]) -> None:
        out.unlink(missing_ok=True)
        taken = timed(*on_cores(cores), *command)
        speeds = {"frames_a_second": round(len(labels) / taken["seconds"])}
        if cores == 1:
            speeds["without_decoding"] = round(len(labels) / (taken["seconds"] - decoding))
        show({"data": name, "by": by} | speeds | taken)

    predict = ["annotator", "predict", folder, "--kind", KINDS[name], "--output", out, "--threads"]
    run("starter, two cores", 2, [*predict, 2])
    for by, command in ({"starter": [*predict, 1]} | _peers(KINDS[name], folder / "labels.csv", out, options)).items():
        run(by, 1, command)
        if predictions := truth.read(out):
            for group, subjects in truth.groups_of(name, labels).items():
                confidence = truth.confidence_scores(labels, out, subjects) if by == "starter" else {}
                show({"data": group, "by": by} | truth.scores(labels, predictions, subjects) | confidence)


def _measure_learned_peers(name: str, labels: truth.Table, scratch: Path, command: Sequence[str]) -> None:
    """Score each on an even sample of the outlined frames of each unseen group, and the starter on the same."""
    for group, subjects in truth.groups_of(name, labels).items():
        outlined = truth.outlined(labels, subjects)
        for peer, count in _LEARNED_FRAMES.items() if outlined and group.endswith("unseen") else ():
            sample = {image: labels[image] for image in outlined[:: len(outlined) // count + 1]}
            folder, out = scratch / f"{group} {peer}", scratch / "out.csv"
            truth.write_part(sample, scratch / name, folder)
            own: list[object] = ["annotator", "predict", folder, "--output", out]
            for by, run in ((peer, [*command, peer, folder / "labels.csv", out]), (f"starter beside {peer}", own)):
                out.unlink(missing_ok=True)
                taken = timed(*on_cores(1), *run)
                show({"data": group, "by": by} | truth.scores(sample, truth.read(out)) | taken)


def _decoding_seconds(files: Sequence[Path]) -> float:
    """Time the reading and decoding that the peer does. The starter is let off no more than that."""
    start = time.process_time()
    for file in files:
        cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)
    return time.process_time() - start


def _peers(kind: str, labels: Path, out: Path, options: argparse.Namespace) -> dict[str, list[object]]:
    if options.peer and kind == "eye":
        return {"peer": [*options.peer, labels, out], "peer, stretched": [*options.peer, labels, out, "--stretch"]}
    if options.mediapipe and kind == "face":
        return {"peer": [options.mediapipe, Path(__file__).with_name("mediapipe_peer.py"), labels, out]}
    return {}


if __name__ == "__main__":
    main()
