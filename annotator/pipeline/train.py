"""The stage that trains a model for each fold, and a final one on everything."""

import multiprocessing
import signal
from collections.abc import Callable, MutableSequence
from concurrent.futures import FIRST_EXCEPTION, ProcessPoolExecutor, wait
from functools import partial
from importlib import import_module
from pathlib import Path

from annotator.durable import replacing
from annotator.models.history import get_architecture
from annotator.models.train import sample_of
from annotator.pipeline.distributed import shared_workspace, train_on_workers
from annotator.pipeline.folds import read_folds
from annotator.pipeline.params import read_params
from annotator.progress import Progress
from annotator.runtime import core_count, use_threads
from annotator.versioning.snapshots.read import Snapshot
from annotator.workspace import snapshot_folder, weights_folder
from ml.config import NothingToLearnError, TrainConfig
from ml.parallel import end_with_parent
from ml.portable import write_card
from ml.recipes.calibrated import forget_trial, train_and_calibrate

NO_SCORES = "no-scores.txt"
FEWEST_FOR_FINAL = 20  # labelled frames
_shares: MutableSequence[float] = []  # In a training process: each one's progress, shared with the parent.


def train_folds(root: Path, name: str, model: str, progress: Progress) -> None:
    """A process and one thread per model: that is faster than threads, and gives the same result on any core count."""
    get_architecture(model)
    folds = read_folds(root, name)
    wanted: list[int | None] = [*folds.numbers]
    with Snapshot(snapshot_folder(root, name)) as snapshot:
        if folds.included and (wanted or sum(bool(frame.labels) for frame in snapshot.frames()) >= FEWEST_FOR_FINAL):
            wanted.append(None)
    with replacing(weights_folder(root, name, model, None).with_name("folds.txt")) as draft:
        draft.write_text(f"{len(folds.numbers)}\n")  # DVC warns about an empty folder, again and again.
    if not wanted:
        return
    if workspace := shared_workspace(root):
        folders = {fold: weights_folder(root, name, model, fold) for fold in wanted}
        train_on_workers(workspace, name, model, folders, progress)
        return
    for slow in ("torch", "torch._dynamo"):  # Once, and not in each process. Making an optimiser loads the second.
        import_module(slow)
    context = multiprocessing.get_context("fork")
    shares = context.RawArray("d", len(wanted))
    with ProcessPoolExecutor(_processes(len(wanted)), context, _start_process, (shares,)) as pool:
        runs = [pool.submit(_train_in_process, root, name, model, fold, place) for place, fold in enumerate(wanted)]
        try:
            while True:
                done, pending = wait(runs, 0.5, FIRST_EXCEPTION)
                for run in done:
                    run.result()
                progress(f"Training {model} on {name}", sum(shares) / len(wanted))
                if not pending:
                    break
        except BaseException:
            for process in multiprocessing.active_children():
                process.kill()
            raise


def _processes(models: int) -> int:
    """Up to half as many again as there are cores, if that saves a last round in which most of them idle."""
    rounds = max(1, models // core_count())
    return min(-(-models // rounds), core_count() * 3 // 2)


def _start_process(shares: MutableSequence[float]) -> None:
    global _shares
    _shares = shares
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C, and ends this process.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    end_with_parent()  # Weights written after a kill would mix with the next run's.
    use_threads(1)


def _train_in_process(root: Path, name: str, model: str, fold: int | None, place: int) -> None:
    train_one(root, name, model, fold, weights_folder(root, name, model, fold), partial(_shares.__setitem__, place))
    _shares[place] = 1


def train_one(
    root: Path, name: str, model: str, fold: int | None, folder: Path, report: Callable[[float], None]
) -> None:
    folds, params = read_folds(root, name), read_params(root).train
    with Snapshot(snapshot_folder(root, name)) as snapshot:
        samples = [
            sample_of(partial(snapshot.grey, frame), frame.labels, folds.group_of(frame), frame.id)
            for frame in snapshot.frames()
            if frame.labels and (fold is None or folds.fold_of(frame) != fold)
        ]
        snapshot.open_images()
        try:
            config = TrainConfig(snapshot.kind, params.steps, params.seed, progress=report)
            train_and_calibrate(get_architecture(model), samples, folder, config)
            forget_trial(folder)
            write_card(folder, model, snapshot.kind)
        except NothingToLearnError as error:  # One such dataset must not stop the others.
            with replacing(folder / NO_SCORES) as draft:
                draft.write_text(f"{model} cannot be trained on it: {error}")
