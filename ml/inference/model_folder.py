"""The settings that a model was trained with, kept beside its weights."""

from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

_FILE = "settings.json"
Settings = TypeVar("Settings")


def write_settings(folder: Path, settings: object, name: str = _FILE) -> None:
    (folder / name).write_bytes(TypeAdapter(type(settings)).dump_json(settings, indent=1) + b"\n")


def read_settings(folder: Path, shape: type[Settings], name: str = _FILE) -> Settings:
    return TypeAdapter(shape).validate_json((folder / name).read_bytes())
