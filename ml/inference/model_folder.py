"""The files of a trained model. No other module knows their names, which are fixed: models are kept across releases."""

import hashlib
import json
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import TypeAdapter

from ml.pupil import Kind

Network = Literal["detector", "segmenter", "face_detector", "network"]  # The last is for a model with only one.
Record = TypeVar("Record")

# What each network is called in its file's name and in the keys of its weights, where that differs.
STORED_NAMES = {"detector": "locator", "segmenter": "outliner", "face_detector": "finder"}
_WEIGHTS = "weights.safetensors"
_SETTINGS = "settings.json"
_CALIBRATION = "habit.json"
_CARD = "model.json"
_TRAINING_IDS = "taught.json"
_TRIAL = "trial"
_FINGERPRINT_LENGTH = 12


@dataclass(frozen=True)
class ModelCard:
    """What must be known to run a model outside its workspace."""

    architecture: str
    kind: Kind


@dataclass(frozen=True)
class ModelFolder:
    path: Path

    @property
    def is_trained(self) -> bool:
        """Whether training has finished: the calibration is written last."""
        return (self.path / _CALIBRATION).exists()

    @property
    def has_card(self) -> bool:
        return (self.path / _CARD).exists()

    @property
    def weights(self) -> Path:
        return self.path / _WEIGHTS

    @property
    def learned_images(self) -> Path:
        return self.path / "learned.json"

    @property
    def ancestors(self) -> Path:
        return self.path / "ancestors.json"

    @property
    def regions(self) -> Path:
        return self.path / "regions.json"

    def onnx(self, network: Network) -> Path:
        return self.path / f"{STORED_NAMES.get(network, network)}.onnx"

    def fast_model(self) -> "ModelFolder":
        """Return the folder of the `fast` model that is kept inside a paper's model."""
        return ModelFolder(self.path / "fast")

    def fingerprint(self) -> str:
        """Return a short digest of the networks. It is stored with each frame that the model has checked."""
        networks = b"".join(file.read_bytes() for file in sorted(self.path.glob("*.onnx")))
        return hashlib.sha256(networks).hexdigest()[:_FINGERPRINT_LENGTH]

    def read_card(self) -> ModelCard:
        return self._read(_CARD, ModelCard)

    def write_card(self, architecture: str, kind: Kind) -> None:
        self._write(_CARD, ModelCard(architecture, kind))

    def read_settings(self, settings_class: type[Record]) -> Record:
        return self._read(_SETTINGS, settings_class)

    def write_settings(self, settings: object) -> None:
        self._write(_SETTINGS, settings)

    def read_calibration(self, calibration_class: type[Record]) -> Record:
        return self._read(_CALIBRATION, calibration_class)

    def write_calibration(self, calibration: object) -> None:
        self._write(_CALIBRATION, calibration)

    def new_trial(self) -> "ModelFolder":
        """Return the folder in which to keep the model as it is before it learns the validation samples."""
        return ModelFolder(self.path / _TRIAL)

    def trial(self) -> "ModelFolder":
        """Return the model as it was validated: this one, unless it was trained further afterwards."""
        trial = self.new_trial()
        return trial if trial.path.is_dir() else self

    def training_ids(self) -> set[int] | None:
        """Return the ids of the samples that `trial()` was trained on, or None if they were not kept."""
        file = self.trial().path / _TRAINING_IDS
        return set(json.loads(file.read_text())) if file.exists() else None

    def write_training_ids(self, ids: Iterable[int]) -> None:
        (self.path / _TRAINING_IDS).write_text(json.dumps(list(ids)))

    def forget_trial(self) -> None:
        """Delete the trial and its ids, which mean nothing once the model leaves its dataset."""
        shutil.rmtree(self.path / _TRIAL, ignore_errors=True)
        (self.path / _TRAINING_IDS).unlink(missing_ok=True)

    def delete_weights(self) -> None:
        """Delete what only further training needs. The model still runs, from its ONNX files."""
        for file in self.path.rglob(_WEIGHTS):
            file.unlink()

    def _read(self, name: str, record_class: type[Record]) -> Record:
        return TypeAdapter(record_class).validate_json((self.path / name).read_bytes())

    def _write(self, name: str, record: object) -> None:
        (self.path / name).write_bytes(TypeAdapter(type(record)).dump_json(record, indent=1, by_alias=True) + b"\n")
