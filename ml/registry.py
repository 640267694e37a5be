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

    from ml.course import Course
    from ml.prediction import EyeModel
    from ml.pupil import Example

DEFAULT_MODEL = "fast"
STARTER = Path(__file__).parent / "fast/starter"


@dataclass(frozen=True)
class Architecture:
    package: str
    summary: str

    def train(self, examples: "Sequence[Example]", folder: Path, course: "Course") -> int:
        """Returns the steps taken."""
        return int(self._part("train").train(examples, folder, course))

    def load(self, folder: Path, gpu: bool = False) -> "EyeModel":
        model: EyeModel = self._part("predictor").load(folder, gpu)
        return model

    def _part(self, name: str) -> Any:
        return import_module(f"{self.package}.{name}")


@dataclass(frozen=True)
class PaperArchitecture(Architecture):
    """Trains from scratch, by one of its package's `settings.PRESETS`, and gives only some parts of a pupil."""

    preset: str = "default"

    def train(self, examples: "Sequence[Example]", folder: Path, course: "Course") -> int:
        from ml.completion import train_with_fast

        settings = self._part("settings").PRESETS[self.preset]
        return train_with_fast(lambda *given: self._part("train").train(*given, settings), examples, folder, course)

    def load(self, folder: Path, gpu: bool = False) -> "EyeModel":
        from ml.completion import Completed

        return Completed.load(self._part("predictor").load(folder, gpu), folder, gpu)


ARCHITECTURES = {
    "fast": Architecture("ml.fast", "proposes from the first frame, and retrains in a minute or two"),
    "deeppupil": PaperArchitecture("ml.deeppupil", "DeepPupil Net, for centres"),
    "deeppupil-paper": PaperArchitecture("ml.deeppupil", "trained as in its paper", "paper"),
    "resdensedilate": PaperArchitecture("ml.resdensedilate", "ResDenseDilateNet, for outlines"),
    "resdensedilate-paper": PaperArchitecture("ml.resdensedilate", "trained as in its paper; needs a GPU", "paper"),
}
