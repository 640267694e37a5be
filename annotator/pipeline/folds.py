"""The stage that assigns a snapshot's subjects to folds."""

import json
import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from annotator.db.frames import frame_mark
from annotator.durable import write_whole
from annotator.label import LabelledFrame
from annotator.media.store import digest_of
from annotator.pipeline.grouping import duplicates_among, groups_of
from annotator.pipeline.params import FoldParams, read_params
from annotator.progress import Progress
from annotator.versioning.snapshots.read import Snapshot
from annotator.wording import counted
from annotator.workspace import results_folder, snapshot_folder
from ml.data.splits import assign_folds
from ml.models.registry import ARCHITECTURES

_MIN_LABELS_PER_FOLD = 5
_REMEDY = " Name subjects at import or in the grid, or set `folds.by: random` in params.yaml, which flatters."


class Folds(BaseModel):
    """The contents of folds.json."""

    subjects: dict[str, int] = {}  # the fold of each subject, or group that stands for one
    groups: dict[str, str] = {}  # by path, for the frames that name no subject
    duplicates: dict[str, list[int]] = {}  # by a frame's hash: the other folds that have a duplicate of it
    random: int = 0  # how many folds, if frames are assigned whatever their subject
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

    @property
    def unit(self) -> str:
        return "group" if self.groups else "subject"

    def group_of(self, frame: LabelledFrame) -> str:
        return frame.subject or self.groups.get(frame.path, "")

    def fold_of(self, frame: LabelledFrame) -> int | None:
        if self.random:
            return int(digest_of(f"fold {frame.path} {frame.index}".encode())[:8], 16) % self.random
        return self.subjects.get(self.group_of(frame))

    def may_train_on(self, frame: LabelledFrame, fold: int | None) -> bool:
        """Tell whether a fold's model, or without a fold the final one, may learn from the frame."""
        also_in = self.duplicates.get(frame_mark(frame.path, frame.index), [])
        return fold is None or (fold != self.fold_of(frame) and fold not in also_in)


def read_folds(root: Path, name: str) -> Folds:
    return Folds.model_validate_json((results_folder(root, name) / "folds.json").read_bytes())


class FoldSplit(NamedTuple):
    folds: Folds
    labels: int = 0
    groups: int = 0  # subjects, and groups that stand for one
    moved: int = 0  # subjects, to fill a fold that had lost all of its own


def make_folds(root: Path, name: str, progress: Progress) -> FoldSplit:
    params, folder = read_params(root), results_folder(root, name)
    # The report depends on the whole folder, which must then be the same in a clone. DVC's cache keeps these.
    for model in ARCHITECTURES.keys() - params.models:
        shutil.rmtree(folder / model, ignore_errors=True)
    # Each subject's fold so far, by the count of folds. A subject that has one is moved only to fill an empty fold.
    remembered = folder / "dealt.json"
    fold_assignments = json.loads(remembered.read_bytes()) if remembered.exists() else {}
    if params.only and name not in params.only:
        split = FoldSplit(Folds(no_scores="`only` in params.yaml leaves it out.", included=False))
    else:
        earlier = fold_assignments.get(str(params.folds.count), {})
        with Snapshot(snapshot_folder(root, name)) as snapshot:
            split = _split(snapshot, params.folds, earlier, progress)
        if split.folds.subjects:
            fold_assignments[str(params.folds.count)] = earlier | split.folds.subjects
    write_whole(remembered, json.dumps(fold_assignments, indent=1, sort_keys=True) + "\n")
    write_whole(folder / "folds.json", split.folds.model_dump_json(indent=1, exclude_defaults=True) + "\n")
    return split


def _split(snapshot: Snapshot, params: FoldParams, earlier: dict[str, int], progress: Progress) -> FoldSplit:
    has_subjects = all(frame.subject for frame in snapshot.frames() if frame.labels)
    folds = Folds(groups={} if has_subjects else groups_of(snapshot.frames(), snapshot.read, progress))
    strata = _strata(snapshot.frames(), folds)
    labels = sum(counts.total() for counts in strata.values())
    count, needed = params.count, params.count * _MIN_LABELS_PER_FOLD
    moved = 0
    if labels < needed or (len(strata) < count and params.by == "subject"):
        size = f"{counted(labels, 'label')} of {counted(len(strata), folds.unit)}"
        folds.no_scores = f"it has {size}, and {count} folds need {needed} labels of {count} subjects."
        if folds.groups:
            folds.no_scores += " Frames without a subject are grouped by video and near-duplicate."
        if labels >= needed:
            folds.no_scores += _REMEDY
    elif params.by == "random":
        folds.random = count
    else:
        folds.subjects = dict(sorted(assign_folds(strata, count, earlier).items()))
        moved = _fill_empty(folds.subjects, {subject: counts.total() for subject, counts in strata.items()}, count)
        folds.duplicates = _across_folds(snapshot, folds, progress)
    return FoldSplit(folds, labels, len(strata), moved)


def _across_folds(snapshot: Snapshot, folds: Folds, progress: Progress) -> dict[str, list[int]]:
    """Find the labelled frames that are also filed under a subject of another fold."""
    frames = [frame for frame in snapshot.frames() if frame.labels]
    leaders = duplicates_among(frames, snapshot.grey, progress)
    folds_of_group = defaultdict[int, set[int]](set)
    for frame, leader in zip(frames, leaders, strict=True):
        folds_of_group[leader].add(folds.subjects[folds.group_of(frame)])
    return {
        frame_mark(frame.path, frame.index): sorted(others)
        for frame, leader in zip(frames, leaders, strict=True)
        if (others := folds_of_group[leader] - {folds.fold_of(frame)})
    }


def _fill_empty(fold_of: dict[str, int], labels: dict[str, int], count: int) -> int:
    """Give each fold that merging or erasing has emptied a subject from the fullest that can spare one. Count them."""
    empty = sorted(set(range(count)) - set(fold_of.values()))
    for fold in empty:
        folds = ([subject for subject in fold_of if fold_of[subject] == other] for other in range(count))
        can_spare = [subjects for subjects in folds if len(subjects) > 1]
        fullest = max(can_spare, key=lambda subjects: sum(labels[subject] for subject in subjects))
        second_largest = sorted(fullest, key=lambda subject: labels[subject])[-2]
        fold_of[second_largest] = fold
    return len(empty)


def _strata(frames: Sequence[LabelledFrame], folds: Folds) -> dict[str, Counter[str]]:
    """Count each subject's labels by what the folds should have even shares of."""
    strata: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for frame in frames:
        for label in frame.labels.values():
            strata[folds.group_of(frame)][f"{label.pupil.state} {label.pupil.place() is not None}"] += 1
    return strata
