"""A dataset's counts and scores. They go into git, so they name no subject and no frame."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from annotator.db.datasets import check_name
from annotator.errors import NotFoundError
from annotator.versioning.git import Version, file_in
from annotator.workspace import report_file

_HEADLINE = ("good", "iou", "state", "e<=0.05")


class Scores(BaseModel):
    values: dict[str, float]
    intervals: dict[str, tuple[float, float]] = {}
    recalls: dict[str, float] = {}  # by state, in place of `state` for a part that lacks one of the whole's


class Run(BaseModel):
    overall: Scores
    corrected: Scores | None = None  # without the labels that were accepted as proposed, if there are any
    # For a paired comparison with another run, by a key that stands for a subject:
    sums: dict[str, list[float]]
    errors: dict[str, list[float]] = {}  # a few that stand for all, for the median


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

    @property
    def headlines(self) -> list[str]:
        marked = " (random folds)" if self.random_folds else ""
        return [
            f"{model}{marked}: "
            + ", ".join(f"{name} {run.overall.values[name]:.4g}" for name in _HEADLINE if name in run.overall.values)
            for model, run in self.runs.items()
        ] + [f"{model}: no scores, since {why}" for model, why in self.no_scores.items()]


def card_of(root: Path, name: str, version: Version | None) -> str:
    """Without a version, that of the pipeline's last run."""
    check_name(name)
    path = report_file(Path(), name, "md").as_posix()
    text = file_in(root, version, path) if version else (root / path).exists() and (root / path).read_text("utf-8")
    if not text:
        raise NotFoundError(f"{name} has no data card{f' in {version.name}' if version else '. Run `dvc repro`'}.")
    return f"{text}\n\nVersion {version.name}, of {version.made_at:%Y-%m-%d}: {version.message}" if version else text


def summary_in(root: Path, version: Version, name: str) -> ResultsSummary | None:
    try:
        return ResultsSummary.model_validate_json(file_in(root, version, report_file(Path(), name, "json").as_posix()))
    except ValidationError:  # The tag is from before there were summaries, or has no such dataset.
        return None
