"""`annotator predict`: from image files straight to a table, with no dataset in between."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from annotator.durable import replacing
from annotator.errors import UserError, at
from annotator.formats import table
from annotator.formats.entry import Entry, predicted
from annotator.frames.images import page_count, read_grey
from annotator.importing.sources import Source, open_source, read_entries, unlisted_images
from annotator.progress import Progress
from ml.prediction import EyeModel, predict_stream
from ml.pupil import EYES, Array, Kind

_PAGED = (".tif", ".tiff", ".webp")


@dataclass(frozen=True, slots=True)
class _Page:
    image: str
    index: int


def predict_path(model: EyeModel, kind: Kind, path: Path, output: Path, threads: int, progress: Progress) -> None:
    if output.name.lower() == table.FILE_NAME and output.exists():
        raise UserError(f"{output} may hold labels, and predictions never replace those. Choose another name.")
    with open_source(path, table.FILE_NAME) as source:
        images = _images(source)

        def read(page: _Page) -> Array:
            with at(source.place(page.image)):
                return read_grey(source.read(page.image), page.index)

        def entries() -> Iterator[Entry]:
            stream = predict_stream(model, kind, _pages(source, images), read, threads)
            for done, (page, proposal) in enumerate(stream, 1):
                progress("Predicting", min(1, done / len(images)))
                for eye in EYES[kind]:
                    yield Entry(page.image, page.index, None, eye, *predicted(proposal.get(eye)))

        with replacing(output) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            file.writelines(table.write(entries()))


def _images(source: Source) -> list[str]:
    """The same frames as an import would bring: a table tells them from the masks."""
    entries = read_entries(source, table.read, frames_only=True)
    return [*dict.fromkeys(entry.image for entry in entries), *unlisted_images(source, entries)]


def _pages(source: Source, images: list[str]) -> Iterator[_Page]:
    for image in images:
        with at(source.place(image)):
            count = page_count(source.read(image)) if image.lower().endswith(_PAGED) else 1
        yield from (_Page(image, index) for index in range(count))
