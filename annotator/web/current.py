"""The workspace and the user of the request in hand."""

from flask import current_app
from flask_login import current_user

from annotator.datasets import get_dataset
from annotator.records.tables import Dataset, User
from annotator.workspace import Workspace


def workspace() -> Workspace:
    found: Workspace = current_app.extensions["workspace"]
    return found


def user() -> User:
    found: User = current_user.record
    return found


def dataset(name: str) -> Dataset:
    with workspace().database.reading() as session:
        return get_dataset(session, name)
