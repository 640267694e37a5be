"""Holds the database against the stored files, and against itself."""

from collections.abc import Iterator

from sqlalchemy import select, text
from sqlalchemy.orm import Session

from annotator.db.datasets import all_datasets
from annotator.db.labels import current_labels, latest_revisions
from annotator.db.tables import Dataset, Frame, ModelStatus
from annotator.models.history import load_model, model_history
from annotator.progress import Progress
from annotator.workspace import Workspace
from ml.parallel import chunks
from ml.pupil import EYES


def faults_in(workspace: Workspace, progress: Progress) -> Iterator[str]:
    # Listed first: a file that an import adds meanwhile would otherwise seem to be nobody's.
    with workspace.lock("import"):
        stored = {path.name for path in workspace.frames.root.glob("??/*")}
    with workspace.database.reading() as session:
        if workspace.database.is_sqlite:
            yield from (
                f"The database is damaged: {line}"
                for line in session.scalars(text("PRAGMA integrity_check"))
                if line != "ok"
            )
            yield from (
                f"A row of {row[0]} names a row of {row[2]} that is gone."
                for row in session.execute(text("PRAGMA foreign_key_check"))
            )
        for dataset in all_datasets(session):
            yield from _in_frames(workspace, session, dataset, progress)
            yield from _in_models(workspace, session, dataset)
        known = set(session.scalars(select(Frame.digest)))
    if stored and not known:
        yield "There are stored images, but the database has no frames. It is lost, or the wrong one: restore a backup."
        return
    for digest in sorted(stored - known):
        yield (
            f"{workspace.frames.path(digest)} belongs to no frame. An import that was killed may have left it, "
            f"and it can be deleted."
        )


def _in_frames(workspace: Workspace, session: Session, dataset: Dataset, progress: Progress) -> Iterator[str]:
    query = select(Frame.id, Frame.path, Frame.index.label("page"), Frame.digest, Frame.labelled).where(
        Frame.dataset_id == dataset.id
    )
    frames, digest, is_intact = session.execute(query.order_by(Frame.id)).all(), "", True
    for done, some in enumerate(chunks(frames, 500)):
        progress(f"Checking {dataset.name}", 500 * done / len(frames))
        workspace.frames.expect(frame.digest for frame in some)
        revisions = latest_revisions(session, [frame.id for frame in some])
        for frame in some:
            where = f"{dataset.name}: {frame.path}{f', frame {frame.page}' if frame.page else ''}"
            if frame.digest != digest:  # The pages of one file follow each other.
                digest, is_intact = frame.digest, workspace.frames.intact(frame.digest) is not None
            if not is_intact:
                how = "damaged" if (path := workspace.frames.path(digest)).exists() else "missing"
                yield f"{where}: its file {path} is {how}. Import it again, or run `annotator restore`."
            if frame.labelled != (len(current_labels(revisions[frame.id])) == len(EYES[dataset.kind])):
                yield (
                    f"{where}: it counts as {'' if frame.labelled else 'un'}labelled, "
                    f"but its revisions say otherwise. Save it again."
                )


def _in_models(workspace: Workspace, session: Session, dataset: Dataset) -> Iterator[str]:
    kept = [model for model in model_history(session, dataset) if model.status != ModelStatus.DELETED]
    by_folder = {model.folder: model for model in kept}
    for model in by_folder.values():
        try:
            load_model(workspace, model, dataset.kind)
        except Exception as error:  # ONNX Runtime's have no common type.
            yield (
                f"{dataset.name}: model {model.id} cannot be opened ({error}). Remove it with `annotator delete-model`."
            )
