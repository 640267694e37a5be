"""The stages that train a model per fold, and score each on the subjects it has not seen."""

import json
import multiprocessing
import signal
from collections.abc import Iterator, MutableSequence
from concurrent.futures import FIRST_EXCEPTION, ProcessPoolExecutor, wait
from dataclasses import replace
from functools import partial
from pathlib import Path

from annotator.cores import core_count, use_threads
from annotator.durable import replacing
from annotator.formats import table
from annotator.formats.entry import Entry, predicted
from annotator.label import Label
from annotator.learning.architectures import get_architecture
from annotator.learning.lessons import lesson_of
from annotator.pipeline.folds import Folds, read_folds, results_folder
from annotator.pipeline.params import read_params
from annotator.pipeline.snapshot import Snapshot
from annotator.progress import Progress
from ml.course import Course, NothingToLearnError
from ml.metrics import score
from ml.pupil import Eye, Kind, Pupil
from ml.schooling import forget_trial, pupils_of, school
from ml.streaming import predict_stream

_NO_SCORES = "no-scores.txt"
_shares: MutableSequence[float] = []  # In a fold's process: each fold's progress, shared with the parent.


def train_folds(root: Path, name: str, model: str, progress: Progress) -> None:
    """A process and one thread per fold: that is faster than threads, and gives the same result on any core count."""
    get_architecture(model)
    count = len(set(read_folds(root, name).subjects.values()))
    with replacing(results_folder(root, name) / model / "weights/folds.txt") as draft:
        draft.write_text(f"{count}\n")  # DVC warns about an empty folder, again and again.
    if not count:
        return
    context = multiprocessing.get_context("spawn")
    shares = context.RawArray("d", count)
    with ProcessPoolExecutor(_processes(count), context, _start_process, (shares,)) as pool:
        runs = [pool.submit(_train_fold, root, name, model, fold) for fold in range(count)]
        try:
            while True:
                done, pending = wait(runs, 0.5, FIRST_EXCEPTION)
                for run in done:
                    run.result()
                progress(f"Training {count} folds of {name}", sum(shares) / count)
                if not pending:
                    break
        except BaseException:
            for process in multiprocessing.active_children():
                process.kill()
            raise


def evaluate(root: Path, name: str, model: str, progress: Progress) -> str:
    folds, folder = read_folds(root, name), results_folder(root, name) / model
    if (untrained := folder / "weights" / _NO_SCORES).exists():
        folds = Folds(no_scores=untrained.read_text())
    pairs: list[list[tuple[dict[Eye, Pupil], dict[Eye, Pupil]]]] = [[] for _ in set(folds.subjects.values())]

    def out_of_fold(snapshot: Snapshot) -> Iterator[Entry]:
        for fold, scored in enumerate(pairs):
            frames = [key for key, eyes in snapshot.frames.items() if folds.subjects.get(_subject(eyes)) == fold]
            network = get_architecture(model).load(folder / f"weights/fold-{fold}", snapshot.kind, gpu=True)
            stream = predict_stream(network, frames, snapshot.read, core_count())
            for done, (frame, proposal) in enumerate(stream, 1):
                progress(f"Scoring {name}", (fold + done / len(frames)) / len(pairs))
                eyes = _by_eye(snapshot.frames[frame], snapshot.kind)
                scored.append(({eye: label.pupil for eye, label in _labels(eyes).items()}, pupils_of(proposal)))
                for eye, entry in eyes.items():
                    label, confidence = predicted(proposal.get(eye))
                    yield replace(entry, label=label, confidence=confidence, attributes={"fold": str(fold)})

    with Snapshot(root, name) as snapshot, replacing(folder / "predictions.csv") as draft:
        table.save(draft, out_of_fold(snapshot), ["fold"])
    scores = score(pair for scored in pairs for pair in scored)
    with replacing(folder / "metrics.json") as draft:
        draft.write_text(json.dumps({"no_scores": folds.no_scores} if folds.no_scores else scores, indent=1) + "\n")
    if folds.no_scores:
        return f"{name} has no scores: {folds.no_scores}"
    return f"{name}, {model}, by subject: " + ", ".join(f"{metric} {value:g}" for metric, value in scores.items())


def _processes(folds: int) -> int:
    """Up to half as many again as there are cores, if that saves a last round in which most of them idle."""
    rounds = max(1, folds // core_count())
    return min(-(-folds // rounds), core_count() * 3 // 2)


def _start_process(shares: MutableSequence[float]) -> None:
    global _shares
    _shares = shares
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C, and ends this process.
    use_threads(1)


def _train_fold(root: Path, name: str, model: str, fold: int) -> None:
    subjects, params, parent = (
        read_folds(root, name).subjects,
        read_params(root).train,
        multiprocessing.parent_process(),
    )

    def report(done: float) -> None:
        if parent and not parent.is_alive():  # Weights written after a kill would mix with the next run's.
            signal.raise_signal(signal.SIGKILL)
        _shares[fold] = done

    with Snapshot(root, name) as snapshot:
        lessons = [
            lesson_of(partial(snapshot.read, frame), labels, _subject(eyes), time)
            for time, (frame, eyes) in enumerate(snapshot.frames.items())
            if subjects.get(_subject(eyes), fold) != fold and (labels := _labels(_by_eye(eyes, snapshot.kind)))
        ]
        folder = results_folder(root, name) / model / f"weights/fold-{fold}"
        try:
            school(
                get_architecture(model),
                lessons,
                folder,
                Course(snapshot.kind, params.steps, params.seed, progress=report),
            )
            forget_trial(folder)
        except NothingToLearnError as error:  # One such dataset must not stop the others.
            with replacing(folder.with_name(_NO_SCORES)) as draft:
                draft.write_text(f"{model} cannot be trained on it: {error}")
    _shares[fold] = 1


def _subject(eyes: dict[Eye, Entry]) -> str:
    return next(iter(eyes.values())).subject or ""


def _by_eye(eyes: dict[Eye, Entry], kind: Kind) -> dict[Eye, Entry]:
    """A close-up's row may say which eye it shows, but to a model it is the only one."""
    return eyes if kind == Kind.FACE else {Eye.ONLY: next(iter(eyes.values()))}


def _labels(eyes: dict[Eye, Entry]) -> dict[Eye, Label]:
    return {eye: entry.label for eye, entry in eyes.items() if not entry.label.pupil.is_empty}
