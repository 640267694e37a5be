"""The file in which an export of any format keeps its regions.

It has the dataset's kind too, since labels for two eyes would otherwise pass for a face's.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import yaml
from pydantic import ValidationError

from annotator.errors import UserError, first_fault
from annotator.formats.writing import Draft, File
from annotator.label import LabelledFrame
from annotator.media.regions import parse_regions
from annotator.schema import StrictModel
from ml.geometry.regions import Regions, as_text, label_kind
from ml.pupil import Kind

FILE_NAME = "regions.yaml"
_FIRST_LINE = b"# Where pupil-annotator's model looks: left, top, width and height in pixels."


@dataclass(frozen=True)
class ExportedRegions:
    kind: Kind
    of_dataset: Regions
    of_frames: dict[tuple[str, int], Regions]  # of those that have their own, by path and index


class _Content(StrictModel):
    kind: Kind
    dataset: str | None = None
    frames: list[tuple[str, int, str]] | None = None


class RegionsWriter:
    def __init__(self, kind: Kind, of_dataset: Regions) -> None:
        self._of_dataset = of_dataset
        head = yaml.safe_dump({"kind": kind.value, "dataset": as_text(of_dataset)}, sort_keys=False)
        self._draft = Draft(_FIRST_LINE + f"\n{head}frames: # that have their own: path, index, regions\n".encode())

    def add(self, frame: LabelledFrame) -> None:
        if frame.regions != self._of_dataset:
            entry = [frame.path, frame.index, as_text(frame.regions)]
            dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
            self._draft.add(yaml.dump([entry], Dumper=dumper, default_flow_style=None, encoding="utf-8"))

    def finish(self) -> Iterator[File]:
        if self._of_dataset or self._draft.count:
            yield FILE_NAME, self._draft.pieces()


def read(content: bytes) -> ExportedRegions | None:
    """Return None for another program's file of this name."""
    if not content.startswith(_FIRST_LINE):
        return None
    try:
        found = _Content.model_validate(yaml.load(content, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    except yaml.YAMLError as error:
        raise UserError(f"it is damaged ({error})") from error
    except ValidationError as error:
        raise UserError(first_fault(error)) from error
    of_dataset, of_frames = parse_regions((found.dataset or "").split()), {}
    for path, index, text in found.frames or ():
        of_frames[path, index] = regions = parse_regions(text.split())
        if label_kind(found.kind, regions) != label_kind(found.kind, of_dataset):
            raise UserError(f"the regions of {path} are for another number of eyes than the dataset's")
    return ExportedRegions(found.kind, of_dataset, of_frames)
