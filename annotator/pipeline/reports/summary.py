"""A dataset's counts and scores. They go into git, so they name no subject and no frame."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from annotator.db.datasets import check_name
from annotator.errors import NotFoundError
from annotator.versioning.contents import datasets_in
from annotator.versioning.git import Version, file_in
from annotator.workspace import report_file


class Scores(BaseModel):
    values: dict[str, float]
    intervals: dict[str, tuple[float, float]] = {}
    recalls: dict[str, float] = {}  # by state, in place of `state` for a subset that lacks one of the whole's


class Run(BaseModel):
    overall: Scores
    corrected: Scores | None = None  # without the labels that were accepted as proposed, if there are any
    # For a paired comparison with another run, by a key that stands for a subject:
    sums: dict[str, list[float]]
    errors: dict[str, list[float]]  # quantiles, for the median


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
