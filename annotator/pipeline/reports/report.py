"""The stage that writes a dataset's report, its data card, and the summary that versions are compared by."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from annotator.durable import replacing
from annotator.label import UNTOUCHED, LabelledFrame
from annotator.media.drawing import draw
from annotator.pipeline.folds import Folds, read_folds
from annotator.pipeline.params import read_params
from annotator.pipeline.reports.pages import render
from annotator.pipeline.reports.scoring import Scored, read_scored, run_of, scores_of, split, states_in
from annotator.pipeline.reports.summary import ResultsSummary, Run, summary_in
from annotator.versioning.git import all_versions
from annotator.versioning.snapshots.read import Snapshot
from annotator.workspace import report_file, results_folder, snapshot_folder
from ml.metrics.bootstrap import Interval, differences, median_difference
from ml.metrics.scores import METRICS, error_curve
from ml.pupil import State

_MOST_VALUES = 20  # of an attribute that scores are split by
_MOST_SUBJECTS = 300  # listed, the largest
_MOST_VERSIONS = 10
_WORST_CENTRES, _WORST_STATES = 30, 18


@dataclass(frozen=True)
class Comparison:
    """Another model's or version's scores, beside those of the first model now."""

    title: str
    labels: int
    folds: str
    run: Run
    gaps: dict[str, Interval]  # the first model's scores less these


def write_report(root: Path, name: str) -> str:
    folds, params = read_folds(root, name), read_params(root)
    with Snapshot(snapshot_folder(root, name)) as snapshot:
        summary, sections = _counted(snapshot, folds), {}
        firsts = {folds.group_of(frame): frame for frame in reversed(snapshot.frames())}
        for model in params.models:
            folder = results_folder(root, name) / model
            if why := json.loads((folder / "metrics.json").read_bytes()).get("no_scores"):
                summary.no_scores[model] = why
                continue
            scored = read_scored(folder / "predictions.csv", snapshot.frames(), snapshot.kind, folds)
            summary.runs[model] = run_of([each for each, _ in scored], firsts)
            sections[model] = _section(snapshot, folds, scored)
    metrics = [metric for metric in METRICS[1:] if any(metric in run.overall.values for run in summary.runs.values())]
    values = {"name": name, "summary": summary, "metrics": metrics, "params": params}
    rivals = list(_comparisons(root, name, summary))
    page = render(root, "report.html", sections=sections, rivals=rivals, states=list(State), **values)
    texts = {
        report_file(root, name, "html"): page,
        report_file(root, name, "md"): render(root, "card.md", **values),
        report_file(root, name, "json"): summary.model_dump_json(),
    }
    for path, text in texts.items():
        with replacing(path) as draft:
            draft.write_text(text + "\n", encoding="utf-8")
    return f"The report is {report_file(Path(), name, 'html')}, and the data card {report_file(Path(), name, 'md')}."


def _counted(snapshot: Snapshot, folds: Folds) -> ResultsSummary:
    frames = snapshot.frames()
    labels = [label for frame in frames for label in frame.labels.values()]
    parts = (part for label in labels for part in ("centre", "ellipse", "contour") if getattr(label.pupil, part))
    counts = {
        "State": Counter(str(label.pupil.state or "not said") for label in labels),
        "Source": Counter(str(label.source) for label in labels),
        "Shape": Counter(parts),
        "Review": Counter("approved" if label.reviewed else "not reviewed" for label in labels),
    }
    return ResultsSummary(
        kind=snapshot.kind,
        frames=len(frames),
        labels=len(labels),
        subjects=len({frame.subject for frame in frames} - {None}),
        accepted=sum(label.source in UNTOUCHED for label in labels),
        counts={title: dict(count.most_common()) for title, count in counts.items()},
        folds="" if folds.no_scores else f"{len(folds.numbers)} folds {folds.title}",
        random_folds=bool(folds.random),
    )


def _section(snapshot: Snapshot, folds: Folds, scored: Sequence[tuple[Scored, float]]) -> dict[str, Any]:
    frames = [each for each, _ in scored]
    subjects, occurring = split(frames, lambda each: each.subject), states_in(frames)
    largest = set(sorted(subjects, key=lambda subject: -len(subjects[subject]))[:_MOST_SUBJECTS])
    splits = {"Fold": split(frames, lambda each: f"{folds.fold_of(each.frame):2}")}
    for attribute in _few_valued(snapshot.frames()):
        splits[f"Attribute {attribute}"] = split(frames, lambda each: each.frame.attributes.get(attribute, "not said"))  # noqa: B023
    title = "Subject" if len(largest) == len(subjects) else f"Subject, the {len(largest)} largest of {len(subjects):,}"
    splits[title] = {subject: own for subject, own in subjects.items() if subject in largest}

    centres = sorted(((each.error, each) for each in frames), key=lambda pair: -pair[0])[:_WORST_CENTRES]
    states = sorted((pair for pair in scored if pair[0].wrong_state), key=lambda pair: -pair[1])[:_WORST_STATES]

    def drawn(each: Scored) -> Any:
        return draw(snapshot.grey(each.frame), list(each.frame.pupils.values()), list(each.guesses.values()))

    return {
        "splits": {
            title: {part: scores_of(own, occurring) for part, own in parts.items()} for title, parts in splits.items()
        },
        "curve": error_curve([each.outcome for each in frames]),
        "confusion": Counter(pair for each in frames for pair in each.outcome.states),
        "centres": [(each, error if np.isfinite(error) else None, drawn(each)) for error, each in centres if error],
        "states": [(each, confidence, drawn(each)) for each, confidence in states],
    }


def _few_valued(frames: Sequence[LabelledFrame]) -> list[str]:
    pairs = {pair for frame in frames if frame.labels for pair in frame.attributes.items()}
    return sorted(name for name, values in Counter(name for name, _ in pairs).items() if values <= _MOST_VALUES)


def _comparisons(root: Path, name: str, now: ResultsSummary) -> Iterator[Comparison]:
    if not now.runs:
        return
    first = next(iter(now.runs.values()))
    ancestors = ((version.name, summary_in(root, version, name)) for version in all_versions(root, "--merged=HEAD"))
    # A version with these very results is the report's own, which running it again must not add.
    earlier = ((title, summary) for title, summary in ancestors if summary and summary.runs and summary != now)
    for title, summary in (("now", now), *islice(earlier, _MOST_VERSIONS)):
        for model, run in summary.runs.items():
            gaps = {} if run is first else _gaps(first, run)
            yield Comparison(f"{model}, {title}", summary.labels, summary.folds, run, gaps)


def _gaps(first: Run, second: Run) -> dict[str, Interval]:
    own, other = ({key: np.array(sums) for key, sums in run.sums.items()} for run in (first, second))
    return differences(own, other) | median_difference((own, first.errors), (other, second.errors))
