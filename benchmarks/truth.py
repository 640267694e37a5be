"""The data sets' own labels, and which of their subjects development has seen."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from annotator.pipeline.snapshot import read_table
from benchmarks.rig import Json, timed, workspace
from ml.metrics import Eyes, score
from ml.pupil import Eye, Pupil

Table = dict[str, tuple[str, Eyes]]  # by image: the subject, and the pupils


def read(path: Path) -> Table:
    return {
        image: (next(iter(eyes.values())).subject or "", {eye: entry.label.pupil for eye, entry in eyes.items()})
        for (image, _), eyes in read_table(path).items()
    }


def labels_of(source: Path) -> Table:
    """By way of an import and an export, which turn masks into contours."""
    with workspace() as root, tempfile.TemporaryDirectory() as out:
        timed("annotator", "import", source, "--dataset", "set", cwd=root)
        timed("annotator", "export", out, "--dataset", "set", cwd=root)
        return read(Path(out, "labels.csv"))


def subjects_of(labels: Table) -> set[str]:
    return {subject for subject, _ in labels.values()}


def unseen_subjects(named: Iterable[str]) -> set[str]:
    """Development used the first, third, fifth... subject, by name, of BioID and of each part of nir-22k."""
    subjects = sorted(set(named))
    parts = ([s for s in subjects if s.startswith(part)] for part in ("bioid-", "itmo-", "meye-", "mrl-"))
    return set(subjects) - {subject for part in parts for subject in part[::2]}


def scores(labels: Table, predictions: Table, subjects: Iterable[str] | None = None) -> Json:
    chosen, nothing = None if subjects is None else set(subjects), ("", dict[Eye, Pupil]())
    return score(
        (eyes, predictions.get(image, nothing)[1])
        for image, (subject, eyes) in labels.items()
        if chosen is None or subject in chosen
    )
