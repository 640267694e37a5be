"""A dataset's counts and scores. They go into git, so they name no subject and no frame."""

from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel, Field, ValidationError, model_validator

from annotator.db.datasets import check_name
from annotator.errors import NotFoundError
from annotator.versioning.contents import datasets_in
from annotator.versioning.git import Version, file_in
from annotator.workspace import report_file
from ml.metrics.scores import METRICS, counts_in, sums


class Scores(BaseModel):
    values: dict[str, float]
    intervals: dict[str, tuple[float, float]] = {}
    recalls: dict[str, float] = {}  # by state, in place of `state` for a subset that lacks one of the whole's


class Run(BaseModel):
    overall: Scores
    corrected: Scores | None = None  # without the labels that were accepted as proposed, if there are any
    # For a paired comparison with another run, by a key that stands for a subject:
    sums: dict[str, list[float]]
    sketches: dict[str, dict[str, list[float]]] = {}  # for each metric that is a median, quantiles of the errors
    errors: dict[str, list[float]] | None = Field(default=None, exclude=True)  # 0.3.0's only sketch, in diameters

    @model_validator(mode="after")
    def _upgrade(self) -> Self:
        """Bring a run of 0.3.0, which had fewer sums and no counts, to the present form."""
        if self.errors is not None:
            self.sketches = {"rpe_median": {key: [100 * error for error in own] for key, own in self.errors.items()}}
            zeros = sums([])
            self.sums = {key: [*own, *zeros[len(own) :].tolist()] for key, own in self.sums.items()}
            self.overall.values |= counts_in(sum(map(np.array, self.sums.values()), zeros))
            self.errors = None
        return self


class ResultsSummary(BaseModel):
    kind: str
    frames: int
    labels: int
    subjects: int
    accepted: int
    counts: dict[str, dict[str, int]]  # of labels: by state, by source, and so on
    folds: str
    random_folds: bool = False
    no_scores: dict[str, str] = {}  # by model
    runs: dict[str, Run] = {}  # by model


def metrics_in(*all_scores: Scores) -> list[str]:
    """Return the columns of a table of these scores: the metrics that any has, each count before its own."""
    return [name for name in METRICS[1:] if any(name in scores.values for scores in all_scores)]


def card_of(root: Path, name: str, version: Version | None) -> str:
    """Return the version's data card, or that of the pipeline's last run."""
    check_name(name)
    path = report_file(Path(), name, "md")
    if version:
        if text := file_in(root, version, path):
            return text
        raise NotFoundError(f"{name} has no data card in {version.name}.")
    if not (root / path).exists():
        raise NotFoundError(f"{name} has no data card. Run `dvc repro`.")
    return (root / path).read_text("utf-8")


def summary_in(root: Path, version: Version, name: str) -> ResultsSummary | None:
    try:
        return ResultsSummary.model_validate_json(file_in(root, version, report_file(Path(), name, "json")))
    except ValidationError:  # It has no such dataset, or was tagged by hand without the report.
        return None


def summaries_in(root: Path, version: Version) -> dict[str, ResultsSummary | None]:
    return {name: summary_in(root, version, name) for name in datasets_in(root, version)}
