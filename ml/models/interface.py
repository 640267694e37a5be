"""What a model's package gives the registry: a `TRAINER` in `train.py`, and a `LOADER` in `predictor.py`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:
    from torch import nn

    from ml.config import TrainConfig
    from ml.inference.prediction import EyeModel
    from ml.inference.runners import OpenRunner
    from ml.models.completion import PartialModel
    from ml.pupil import Example, Kind

Settings = TypeVar("Settings")


@dataclass(frozen=True)
class Trainer(Generic[Settings]):
    train: Callable[[Sequence[Example], Path, TrainConfig, Settings, Path | None], int]  # as `Architecture.train`
    load: Callable[[Path, Kind], nn.Module]  # the learner, with its saved weights
    presets: Mapping[str, Settings]


@dataclass(frozen=True)
class Loader:
    load: Callable[[Path, Kind, OpenRunner], EyeModel]


@dataclass(frozen=True)
class PartialLoader:  # for a `PaperArchitecture`
    load: Callable[[Path, Kind, OpenRunner], PartialModel]
