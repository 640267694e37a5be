"""The data sets' own labels, and which of their subjects development has seen."""

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from annotator.formats import table
from annotator.formats.rows import Row
from annotator.formats.table import read_table
from annotator.label import Label
from benchmarks.rig import Json, timed, workspace
from ml.metrics.matching import are_right
from ml.metrics.scores import Eyes, score

Table = dict[str, tuple[str, Eyes]]  # by image: the subject, and the pupils
CONFIDENT = 0.9
# Every other animal by name, counting as one those that share a rig (1 and 16) or may be the same (39 and 390).
DEVELOPMENT_MICE = {f"meye-{number}" for number in (1, 16, 19, 24, 35, 39, 390, 8)}
BRIGHT_MICE = {"meye-1", "meye-16", "meye-45"}


def read(path: Path) -> Table:
    return {
        image: (next(iter(eyes.values())).subject or "", {eye: row.label.pupil for eye, row in eyes.items()})
        for (image, _), eyes in read_table(path).items()
    }


def labels_of(source: Path) -> Table:
    """Read a data set's labels by way of an import and an export, which turn masks into contours."""
    with workspace() as root:
        timed("annotator", "import", source, "--dataset", "set", cwd=root)
        return exported(root)


def exported(root: Path) -> Table:
    with tempfile.TemporaryDirectory() as out:
        timed("annotator", "export", out, "--dataset", "set", cwd=root)
        return read(Path(out, "labels.csv"))


def subjects_of(labels: Table) -> set[str]:
    return {subject for subject, _ in labels.values()}


def unseen_subjects(named: Iterable[str]) -> set[str]:
    """Return the subjects that development has not seen.

    It used the first, third, fifth... subject, by name, of BioID and of each part of nir-22k.
    Of other-cameras it used TEyeD, and never saw the ITU camera. Of mice, see `DEVELOPMENT_MICE`.
    """
    subjects = sorted(set(named))
    parts = ([s for s in subjects if s.startswith(part)] for part in ("bioid-", "itmo-", "meye-", "mrl-", "teyed"))
    return set(subjects) - {subject for part in parts for subject in part[::2]}


def groups_of(name: str, labels: Table) -> dict[str, set[str]]:
    """Return the groups of a data set's subjects that figures are given for. Names of unseen ones end in "unseen"."""
    subjects = subjects_of(labels)
    if name == "mice":
        unseen = subjects - DEVELOPMENT_MICE
        kinds = {"dark mice": subjects - BRIGHT_MICE, "bright mice": subjects & BRIGHT_MICE}
        return kinds | {f"{kind}, unseen": members & unseen for kind, members in kinds.items()}
    groups = {} if name == "nir-22k" else {name: subjects}
    for subject in sorted(unseen_subjects(subjects)):
        groups.setdefault(f"{subject.split('-')[0]}, unseen", set()).add(subject)
    return groups


def outlined(labels: Table, subjects: set[str]) -> list[str]:
    """Return those subjects' images whose pupil has an area."""
    chosen = ((image, eyes) for image, (subject, eyes) in labels.items() if subject in subjects)
    return [image for image, eyes in chosen if any(pupil.extent() for pupil in eyes.values())]


def scores(labels: Table, predictions: Table, subjects: Iterable[str] | None = None) -> Json:
    chosen = subjects_of(labels) if subjects is None else set(subjects)
    return score((eyes, _pupils(predictions, image)) for image, (subject, eyes) in labels.items() if subject in chosen)


def misses(labels: Table, predictions: Table) -> int:
    """Count the labelled eyes whose proposal a person would have to correct."""
    found = (are_right(_non_empty(eyes), _pupils(predictions, image)) for image, (_, eyes) in labels.items())
    return sum(not right for frame in found for right in frame.values())


def confidence_scores(labels: Table, path: Path, subjects: set[str]) -> Json:
    """Return the percent of proposals that are confident, and the percent of those that are right."""
    total, confident = 0, []
    for (image, _), rows in read_table(path).items():
        subject, eyes = labels[image]
        if subject in subjects:
            right = are_right(_non_empty(eyes), {eye: row.label.pupil for eye, row in rows.items()})
            total += len(right)
            confident += [right[eye] for eye in right if (rows[eye].confidence or 0) >= CONFIDENT]
    return {
        "sure": round(100 * len(confident) / total, 1),
        "sure_and_right": round(100 * sum(confident) / max(len(confident), 1), 1),
    }


def write_part(labels: Table, frames: Path, folder: Path) -> None:
    """Copy some frames of an unpacked data set, and write their table."""
    for image in labels:
        (folder / image).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(frames / image, folder / image)
    rows = (
        Row(image, 0, subject, eye, Label(pupil))
        for image, (subject, eyes) in labels.items()
        for eye, pupil in eyes.items()
    )
    table.save(folder / table.FILE_NAME, rows)


def _pupils(frames: Table, image: str) -> Eyes:
    return frames[image][1] if image in frames else {}


def _non_empty(eyes: Eyes) -> Eyes:
    return {eye: pupil for eye, pupil in eyes.items() if not pupil.is_empty}
