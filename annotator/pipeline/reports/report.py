"""The stage that writes a dataset's report, its data card, and the summary that versions are compared by."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from annotator.durable import write_whole
from annotator.pipeline.folds import Folds, read_folds
from annotator.pipeline.params import read_params
from annotator.pipeline.reports.card_bounds import with_written_bounds
from annotator.pipeline.reports.details import details_of
from annotator.pipeline.reports.pages import render
from annotator.pipeline.reports.scoring import count_accepted, group_by, read_scored, run_of
from annotator.pipeline.reports.summary import ResultsSummary, Run, metrics_in, summary_in
from annotator.versioning.git import all_versions
from annotator.versioning.snapshots.read import Snapshot
from annotator.workspace import METRICS_FILE, PREDICTIONS, report_file, results_folder, snapshot_folder
from ml.metrics.bootstrap import Interval, differences, median_differences
from ml.metrics.scores import LOWER_IS_BETTER

_MAX_VERSIONS = 10


@dataclass(frozen=True)
class _ComparedRun:
    """Another model's or version's scores, beside those of the first model now."""

    title: str
    summary: ResultsSummary
    run: Run
    differences: dict[str, Interval]  # the first model's scores less these


def write_report(root: Path, name: str) -> None:
    folds, params, details = read_folds(root, name), read_params(root), {}
    with Snapshot(snapshot_folder(root, name)) as snapshot:
        summary = _count_labels(snapshot, folds)
        first_frames = {folds.group_of(frame): frame for frame in reversed(snapshot.frames())}
        for model in params.models:
            folder = results_folder(root, name) / model
            if why := json.loads((folder / METRICS_FILE).read_bytes()).get("no_scores"):
                summary.no_scores[model] = why
                continue
            frames = read_scored(folder / PREDICTIONS, snapshot.frames(), snapshot.kind, folds)
            summary.runs[model] = run_of(frames, first_frames)
            by_fold = group_by(frames, lambda scored: f"{folds.fold_of(scored.frame):2}")
            details[model] = details_of(frames, snapshot.kind, snapshot.grey, {"Fold": by_fold})
    metrics = metrics_in(*(run.overall for run in summary.runs.values()))
    values = {"name": name, "summary": summary, "metrics": metrics, "params": params}
    compared = list(_compared_runs(root, name, summary)) if summary.runs else []
    page = render(root, "report.html", details=details, compared=compared, lower_is_better=LOWER_IS_BETTER, **values)
    texts = {
        report_file(root, name, "html"): page,
        report_file(root, name, "md"): with_written_bounds(root, name, render(root, "card.md", **values)),
        report_file(root, name, "json"): summary.model_dump_json(),
    }
    for path, text in texts.items():
        write_whole(path, text + "\n")


def _count_labels(snapshot: Snapshot, folds: Folds) -> ResultsSummary:
    frames = snapshot.frames()
    labels = [label for frame in frames for label in frame.labels.values()]
    counts = {
        "State": Counter(str(label.pupil.state or "not said") for label in labels),
        "Source": Counter(str(label.source) for label in labels),
        "Shape": Counter(part for label in labels for part in label.pupil.parts()),
        "Review": Counter("approved" if label.reviewed else "not reviewed" for label in labels),
    }
    return ResultsSummary(
        kind=snapshot.kind,
        frames=len(frames) + sum(video.count_unlisted() for video in snapshot.recordings().values()),
        labels=len(labels),
        subjects=len({frame.subject for frame in frames} - {None}),
        accepted=count_accepted(frames),
        counts={title: dict(count.most_common()) for title, count in counts.items()},
        folds="" if folds.no_scores else f"{len(folds.numbers)} folds {folds.title}",
        random_folds=bool(folds.random),
    )


def _compared_runs(root: Path, name: str, now: ResultsSummary) -> Iterator[_ComparedRun]:
    first = next(iter(now.runs.values()))
    ancestors = ((version.name, summary_in(root, version, name)) for version in all_versions(root, "--merged=HEAD"))
    # A version with these very results is the report's own, which running it again must not add.
    earlier = ((title, summary) for title, summary in ancestors if summary and summary.runs and summary != now)
    for title, summary in (("now", now), *islice(earlier, _MAX_VERSIONS)):
        for model, run in summary.runs.items():
            yield _ComparedRun(f"{model}, {title}", summary, run, {} if run is first else _differences(first, run))


def _differences(first: Run, second: Run) -> dict[str, Interval]:
    ours, theirs = ({key: np.array(sums) for key, sums in run.sums.items()} for run in (first, second))
    return differences(ours, theirs) | median_differences((ours, first.sketches), (theirs, second.sketches))
