"""Opens the model that is to be scored, along with what it has learned from."""

from dataclasses import dataclass
from pathlib import Path

from annotator.db.tables import Dataset, Model, ModelStatus
from annotator.errors import NotFoundError, UserError
from annotator.models.architectures import load_exported, load_starter, names_a_folder
from annotator.models.history import load_model, named_model
from annotator.models.learned import learned_by_folder, learned_by_model
from annotator.workspace import Workspace
from ml.inference.prediction import Proposer
from ml.models.registry import ARCHITECTURES, DEFAULT_MODEL

STARTER = "starter"
_MOST_DIGITS = 9  # of a number that any database can look for


@dataclass(frozen=True)
class OpenModel:
    title: str
    proposer: Proposer
    learned: set[str] | None  # the marks of the frames that it has learned from; None if nobody knows


def open_named(workspace: Workspace, dataset: Dataset, name: str | None) -> OpenModel:
    """Open what --model means: the starter, a number, an architecture or a folder; by default the model in use."""
    if name == STARTER:
        return OpenModel(STARTER, load_starter(DEFAULT_MODEL, dataset.kind), set())
    if name is None or name in ARCHITECTURES:
        return _open_stored(workspace, dataset, named_model(workspace, dataset, name))
    if name.isdecimal() and len(name) <= _MOST_DIGITS:
        return open_numbered(workspace, dataset, int(name))
    if names_a_folder(name):
        return OpenModel(name, load_exported(Path(name), dataset.kind), learned_by_folder(workspace, Path(name)))
    choices = ", ".join((STARTER, *ARCHITECTURES))
    raise UserError(f"There is no model or folder named {name!r}. Give a model's number, or one of: {choices}.")


def open_numbered(workspace: Workspace, dataset: Dataset, model_id: int) -> OpenModel:
    """Open a model of this dataset, or of another of its kind."""
    with workspace.database.reading() as session:
        model = session.get(Model, model_id)
        if not model or model.status == ModelStatus.DELETED:
            raise NotFoundError(f"There is no model {model_id}. The page Models and jobs lists them.")
        owner = session.get_one(Dataset, model.dataset_id)
    if owner.kind != dataset.kind:
        raise UserError(f"Model {model_id} is of kind {owner.kind}, and {dataset.name} of kind {dataset.kind}.")
    return _open_stored(workspace, dataset, model)


def _open_stored(workspace: Workspace, dataset: Dataset, model: Model) -> OpenModel:
    title = f"model {model.id} ({model.title})" if model.folder else STARTER
    return OpenModel(title, load_model(workspace, model, dataset.kind, gpu=True), learned_by_model(workspace, model))
