"""How steady the starter's trace of each recording is, and how fast it comes, beside the peer if given."""

import csv
import shlex
import shutil
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.rig import Json, arguments, on_cores, show, timed

_VIDEOS = ("head-mounted/eye.mp4", "pupil-core/eye0.mp4", "mouse-close.m4v", "off-axis.mp4")
_JUMP = 0.1  # of the diameter


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--peer", type=shlex.split, help="a command that takes VIDEO OUT.csv")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        shutil.unpack_archive(options.data / "recordings.zip", scratch)
        out = Path(scratch, "out.csv")
        for video in (*(Path(scratch, "recordings", name) for name in _VIDEOS), options.data / "three-blinks.mp4"):
            commands = {"starter": ["annotator", "predict", video, "--threads", 1, "--output"]}
            for by, command in (commands | ({"peer": [*options.peer, video]} if options.peer else {})).items():
                out.unlink(missing_ok=True)
                taken = timed(*on_cores(1), *command, out)
                with out.open(newline="") as file:
                    diameters = np.array([_diameter(row) for row in csv.DictReader(file)])
                speed = {"frames_a_second": round(len(diameters) / taken["seconds"])}
                show({"video": video.name, "by": by} | _steadiness(diameters) | speed | taken)


def _diameter(row: dict[str, str]) -> float:
    is_usable = row["state"] == "open" and row["rx"] and row.get("blink") != "1" and row.get("valid") != "0"
    return 2 * (float(row["rx"]) * float(row["ry"])) ** 0.5 if is_usable else np.nan


def _steadiness(diameters: np.ndarray) -> Json:
    changes = np.abs(np.diff(np.log(diameters)))
    return {
        "usable": round(100 * np.isfinite(diameters).mean(), 1),
        "jitter": round(100 * np.nanmedian(np.abs(np.diff(diameters, 2)) / 2 / diameters[1:-1]), 3),
        "jumps": round(1000 * np.mean(changes[np.isfinite(changes)] > np.log1p(_JUMP)), 1),
    }


if __name__ == "__main__":
    main()
