"""The workspace, the user and the datasets of the request in hand. A dataset is given only to one who has the role."""

from typing import Any

from flask import abort, current_app, g
from sqlalchemy import bindparam, select

from annotator.accounts.scopes import covers
from annotator.accounts.users import IS_MEMBERSHIP, allows, role_held, roles_of
from annotator.db.datasets import all_datasets, is_name
from annotator.db.tables import Dataset, Frame, Member, Role, Scope, User
from annotator.errors import NotFoundError
from annotator.workspace import Workspace, report_file

FRAME = "/frames/<int(max=2147483647):frame_id>"
_WITH_ROLE = select(Dataset, Member.role).outerjoin(Member, IS_MEMBERSHIP)
_BY_NAME = _WITH_ROLE.where(Dataset.name == bindparam("name"))
_BY_FRAME = (
    _WITH_ROLE.add_columns(Frame).join(Frame, Frame.dataset_id == Dataset.id).where(Frame.id == bindparam("frame"))
)


def workspace() -> Workspace:
    found: Workspace = current_app.extensions["workspace"]
    return found


def user() -> User:
    found: User = g.user
    return found


def dataset(name: str | None = None) -> Dataset:
    """Return a dataset, by default the request's. One that is not the user's is not there, for all they can tell."""
    if name is not None and ("dataset" not in g or g.dataset.name != name):
        with workspace().database.reading() as session:
            row = session.execute(_BY_NAME, {"name": name, "user": user().id}).first() if is_name(name) else None
        _admit(row, f"There is no dataset named {name!r} among yours.")
    found: Dataset = g.dataset
    return found


def frame(frame_id: int, within: Dataset | None = None) -> Frame:
    with workspace().database.reading() as session:
        row = session.execute(_BY_FRAME, {"frame": frame_id, "user": user().id}).first()
    _admit(None if within and row and row.Dataset.id != within.id else row, f"There is no frame {frame_id}.")
    assert row
    found: Frame = row.Frame
    return found


def datasets(needed: Role = Role.LABELLER) -> dict[Dataset, Role]:
    with workspace().database.reading() as session:
        roles = roles_of(session, user())
        return {each: roles[each.id] for each in all_datasets(session) if allows(roles.get(each.id), needed)}


def owns_any() -> bool:
    if "owns_any" not in g:
        g.owns_any = user().is_admin or bool(datasets(Role.OWNER))
    return bool(g.owns_any)


def owned_datasets(purpose: str) -> dict[Dataset, Role]:
    if not owns_any():
        abort(403, f"Only a dataset's owner can {purpose}.")
    return datasets(Role.OWNER)


def opens(scope: Scope | None) -> bool:
    """Tell whether the request's credential opens all that one with this scope does."""
    with workspace().database.reading() as session:
        return covers(session, user(), scope)


def opens_all_roles() -> bool:
    return opens(None)


def password_opens_less() -> bool:
    """Tell whether the user's password opens less than the request's credential does."""
    with workspace().database.reading() as session:
        return not covers(session, User(id=user().id, scope=user().password_scope), user().scope)


def has_report() -> bool:
    return report_file(workspace().root, dataset().name, "html").exists()


def may(needed: str) -> bool:
    """Tell whether the user has that role in the dataset that the request is about."""
    return allows(g.get("role"), Role(needed))


def require(needed: Role) -> None:
    if not may(needed):
        abort(403, f"That takes the role {needed} in {g.dataset.name}, and yours is {g.role}.")


def _admit(row: Any, missing: str) -> None:
    if not row or not (role := role_held(user(), row.role, row.Dataset.id)):
        raise NotFoundError(missing)
    g.dataset, g.role = row.Dataset, role
    require(g.need if isinstance(g.need, Role) else Role.OWNER)
