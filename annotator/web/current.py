"""The workspace and the user of the request in hand."""

from flask import current_app
from flask_login import current_user

from annotator.datasets import get_dataset
from annotator.errors import NotFoundError
from annotator.records.tables import Dataset, Frame, User
from annotator.workspace import Workspace

FRAME = "/frames/<int(max=2147483647):frame_id>"


def workspace() -> Workspace:
    found: Workspace = current_app.extensions["workspace"]
    return found


def user() -> User:
    found: User = current_user.record
    return found


def dataset(name: str) -> Dataset:
    with workspace().database.reading() as session:
        return get_dataset(session, name)


def frame(frame_id: int, within: Dataset | None = None) -> Frame:
    with workspace().database.reading() as session:
        found = session.get(Frame, frame_id)
    if not found or (within and found.dataset_id != within.id):
        raise NotFoundError(f"There is no frame {frame_id}{f' in {within.name}' if within else ''}.")
    return found
