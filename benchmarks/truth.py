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
from ml.pupil import Eye, Pupil

Table = dict[str, tuple[str, Eyes]]  # by image: the subject, and the pupils


def read(path: Path) -> Table:
    return {
        image: (next(iter(eyes.values())).subject or "", {eye: entry.label.pupil for eye, entry in eyes.items()})
        for (image, _), eyes in read_table(path).items()
    }


def labels_of(source: Path) -> Table:
    """By way of an import and an export, which turn masks into contours."""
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
    """Development used the first, third, fifth... subject, by name, of BioID and of each part of nir-22k.

    Of other-cameras it used TEyeD, and never saw the ITU camera.
    """
    subjects = sorted(set(named))
    parts = ([s for s in subjects if s.startswith(part)] for part in ("bioid-", "itmo-", "meye-", "mrl-", "teyed"))
    return set(subjects) - {subject for part in parts for subject in part[::2]}


def scores(labels: Table, predictions: Table, subjects: Iterable[str] | None = None) -> Json:
    chosen, nothing = None if subjects is None else set(subjects), ("", dict[Eye, Pupil]())
    return score(
        (eyes, predictions.get(image, nothing)[1])
        for image, (subject, eyes) in labels.items()
        if chosen is None or subject in chosen
    )


def misses(labels: Table, predictions: Table) -> int:
    """The labelled eyes whose proposal a person would have to correct."""
    found = (are_right(_said(eyes), predictions.get(image, ("", {}))[1]) for image, (_, eyes) in labels.items())
    return sum(not right for frame in found for right in frame.values())


def sureness(labels: Table, path: Path, subjects: set[str]) -> Json:
    """The share of proposals with a confidence of 0.95 or more, and how many of those are right."""
    outcomes = [
        ((entries[eye].confidence or 0) >= 0.95, right)
        for (image, _), entries in read_table(path).items()
        if labels[image][0] in subjects
        for eye, right in are_right(
            _said(labels[image][1]), {e: each.label.pupil for e, each in entries.items()}
        ).items()
    ]
    sure = [right for is_sure, right in outcomes if is_sure]
    return {
        "sure": round(100 * len(sure) / len(outcomes), 1),
        "sure_and_right": round(100 * sum(sure) / max(len(sure), 1), 1),
    }


def write_part(labels: Table, frames: Path, folder: Path) -> None:
    """Some frames of an unpacked data set, with their table."""
    for image in labels:
        (folder / image).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(frames / image, folder / image)
    rows = (
        Row(image, 0, subject, eye, Label(pupil))
        for image, (subject, eyes) in labels.items()
        for eye, pupil in eyes.items()
    )
    table.save(folder / table.FILE_NAME, rows)


def _said(eyes: Eyes) -> Eyes:
    return {eye: pupil for eye, pupil in eyes.items() if not pupil.is_empty}
