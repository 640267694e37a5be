"""An import from start to end."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from filelock import Timeout
from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.datasets import add_dataset, all_datasets, check_name, find_dataset
from annotator.errors import UserError
from annotator.formats import get_format
from annotator.importing.bundles import open_bundle
from annotator.importing.commit import commit
from annotator.importing.gather import Gathering, ImageFile, Options
from annotator.importing.summary import Summary
from annotator.pipeline.dataset_list import list_datasets, read_dataset_list
from annotator.progress import Progress, silent
from annotator.records.tables import Dataset, Frame
from annotator.workspace import Workspace


def import_paths(
    workspace: Workspace, paths: Sequence[Path], name: str, options: Options, progress: Progress = silent
) -> Summary:
    """Files are checked and stored first, and the rows written in one transaction, so a failure changes nothing."""
    check_name(name)
    label_format = get_format(options.format_name)
    with ExitStack() as stack:
        bundles = [stack.enter_context(open_bundle(path, label_format.file_name)) for path in paths]
        _wait_for_turn(workspace, stack, progress)
        with workspace.database.reading() as session:
            dataset = find_dataset(session, name)
            others = {each.name for each in all_datasets(session)} - {name}
            known = _known_files(session, dataset) if dataset else {}
        read_dataset_list(workspace.root)  # If it is damaged, say so before anything has changed.
        if name.lower() in map(str.lower, others):
            raise UserError(
                f"A dataset's name differs from {name!r} only in case, and on some disks that is no difference."
            )
        if dataset and options.kind not in (None, dataset.kind):
            raise UserError(f"The dataset {name!r} is of kind {dataset.kind}. Import {options.kind}s under a new name.")

        intake = stack.enter_context(workspace.frames.intake())
        gathering = Gathering(known, intake, options, progress)
        kind = gathering.gather(bundles, label_format, dataset.kind if dataset else options.kind)
        progress("Saving", 0)
        intake.keep()
        progress("Saving", 0.5)
        with workspace.database.writing() as session:
            added = commit(session, dataset or add_dataset(session, name, kind), gathering.frames)
            names = [dataset.name for dataset in all_datasets(session)]
        list_datasets(workspace.root, names)
    digests = {file.digest for file in known.values()}
    added.twins = sum(
        path not in known and frame.file.digest in digests for (path, _), frame in gathering.frames.items()
    )
    added.skipped_files, added.new_kind = gathering.skipped_files, None if dataset else kind
    return added


def _wait_for_turn(workspace: Workspace, stack: ExitStack, progress: Progress) -> None:
    lock = workspace.lock("import")
    while True:
        try:
            stack.enter_context(lock.acquire(timeout=0.5))
            return
        except Timeout:
            progress("Waiting for another import", 0)


def _known_files(session: Session, dataset: Dataset) -> dict[str, ImageFile]:
    query = select(Frame.path, Frame.digest, Frame.width, Frame.height).where(Frame.dataset_id == dataset.id)
    files: dict[str, ImageFile] = {}
    for path, digest, width, height in session.execute(query.order_by(Frame.index)):
        files.setdefault(path, ImageFile(digest, [])).sizes.append((width, height))
    return files
