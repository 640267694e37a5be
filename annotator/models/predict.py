"""`annotator predict`: from images and videos straight to a table, with no dataset in between."""

import posixpath
from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path

from annotator.durable import replacing
from annotator.errors import UserError, at
from annotator.formats import table
from annotator.formats.archives import Archive, is_derived, open_archive
from annotator.formats.rows import Row, predicted
from annotator.label import TIME, Source
from annotator.media.images import PAGED_SUFFIXES, page_count, read_grey
from annotator.media.paths import is_video
from annotator.models.trace import trace_columns, traced
from annotator.progress import Progress
from ml.inference.prediction import Proposer, predict_stream
from ml.inference.runners import has_gpu
from ml.pupil import EYES
from ml.shapes import Array


@dataclass(frozen=True, slots=True)
class _Page:
    image: str
    index: int
    done: float
    time: float | None = None
    pixels: Array | None = None  # of a video's frame, which cannot be read out of turn


def predict_path(
    model: Proposer, path: Path, output: Path, threads: int, progress: Progress, mm_per_pixel: float | None = None
) -> None:
    if output.is_file() and output.stat().st_size and not _holds_only_predictions(output):
        raise UserError(
            f"{output} exists, and predictions never replace anything but predictions. Choose another name."
        )
    with open_archive(path) as archive:
        names, folder = _media(archive)
        has_video = any(map(is_video, names))
        if mm_per_pixel and not has_video:
            raise UserError("A scale is for the trace of a video, and none is given.")

        def read(page: _Page) -> Array:
            with at(archive.place(page.image)):
                return read_grey(archive.read(page.image), page.index) if page.pixels is None else page.pixels

        def entries() -> Iterator[Row]:
            after_fork = None if has_gpu() or has_video else archive.reopen
            for page, proposal in predict_stream(model, _pages(archive, names), read, threads, after_fork):
                progress("Predicting", page.done)
                image, time = posixpath.join(folder, page.image), {} if page.time is None else {TIME: str(page.time)}
                for eye in EYES[model.kind]:
                    yield Row(image, page.index, None, eye, *predicted(proposal.get(eye)), time, has_index=bool(time))

        with replacing(output) as draft:
            try:
                table.save(
                    draft, traced(entries(), EYES[model.kind], mm_per_pixel), trace_columns(mm_per_pixel) * has_video
                )
            except BrokenProcessPool as error:
                raise UserError("A process died while predicting, perhaps short of memory. Try --threads 1.") from error


def _holds_only_predictions(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return all(entry.label.source == Source.PREDICTED for entry in table.read_rows(file))
    except UserError:
        return False


def _media(archive: Archive) -> tuple[list[str], str]:
    """The frames that an import would bring, a table telling them from masks, and what goes before their names."""
    listed, masks = dict[str, None](), set[str]()
    tables = (
        archive.names if archive.is_label_file else [name for name in archive.names if name.lower() == table.FILE_NAME]
    )
    for name in tables:
        with at(archive.place(name)), archive.open(name) as file:
            for entry in table.read_rows(file, frames_only=True):
                listed[entry.image] = None
                masks |= {entry.mask} if entry.mask else set()
    aside = set(map(posixpath.dirname, masks)) - set(map(posixpath.dirname, listed))
    others = (
        name for name in archive.media if not (name in masks or posixpath.dirname(name) in aside or is_derived(name))
    )
    if not (names := list(listed | dict.fromkeys(others))):
        raise UserError(f"{archive.path}: it holds no images")
    return names, archive.folder_name if archive.is_zip and not tables else ""


def _pages(archive: Archive, names: list[str]) -> Iterator[_Page]:
    for place, name in enumerate(names):
        with at(archive.place(name)):
            if is_video(name):
                from annotator.media.video import video_frames  # FFmpeg is slow to load.

                with archive.open(name) as file:
                    for frame in (frame for frame in video_frames(file) if not frame.is_gap):
                        yield _Page(
                            name, frame.index, (place + frame.done) / len(names), frame.time, frame.pixels(colour=False)
                        )
            else:
                count = page_count(archive.read(name)) if name.lower().endswith(PAGED_SUFFIXES) else 1
                yield from (_Page(name, index, (place + 1) / len(names)) for index in range(count))
