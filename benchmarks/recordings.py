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
_TIMES = 10


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--peer", type=shlex.split, help="a command that takes VIDEO OUT.csv")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        shutil.unpack_archive(options.data / "recordings.zip", scratch)
        out = Path(scratch, "out.csv")
        videos = [*(Path(scratch, "recordings", name) for name in _VIDEOS), options.data / "three-blinks.mp4"]
        for video in videos + [_repeated(each, Path(scratch)) for each in videos[:2]]:
            predict = ["annotator", "predict", video, "--output"]
            commands = {"starter": [*on_cores(1), *predict], "starter, two cores": [*on_cores(2), *predict]}
            commands |= {"peer": [*on_cores(1), *options.peer, video]} if options.peer else {}
            for by, command in commands.items():
                out.unlink(missing_ok=True)
                taken = timed(*command, out)
                with out.open(newline="") as file:
                    diameters = np.array([_diameter(row) for row in csv.DictReader(file)])
                speed = {"frames_a_second": round(len(diameters) / taken["seconds"])}
                show({"video": video.name, "by": by} | _steadiness(diameters) | speed | taken)


def _repeated(video: Path, folder: Path) -> Path:
    """On a longer one, the program's start counts for less."""
    longer = folder / f"{video.parent.name}-{_TIMES}-times.mp4"
    timed("ffmpeg", "-loglevel", "error", "-stream_loop", _TIMES - 1, "-i", video, "-c", "copy", longer)
    return longer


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
