"""Label files. A format is one module and one line here; other tools' origins are converted in these modules alone.

Such a module has a `READER` (see `reading.Reader`) and, to be written, a subclass of `writing.BaseWriter`.
It is imported on first use, so that commands start quickly.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from annotator.errors import UserError

if TYPE_CHECKING:
    from annotator.formats.reading import Reader
    from annotator.formats.writing import BaseWriter


@dataclass(frozen=True)
class Format:
    module: str
    suffixes: tuple[str, ...]
    writer: str | None = "Writer"  # the name of its class
    file_per_image: bool = False
    is_of_faces: bool = False
    reader_module: str | None = None  # where the `READER` is in another

    def load(self, name: str) -> Any:
        module = self.reader_module if name == "READER" and self.reader_module else self.module
        return getattr(import_module(f"{__package__}.{module}"), name)


FORMATS = {
    "table": Format("table", (".csv", ".tsv"), reader_module="table_import"),
    "coco": Format("coco", (".json",)),
    "cvat": Format("cvat", (".xml",)),
    "label-studio": Format("label_studio", (".json",)),
    "yolo": Format("yolo", (".txt",), file_per_image=True),
    "yolo-pose": Format("yolo", (), "PoseWriter"),
    "yolo-box": Format("yolo", (), "BoxWriter"),
    "labelme": Format("labelme", (".json",), file_per_image=True),
    "deeplabcut": Format("deeplabcut", (".csv", ".h5")),
    "masks": Format("masks", (".npy",), file_per_image=True),  # Its other files have the suffixes of images.
    "bioid": Format("bioid", (".eye",), None, file_per_image=True, is_of_faces=True),
    "muct": Format("muct", (".csv",), None, is_of_faces=True),
    "gi4e": Format("gi4e", (".txt", ".tsv", ".csv"), None, is_of_faces=True),
    "lpw": Format("lpw", (".txt", ".csv", ".tsv"), None),
    "teyed": Format("teyed", (".txt",), None),
    "via": Format("via", (".json", ".csv"), None),
}
WRITABLE = [name for name, spec in FORMATS.items() if spec.writer]
# These hold whole videos' traces, and are only written. Each has its module in `annotator.exporting.traces`.
TRACE_FORMATS = {"trace": "tables", "nwb": "nwb", "overlay": "overlay"}
EXPORT_FORMATS = [*WRITABLE, *TRACE_FORMATS]
LABEL_SUFFIXES = tuple(sorted({suffix for spec in FORMATS.values() for suffix in spec.suffixes}))


def format_to_read(name: str) -> str:
    """Return the name of the format that reads it: the three YOLO formats have one reader."""
    if name in TRACE_FORMATS:
        advice = "A trace is read as a table." if name == "trace" else f"Choose from: {', '.join(FORMATS)}."
        raise UserError(f"The format {name} is only written. {advice}")
    if name not in FORMATS:
        raise UserError(f"There is no format named {name!r}. Choose from: {', '.join(FORMATS)}.")
    return next(other for other, spec in FORMATS.items() if spec.module == FORMATS[name].module)


def reader_of(name: str) -> "Reader":
    reader: Reader = FORMATS[name].load("READER")
    return reader


def writer_of(name: str) -> "type[BaseWriter]":
    if name not in WRITABLE:
        known = ", ".join(EXPORT_FORMATS)
        raise UserError(f"There is no format named {name!r} that can be written. Choose from: {known}.")
    writer: type[BaseWriter] = FORMATS[name].load(str(FORMATS[name].writer))
    return writer
