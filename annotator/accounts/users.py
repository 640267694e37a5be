"""Users and their roles. An administrator owns every dataset, and alone makes datasets and versions."""

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from annotator.db.datasets import all_datasets
from annotator.db.tables import Dataset, Member, Role, Scope, User
from annotator.db.users import find_user as find_user
from annotator.db.users import user_named
from annotator.errors import NotFoundError, UserError

FIRST_USER = "owner"
MAX_NAME_LENGTH = 64
IS_MEMBERSHIP = (Member.dataset_id == Dataset.id) & (Member.user_id == bindparam("user"))
_RANKS = list(Role)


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


def all_users(session: Session) -> dict[User, dict[str, Role]]:
    """Return the users who are not removed, with their roles by dataset name."""
    names = {dataset.id: dataset.name for dataset in all_datasets(session)}
    users = session.scalars(select(User).where(User.removed_at.is_(None)).order_by(User.name)).all()
    return {user: {names[key]: role for key, role in roles_of(session, user).items()} for user in users}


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
    return {dataset_id: role for dataset_id, as_member in rows if (role := role_held(user, as_member, dataset_id))}


def role_held(user: User, as_member: Role | None, dataset_id: int) -> Role | None:
    """Return the user's role in a dataset, as far as the credential by which they have come opens it."""
    return role_within(user.scope, dataset_id, Role.OWNER if user.is_admin else as_member)


def role_within(scope: Scope | None, dataset_id: int, role: Role | None) -> Role | None:
    return role if scope is None else lower_role(role, scope.roles.get(dataset_id))


def lower_role(first: Role | None, second: Role | None) -> Role | None:
    return min(first, second, key=_RANKS.index) if first and second else None


def allows(role: Role | None, needed: Role) -> bool:
    return role is not None and _RANKS.index(role) >= _RANKS.index(needed)


def members_of(session: Session, dataset: Dataset) -> dict[User, Role]:
    roles = dict(session.execute(select(Member.user_id, Member.role).where(Member.dataset_id == dataset.id)).all())
    users = session.scalars(select(User).where(User.is_admin | User.id.in_(roles)).order_by(User.name))
    return {user: role for user in users if (role := role_held(user, roles.get(user.id), dataset.id))}
