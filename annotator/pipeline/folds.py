"""The stage that deals a snapshot's subjects into folds."""

from collections import Counter, defaultdict
from pathlib import Path

from pydantic import BaseModel

from annotator.durable import replacing
from annotator.pipeline.params import read_params
from annotator.pipeline.snapshot import Snapshot
from annotator.wording import counted
from ml.folds import assign_folds

_FEWEST_LABELS_PER_FOLD = 5


class Folds(BaseModel):
    subjects: dict[str, int] = {}
    no_scores: str | None = None  # why there are no folds


def results_folder(root: Path, name: str) -> Path:
    return root / "results" / name


def read_folds(root: Path, name: str) -> Folds:
    return Folds.model_validate_json((results_folder(root, name) / "folds.json").read_bytes())


def make_folds(root: Path, name: str) -> str:
    count = read_params(root).folds.count
    strata: defaultdict[str, Counter[str]] = defaultdict(Counter)
    nameless = 0
    for eyes in Snapshot(root, name).frames.values():
        for entry in eyes.values():
            pupil = entry.label.pupil
            if entry.subject and not pupil.is_empty:
                strata[entry.subject]["located" if pupil.centre or pupil.contour else str(pupil.state)] += 1
            else:
                nameless += not pupil.is_empty

    labels, fewest = sum(counts.total() for counts in strata.values()), count * _FEWEST_LABELS_PER_FOLD
    left_out = f" Labels left out for naming no subject: {nameless:,}." if nameless else ""
    if len(strata) < count or labels < fewest:
        has = f"it has {counted(labels, 'label')} of {counted(len(strata), 'subject')}"
        folds = Folds(no_scores=f"{has}, and {count} folds need {fewest} labels of {count} subjects.{left_out}")
        summary = f"{name} is versioned, but gets no scores: {folds.no_scores}"
    else:
        folds = Folds(subjects=dict(sorted(assign_folds(strata, count).items())))
        summary = f"{name}: {labels:,} labels of {len(strata)} subjects, in {count} folds.{left_out}"
    with replacing(results_folder(root, name) / "folds.json") as draft:
        draft.write_text(folds.model_dump_json(indent=1, exclude_none=True) + "\n", encoding="utf-8")
    return summary
