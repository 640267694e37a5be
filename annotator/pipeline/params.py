"""params.yaml."""

from pathlib import Path

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from annotator.errors import UserError, first_fault


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Folds(_Section):
    count: int = Field(ge=2, le=100)


class Training(_Section):
    steps: int = Field(ge=1)
    seed: int = Field(ge=0)


class Params(BaseModel):
    folds: Folds
    train: Training


def read_params(root: Path) -> Params:
    path = root / "params.yaml"
    try:
        return Params.model_validate(yaml.safe_load(path.read_bytes()))
    except yaml.YAMLError as error:
        raise UserError(f"{path}: {error}") from error
    except ValidationError as error:
        raise UserError(f"{path}: {first_fault(error)}") from error
