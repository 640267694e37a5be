"""The commands whose work grows with a dataset: time and memory, on nir-22k or on several copies of it."""

import filecmp
import os
import shlex
import statistics
import tempfile
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from sqlalchemy import func, select

from annotator.db.tables import StoredPrediction
from annotator.workspace import Workspace
from benchmarks.rig import Json, arguments, import_frames, served, show, timed, workspace


def multiplied(source: Path, times: int, target: Path) -> Path:
    """Every copy of an image has bytes of its own, so that each is stored."""
    with zipfile.ZipFile(source) as original, zipfile.ZipFile(target, "w") as larger:
        header, *rows = original.read("nir-22k/labels.csv").decode().splitlines()
        table = [header]
        for copy in range(times):
            table += [row.replace("images/", f"images/{copy}/").replace("masks/", f"masks/{copy}/") for row in rows]
            for name in original.namelist():
                if name.endswith((".png", ".jpg")):
                    _, sort, rest = name.split("/", 2)
                    larger.writestr(f"{sort}/{copy}/{rest}", original.read(name) + bytes([copy]))
        larger.writestr("labels.csv", "\n".join(table))
    return target


def each_command(source: Path, scratch: Path) -> None:
    lines = {
        "import": f"import {shlex.quote(str(source))} --dataset set",
        "import_again": f"import {shlex.quote(str(source))} --dataset set",
        "export": f"export {scratch}/out --dataset set",
        "snapshot": "stage snapshot set",
        "duplicates": "duplicates --dataset set --output duplicates.csv",
        "coverage": "statistics coverage --dataset set --output coverage.csv",
        "progress": "statistics progress --dataset set --output progress.csv",
        "users": "users",
        "check": "check",
        "backup": f"backup {scratch}/backup",
        "backup_again": f"backup {scratch}/backup",
        "delete_dataset": "delete-dataset set --yes",
    }
    with workspace() as root:
        for name, line in lines.items():
            os.sync()  # so that none pays for what the one before it wrote
            show({name: timed("annotator", *shlex.split(line), cwd=root)})


def is_same_again(export: Path) -> bool:
    with workspace() as root:
        timed("annotator", "import", export, "--dataset", "set", cwd=root)
        timed("annotator", "export", "out", "--dataset", "set", cwd=root)
        return filecmp.cmp(export / "labels.csv", root / "out/labels.csv", shallow=False)


def proposals(source: Path) -> Json:
    """Seconds from starting `annotator serve`."""
    with workspace() as root:
        import_frames(root, source)
        database, start = Workspace(root).database, time.perf_counter()
        with served(root) as client:
            moments = {"answers_s": time.perf_counter() - start}
            client.queue(50)
            moments["first_50_proposals_s"] = time.perf_counter() - start
            frames, proposed = client.status()["frames"], 0
            while proposed < frames:
                time.sleep(0.25)
                with database.reading() as session:
                    proposed = session.scalar(select(func.count()).select_from(StoredPrediction)) or 0
            moments[f"all_{frames}_proposals_s"] = time.perf_counter() - start
    return {name: round(seconds, 2) for name, seconds in moments.items()}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--times", type=int, default=1, help="copies of the data set; without serve and predict")
    options = parser.parse_args()
    show({"help_s": statistics.median(timed("annotator", "--help")["seconds"] for _ in range(5))})
    with tempfile.TemporaryDirectory() as scratch:
        source = options.data / "nir-22k.zip"
        if options.times > 1:
            with ProcessPoolExecutor(1) as apart:  # A command's peak of memory is never below this process's.
                source = apart.submit(multiplied, source, options.times, Path(scratch, "larger.zip")).result()
        each_command(source, Path(scratch))
        if options.times > 1:
            return
        show({"same_table_again": is_same_again(Path(scratch, "out"))})
        show({"serve": proposals(source)})
        show({"predict": timed("annotator", "predict", source, "--output", Path(scratch, "out.csv"))})


if __name__ == "__main__":
    main()
