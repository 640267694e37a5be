"""Versions, their scores and their differences, in words."""

import shlex
from typing import TYPE_CHECKING

from annotator.messages.regions import describe_regions
from annotator.messages.scores import main_scores
from annotator.pipeline.reports.summary import ResultsSummary
from annotator.versioning.dvc_lock import PULL
from annotator.versioning.git import Version
from annotator.wording import counted
from ml.geometry.regions import from_text

if TYPE_CHECKING:  # Listing the versions need not wait for these.
    from annotator.pipeline.changes import Comparison
    from annotator.pipeline.versions import NewVersion
    from annotator.versioning.snapshots.restore import Restored


def describe_scores(summary: ResultsSummary) -> list[str]:
    """Return a line for each model."""
    lines = []
    warning = " (random folds)" if summary.random_folds else ""
    for model, run in summary.runs.items():
        lines.append(f"{model}{warning}: {main_scores(run.overall)}")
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
    if version.before_remote:
        lines.append(
            f"DVC neither pushes nor pulls what was made before it had a remote: {', '.join(version.before_remote)}. "
            "It does once you add the same remote with `dvc remote add --local --default NAME URL`."
        )
    return "\n".join(lines)


def with_version(card: str, version: Version) -> str:
    return f"{card}\n\nVersion {version.name}, of {version.made_at:%Y-%m-%d}: {version.message}"


def describe_changes(result: "Comparison") -> str:
    return (
        f"From {result.old} to {result.new or 'now'}, {result.dataset} has {counted(result.added, 'frame')} added, "
        f"{result.removed:,} removed, and {result.edited:,} with another subject or attribute. "
        f"Labels: {', '.join(f'{count:,} {change}' for change, count in result.labels.items())}."
    )


def describe_restored(result: "Restored") -> str:
    name, notes, withheld = result.dataset.name, result.notes, result.withheld
    text = f"{name}: added {counted(result.frames, 'frame')} and {counted(result.revisions, 'revision')}."
    counts = (
        ("Labelled both here and there, so flagged with the label from here", result.flagged, "frame"),
        ("Given the snapshot's later subject, attributes, regions or leaving out", result.updated, "frame"),
        ("Given a subject, attribute or region both here and there, and left as here", result.disputed, "frame"),
        ("Given the snapshot's clock", len(result.retimed), "recording"),
        ("Added", notes.new_flags, "flag"),
        ("Resolved", notes.resolved_flags, "flag"),
        ("Opened again", notes.reopened_flags, "flag"),
        ("Resolved in one copy and opened again in the other, and left as here", notes.disputed_flags, "flag"),
    )
    text += "".join(f" {what}: {counted(count, noun)}." for what, count, noun in counts if count)
    if withheld:
        text += (
            f" Left out because of an erasure here: {counted(withheld.frames, 'frame')}, "
            f"{counted(withheld.revisions, 'revision')} and {counted(withheld.flags, 'flag')}."
        )
    if withheld.recordings:
        text += f" So is the rest of {counted(withheld.recordings, 'recording')}."
    if notes.is_guide_disputed:
        text += " The guide was changed both here and there, and now has both texts. Tidy it on the dataset's page."
    elif notes.has_new_guide:
        text += f" The guide is now the {'one from the snapshot' if result.dataset.guide else 'standard one again'}."
    if notes.are_regions_disputed:
        text += " The dataset's regions were changed both here and there, and stay as here."
    elif notes.has_new_regions:
        text += f" Its models now look at {describe_regions(from_text(result.dataset.regions))}."
    if result.model:
        text += f" It proposes with {result.model.title}."
    for subject, count in result.erased_there.items():
        remedy = f"Run `annotator erase {shlex.quote(subject or 'SUBJECT')} --dataset {name}`"
        text += f"\nAnother copy has erased {counted(count, 'frame')} that this one still holds. {remedy}"
        text += "." if subject else ", after giving them a subject in the grid."
    for path in result.with_other_clock:
        text += f"\n{path} has other times there, and keeps its own. To change them, import it with the right clock."
    for path in result.recordings_erased_there:
        text += (
            f"\nAnother copy has erased frames of {path}, which this one still holds whole. "
            "Open one of them, give it a subject in the grid, and erase that."
        )
    if withheld:
        places = "that version" if result.is_from_version else f"snapshots/{name} and in DVC's cache"
        text += f"\nWhat was erased is in {places}. Clear it with `annotator purge --dataset {name}`."
    if result.needs_pull:
        text += f"\ndvc.lock names another snapshot of {name}. Run {PULL}, and restore again."
    return text
