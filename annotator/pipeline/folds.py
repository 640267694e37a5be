"""The stage that deals a snapshot's subjects into folds."""

import json
import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from annotator.durable import replacing
from annotator.label import LabelledFrame
from annotator.media.store import digest_of
from annotator.pipeline.grouping import groups_of
from annotator.pipeline.params import read_params
from annotator.progress import Progress
from annotator.versioning.snapshots.read import Snapshot
from annotator.wording import counted
from annotator.workspace import results_folder, snapshot_folder
from ml.data.splits import assign_folds
from ml.models.registry import ARCHITECTURES

_FEWEST_LABELS_PER_FOLD = 5
_REMEDY = " Name subjects at import or in the grid, or set `folds.by: random` in params.yaml, which flatters."


class Folds(BaseModel):
    subjects: dict[str, int] = {}  # the fold of each subject, or group that stands for one
    groups: dict[str, str] = {}  # by path, for the frames that name no subject
    random: int = 0  # how many folds, if frames are dealt whatever their subject
    no_scores: str | None = None  # why there are no folds
    included: bool = True

    @property
    def numbers(self) -> list[int]:
        return list(range(self.random)) or sorted(set(self.subjects.values()))

    @property
    def title(self) -> str:
        if self.random:
            return "at random, which flatters the model"
        return "by subject, and without one by video and near-duplicate" if self.groups else "by subject"

    def group_of(self, frame: LabelledFrame) -> str:
        return frame.subject or self.groups.get(frame.path, "")

    def fold_of(self, frame: LabelledFrame) -> int | None:
        if self.random:
            return int(digest_of(f"fold {frame.path} {frame.index}".encode())[:8], 16) % self.random
        return self.subjects.get(self.group_of(frame))


def read_folds(root: Path, name: str) -> Folds:
    return Folds.model_validate_json((results_folder(root, name) / "folds.json").read_bytes())


def make_folds(root: Path, name: str, progress: Progress) -> str:
    params, folder = read_params(root), results_folder(root, name)
    # The report depends on the whole folder, which must then be the same in a clone. DVC's cache keeps these.
    for model in ARCHITECTURES.keys() - params.models:
        shutil.rmtree(folder / model, ignore_errors=True)
    # Every deal so far, by its count of folds. A subject that has been dealt is moved only to fill an empty fold.
    dealt = json.loads((folder / "dealt.json").read_bytes()) if (folder / "dealt.json").exists() else {}
    count, folds = params.folds.count, Folds(no_scores="`only` in params.yaml leaves it out.", included=False)
    moved = 0
    if name in params.only or not params.only:
        with Snapshot(snapshot_folder(root, name)) as snapshot:
            is_named = all(frame.subject for frame in snapshot.frames() if frame.labels)
            folds = Folds(groups={} if is_named else groups_of(snapshot.frames(), snapshot.read, progress))
            strata = _strata(snapshot.frames(), folds)
        labels, fewest = sum(counts.total() for counts in strata.values()), count * _FEWEST_LABELS_PER_FOLD
        has = f"{counted(labels, 'label')} of {counted(len(strata), 'group' if folds.groups else 'subject')}"
        if labels < fewest or (len(strata) < count and params.folds.by == "subject"):
            grouped = " Frames without a subject are grouped by video and near-duplicate." if folds.groups else ""
            folds.no_scores = f"it has {has}, and {count} folds need {fewest} labels of {count} subjects.{grouped}"
            folds.no_scores += _REMEDY * (labels >= fewest)
        elif params.folds.by == "random":
            folds.random = count
        else:
            folds.subjects = dict(sorted(assign_folds(strata, count, dealt.get(str(count))).items()))
            moved = _fill_empty(folds.subjects, strata, count)
            dealt[str(count)] = dealt.get(str(count), {}) | folds.subjects
    contents = {"dealt.json": json.dumps(dealt, indent=1, sort_keys=True)}
    for file, text in (contents | {"folds.json": folds.model_dump_json(indent=1, exclude_defaults=True)}).items():
        with replacing(folder / file) as draft:
            draft.write_text(text + "\n", encoding="utf-8")
    if folds.no_scores:
        lacks = "gets no scores" if folds.included else "keeps no scores or models"
        return f"{name} is versioned, but {lacks}: {folds.no_scores}"
    filled = f" Folds had lost all their subjects, so {counted(moved, 'subject')} changed fold." if moved else ""
    return f"{name}: {has}, in {count} folds {folds.title}.{filled}"


def _fill_empty(subjects: dict[str, int], strata: dict[str, Counter[str]], count: int) -> int:
    """Merging or erasing subjects can empty a fold. Each gets one from the fullest that can spare it."""
    empty = sorted(set(range(count)) - set(subjects.values()))
    for fold in empty:
        members = ([subject for subject in subjects if subjects[subject] == each] for each in range(count))
        fullest = max((own for own in members if len(own) > 1), key=lambda own: sum(strata[s].total() for s in own))
        subjects[sorted(fullest, key=lambda subject: strata[subject].total())[-2]] = fold
    return len(empty)


def _strata(frames: Sequence[LabelledFrame], folds: Folds) -> dict[str, Counter[str]]:
    strata: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for frame in frames:
        for label in frame.labels.values():
            strata[folds.group_of(frame)][f"{label.pupil.state} {label.pupil.place() is not None}"] += 1
    return strata
