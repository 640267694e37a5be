"""Reads and checks params.yaml."""

from pathlib import Path
from typing import Literal

import yaml
from pydantic import BaseModel, Field, ValidationError

from annotator.errors import UserError, at, first_fault
from annotator.models.architectures import get_architecture
from annotator.versioning.dataset_list import read_dataset_list


class FoldParams(BaseModel, extra="forbid"):
    count: int = Field(ge=2, le=100)
    by: Literal["subject", "random"] = "subject"


class TrainParams(BaseModel, extra="forbid"):
    steps: int = Field(ge=1)
    seed: int = Field(ge=0)


class Params(BaseModel, coerce_numbers_to_str=True):
    models: list[str] = Field(min_length=1)
    only: list[str] = []
    folds: FoldParams
    train: TrainParams


def read_params(root: Path) -> Params:
    with at(path := root / "params.yaml"):
        try:
            params = Params.model_validate(yaml.safe_load(path.read_bytes()))
        except yaml.YAMLError as error:
            raise UserError(str(error)) from error
        except ValidationError as error:
            raise UserError(first_fault(error)) from error
        for model in params.models:
            get_architecture(model)
        if unknown := sorted(set(params.only) - read_dataset_list(root)):
            raise UserError(f"only: there is no dataset named {unknown[0]!r}. Put a name such as 007 in quotes.")
    return params
