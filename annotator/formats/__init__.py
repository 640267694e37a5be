"""Label files. A format is one module and one line here; other tools' origins are converted in these modules alone.

Such a module has `recognises(name, head)`, `read(file)`, and to be written the `Writer` that its line names.
If its tool leaves files that are neither frames nor labels, `by_products(labels, media)` names them.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

from annotator.errors import UserError


@dataclass(frozen=True)
class Format:
    module_name: str
    suffixes: tuple[str, ...]
    writer: str | None = "Writer"
    file_per_image: bool = False

    @property
    def module(self) -> Any:
        return import_module(f"{__package__}.{self.module_name}")


FORMATS = {
    "table": Format("table", (".csv", ".tsv")),
    "coco": Format("coco", (".json",)),
    "cvat": Format("cvat", (".xml",)),
    "label-studio": Format("label_studio", (".json",)),
    "yolo": Format("yolo", (".txt",), file_per_image=True),
    "yolo-pose": Format("yolo", (), "PoseWriter"),
    "yolo-box": Format("yolo", (), "BoxWriter"),
    "labelme": Format("labelme", (".json",), file_per_image=True),
    "deeplabcut": Format("deeplabcut", (".csv",)),
    "bioid": Format("bioid", (".eye",), None, file_per_image=True),
    "muct": Format("muct", (".csv",), None),
    "gi4e": Format("gi4e", (".txt", ".tsv"), None),
}
WRITABLE = [name for name, each in FORMATS.items() if each.writer]
LABEL_SUFFIXES = tuple(sorted({suffix for each in FORMATS.values() for suffix in each.suffixes}))


def format_to_read(name: str) -> str:
    """The name of the format that reads it: all sorts of YOLO have one reader."""
    if name not in FORMATS:
        raise UserError(f"There is no format named {name!r}. Choose from: {', '.join(FORMATS)}.")
    return next(other for other, each in FORMATS.items() if each.module_name == FORMATS[name].module_name)


def writer_of(name: str) -> Any:
    if name not in WRITABLE:
        raise UserError(f"There is no format named {name!r} that can be written. Choose from: {', '.join(WRITABLE)}.")
    return getattr(FORMATS[name].module, FORMATS[name].writer or "")
