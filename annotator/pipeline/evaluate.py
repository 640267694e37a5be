"""The stage that has each fold's model predict the frames it has not seen, and scores that."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from annotator.durable import replacing, write_whole
from annotator.formats import table
from annotator.formats.rows import Row, label_rows, predicted
from annotator.formats.spreadsheet import csv_lines
from annotator.models.architectures import get_architecture
from annotator.models.labelled_regions import propose_for
from annotator.pipeline.folds import Folds, read_folds
from annotator.pipeline.train import NO_SCORES
from annotator.progress import Progress
from annotator.runtime import core_count
from annotator.versioning.snapshots.read import Snapshot
from annotator.workspace import METRICS_FILE, PREDICTIONS, results_folder, snapshot_folder, weights_folder
from ml.inference.prediction import pupils_of
from ml.metrics.scores import FrameScore, error_curve, summarise
from ml.pupil import EYES, Kind


def evaluate(root: Path, name: str, model: str, progress: Progress) -> tuple[Folds, dict[str, float]]:
    """Return the folds that were scored, or why none were, and the scores."""
    folds, folder = read_folds(root, name), results_folder(root, name) / model
    if untrained := min(folder.glob(f"weights/fold-*/{NO_SCORES}"), default=None):
        folds = Folds(no_scores=untrained.read_text())
    frame_scores: list[FrameScore] = []

    def out_of_fold(snapshot: Snapshot) -> Iterator[Row]:
        snapshot.open_images()
        for fold in folds.numbers:
            frames = [frame for frame in snapshot.frames() if folds.fold_of(frame) == fold]
            network = get_architecture(model).load(weights_folder(root, name, model, fold), snapshot.kind, gpu=True)
            for frame, proposal in propose_for(network, frames, snapshot.grey, core_count()):
                progress(f"Scoring {model} on {name}", len(frame_scores) / snapshot.count())
                frame_scores.append(FrameScore.of(frame.pupils, pupils_of(proposal), snapshot.kind == Kind.FACE))
                for eye, row in zip(EYES[snapshot.label_kind], label_rows([frame], snapshot.label_kind), strict=True):
                    label, confidence = predicted(proposal.get(eye))
                    yield replace(row, label=label, confidence=confidence, attributes={"fold": str(fold)})

    with Snapshot(snapshot_folder(root, name)) as snapshot, replacing(folder / PREDICTIONS) as draft:
        table.save(draft, out_of_fold(snapshot), ["fold"])
    scores = summarise(frame_scores)
    metrics = scores | {"folds": "random"} if folds.random else scores
    write_whole(
        folder / METRICS_FILE,
        json.dumps({"no_scores": folds.no_scores} if folds.no_scores else metrics, indent=1) + "\n",
    )
    # DVC takes a plot without rows for a damaged one.
    states = [(labelled, called or "none") for score in frame_scores for labelled, called in score.states]
    _write_plot(folder / "errors.csv", ("error", "within"), error_curve(frame_scores) or [(0, 0)])
    _write_plot(folder / "states.csv", ("labelled", "predicted"), states or [("none", "none")])
    return folds, scores


def _write_plot(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    write_whole(path, "".join(csv_lines([header, *rows])))
