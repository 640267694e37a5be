"""The regions in which a dataset's model looks at frames that are not the dataset's. An exported model carries them."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from ml.geometry.regions import Regions, only_choice
from ml.inference.model_folder import ModelFolder


@dataclass(frozen=True)
class DefaultRegions:
    """Where there are several choices, the user has to make one."""

    choices: tuple[Regions, ...] = ()
    crops: tuple[Regions, ...] = ()  # the choices that the dataset's videos were cut to, when they were imported
    uncut_sizes: tuple[tuple[int, int], ...] = ()  # A frame of such a width and height is like the dataset's as it is.

    def for_frame(self, width: int, height: int) -> Regions:
        return only_choice(self.crops if self.crops and (width, height) not in self.uncut_sizes else self.choices)


def read_default_regions(folder: Path) -> DefaultRegions:
    """Return an exported model's regions. One of release 0.3 has none."""
    file = ModelFolder(folder).regions
    return TypeAdapter(DefaultRegions).validate_json(file.read_bytes()) if file.exists() else DefaultRegions()


def write_default_regions(folder: Path, regions: DefaultRegions) -> None:
    ModelFolder(folder).regions.write_bytes(TypeAdapter(DefaultRegions).dump_json(regions) + b"\n")
