"""The files of an export of traces, one after another."""

from collections.abc import Generator, Sequence
from functools import partial
from importlib import import_module

from sqlalchemy import select

from annotator.db.erasures import last_erasure_id
from annotator.db.tables import Dataset, Frame, Recording
from annotator.db.teachers import Teachers
from annotator.errors import UserError, at
from annotator.exporting.files import ExportCounts
from annotator.exporting.selection import Selection
from annotator.exporting.spelling import as_stored
from annotator.exporting.traces.readme import about_video, readme
from annotator.exporting.traces.videos import ExportedVideo, chosen_paths
from annotator.formats import TRACE_FORMATS
from annotator.formats.writing import File
from annotator.labelling.spot_checks.bounds import standing_bounds
from annotator.models.history import current_model
from annotator.models.proposals import is_due, propose_now
from annotator.models.track_job import track_all
from annotator.progress import Progress, throttled
from annotator.runtime import core_count
from annotator.versioning.contents import LiveContents, open_contents
from annotator.workspace import Workspace
from ml.parallel import chunks

_PROPOSED_AT_ONCE = 200  # frames
_CHECK_SECONDS = 1


def trace_files(
    workspace: Workspace, selection: Selection, progress: Progress, counts: ExportCounts
) -> Generator[File]:
    writer = import_module(f"{__package__}.{TRACE_FORMATS[selection.format]}")
    with open_contents(workspace, selection.dataset) as before:
        assert isinstance(before, LiveContents)
        attributes = before.attribute_names()
        filters = [as_stored(chosen, before, attributes) for chosen in selection.filters()]
        if not chosen_paths(before, []):
            raise UserError(
                f"{selection.dataset} has no videos, and the format {selection.format} holds nothing else. "
                "Import a video, or export the labels of its images with --format table."
            )
        paths = chosen_paths(before, filters)
    _propose(workspace, before.dataset, paths, progress)
    with open_contents(workspace, selection.dataset) as contents:
        assert isinstance(contents, LiveContents)
        if not (paths := sorted({*paths} & {*chosen_paths(contents, filters)})):
            raise UserError(f"No video of {selection.dataset} passes the filters ({selection.describe_filters()}).")
        about_videos, progress = [], _until_erasure(contents, progress)
        bounds = standing_bounds(workspace, contents.dataset, paths)
        for number, path in enumerate(paths):
            with at(path):
                video = ExportedVideo.read(contents, path, filters, selection.mm_per_pixel, bounds)
                yield from writer.files(video, partial(_report, progress, number, len(paths)))
            about_videos += about_video(video)
            counts.frames += int((~video.timeline.left_out).sum())
            counts.labels += video.labels
            counts.predictions += video.proposals
        yield "README.txt", [readme(selection, contents.label_kind, writer.ABOUT, about_videos).encode()]


def _until_erasure(contents: LiveContents, progress: Progress) -> Progress:
    """Stop as soon as something is erased. An overlay may take many minutes, and the erasure waits for its readers."""
    name = contents.dataset.name
    last = last_erasure_id(contents.session, name)

    def check(task: str, done: float) -> None:
        with contents.workspace.database.reading() as session:
            if last_erasure_id(session, name) != last:
                raise UserError(f"Frames were erased from {name} meanwhile, so nothing is written. Try again.")

    check_if_due = throttled(check, _CHECK_SECONDS)

    def report(task: str, done: float) -> None:
        progress(task, done)
        check_if_due(task, done)

    return report


def _report(progress: Progress, done: int, total: int, share: float) -> None:
    progress("Exporting", (done + share) / total)


def _propose(workspace: Workspace, dataset: Dataset, paths: Sequence[str], progress: Progress) -> None:
    """Bring the videos' proposals up to date, which no worker may have done."""
    if faults := track_all(workspace, dataset, core_count(), progress, paths=paths)[1]:
        raise UserError(faults[0])
    with workspace.database.reading() as session:
        whole = select(Recording.path).where(Recording.dataset_id == dataset.id)
        query = select(Frame.id, Frame.path).where(Frame.dataset_id == dataset.id, Frame.time.is_not(None))
        waiting = session.execute(query.where(~Frame.labelled, ~Frame.left_out, Frame.path.not_in(whole)))
        chosen = set(paths)
        batches = list(chunks((frame_id for frame_id, path in waiting if path in chosen), _PROPOSED_AT_ONCE))
    for done, frame_ids in enumerate(batches):
        progress("Proposing", done / len(batches))
        with workspace.database.reading() as session:
            model, teachers = current_model(session, dataset), Teachers(session, dataset)
            frames = session.scalars(select(Frame).where(Frame.id.in_(frame_ids))).all()
            due = [frame for frame in frames if is_due(frame, model, teachers)]
        if due:
            propose_now(workspace, dataset, model, due)
