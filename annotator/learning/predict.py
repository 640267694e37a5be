"""`annotator predict`: from image files straight to a table, with no dataset in between."""

import posixpath
from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path

from annotator.durable import replacing
from annotator.errors import UserError, at
from annotator.formats import table
from annotator.formats.entry import Entry, predicted
from annotator.frames.images import page_count, read_grey
from annotator.importing.bundles import Bundle, open_bundle, read_entries, unlisted_images
from annotator.label import Source
from annotator.progress import Progress
from ml.prediction import Proposer
from ml.pupil import EYES, Array
from ml.runners import has_gpu
from ml.streaming import predict_stream

_PAGED = (".tif", ".tiff", ".webp")


@dataclass(frozen=True, slots=True)
class _Page:
    image: str
    index: int


def predict_path(model: Proposer, path: Path, output: Path, threads: int, progress: Progress) -> None:
    if output.is_file() and output.stat().st_size and not _holds_only_predictions(output):
        raise UserError(
            f"{output} exists, and predictions never replace anything but predictions. Choose another name."
        )
    with open_bundle(path, table.FILE_NAME) as bundle:
        images = _images(bundle)

        def read(page: _Page) -> Array:
            with at(bundle.place(page.image)):
                return read_grey(bundle.read(page.image), page.index)

        def entries() -> Iterator[Entry]:
            stream = predict_stream(model, _pages(bundle, images), read, threads, None if has_gpu() else bundle.reopen)
            for done, (page, proposal) in enumerate(stream, 1):
                progress("Predicting", min(1, done / len(images)))
                for eye in EYES[model.kind]:
                    yield Entry(
                        posixpath.join(bundle.kept_folder, page.image),
                        page.index,
                        None,
                        eye,
                        *predicted(proposal.get(eye)),
                    )

        with replacing(output) as draft:
            try:
                table.save(draft, entries())
            except BrokenProcessPool as error:
                raise UserError("A process died while predicting, perhaps short of memory. Try --threads 1.") from error


def _holds_only_predictions(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return all(entry.label.source == Source.PREDICTED for entry in table.read(file))
    except UserError:
        return False


def _images(bundle: Bundle) -> list[str]:
    """The same frames as an import would bring: a table tells them from the masks."""
    entries = read_entries(bundle, table.read, frames_only=True)
    return [*dict.fromkeys(entry.image for entry in entries), *unlisted_images(bundle, entries)]


def _pages(bundle: Bundle, images: list[str]) -> Iterator[_Page]:
    for image in images:
        with at(bundle.place(image)):
            count = page_count(bundle.read(image)) if image.lower().endswith(_PAGED) else 1
        yield from (_Page(image, index) for index in range(count))
