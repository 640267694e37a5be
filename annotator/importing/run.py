"""An import from start to end."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from filelock import Timeout
from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.datasets import add_dataset, all_datasets, check_name, find_dataset
from annotator.db.frames import unused_digests
from annotator.db.imported_fields import ImportedFields
from annotator.db.imports import imported_places, without_undone_values
from annotator.db.recordings import recordings_of
from annotator.db.tables import Dataset, Frame, Recording
from annotator.db.timelines import Timeline, read_timeline
from annotator.errors import UserError
from annotator.formats.archives import Archive, open_archive
from annotator.importing.catalog import KNOWN, Catalog, Media, Picture, Pictures
from annotator.importing.commit import ImportResult, commit
from annotator.importing.folders import FolderChooser, KnownPictures
from annotator.importing.frame_fields import FieldMerger
from annotator.importing.journal import Journal
from annotator.importing.kinds import infer_kind, misfit_message
from annotator.importing.loading import Loader, PathInput
from annotator.importing.options import Options
from annotator.importing.regions import exported_regions, give_frames_regions
from annotator.importing.scan import Scan
from annotator.importing.sequences import as_recordings
from annotator.media.store import StagingArea
from annotator.progress import Progress, silent
from annotator.runtime import core_count
from annotator.versioning.dataset_list import list_datasets, read_dataset_list
from annotator.versioning.snapshots.sync_state import SyncState
from annotator.wording import composed
from annotator.workspace import Workspace
from ml.geometry.regions import as_text, from_text, label_kind
from ml.parallel import chunks, in_order
from ml.pupil import Kind

_BATCH = 250  # files
_BATCHES_PER_CORE = 8  # at least, so that the cores finish together
_WORTH_PROCESSES = 1000  # files. Fewer go to threads, which start at once, and decode large images just as well.
_LARGE_FILE = 200_000_000  # bytes, of which only one is held in memory at a time

Look = Callable[[Catalog, StagingArea, Kind], None]  # at the staged frames, whose labels have the eyes of that kind


def import_paths(
    workspace: Workspace,
    paths: Sequence[Path],
    name: str,
    options: Options,
    progress: Progress = silent,
    user: str | None = None,
    only_look: Look | None = None,
    timestamps: Path | None = None,
) -> ImportResult:
    """Import all or nothing: the files are checked and stored first, and then the rows written in one transaction.

    With `only_look` it is a dry run: that is called, the files are not kept, and the transaction is rolled back.
    `timestamps` is no option, since options may come from a browser, which must name no file of the server's.
    """
    check_name(name)
    result = ImportResult()
    with ExitStack() as stack:
        archives = [stack.enter_context(open_archive(path)) for path in paths]
        stack.enter_context(_wait_for_lock(workspace, progress))
        staging = stack.enter_context(workspace.frames.staging())
        if options.fps or timestamps:
            joined = (as_recordings(each, staging.scratch(), progress, bool(options.fps)) for each in archives)
            archives = list(map(stack.enter_context, joined))
        catalog = stack.enter_context(closing(Catalog()))
        dataset = _find_dataset(workspace, name, options, catalog)
        exported = None if dataset else exported_regions(archives, options.kind)
        known = partial(_known_pictures, workspace, dataset)
        scan = Scan(catalog, options, result, progress)
        folders = FolderChooser(catalog, options, known, workspace.frames, partial(_places, workspace, dataset))
        scan.run(archives, known, workspace.frames, folders)
        result.kept_folders = folders.kept
        is_for_pages = not (options.regions or options.most_different)
        if options.is_for_video and not (catalog.offers_video() or (is_for_pages and catalog.offers_tiff())):
            raise UserError(
                "A range, a region, every Nth and the most different frames are for videos, and none is given. "
                "Of a TIFF's pages, a range or every Nth can be taken."
            )
        if (options.fps or timestamps) and not catalog.offers_video():
            raise UserError("Timestamps and frames a second are for a recording, and none is given.")
        if timestamps and catalog.count_videos() > 1:
            raise UserError("--timestamps is for one video. Name each one's file like it, as in eye0_timestamps.csv.")
        meanings = scan.meanings()

        recordings, timeline_of = _recordings(workspace, dataset), partial(_timeline, workspace, dataset)
        loader = Loader(archives, options, meanings, staging, progress, recordings, timeline_of, timestamps)
        misfits = _load(loader, catalog, known, result)
        if dataset:
            kind, regions = dataset.kind, from_text(dataset.regions)
        elif exported:
            kind, regions = exported.kind, exported.of_dataset
        else:
            kind, regions = options.kind or infer_kind(result.formats, misfits, catalog, staging), ()
        unfit = misfits[label_kind(kind, regions)]
        if unfit and not options.skip_bad:
            raise UserError(misfit_message(label_kind(kind, regions), misfits, is_new=not dataset))
        if not any(catalog.staged()):
            cause = result.faults[0] if result.faults else "No label names an image that is here."
            raise UserError(f"Nothing could be imported. {cause}")
        result.faults += unfit
        result.new_kind, result.has_new_regions = None if dataset else kind, bool(exported)

        if only_look:
            only_look(catalog, staging, label_kind(kind, regions))
        else:
            progress("Saving", 0)
            staging.keep()
        progress("Comparing with the dataset" if only_look else "Saving", 0.5)
        with workspace.database.writing() as session:
            dataset = dataset or add_dataset(session, name, kind)
            if exported:
                dataset.regions = as_text(regions)
            merger = FieldMerger(
                options.subject and composed(options.subject), partial(_field_history, workspace, session, dataset)
            )
            journal = Journal(session, dataset, [_source_name(archive) for archive in archives], folders.places, user)
            commit(session, dataset, catalog.staged(), merger, journal, result, staging)
            if only_look:
                session.rollback()
                return replace(result, number=None)
            if exported:
                give_frames_regions(session, dataset, exported)
            names = [dataset.name for dataset in all_datasets(session)]
            unused = unused_digests(session, result.replaced_files)
        for digest in unused:
            workspace.frames.path(digest).unlink(missing_ok=True)
        list_datasets(workspace.root, names)
    return result


def _load(loader: Loader, catalog: Catalog, known: KnownPictures, result: ImportResult) -> dict[Kind, list[str]]:
    """Stage the frames in the catalog. Return why frames do not fit each kind of dataset."""
    total, done = catalog.fill_queue(), 0
    # A video is one long piece of work, with threads and a progress of its own.
    cores = 1 if total == 1 or catalog.has_queued_video() or _has_large_stack(loader.archives) else core_count()
    batches = _batches(catalog, known, min(_BATCH, total // (_BATCHES_PER_CORE * cores) + 1))
    after_fork = partial(_reopen, loader.archives) if total >= _WORTH_PROCESSES else None
    misfits: dict[Kind, list[str]] = {kind: [] for kind in Kind}
    for batch, loaded in in_order(loader, batches, cores, after_fork):
        done += len(batch)
        loader.progress("Reading images", done / total)
        catalog.stage(loaded.frames)
        result.faults += loaded.faults
        result.videos += loaded.videos
        result.recordings += loaded.recordings
        result.not_imported.update(loaded.not_imported)
        for kind, faults in loaded.misfits.items():
            # Unless they are skipped, only the first is shown and the rest counted, so those need take no memory.
            misfits[kind] += faults if loader.options.skip_bad or not misfits[kind] else misfits[kind][:1] * len(faults)
    return misfits


def _find_dataset(workspace: Workspace, name: str, options: Options, catalog: Catalog) -> Dataset | None:
    read_dataset_list(workspace.root)  # If it is damaged, say so before anything has changed.
    with workspace.database.reading() as session:
        if any(other.name != name and other.name.lower() == name.lower() for other in all_datasets(session)):
            clash = f"A dataset's name differs from {name!r} only in case"
            raise UserError(f"{clash}, and on some disks that is no difference.")
        if dataset := find_dataset(session, name):
            if options.kind not in (None, dataset.kind):
                advice = f"Import {options.kind}s under a new name, or first run `annotator delete-dataset {name}`."
                raise UserError(f"The dataset {name!r} is of kind {dataset.kind}. {advice}")
            query = select(Frame.path).where(Frame.dataset_id == dataset.id).execution_options(yield_per=5000)
            catalog.offer(Media(KNOWN, path, path) for path in session.scalars(query))
    return dataset


def _known_pictures(workspace: Workspace, dataset: Dataset | None, paths: list[str]) -> dict[str, Pictures]:
    found: dict[str, Pictures] = {path: {} for path in paths}
    if dataset:
        query = select(Frame.path, Frame.index, Frame.digest, Frame.width, Frame.height, Frame.time)
        with workspace.database.reading() as session:
            rows = session.connection().execute(query.where(Frame.dataset_id == dataset.id, Frame.path.in_(paths)))
            for path, index, *picture in rows.all():
                found[path][index] = Picture._make(picture)
    return found


def _recordings(workspace: Workspace, dataset: Dataset | None) -> dict[str, Recording]:
    with workspace.database.reading() as session:
        return {each.path: each for each in recordings_of(session, dataset)} if dataset else {}


def _timeline(workspace: Workspace, dataset: Dataset | None, path: str) -> Timeline | None:
    # It may be left out, or have lost the index that this import brings back.
    with workspace.database.reading() as session, suppress(UserError):
        return read_timeline(session, workspace.frames, dataset, path) if dataset else None
    return None


def _batches(catalog: Catalog, known: KnownPictures, size: int) -> Iterator[list[PathInput]]:
    for batch in chunks(catalog.queue(), size):
        pictures = known([path for path, _, _ in batch])
        yield [PathInput(path, offered, annotations, pictures[path]) for path, offered, annotations in batch]


def _has_large_stack(archives: Sequence[Archive]) -> bool:
    sizes = (archive.size(name) or 0 for archive in archives for name in archive.ending((".tif", ".tiff")))
    return any(size > _LARGE_FILE for size in sizes)


def _field_history(workspace: Workspace, session: Session, dataset: Dataset) -> dict[str, ImportedFields]:
    return without_undone_values(session, dataset, SyncState(workspace, dataset).field_history())


def _places(workspace: Workspace, dataset: Dataset | None) -> dict[str, str]:
    with workspace.database.reading() as session:
        return imported_places(session, dataset) if dataset else {}


def _source_name(archive: Archive) -> str:
    return os.fsencode(archive.path.resolve().name).decode(errors="replace")


def _reopen(archives: Sequence[Archive]) -> None:
    for archive in archives:
        archive.reopen()


def _wait_for_lock(workspace: Workspace, progress: Progress) -> AbstractContextManager[object]:
    while True:
        with suppress(Timeout):
            return workspace.lock("import").acquire(timeout=0.5)
        progress("Waiting for another import", 0)
