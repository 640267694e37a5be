"""The stage that trains a model for each fold, and a final one on everything."""

import math
import multiprocessing
import signal
from collections.abc import Callable, MutableSequence
from concurrent.futures import FIRST_EXCEPTION, ProcessPoolExecutor, wait
from contextlib import closing
from functools import partial
from importlib import import_module
from pathlib import Path

from annotator.durable import write_whole
from annotator.models.architectures import get_architecture
from annotator.models.learned import record_learned
from annotator.models.train import samples_of
from annotator.pipeline.distributed import shared_workspace, train_on_workers
from annotator.pipeline.folds import read_folds
from annotator.pipeline.params import read_params
from annotator.progress import Progress
from annotator.runtime import core_count, use_threads
from annotator.versioning.snapshots.read import Snapshot
from annotator.workspace import snapshot_folder, weights_folder
from ml.config import NothingToLearnError, TrainConfig
from ml.inference.model_folder import ModelFolder
from ml.parallel import end_with_parent
from ml.recipes.calibrated import train_and_calibrate

NO_SCORES = "no-scores.txt"
FEWEST_FOR_FINAL = 20  # labelled frames
_POLL_SECONDS = 0.5
_fractions_done: MutableSequence[float] = []  # In a training process: each one's progress, shared with the parent.


def train_folds(root: Path, name: str, model: str, progress: Progress) -> None:
    """Train each model in a process with one thread: faster than threads, and the same result on any core count."""
    get_architecture(model)
    folds = read_folds(root, name)
    wanted: list[int | None] = [*folds.numbers]
    with Snapshot(snapshot_folder(root, name)) as snapshot:
        if folds.included and (wanted or sum(1 for frame in snapshot.frames() if frame.labels) >= FEWEST_FOR_FINAL):
            wanted.append(None)
    # DVC warns about an empty folder, again and again.
    write_whole(weights_folder(root, name, model, None).with_name("folds.txt"), f"{len(folds.numbers)}\n")
    if not wanted:
        return
    if workspace := shared_workspace(root):
        folders = {fold: weights_folder(root, name, model, fold) for fold in wanted}
        with closing(workspace.database):
            train_on_workers(workspace, name, model, folders, progress)
        return
    for module in ("torch", "onnx"):  # once, and not in each process
        import_module(module)
    context = multiprocessing.get_context("fork")
    fractions = context.RawArray("d", len(wanted))
    with ProcessPoolExecutor(_process_count(len(wanted)), context, _start_process, (fractions,)) as pool:
        pending = {pool.submit(_train_in_process, root, name, model, fold, slot) for slot, fold in enumerate(wanted)}
        try:
            while pending:
                done, pending = wait(pending, _POLL_SECONDS, FIRST_EXCEPTION)
                for run in done:
                    run.result()
                progress(f"Training {model} on {name}", sum(fractions) / len(wanted))
        except BaseException:
            for process in multiprocessing.active_children():
                process.kill()
            raise


def _process_count(models: int) -> int:
    """Allow up to half as many again as there are cores, if that saves a last round in which most of them idle."""
    rounds = max(1, models // core_count())
    return min(math.ceil(models / rounds), core_count() * 3 // 2)


def _start_process(fractions: MutableSequence[float]) -> None:
    global _fractions_done
    _fractions_done = fractions
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C, and ends this process.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    end_with_parent()  # Weights written after a kill would mix with the next run's.
    use_threads(1)


def _train_in_process(root: Path, name: str, model: str, fold: int | None, slot: int) -> None:
    report = partial(_fractions_done.__setitem__, slot)
    train_one(root, name, model, fold, weights_folder(root, name, model, fold), report)
    report(1)


def train_one(
    root: Path, name: str, model: str, fold: int | None, folder: Path, report: Callable[[float], None]
) -> None:
    """Train a fold's model, or the final one. It never begins from an inherited model, which may know the fold."""
    folds, params = read_folds(root, name), read_params(root).train
    with Snapshot(snapshot_folder(root, name)) as snapshot:
        frames = [frame for frame in snapshot.frames() if frame.labels and folds.may_train_on(frame, fold)]
        samples = [
            sample
            for frame in frames
            for sample in samples_of(partial(snapshot.grey, frame), frame, snapshot.kind, folds.group_of(frame))
        ]
        snapshot.open_images()
        try:
            config = TrainConfig(snapshot.kind, params.steps, params.seed, progress=report)
            train_and_calibrate(get_architecture(model), samples, folder, config)
            record_learned(folder, frames)
            ModelFolder(folder).forget_trial()
            ModelFolder(folder).write_card(model, snapshot.kind)
        except NothingToLearnError as error:  # One such dataset must not stop the others.
            write_whole(folder / NO_SCORES, f"{model} cannot be trained on it: {error}")
