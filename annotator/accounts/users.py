"""Users and their roles. An administrator owns every dataset, and alone makes datasets and versions."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import bindparam, delete, select, update
from sqlalchemy.orm import Session

from annotator.db.datasets import all_datasets, get_dataset
from annotator.db.tables import Dataset, Frame, Lease, Member, Role, SignInLink, Token, User, now
from annotator.db.users import find_user as find_user
from annotator.db.users import user_named
from annotator.errors import NotFoundError, UserError

FIRST_USER = "owner"
MAX_NAME_LENGTH = 64
IS_MEMBERSHIP = (Member.dataset_id == Dataset.id) & (Member.user_id == bindparam("user"))
_RANKS = list(Role)


@dataclass(frozen=True)
class Grant:
    user: User
    role: Role | None
    datasets: list[str]


@dataclass(frozen=True)
class Invitation:
    user: User
    grant: Grant | None  # None if no role changed
    other_datasets: list[str]  # in which the user already has a role


def get_user(session: Session, name: str) -> User:
    if not (user := find_user(session, name)) or user.removed_at:
        raise NotFoundError(f"There is no user named {name!r}. `annotator users` lists them.")
    return user


def add_user(session: Session, name: str) -> User:
    """Return the user of this name, creating one if needed. One who was removed comes back without their rights."""
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable() and name == name.strip()):
        raise UserError(f"{name!r} cannot name a user. Use 1 to {MAX_NAME_LENGTH} printable characters.")
    user = user_named(session, name)
    user.removed_at = None
    return user


def first_admin(session: Session) -> User:
    """Return the earliest administrator, creating one if needed."""
    if not (user := session.scalar(select(User).where(User.is_admin).order_by(User.id).limit(1))):
        user = add_user(session, FIRST_USER)
        user.is_admin = True
    return user


def is_unused(session: Session, user: User) -> bool:
    """Return whether the user is a name and no more, like one that came with a snapshot."""
    return not (user.is_admin or user.password_hash or user.removed_at or roles_of(session, user))


def roles_of(session: Session, user: User) -> dict[int, Role]:
    """Return the user's roles by dataset id."""
    rows = session.execute(select(Dataset.id, Member.role).outerjoin(Member, IS_MEMBERSHIP), {"user": user.id})
    return {dataset_id: role for dataset_id, as_member in rows if (role := role_held(user, as_member))}


def role_held(user: User, as_member: Role | None) -> Role | None:
    return Role.OWNER if user.is_admin else as_member


def allows(role: Role | None, needed: Role) -> bool:
    return role is not None and _RANKS.index(role) >= _RANKS.index(needed)


def members_of(session: Session, dataset: Dataset) -> dict[User, Role]:
    roles = dict(session.execute(select(Member.user_id, Member.role).where(Member.dataset_id == dataset.id)).all())
    users = session.scalars(select(User).where(User.is_admin | User.id.in_(roles)).order_by(User.name))
    return {user: role for user in users if (role := role_held(user, roles.get(user.id)))}


def set_role(session: Session, user: User, dataset: Dataset, role: Role | None) -> None:
    """Set or take away a role. Without one, the frames assigned to the user go back to everybody."""
    session.execute(delete(Member).where(Member.user_id == user.id, Member.dataset_id == dataset.id))
    if role:
        session.add(Member(user_id=user.id, dataset_id=dataset.id, role=role))
    else:
        session.execute(update(Frame).filter_by(dataset_id=dataset.id, assignee_id=user.id).values(assignee_id=None))


def grant(session: Session, user: User, names: Sequence[str], role: str) -> Grant:
    """Give a role in the named datasets, or without names in all. `role` may also be "admin" or "none"."""
    if names and (role == "admin" or user.is_admin):
        raise UserError("An administrator owns every dataset. Leave out --dataset.")
    datasets = _named_or_all(session, names)
    if role == "admin":
        user.is_admin = True
        return Grant(user, Role.OWNER, [dataset.name for dataset in datasets])
    _keep_an_admin(session, user)
    user.is_admin = False
    new_role = None if role == "none" else Role(role)
    for dataset in datasets:
        set_role(session, user, dataset, new_role)
    return Grant(user, new_role, [dataset.name for dataset in datasets])


def invite(session: Session, user: User, names: Sequence[str], role: str | None) -> Invitation:
    """Open the named datasets, or the only one, to a user. Without a `role` they keep theirs, or become a labeller."""
    invited_to = [dataset.name for dataset in _named_or_all(session, names)]
    if not names and len(invited_to) > 1:
        raise UserError(f"Say with --dataset which to open to {user.name}: {', '.join(invited_to)}.")
    roles = roles_of(session, user)
    member_of = [dataset.name for dataset in all_datasets(session) if dataset.id in roles]
    to_change = [name for name in invited_to if role or name not in member_of]
    granted = grant(session, user, to_change, role or Role.LABELLER) if to_change or not invited_to else None
    return Invitation(user, granted, [name for name in member_of if name not in invited_to])


def _named_or_all(session: Session, names: Sequence[str]) -> Sequence[Dataset]:
    return [get_dataset(session, name) for name in names] or all_datasets(session)


def _keep_an_admin(session: Session, user: User) -> None:
    if user.is_admin and not session.scalar(select(User.id).where(User.is_admin, User.id != user.id).limit(1)):
        raise UserError(f"{user.name} is the only administrator. Make another first, with `annotator role NAME admin`.")


def remove_user(session: Session, user: User) -> None:
    """End a user's roles, sessions, tokens and links at once. Their labels stay, under their name."""
    _keep_an_admin(session, user)
    for table in (Member, Token, SignInLink):
        session.execute(delete(table).where(table.user_id == user.id))
    session.execute(delete(Lease).where(Lease.holder.startswith(f"{user.id}/")))
    session.execute(update(Frame).where(Frame.assignee_id == user.id).values(assignee_id=None))
    user.removed_at = now()
    user.password_hash = None
    user.is_admin = False
