"""The models that users can choose.

A model is a package with `train.train` and `predictor.load`. Everything is imported lazily: choosing a model must not
cost the import of torch.
"""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ml.config import TrainConfig
    from ml.inference.prediction import EyeModel, Proposer
    from ml.pupil import Example, Kind

DEFAULT_MODEL = "fast"


@dataclass(frozen=True)
class Architecture:
    package: str
    summary: str
    by_cascade: bool = False  # finds faces as the papers of its day did
    goes_on: bool = True  # after its trial, to learn the labels that were held out; a paper's recipe has no such part
    only_on_request: bool = False  # too slow to train unasked

    def steps_for(self, labels: int) -> int:
        """A few labels are learned in a few steps, and more would only overfit them."""
        return 300 + 2 * labels

    def train(
        self, examples: "Sequence[Example]", folder: Path, config: "TrainConfig", start: Path | None = None
    ) -> int:
        """Returns the steps taken. `start` is a model of the same sort to go on from."""
        return int(self._part("train").train(examples, folder, config, start))

    def load(self, folder: Path, kind: "Kind", gpu: bool = False) -> "Proposer":
        from ml.inference.calibration import read_calibration
        from ml.inference.faces import find_eyes_by_cascade
        from ml.inference.prediction import Proposer
        from ml.models.face_detector.detector import find_eyes

        finder = find_eyes_by_cascade if self.by_cascade else find_eyes
        return Proposer(kind, self.load_eyes(folder, kind, gpu), finder, read_calibration(folder))

    def load_eyes(self, folder: Path, kind: "Kind", gpu: bool) -> "EyeModel":
        model: EyeModel = self._part("predictor").load(folder, kind, gpu)
        return model

    def _part(self, name: str) -> Any:
        return import_module(f"{self.package}.{name}")


@dataclass(frozen=True)
class PaperArchitecture(Architecture):
    """Trains from scratch, by one of its package's `settings.PRESETS`, and gives only some parts of a pupil."""

    preset: str = "default"

    def steps_for(self, labels: int) -> int:
        return 300 + labels

    def train(
        self, examples: "Sequence[Example]", folder: Path, config: "TrainConfig", start: Path | None = None
    ) -> int:
        from ml.models.completion import train_with_fast

        train, settings = self._part("train").train, self._part("settings").PRESETS[self.preset]
        return train_with_fast(
            lambda own: train(examples, folder, own, settings, start), examples, folder, config, start
        )

    def load_eyes(self, folder: Path, kind: "Kind", gpu: bool) -> "EyeModel":
        from ml.models.completion import Completed

        return Completed.load(self._part("predictor").load(folder, kind, gpu), folder, kind, gpu)


ARCHITECTURES = {
    "fast": Architecture("ml.models.fast", "proposes from the first frame, and retrains in a minute or two"),
    "deeppupil": PaperArchitecture("ml.models.deeppupil", "DeepPupil Net, for centres"),
    "deeppupil-paper": PaperArchitecture(
        "ml.models.deeppupil", "trained as in its paper", by_cascade=True, goes_on=False, preset="paper"
    ),
    "resdensedilate": PaperArchitecture("ml.models.resdensedilate", "ResDenseDilateNet, for outlines"),
    "resdensedilate-paper": PaperArchitecture(
        "ml.models.resdensedilate",
        "trained as in its paper; wants a GPU",
        goes_on=False,
        only_on_request=True,
        preset="paper",
    ),
}
