"""The architectures by name, the starter, and exported models. `predict` needs no more, so this imports no database."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from annotator.errors import UserError
from ml.config import STARTERS
from ml.models.registry import ARCHITECTURES, DEFAULT_MODEL, Architecture
from ml.pupil import Kind, Point

if TYPE_CHECKING:
    from ml.inference.default_regions import DefaultRegions
    from ml.inference.model_folder import ModelCard
    from ml.inference.prediction import Proposer

_EXPORT_AGAIN = "Copy it again, or write it anew with `annotator export-model`."
_TEST_SIDE = 64  # pixels


def get_architecture(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise UserError(f"There is no model named {name!r}. Choose from: {', '.join(ARCHITECTURES)}.")
    return ARCHITECTURES[name]


def load_starter(name: str, kind: Kind) -> "Proposer":
    architecture = get_architecture(name)
    if name != DEFAULT_MODEL:
        raise UserError(
            f"{name} has no starter. Train it with `annotator train --dataset NAME --model {name}`, "
            "and then predict with the same --dataset."
        )
    return architecture.load(STARTERS / kind, kind, gpu=True)


def names_a_folder(model: str) -> bool:
    """Return whether a command's --model means an exported folder. An architecture's name wins over a folder's."""
    return model not in ARCHITECTURES and (os.sep in model or Path(model).exists())


def load_exported(folder: Path, kind: Kind | None = None, title: str | None = None) -> "Proposer":
    """Open a folder that `export-model` wrote. Given a kind, refuse a model of the other. Errors use the title."""
    card, title = read_exported_card(folder, kind), title or f"The model in {folder}"
    try:
        proposer = ARCHITECTURES[card.architecture].load(folder, card.kind)  # It has no weights for a GPU.
    except Exception as error:  # ONNX Runtime's errors share no narrower class.
        cause = str(error).splitlines()[0]
        raise UserError(f"{title} is damaged: {cause.rstrip('.')}. {_EXPORT_AGAIN}") from error
    try:
        _try_out(proposer)
    except Exception as error:
        cause = str(error).splitlines()[0]
        raise UserError(f"{title} is damaged: its networks do not run ({cause}). {_EXPORT_AGAIN}") from error
    return proposer


def _try_out(proposer: "Proposer") -> None:
    """Run every network once: one that was swapped for another loads without complaint."""
    image = np.eye(_TEST_SIDE, dtype=np.uint8)
    proposer([image])
    proposer.eye_model([image])  # Without a face in view, it has not run yet.
    proposer.eye_model.fits_at(image, Point(_TEST_SIDE / 2, _TEST_SIDE / 2))  # Nor has the segmenter, without an eye.


def exported_regions(folder: Path) -> "DefaultRegions":
    from ml.inference.default_regions import read_default_regions

    try:
        return read_default_regions(folder)
    except ValueError as error:
        raise UserError(f"The model in {folder} is damaged: its regions cannot be read. {_EXPORT_AGAIN}") from error


def read_exported_card(folder: Path, kind: Kind | None = None) -> "ModelCard":
    """Return an exported model's architecture and kind, without loading its networks."""
    from ml.inference.model_folder import ModelFolder

    files = ModelFolder(folder)
    if not folder.exists():
        raise UserError(f"There is no model folder {folder}. `annotator export-model` writes one.")
    if not (folder.is_dir() and files.has_card):
        raise UserError(f"{folder} is not an exported model. Give a folder that `annotator export-model` wrote.")
    try:
        card = files.read_card()
    except ValueError as error:
        raise UserError(f"The model in {folder} is damaged: its card cannot be read. {_EXPORT_AGAIN}") from error
    if not files.is_trained:
        raise UserError(f"The model in {folder} is damaged: its calibration is missing. {_EXPORT_AGAIN}")
    if card.architecture not in ARCHITECTURES:
        raise UserError(f"{folder} holds a {card.architecture!r} model, which this release does not know. Upgrade it.")
    if kind not in (None, card.kind):
        raise UserError(f"The model in {folder} is of kind {card.kind}, but one of kind {kind} is needed here.")
    return card
