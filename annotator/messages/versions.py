"""Versions, their scores and their differences, in words."""

from typing import TYPE_CHECKING

from annotator.pipeline.reports.summary import ResultsSummary
from annotator.versioning.git import Version
from annotator.wording import counted

if TYPE_CHECKING:  # Listing the versions need not wait for these.
    from annotator.pipeline.changes import Comparison
    from annotator.pipeline.versions import NewVersion

_MAIN_METRICS = ("good", "iou", "state", "e<=0.05")


def describe_scores(summary: ResultsSummary) -> list[str]:
    """Return a line for each model."""
    lines = []
    warning = " (random folds)" if summary.random_folds else ""
    for model, run in summary.runs.items():
        scores = (f"{name} {run.overall.values[name]:.4g}" for name in _MAIN_METRICS if name in run.overall.values)
        lines.append(f"{model}{warning}: {', '.join(scores)}")
    return lines + [f"{model}: no scores, since {why}" for model, why in summary.no_scores.items()]


def describe_new_version(version: "NewVersion") -> str:
    lines = [f"Version {version.name} is made."]
    for dataset, summary in version.summaries.items():
        if summary:
            lines += [f"{dataset}, {line}" for line in describe_scores(summary)]
            if summary.runs:
                lines.append(f"{dataset}: {summary.folds}.")
    if version.has_remote:
        dvc_push = "dvc push --all-tags" if version.suits_dvc else "dvc push"
        lines.append(f"To share it: git push --set-upstream --follow-tags origin HEAD, and {dvc_push}.")
    return "\n".join(lines)


def with_version(card: str, version: Version) -> str:
    return f"{card}\n\nVersion {version.name}, of {version.made_at:%Y-%m-%d}: {version.message}"


def describe_changes(result: "Comparison") -> str:
    return (
        f"From {result.old} to {result.new or 'now'}, {result.dataset} has {counted(result.added, 'frame')} added, "
        f"{result.removed:,} removed, and {result.edited:,} with another subject or attribute. "
        f"Labels: {', '.join(f'{count:,} {change}' for change, count in result.labels.items())}."
    )
