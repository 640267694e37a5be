"""Rendered datasets, for trying the product without any data."""

import tempfile
from dataclasses import replace
from pathlib import Path

from PIL import Image

from annotator.formats import table
from annotator.formats.rows import Row
from annotator.importing.commit import ImportResult
from annotator.importing.options import Options
from annotator.importing.run import import_paths
from annotator.label import Label
from annotator.progress import Progress, silent
from annotator.workspace import Workspace
from ml.pupil import Array, Eye, Kind, Pupil
from ml.synthetic.eyes import clear_eye
from ml.synthetic.faces import random_face

DATASETS = {"demo": (Kind.EYE, 300, 60), "demo-faces": (Kind.FACE, 30, 0)}  # kind, frames, of which labelled
_SUBJECTS = 6


def write_rendered(folder: Path, kind: Kind, frames: int, labelled: int, progress: Progress = silent) -> None:
    """Write a folder of images with its table. The labels are the renderer's own."""
    rows = []
    for number in range(frames):
        progress("Rendering", number / frames)
        pixels, pupils = random_face(number) if kind == Kind.FACE else _close_up(number)
        subject = f"rendered-{number % _SUBJECTS + 1}"
        row = Row(f"images/{subject}/{number:04}.png", subject=subject)
        (folder / row.image).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / row.image, compress_level=1)
        for eye, pupil in pupils.items():
            rows.append(replace(row, eye=eye, label=Label(pupil.rounded() if number < labelled else Pupil())))
    table.save(folder / table.FILE_NAME, rows)


def add_demo(workspace: Workspace, name: str, progress: Progress) -> ImportResult:
    kind, frames, labelled = DATASETS[name]
    with tempfile.TemporaryDirectory() as folder:
        write_rendered(Path(folder), kind, frames, labelled, progress)
        return import_paths(workspace, [Path(folder)], name, Options(kind=kind), progress)


def _close_up(seed: int) -> tuple[Array, dict[Eye, Pupil]]:
    eye = clear_eye(seed)
    return eye.image, {Eye.ONLY: eye.pupil}
