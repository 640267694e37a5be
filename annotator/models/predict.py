"""Predicts from images and videos straight to a table, with no dataset in between."""

import posixpath
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field
from itertools import compress, groupby, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from annotator.durable import replacing
from annotator.errors import UserError, at
from annotator.formats import table
from annotator.formats.archives import Archive, is_derived, open_archive
from annotator.formats.pupil_core import scene_videos
from annotator.formats.rows import Row, predicted
from annotator.formats.timestamps import Clock, ClockOptions, clock_beside, find_clock
from annotator.formats.video_remarks import VideoRemarks
from annotator.label import Source
from annotator.media.images import read_grey
from annotator.media.paths import is_video
from annotator.media.recent import RecentFiles
from annotator.models.input_recordings import (
    InputRecording,
    group_images,
    open_recording,
    pages_of,
    refuse_missing_numbers,
)
from annotator.models.input_rigs import InputRigs, RigSources, Subjects
from annotator.models.predict_recording import RecordingJob, trace_lines
from annotator.models.trace import Scale, trace_columns
from annotator.progress import Progress
from ml.geometry.regions import Regions, label_kind
from ml.inference.prediction import BATCH_FRAMES, Proposal, Proposer
from ml.inference.rigs import FIRST_FRAMES, Rig, propose
from ml.inference.runners import has_gpu
from ml.parallel import chunks, in_order
from ml.pupil import EYES, Array


@dataclass(frozen=True)
class PredictOptions:
    threads: int
    mm_per_pixel: float | None = None
    clock: ClockOptions = field(default_factory=ClockOptions)
    sources: RigSources = field(default_factory=RigSources)


@dataclass
class Predicted:
    frames: Counter[Regions] = field(default_factory=Counter)  # by the regions in which the model has looked
    videos: list[VideoRemarks] = field(default_factory=list)


class _Still(NamedTuple):
    name: str
    page: int
    pages: int


def predict_path(model: Proposer, path: Path, output: Path, options: PredictOptions, progress: Progress) -> Predicted:
    if output.is_file() and output.stat().st_size and not _holds_only_predictions(output):
        raise UserError(
            f"{output} exists, and predictions never replace anything but predictions. Choose another name."
        )
    with open_archive(path) as archive, replacing(output) as draft, draft.open("wb") as file:
        run = _Run(model, archive, options, progress, output.parent)
        try:
            file.writelines(run.lines())
        except BrokenProcessPool as error:
            raise UserError("A process died while predicting, perhaps short of memory. Try --threads 1.") from error
    return run.result


class _Run:
    def __init__(
        self, model: Proposer, archive: Archive, options: PredictOptions, progress: Progress, scratch: Path
    ) -> None:
        self._model, self._archive, self._options = model, archive, options
        self._progress, self._scratch = progress, scratch
        self._subjects, prefix = _list_media(archive)
        self._prefix, self._files = posixpath.join(prefix, ""), RecentFiles(archive.read)
        self._rigs = InputRigs(model, archive, self._files, self._subjects, options.sources)
        self._after_fork = None if has_gpu() else archive.reopen
        self._files_done = 0.0
        self.result = Predicted()

    def lines(self) -> Iterator[bytes]:
        names, clock, scale = list(self._subjects), self._options.clock, self._options.mm_per_pixel
        recordings = group_images(self._files, names) if any(clock) else [[name] for name in names if is_video(name)]
        if scale and not recordings:
            raise UserError("A scale is for the trace of a video, and none is given. Images are one with --fps.")
        if clock.timestamps and len(recordings) > 1:
            raise UserError(f"--timestamps is for one recording, and there are {len(recordings)}. Give one at a time.")
        for files in recordings if clock.fps else ():
            refuse_missing_numbers(self._archive, files)
        has_stamps = clock.timestamps or any(clock_beside(self._archive, first) for first, *_ in recordings)
        columns = trace_columns(bool(scale), bool(has_stamps)) if recordings else []
        yield "".join(table.write([], columns)).encode()
        by_first = {files[0]: files for files in recordings}
        for is_recorded, group in groupby(names, lambda name: any(clock) or is_video(name)):
            if not is_recorded:
                yield from map(str.encode, table.lines(self._still_rows(list(group)), columns))
                continue
            for files in filter(None, map(by_first.get, group)):
                with open_recording(self._archive, self._files, files) as recording:
                    yield from self._trace(recording, columns, len(files))

    def _trace(self, recording: InputRecording, columns: Sequence[str], file_count: int) -> Iterator[bytes]:
        facts, options = recording.facts, self._options
        clock = find_clock(self._archive, recording.name, recording.times, options.clock, bool(facts and facts.is_cut))
        job = self._job(recording)
        with tempfile.TemporaryFile(dir=self._scratch) as spool:
            track, is_read = job.run(
                spool, options.threads, self._after_fork, lambda share: self._report(share * file_count)
            )
            scale = Scale(options.mm_per_pixel, facts.pixel_aspect if facts else 1)
            lines = trace_lines(spool, track, clock or Clock(recording.times), scale, columns)
            has_gaps = facts and facts.has_gaps  # What an export has left out of a video gets no row.
            yield from compress(lines, is_read.repeat(track.shape[1])) if has_gaps else lines
        self._files_done += file_count
        self.result.frames[job.rig.regions] += int(is_read.sum())
        if facts:
            damaged = [] if has_gaps else np.flatnonzero(~is_read).tolist()
            self.result.videos.append(VideoRemarks.of(recording.name, facts, recording.times, clock, damaged))

    def _job(self, recording: InputRecording) -> RecordingJob:
        with at(self._archive.place(recording.name)), recording.opened() as read:
            every = (grey for frame in range(len(recording.times)) for grey in read(range(frame, frame + 1)))
            if not (first := list(islice((grey for grey in every if grey is not None), FIRST_FRAMES))):
                raise UserError("none of its frames can be read")
            rig = self._rigs.of(recording.name, first[0], len(recording.times), first)
        return RecordingJob(self._model, recording, rig, first[0].shape, self._prefix)

    def _still_rows(self, names: list[str]) -> Iterator[Row]:
        batches = chunks(self._stills(names), BATCH_FRAMES)
        for stills, results in in_order(self._propose, batches, self._options.threads, self._after_fork):
            for still, (regions, proposal) in zip(stills, results, strict=True):
                self._files_done += 1 / still.pages
                self._report(0)
                self.result.frames[regions] += 1
                for eye in EYES[label_kind(self._model.kind, regions)]:
                    yield Row(self._prefix + still.name, still.page, None, eye, *predicted(proposal.get(eye)))

    def _stills(self, names: list[str]) -> Iterator[_Still]:
        for name in names:
            with at(self._archive.place(name)):
                pages = pages_of(self._files, name)
            yield from (_Still(name, page, len(pages)) for page in pages)

    def _propose(self, stills: Sequence[_Still]) -> list[tuple[Regions, Proposal]]:
        regions = []

        def read(still: _Still) -> tuple[Array, Rig]:
            with at(self._archive.place(still.name)):
                pixels = read_grey(self._files(still.name), still.page)
                rig = self._rigs.of(still.name, pixels, still.pages)
            regions.append(rig.regions)
            return pixels, rig

        proposals = propose(self._model, map(read, stills))
        return list(zip(regions, proposals, strict=True))

    def _report(self, more_files: float) -> None:
        self._progress("Predicting", min((self._files_done + more_files) / len(self._subjects), 1))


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
    no_frames = {*masks, *scene_videos(archive)}
    for name in archive.media:
        if not (name in no_frames or posixpath.dirname(name) in mask_folders or is_derived(name)):
            listed.setdefault(name)
    if not listed:
        raise UserError(f"{archive.path}: it holds no images")
    return listed, archive.folder_name if archive.is_zip and not tables else ""
