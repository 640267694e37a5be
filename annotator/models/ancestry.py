"""Which models a model began from, so that an erasure reaches all that have inherited what was erased.

The record is a file in the model's folder, which goes along when the model is exported. It holds only hashes.
"""

from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.datasets import GONE
from annotator.db.erasures import erasures_of
from annotator.db.tables import Dataset, Erasure, Model
from annotator.errors import UserError
from annotator.media.store import digest_of
from annotator.models.history import original_models
from annotator.workspace import Workspace
from ml.inference.model_folder import ModelFolder

_RECORD = TypeAdapter(list[str])
_MARK_LENGTH = 16  # hex digits


def model_mark(model: Model) -> str:
    """Return the hash by which a model is known in its heirs. Its folder's name has a random part."""
    return digest_of(f"model {model.folder}".encode())[:_MARK_LENGTH]


def read_ancestors(folder: Path) -> set[str]:
    try:
        return set(_RECORD.validate_json(ModelFolder(folder).ancestors.read_bytes()))
    except FileNotFoundError:
        return set()
    except ValidationError as error:
        raise UserError(
            f"{ModelFolder(folder).ancestors} is damaged. Export the model again, or delete the model."
        ) from error


def record_ancestors(folder: Path, marks: Iterable[str]) -> None:
    ModelFolder(folder).ancestors.write_bytes(_RECORD.dump_json(sorted(marks)))


def lineage_of(workspace: Workspace, model: Model) -> set[str]:
    """Return the marks of a model and its ancestors, which are the ancestors of whatever begins from it."""
    return read_ancestors(workspace.models / model.folder) | {model_mark(model)} if model.folder else set()


def heirs_of(workspace: Workspace, session: Session, ancestors: Iterable[Model]) -> list[Model]:
    """Return the models of any dataset that began from one of these, however indirectly, and still have files."""
    marks = set(map(model_mark, ancestors))
    has_base = Model.source.is_not(None) | Model.base_id.is_not(None)
    models = session.scalars(select(Model).where(has_base, Model.copy_of.is_(None)).order_by(Model.id))
    return [model for model in models if marks and marks & read_ancestors(workspace.models / str(model.folder))]


def models_of_erased(session: Session, dataset: Dataset) -> list[Model]:
    """Return the dataset's models that learned from a subject who was erased, even if their files are gone."""
    erasures = erasures_of(session, dataset)
    if GONE in dataset.name:
        erasures.pop()  # The last is its deletion.
    return [model for model in original_models(session, dataset) if any(_learned(model, each) for each in erasures)]


def refuse_erased(session: Session, lineage: set[str]) -> None:
    """Refuse to hand on a model, if it or one that it began from has learned from a subject who was erased."""
    for dataset in session.scalars(select(Dataset)).all():
        if any(model_mark(model) in lineage for model in models_of_erased(session, dataset)):
            raise UserError(
                "That model learned from a subject who has been erased since, so it can be neither exported nor "
                "started from. Purge its dataset, train again, and take the new model."
            )


def _learned(model: Model, erasure: Erasure) -> bool:
    began = model.created_at - timedelta(seconds=model.seconds)
    if "models" not in erasure.frames:  # as in 0.3.0
        return began < erasure.created_at
    was_training = began < erasure.created_at < model.created_at and bool(erasure.frames["entries"])
    return was_training or model.id in erasure.frames["models"]
