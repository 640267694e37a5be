"""Scores, in words."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from annotator.messages.frames import with_unreadable
from annotator.pipeline.reports.summary import Scores
from annotator.wording import counted
from ml.metrics.scores import COUNT_OF, FACE_THRESHOLDS, GOOD_PIXELS, METRICS_BY_COUNT

if TYPE_CHECKING:  # Listing the versions need not wait for it.
    from annotator.curation.scoring.run import ScoreSummary

_MAIN_METRICS = ("good", "iou", "size", "px_median", "state", "e<=0.05")
_MEANINGS = {
    "good": "% of centres within a tenth of the diameter",
    "iou": "mean overlap of the areas",
    "rpe_median": "centre's median error, in % of the diameter",
    "rpe_mean": "centre's mean error, in % of the diameter",
    "size": "diameter's median error, in %",
    "size_unbiased": "the same, without a steady bias",
    "px_median": "median error in pixels, of labels without an outline",
    "px_mean": "mean error in pixels",
    f"px<={GOOD_PIXELS}": f"% within {GOOD_PIXELS} pixels",
    "state": "mean recall of the states, in %",
} | {f"e<={limit}": f"% with the worse eye within {limit} of the eyes' distance" for limit in FACE_THRESHOLDS}


def main_scores(scores: Scores) -> str:
    """List the main metrics on one line, with the labels that they rest on."""
    parts = []
    for count, metrics in METRICS_BY_COUNT.items():
        if names := [name for name in metrics if name in _MAIN_METRICS and name in scores.values]:
            listed = ", ".join(f"{name} {scores.values[name]:.4g}" for name in names)
            parts.append(f"{listed} ({_rests_on(scores, count)})")
    return ", ".join(parts) or "no metric applies to its labels"


def describe_score(summary: "ScoreSummary") -> list[str]:
    """Return sentences that say what was scored on what, and all that bears on the figures."""
    scored = "the starter" if summary.model == "starter" else summary.model or summary.predictions
    sentences = [f"Scored {scored} on {counted(summary.labels, 'label')} of {summary.dataset}."]
    counts = (
        ("Left out, since it has learned from their frames", summary.learned, "label"),
        (
            "Scored, but easier, since it has learned other frames of their subjects or recordings",
            summary.of_known_subjects,
            "label",
        ),
        ("Accepted untouched, so a model's own predictions, which flatter it", summary.accepted, "label"),
        ("Counted as misses, since the table has no row for them", summary.unanswered, "label"),
        ("Ignored, since the dataset lacks their image or leaves it out", summary.unknown_rows, "row"),
    )
    sentences += [f"{what}: {counted(count, noun)}." for what, count, noun in counts if count]
    if summary.unreadable_frames:
        sentences.append(with_unreadable("", summary.unreadable_frames))
    return sentences


def titled_scores(summary: "ScoreSummary") -> dict[str, Scores]:
    """Return the overall scores, and those of each part that is less kind, unless it is empty."""
    parts = {
        "All": summary.overall,
        "Without accepted labels": summary.without_accepted,
        "New subjects": summary.new_subjects,
    }
    return {title: scores for title, scores in parts.items() if scores and scores.values["rows"]}


def score_in_brief(summary: "ScoreSummary") -> str:
    first, *others = describe_score(summary)
    return " ".join([f"{first.removesuffix('.')}: {main_scores(summary.overall)}.", *others])


def score_in_full(summary: "ScoreSummary") -> str:
    """Return the sentences and a table for each part, for a terminal."""
    lines = describe_score(summary)
    for title, scores in titled_scores(summary).items():
        table = [(title, "Score", "95% interval", "Rests on", ""), *_table_rows(scores, scores is summary.overall)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines += ["", *("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)]
    return "\n".join(lines)


def _table_rows(scores: Scores, explains: bool) -> Iterator[tuple[str, ...]]:
    for metric, count in COUNT_OF.items():
        if metric in scores.values:
            interval = " to ".join(f"{bound:.3f}" for bound in scores.intervals.get(metric, ()))
            meaning = _MEANINGS[metric] if explains else ""
            yield metric, f"{scores.values[metric]:.3f}", interval, _rests_on(scores, count), meaning
    for state, recall in scores.recalls.items():
        yield f"recall of {state}", f"{recall:.3f}", "", f"its share of {_rests_on(scores, 'states')}", ""


def _rests_on(scores: Scores, count: str) -> str:
    return counted(int(scores.values[count]), count.removesuffix("s"))
