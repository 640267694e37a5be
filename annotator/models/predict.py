"""Predicts from images and videos straight to a table, with no dataset in between."""

import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path

from annotator.durable import replacing
from annotator.errors import UserError, at
from annotator.formats import table
from annotator.formats.archives import Archive, is_derived, open_archive
from annotator.formats.rows import Row, predicted
from annotator.label import TIME, Source
from annotator.media.images import PAGED_SUFFIXES, frame_pages, read_grey
from annotator.media.paths import is_video
from annotator.media.recent import RecentFiles
from annotator.models.input_rigs import InputRigs, RigSources, Subjects
from annotator.models.trace import trace_columns, with_trace
from annotator.progress import Progress
from ml.geometry.regions import Regions, label_kind
from ml.inference.prediction import BATCH_FRAMES, Proposal, Proposer
from ml.inference.rigs import FIRST_FRAMES, Rig, propose
from ml.inference.runners import has_gpu
from ml.parallel import chunks, in_order
from ml.pupil import EYES, Array, Eye, Prediction


@dataclass(frozen=True, slots=True)
class _InputFrame:
    image: str
    index: int
    done: float  # the share of the input that has been read
    time: float | None = None
    pixels: Array | None = None  # of a video's frame, since a video can only be decoded in order
    first_of_video: Sequence[Array] = ()
    pages: int = 1


def predict_path(
    model: Proposer,
    path: Path,
    output: Path,
    threads: int,
    progress: Progress,
    mm_per_pixel: float | None = None,
    sources: RigSources = RigSources(),  # noqa: B008  (It is frozen.)
) -> Counter[Regions]:
    """Write the table, and count the frames by the regions in which the model has looked."""
    if output.is_file() and output.stat().st_size and not _holds_only_predictions(output):
        raise UserError(
            f"{output} exists, and predictions never replace anything but predictions. Choose another name."
        )
    with open_archive(path) as archive:
        subjects, prefix = _list_media(archive)
        has_video = any(map(is_video, subjects))
        if mm_per_pixel and not has_video:
            raise UserError("A scale is for the trace of a video, and none is given.")
        extra_columns = trace_columns(mm_per_pixel) if has_video else []
        after_fork = None if has_gpu() or has_video else archive.reopen
        files = RecentFiles(archive.read)
        work = partial(_propose, model, archive, files, InputRigs(model, archive, files, subjects, sources))
        batches = in_order(work, chunks(_frames(archive, files, list(subjects)), BATCH_FRAMES), threads, after_fork)
        counts = Counter[Regions]()

        def rows_by_frame() -> Iterator[list[Row]]:
            for frames, results in batches:
                for frame, (regions, proposal) in zip(frames, results, strict=True):
                    progress("Predicting", frame.done)
                    counts[regions] += 1
                    yield [_row(frame, prefix, eye, proposal.get(eye)) for eye in EYES[label_kind(model.kind, regions)]]

        with replacing(output) as draft:
            try:
                table.save(draft, with_trace(rows_by_frame(), mm_per_pixel), extra_columns)
            except BrokenProcessPool as error:
                raise UserError("A process died while predicting, perhaps short of memory. Try --threads 1.") from error
    return counts


def _holds_only_predictions(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return all(row.label.source == Source.PREDICTED for row in table.read_rows(file))
    except UserError:
        return False


def _list_media(archive: Archive) -> tuple[Subjects, str]:
    """Return the files that an import would take, with their subjects, and the folder to put before their names."""
    tables = [name for name in archive.names if archive.is_label_file or name.lower() == table.FILE_NAME]
    listed: dict[str, str | None] = {}
    masks: set[str] = set()
    for name in tables:
        with at(archive.place(name)), archive.open(name) as file:
            for row in table.read_rows(file, frames_only=True):
                listed[row.image] = listed.get(row.image) or row.subject
                if row.mask:
                    masks.add(row.mask)
    mask_folders = set(map(posixpath.dirname, masks)) - set(map(posixpath.dirname, listed))
    for name in archive.media:
        if not (name in masks or posixpath.dirname(name) in mask_folders or is_derived(name)):
            listed.setdefault(name)
    if not listed:
        raise UserError(f"{archive.path}: it holds no images")
    return listed, archive.folder_name if archive.is_zip and not tables else ""


def _frames(archive: Archive, files: RecentFiles, names: list[str]) -> Iterator[_InputFrame]:
    for files_done, name in enumerate(names):
        with at(archive.place(name)):
            if is_video(name):
                yield from _video_frames(archive, name, files_done, len(names))
            else:
                pages = frame_pages(files(name)) if name.lower().endswith(PAGED_SUFFIXES) else (0,)
                done = (files_done + 1) / len(names)
                yield from (_InputFrame(name, index, done, pages=len(pages)) for index in pages)


def _video_frames(archive: Archive, name: str, files_done: int, files: int) -> Iterator[_InputFrame]:
    from annotator.media.video import video_frames  # FFmpeg is slow to load.

    with archive.open(name) as file:
        decoded = ((frame, frame.pixels(colour=False)) for frame in video_frames(file) if not frame.is_gap)
        start = list(islice(decoded, FIRST_FRAMES))
        first = [pixels for _, pixels in start]
        for frame, pixels in chain(start, decoded):
            yield _InputFrame(name, frame.index, (files_done + frame.done) / files, frame.time, pixels, first)


def _propose(
    model: Proposer, archive: Archive, files: RecentFiles, rigs: InputRigs, frames: Sequence[_InputFrame]
) -> list[tuple[Regions, Proposal]]:
    regions = []

    def read(frame: _InputFrame) -> tuple[Array, Rig]:
        with at(archive.place(frame.image)):
            pixels = read_grey(files(frame.image), frame.index) if frame.pixels is None else frame.pixels
            rig = rigs.of(frame.image, pixels, frame.pages, frame.first_of_video)
        regions.append(rig.regions)
        return pixels, rig

    proposals = propose(model, map(read, frames))
    return list(zip(regions, proposals, strict=True))


def _row(frame: _InputFrame, prefix: str, eye: Eye, prediction: Prediction | None) -> Row:
    image = posixpath.join(prefix, frame.image)
    attributes = {} if frame.time is None else {TIME: str(frame.time)}
    return Row(image, frame.index, None, eye, *predicted(prediction), attributes, has_index=frame.time is not None)
