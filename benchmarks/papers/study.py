"""What the papers' tables share: labelled frames in memory, runs spread over the cores, intervals, and printing."""

import argparse
import multiprocessing
import pickle
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from annotator.db.datasets import get_dataset, read_frames
from annotator.durable import replacing
from annotator.runtime import core_count, use_threads
from annotator.workspace import Workspace
from benchmarks.rig import arguments, timed, workspace
from ml.pupil import Array, Eye, Pupil

Result = TypeVar("Result")
_RESAMPLINGS = 2000
_waiting: dict[Path, Callable[[], object]] = {}  # Forked processes inherit the runs, and with them the frames.


@dataclass(frozen=True)
class LabelledImage:
    subject: str
    image: Array
    pupils: dict[Eye, Pupil]


def study_arguments(description: str | None, steps: int) -> argparse.ArgumentParser:
    parser = arguments(description)
    parser.add_argument(
        "--keep",
        type=Path,
        required=True,
        help="a folder for finished runs, which are not run again; empty it when the code changes",
    )
    parser.add_argument("--steps", type=int, default=steps)
    parser.add_argument("--processes", type=int, default=core_count(), help="runs at once, on one thread each")
    return parser


def frames_of(source: Path) -> list[LabelledImage]:
    """Read a folder or zip, with labels in any format that `annotator import` knows."""
    with workspace() as root:
        timed("annotator", "import", source, "--dataset", "set", cwd=root)
        opened = Workspace(root)
        with opened.database.reading() as session:
            return [
                LabelledImage(
                    frame.subject or "",
                    opened.frames.grey(frame.digest, frame.index),
                    {eye: label.pupil for eye, label in frame.labels.items()},
                )
                for frame in read_frames(session, get_dataset(session, "set"))
            ]


def run_all(runs: Mapping[str, Callable[[], Result]], options: argparse.Namespace) -> dict[str, Result]:
    paths = {name: options.keep / f"{name}-{options.steps}.pickle" for name in runs}
    _waiting.update({paths[name]: run for name, run in runs.items()})
    with multiprocessing.get_context("fork").Pool(options.processes, use_threads, (1,), maxtasksperchild=1) as pool:
        pool.map(_run, paths.values(), chunksize=1)
    return {name: pickle.loads(path.read_bytes()) for name, path in paths.items()}


def _run(path: Path) -> None:
    if not path.exists():
        start = time.process_time()
        with replacing(path) as draft:
            draft.write_bytes(pickle.dumps(_waiting[path]()))
        print(f"{path.stem}: {time.process_time() - start:.0f} core-seconds", file=sys.stderr, flush=True)


def with_interval(values: Array, groups: Sequence[object], digits: int = 1) -> str:
    """Format the mean, and its 95% interval from drawing whole groups: a subject's frames are not independent."""
    _, members = np.unique(np.array(groups), return_inverse=True)
    sums, counts = np.bincount(members, values), np.bincount(members)
    drawn = np.random.default_rng(0).integers(len(sums), size=(_RESAMPLINGS, len(sums)))
    low, high = np.percentile(sums[drawn].sum(axis=1) / counts[drawn].sum(axis=1), [2.5, 97.5])
    return f"{np.mean(values):.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
