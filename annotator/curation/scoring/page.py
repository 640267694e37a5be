"""Writes a score as a page that stands by itself."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from annotator.curation.scoring.run import Scoring, grey_of
from annotator.db.tables import Dataset
from annotator.durable import write_whole
from annotator.pipeline.reports.details import details_of
from annotator.pipeline.reports.pages import render
from annotator.pipeline.reports.summary import Scores, metrics_in
from annotator.workspace import Workspace


def write_page(
    workspace: Workspace,
    dataset: Dataset,
    scoring: Scoring,
    path: Path,
    sentences: Sequence[str],
    rows: Mapping[str, Scores],
) -> None:
    """Write the `sentences`, the table of `rows`, and then the scores' parts and the worst frames."""
    details = details_of(scoring.frames, dataset.kind, partial(grey_of, workspace), {})
    metrics = metrics_in(scoring.summary.overall)
    if "states" not in metrics:  # A table may have none.
        details = replace(details, confusion=Counter(), states=[])
    values = {"sentences": sentences, "rows": rows, "details": details, "metrics": metrics}
    write_whole(path, render(workspace.root, "score.html", name=dataset.name, **values) + "\n")
