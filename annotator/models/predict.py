"""Predicts from images and videos straight to a table, with no dataset in between."""

import posixpath
from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from annotator.durable import replacing
from annotator.errors import UserError, at
from annotator.formats import table
from annotator.formats.archives import Archive, is_derived, open_archive
from annotator.formats.rows import Row, predicted
from annotator.label import TIME, Source
from annotator.media.images import PAGED_SUFFIXES, page_count, read_grey
from annotator.media.paths import is_video
from annotator.models.trace import trace_columns, with_trace
from annotator.progress import Progress
from ml.inference.prediction import Proposer, predict_stream
from ml.inference.runners import has_gpu
from ml.pupil import EYES, Array, Eye, Prediction


@dataclass(frozen=True, slots=True)
class _InputFrame:
    image: str
    index: int
    done: float  # the share of the input that has been read
    time: float | None = None
    pixels: Array | None = None  # of a video's frame, since a video can only be decoded in order


def predict_path(
    model: Proposer, path: Path, output: Path, threads: int, progress: Progress, mm_per_pixel: float | None = None
) -> None:
    if output.is_file() and output.stat().st_size and not _holds_only_predictions(output):
        raise UserError(
            f"{output} exists, and predictions never replace anything but predictions. Choose another name."
        )
    with open_archive(path) as archive:
        names, prefix = _list_media(archive)
        has_video = any(map(is_video, names))
        if mm_per_pixel and not has_video:
            raise UserError("A scale is for the trace of a video, and none is given.")
        extra_columns = trace_columns(mm_per_pixel) if has_video else []
        after_fork = None if has_gpu() or has_video else archive.reopen
        proposals = predict_stream(model, _frames(archive, names), partial(_read, archive), threads, after_fork)

        def rows_by_frame() -> Iterator[list[Row]]:
            for frame, proposal in proposals:
                progress("Predicting", frame.done)
                yield [_row(frame, prefix, eye, proposal.get(eye)) for eye in EYES[model.kind]]

        with replacing(output) as draft:
            try:
                table.save(draft, with_trace(rows_by_frame(), mm_per_pixel), extra_columns)
            except BrokenProcessPool as error:
                raise UserError("A process died while predicting, perhaps short of memory. Try --threads 1.") from error


def _holds_only_predictions(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return all(row.label.source == Source.PREDICTED for row in table.read_rows(file))
    except UserError:
        return False


def _list_media(archive: Archive) -> tuple[list[str], str]:
    """Return the files that an import would take as frames, and the folder to put before their names in the output."""
    tables = [name for name in archive.names if archive.is_label_file or name.lower() == table.FILE_NAME]
    listed: dict[str, None] = {}  # an ordered set
    masks: set[str] = set()
    for name in tables:
        with at(archive.place(name)), archive.open(name) as file:
            for row in table.read_rows(file, frames_only=True):
                listed[row.image] = None
                if row.mask:
                    masks.add(row.mask)
    mask_folders = set(map(posixpath.dirname, masks)) - set(map(posixpath.dirname, listed))
    for name in archive.media:
        if not (name in masks or posixpath.dirname(name) in mask_folders or is_derived(name)):
            listed[name] = None
    if not listed:
        raise UserError(f"{archive.path}: it holds no images")
    return list(listed), archive.folder_name if archive.is_zip and not tables else ""


def _frames(archive: Archive, names: list[str]) -> Iterator[_InputFrame]:
    for files_done, name in enumerate(names):
        with at(archive.place(name)):
            if is_video(name):
                from annotator.media.video import video_frames  # FFmpeg is slow to load.

                with archive.open(name) as file:
                    for frame in video_frames(file):
                        if not frame.is_gap:
                            done = (files_done + frame.done) / len(names)
                            yield _InputFrame(name, frame.index, done, frame.time, frame.pixels(colour=False))
            else:
                count = page_count(archive.read(name)) if name.lower().endswith(PAGED_SUFFIXES) else 1
                yield from (_InputFrame(name, index, (files_done + 1) / len(names)) for index in range(count))


def _read(archive: Archive, frame: _InputFrame) -> Array:
    with at(archive.place(frame.image)):
        return read_grey(archive.read(frame.image), frame.index) if frame.pixels is None else frame.pixels


def _row(frame: _InputFrame, prefix: str, eye: Eye, prediction: Prediction | None) -> Row:
    image = posixpath.join(prefix, frame.image)
    attributes = {} if frame.time is None else {TIME: str(frame.time)}
    return Row(image, frame.index, None, eye, *predicted(prediction), attributes, has_index=frame.time is not None)
