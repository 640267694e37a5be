"""The models that users can choose. A model is a package with `train.train` and `predictor.load`."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from ml.prediction import EyeModel
    from ml.pupil import Example


class Trainer(Protocol):
    def __call__(
        self,
        examples: "Sequence[Example]",
        folder: Path,
        steps: int,
        seed: int = ...,
        deadline: float = ...,
        progress: "Callable[[float], None]" = ...,
    ) -> int: ...


@dataclass(frozen=True)
class Architecture:
    """Imports lazily: choosing a model must not cost the import of torch."""

    package: str

    @property
    def starter(self) -> Path:
        return Path(import_module(self.package).__path__[0], "starter")

    def trainer(self) -> Trainer:
        train: Trainer = import_module(f"{self.package}.train").train
        return train

    def load(self, folder: Path, gpu: bool = False) -> "EyeModel":
        model: EyeModel = import_module(f"{self.package}.predictor").load(folder, gpu)
        return model


DEFAULT_MODEL = "fast"
ARCHITECTURES = {"fast": Architecture("ml.fast")}
