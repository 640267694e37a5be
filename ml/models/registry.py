"""The models that users can choose.

A model is a package, as `interface` describes it. Its modules are imported when first needed: listing the models must
not cost the import of OpenCV, nor predicting that of torch.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ml.models.interface import Loader, PartialLoader, Trainer

if TYPE_CHECKING:
    from ml.config import TrainConfig
    from ml.inference.prediction import EyeModel, Proposer
    from ml.inference.runners import OpenRunner
    from ml.pupil import Example, Kind

Export = TypeVar("Export")

DEFAULT_MODEL = "fast"
_PAPER_SHARE = 0.8  # of the time; `fast` trains in the rest
_SAVING_SECONDS = 2  # that the largest network takes to write


@dataclass(frozen=True)
class Architecture:
    package: str
    summary: str
    preset: str = "default"
    by_cascade: bool = False  # finds faces as the papers of its day did
    learns_validation: bool = True  # once it has been validated; a paper's recipe has no such phase
    only_on_request: bool = False  # too slow to train unasked
    predicts_on_gpu: bool = True

    def steps_for(self, labels: int) -> int:
        """Return the most steps worth taking. A few labels are learned in a few, and more would only overfit them."""
        return 300 + 2 * labels

    def train(self, examples: Sequence[Example], folder: Path, config: TrainConfig, start: Path | None = None) -> int:
        """Train a model into `folder`, resuming from the one at `start` if given. Return the steps taken."""
        trainer = self._import("train:TRAINER", Trainer)
        return trainer.train(examples, folder, config, trainer.presets[self.preset], start)

    def load(self, folder: Path, kind: Kind, gpu: bool = False) -> Proposer:
        from ml.inference.calibration import read_calibration
        from ml.inference.faces import find_eyes_by_cascade
        from ml.inference.prediction import Proposer
        from ml.models.face_detector.detector import load_face_detector

        face_detector = find_eyes_by_cascade if self.by_cascade else load_face_detector(folder)
        return Proposer(kind, self._eye_model(folder, kind, gpu), face_detector, read_calibration(folder))

    def _eye_model(self, folder: Path, kind: Kind, gpu: bool) -> EyeModel:
        return self._import("predictor:LOADER", Loader).load(folder, kind, self._runners(folder, kind, gpu))

    def _runners(self, folder: Path, kind: Kind, gpu: bool) -> OpenRunner:
        from ml.inference.runners import has_gpu, onnx_runner, torch_runner

        if not (gpu and self.predicts_on_gpu and has_gpu()):
            return lambda network: onnx_runner(folder, network)
        learner = self._import("train:TRAINER", Trainer).load(folder, kind)
        return lambda network: torch_runner(learner.get_submodule(network))

    def _import(self, name: str, expected: type[Export]) -> Export:
        found: object = pkgutil.resolve_name(f"{self.package}.{name}")
        if not isinstance(found, expected):
            raise TypeError(f"{self.package}.{name} must be a {expected.__name__}.")
        return found


@dataclass(frozen=True)
class PaperArchitecture(Architecture):
    """Trains from scratch, and gives only some parts of a pupil. A `fast` model inside its folder gives the rest.

    Both learn from the same examples. So a fold's model has seen no subject of its fold, and a saved model predicts
    the same whatever is trained later.
    """

    def steps_for(self, labels: int) -> int:
        return 300 + labels

    def train(self, examples: Sequence[Example], folder: Path, config: TrainConfig, start: Path | None = None) -> int:
        first = replace(config.phase(0, _PAPER_SHARE, _SAVING_SECONDS), steps=config.steps)
        steps = super().train(examples, folder, first, start)
        second = replace(config.phase(_PAPER_SHARE, 1), steps=config.steps)
        ARCHITECTURES["fast"].train(examples, _fast_folder(folder), second, _fast_folder(start) if start else None)
        return steps

    def _eye_model(self, folder: Path, kind: Kind, gpu: bool) -> EyeModel:
        from ml.models.completion import CompletedModel

        model = self._import("predictor:LOADER", PartialLoader).load(folder, kind, self._runners(folder, kind, gpu))
        return CompletedModel(model, ARCHITECTURES["fast"]._eye_model(_fast_folder(folder), kind, gpu))


def _fast_folder(folder: Path) -> Path:
    from ml.inference.model_folder import ModelFolder

    return ModelFolder(folder).fast_model().path


ARCHITECTURES = {
    # Its 8-bit networks run on the CPU everywhere, so that a frame gets the same answer on every machine.
    "fast": Architecture(
        "ml.models.fast", "proposes from the first frame, and retrains in seconds", predicts_on_gpu=False
    ),
    "deeppupil": PaperArchitecture("ml.models.deeppupil", "DeepPupil Net, for centres"),
    "deeppupil-paper": PaperArchitecture(
        "ml.models.deeppupil", "trained as in its paper", "paper", by_cascade=True, learns_validation=False
    ),
    "resdensedilate": PaperArchitecture("ml.models.resdensedilate", "ResDenseDilateNet, for outlines"),
    "resdensedilate-paper": PaperArchitecture(
        "ml.models.resdensedilate",
        "trained as in its paper; wants a GPU",
        "paper",
        learns_validation=False,
        only_on_request=True,
    ),
}
