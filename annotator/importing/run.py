"""An import from start to end."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from filelock import Timeout
from sqlalchemy import select

from annotator.db.datasets import add_dataset, all_datasets, check_name, find_dataset
from annotator.db.tables import Dataset, Frame
from annotator.errors import UserError
from annotator.formats.archives import Archive, open_archive
from annotator.formats.classes import choose
from annotator.importing.catalog import KNOWN, Catalog, Media, Picture, Pictures
from annotator.importing.commit import commit
from annotator.importing.kinds import guess_kind
from annotator.importing.loading import Loader, PathInput
from annotator.importing.options import Options
from annotator.importing.scan import Scan
from annotator.importing.summary import ImportResult
from annotator.progress import Progress, silent
from annotator.runtime import core_count
from annotator.versioning.dataset_list import list_datasets, read_dataset_list
from annotator.workspace import Workspace
from ml.parallel import chunks, in_order
from ml.pupil import Kind

_BATCH = 250  # files
_WORTH_PROCESSES = 1000  # files


def import_paths(
    workspace: Workspace, paths: Sequence[Path], name: str, options: Options, progress: Progress = silent
) -> ImportResult:
    """Files are checked and stored first, and the rows written in one transaction, so a failure changes nothing."""
    check_name(name)
    with ExitStack() as stack:
        archives = [stack.enter_context(open_archive(path)) for path in paths]
        _wait_for_turn(workspace, stack, progress)
        catalog = stack.enter_context(closing(Catalog()))
        dataset = _find_dataset(workspace, name, options, catalog)
        known = partial(_known_pictures, workspace, dataset)
        scan = Scan(catalog, options, lambda path: next(iter(known([path])[path].values())).digest, progress)
        scan.take(archives)
        is_for_pages = not (options.regions or options.most_different)
        if options.is_for_video and not (catalog.offers_video() or (is_for_pages and catalog.offers_tiff())):
            raise UserError(
                "A range, a region, every Nth and the most different frames are for videos, and none is given. "
                "Of a TIFF's pages, a range or every Nth can be taken."
            )
        meanings, chosen_class = choose(scan.classes, options.class_name if scan.classes else None)

        staging = stack.enter_context(workspace.frames.staging())
        total = catalog.line_up()
        # A video is one long piece of work, with threads and a progress of its own.
        cores = core_count() if total >= _WORTH_PROCESSES and not catalog.offers_video() else 1
        loader, done = Loader(archives, options, meanings, staging, progress), 0
        misfits: dict[Kind, list[str]] = {kind: [] for kind in Kind}
        for parcels, loaded in in_order(loader, _parcels(catalog, known), cores, partial(_reopen, archives)):
            progress("Reading images", (done := done + len(parcels)) / total)
            catalog.stage(loaded.frames)
            scan.skipped += loaded.skipped
            scan.without_image += loaded.without_frame
            for kind, faults in loaded.misfits.items():
                # Most never matter, and are only counted.
                misfits[kind] += faults if options.skip_bad or not misfits[kind] else misfits[kind][:1] * len(faults)
        kind = dataset.kind if dataset else options.kind or guess_kind(scan.formats, misfits, catalog, staging)
        if misfits[kind] and not options.skip_bad:
            raise UserError(misfits[kind][0])
        if not any(True for _ in catalog.staged()):
            raise UserError(
                f"Nothing could be imported. {' '.join(scan.skipped[:1]) or 'No label names an image that is here.'}"
            )

        progress("Saving", 0)
        staging.keep()
        progress("Saving", 0.5)
        with workspace.database.writing() as session:
            added = commit(session, dataset or add_dataset(session, name, kind), catalog.staged())
            names = [dataset.name for dataset in all_datasets(session)]
        list_datasets(workspace.root, names)
    added.skipped_files, added.faults = scan.unused_files, scan.skipped + misfits[kind]
    added.formats, added.chosen_class, added.without_image = scan.formats, chosen_class, scan.without_image
    added.new_kind = None if dataset else kind
    return added


def _find_dataset(workspace: Workspace, name: str, options: Options, catalog: Catalog) -> Dataset | None:
    read_dataset_list(workspace.root)  # If it is damaged, say so before anything has changed.
    with workspace.database.reading() as session:
        if name.lower() in (each.name.lower() for each in all_datasets(session) if each.name != name):
            raise UserError(
                f"A dataset's name differs from {name!r} only in case, and on some disks that is no difference."
            )
        if dataset := find_dataset(session, name):
            if options.kind not in (None, dataset.kind):
                raise UserError(
                    f"The dataset {name!r} is of kind {dataset.kind}. "
                    f"Import {options.kind}s under a new name, or first run `annotator delete-dataset {name}`."
                )
            query = select(Frame.path).where(Frame.dataset_id == dataset.id).execution_options(yield_per=5000)
            catalog.offer(Media(KNOWN, path, path) for path in session.scalars(query))
    return dataset


def _known_pictures(workspace: Workspace, dataset: Dataset | None, paths: list[str]) -> dict[str, Pictures]:
    found: dict[str, Pictures] = {path: {} for path in paths}
    if dataset:
        query = select(Frame.path, Frame.index, Frame.digest, Frame.width, Frame.height, Frame.time)
        with workspace.database.reading() as session:
            for path, index, *picture in (
                session.connection().execute(query.where(Frame.dataset_id == dataset.id, Frame.path.in_(paths))).all()
            ):
                found[path][index] = Picture._make(picture)
    return found


def _parcels(catalog: Catalog, known: Callable[[list[str]], dict[str, Pictures]]) -> Iterator[list[PathInput]]:
    for some in chunks(catalog.in_turn(), _BATCH):
        pictures = known([path for path, _, _ in some])
        yield [PathInput(path, offered, notes, pictures[path]) for path, offered, notes in some]


def _reopen(archives: Sequence[Archive]) -> None:
    for archive in archives:
        archive.reopen()


def _wait_for_turn(workspace: Workspace, stack: ExitStack, progress: Progress) -> None:
    lock = workspace.lock("import")
    while True:
        try:
            stack.enter_context(lock.acquire(timeout=0.5))
            return
        except Timeout:
            progress("Waiting for another import", 0)
