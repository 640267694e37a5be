"""Which frames a model has learned from, so that it is never scored on them.

The record is a file in the model's folder, which goes along when the model is adopted or exported. It knows a frame
by a hash of its image, and so in any dataset and under any name.
"""

from collections.abc import Collection, Iterable
from pathlib import Path

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.erasures import erasures_of
from annotator.db.frames import STORED_PAGE, frame_mark
from annotator.db.tables import Dataset, Frame, Model, ModelOrigin, Revision
from annotator.errors import UserError
from annotator.label import LabelledFrame
from annotator.media.store import digest_of
from annotator.workspace import Workspace
from ml.config import STARTERS
from ml.inference.model_folder import ModelFolder
from ml.pupil import Kind

_RECORD = TypeAdapter[list[str] | None](list[str] | None)
_MARK_LENGTH = 16  # hex digits


def image_mark(digest: str, index: int) -> str:
    """Return the hash by which the record knows one page of a stored file."""
    return digest_of(f"learned {digest} {index}".encode())[:_MARK_LENGTH]


def marks_of(frames: Iterable[LabelledFrame]) -> set[str]:
    # A video's frame is stored by itself, and is the same picture as a still that was exported from it.
    return {image_mark(frame.digest, frame.index if frame.time is None else 0) for frame in frames}


def record_learned(folder: Path, frames: Iterable[LabelledFrame], inherited: Collection[str] | None = ()) -> None:
    """Write a model's record: every frame that its training was given, the validation frames included.

    `inherited` is what the model that it started from had learned, or None if nobody knows.
    """
    marks = None if inherited is None else sorted(marks_of(frames).union(inherited))
    ModelFolder(folder).learned_images.write_bytes(_RECORD.dump_json(marks))


def has_record(folder: Path) -> bool:
    return ModelFolder(folder).learned_images.exists()


def learned_by_model(workspace: Workspace, model: Model) -> set[str] | None:
    """Return the marks of the frames that one of the workspace's models has learned from, or None if nobody knows."""
    if not model.folder:
        return set()
    if has_record(folder := workspace.models / model.folder):
        return _read_record(folder)
    with workspace.database.reading() as session:
        return _labelled_before(session, model)


def learned_by_folder(workspace: Workspace, folder: Path) -> set[str] | None:
    """Return the same for an exported model. One without a record is looked for among the workspace's own."""
    if has_record(folder):
        return _read_record(folder)
    fingerprint = ModelFolder(folder).fingerprint()
    if any(ModelFolder(STARTERS / kind).fingerprint() == fingerprint for kind in Kind):
        return set()
    with workspace.database.reading() as session:
        models = session.scalars(select(Model).where(Model.folder.is_not(None), Model.copy_of.is_(None))).all()
    for model in models:
        if ModelFolder(workspace.models / str(model.folder)).fingerprint() == fingerprint:
            return learned_by_model(workspace, model)
    return None


def _read_record(folder: Path) -> set[str] | None:
    try:
        marks = _RECORD.validate_json(ModelFolder(folder).learned_images.read_bytes())
    except ValidationError as error:
        raise UserError(
            f"{ModelFolder(folder).learned_images} is damaged. Export the model again, or train a new one."
        ) from error
    return None if marks is None else set(marks)


def _labelled_before(session: Session, model: Model) -> set[str]:
    """Return the marks of all frames that a model of 0.3.0, which has no record, may have learned from."""
    original = session.scalars(select(Model).where(Model.folder == model.folder).order_by(Model.id)).first() or model
    is_older = Revision.id <= original.last_revision_id
    if original.origin != ModelOrigin.TRAINING:  # The pipeline's snapshot may have had labels that were restored later.
        is_older |= Revision.created_at <= original.created_at
    labelled = set(session.scalars(select(Revision.frame_id).where(Revision.dataset_id == model.dataset_id, is_older)))
    # A frame that was erased since, and imported again, has lost its old revisions.
    erasures = erasures_of(session, session.get_one(Dataset, model.dataset_id))
    erased = {mark for each in erasures if each.created_at > original.created_at for mark in each.frames["marks"]}
    frames = select(Frame.id, Frame.path, Frame.index, Frame.digest, STORED_PAGE)
    return {
        image_mark(digest, page)
        for frame_id, path, index, digest, page in session.execute(frames.where(Frame.dataset_id == model.dataset_id))
        if frame_id in labelled or (erased and frame_mark(path, index) in erased)
    }
