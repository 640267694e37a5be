"""Users and their roles. An administrator owns every dataset, and alone makes datasets and versions."""

from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy import bindparam, delete, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from annotator.db.datasets import all_datasets, get_dataset
from annotator.db.tables import Dataset, Frame, Lease, Member, Role, SignInLink, Token, User, now
from annotator.errors import NotFoundError, UserError

FIRST_USER = "owner"
IS_MEMBERSHIP = (Member.dataset_id == Dataset.id) & (Member.user_id == bindparam("user"))
_RANKS = list(Role)


def find_user(session: Session, name: str) -> User | None:
    return session.scalar(select(User).where(User.name == name)) if name.isprintable() else None


def get_user(session: Session, name: str) -> User:
    if not (user := find_user(session, name)) or user.removed_at:
        raise NotFoundError(f"There is no user named {name!r}. `annotator users` lists them.")
    return user


def add_user(session: Session, name: str) -> User:
    """Or brings back one who was removed, without their rights."""
    if not (0 < len(name) <= 64 and name.isprintable() and name == name.strip()):
        raise UserError(f"{name!r} cannot name a user. Use 1 to 64 printable characters.")
    if not find_user(session, name):
        with suppress(IntegrityError), session.begin_nested():  # On PostgreSQL another process may be quicker.
            session.add(User(name=name))
    user = session.scalars(select(User).where(User.name == name)).one()
    user.removed_at = None
    return user


def first_admin(session: Session) -> User:
    """Who is made if there is none."""
    if not (user := session.scalar(select(User).where(User.is_admin).order_by(User.id).limit(1))):
        user = add_user(session, FIRST_USER)
        user.is_admin = True
    return user


def is_unused(session: Session, user: User) -> bool:
    """Whether it is a name and no more, as one that came with a snapshot is."""
    return not (user.is_admin or user.password_hash or user.removed_at or roles_of(session, user))


def roles_of(session: Session, user: User) -> dict[int, Role]:
    """By dataset."""
    rows = session.execute(select(Dataset.id, Member.role).outerjoin(Member, IS_MEMBERSHIP), {"user": user.id})
    return {id_: role for id_, own in rows if (role := role_held(user, own))}


def role_held(user: User, as_member: Role | None) -> Role | None:
    return Role.OWNER if user.is_admin else as_member


def allows(role: Role | None, needed: Role) -> bool:
    return role is not None and _RANKS.index(role) >= _RANKS.index(needed)


def members_of(session: Session, dataset: Dataset) -> dict[User, Role]:
    roles = dict(session.execute(select(Member.user_id, Member.role).where(Member.dataset_id == dataset.id)).all())
    users = session.scalars(select(User).where(User.is_admin | User.id.in_(roles)).order_by(User.name))
    return {user: role for user in users if (role := role_held(user, roles.get(user.id)))}


def set_role(session: Session, user: User, dataset: Dataset, role: Role | None) -> None:
    """Without one, what was assigned to the user goes back to everybody."""
    session.execute(delete(Member).where(Member.user_id == user.id, Member.dataset_id == dataset.id))
    if role:
        session.add(Member(user_id=user.id, dataset_id=dataset.id, role=role))
    else:
        session.execute(
            update(Frame).where(Frame.dataset_id == dataset.id, Frame.assignee_id == user.id).values(assignee_id=None)
        )


def grant(session: Session, user: User, names: Sequence[str], role: str) -> str:
    """Without `names`, in every dataset that there is. `role` may also be admin, or none."""
    if names and (role == "admin" or user.is_admin):
        raise UserError("An administrator owns every dataset. Leave out --dataset.")
    if role != "admin":
        _keep_an_admin(session, user)
    user.is_admin, datasets = role == "admin", [get_dataset(session, name) for name in names] or all_datasets(session)
    if user.is_admin:
        return f"{user.name} is an administrator."
    for dataset in datasets:
        set_role(session, user, dataset, None if role == "none" else Role(role))
    where = ", ".join(dataset.name for dataset in datasets) or "no dataset, since there is none yet"
    return f"{user.name} has {'no role' if role == 'none' else f'the role {role}'} in {where}."


def invite(session: Session, user: User, names: Sequence[str], role: str | None) -> str:
    """Without a `role` it lowers none, and it opens no dataset that was not meant."""
    datasets = [get_dataset(session, name) for name in names] or all_datasets(session)
    if not names and len(datasets) > 1:
        raise UserError(
            f"Say with --dataset which to open to {user.name}: {', '.join(each.name for each in datasets)}."
        )
    held, names = roles_of(session, user), [each.name for each in datasets]
    others = ", ".join(each.name for each in all_datasets(session) if each.id in held and each.name not in names)
    new = [each.name for each in datasets if role or each.id not in held]
    said = grant(session, user, new, role or "labeller") if new or not datasets else f"{user.name} keeps their role."
    return f"{said} This is not a new user, but the one in {others}." if others else said


def _keep_an_admin(session: Session, user: User) -> None:
    if user.is_admin and not session.scalar(select(User.id).where(User.is_admin, User.id != user.id).limit(1)):
        raise UserError(f"{user.name} is the only administrator. Make another first, with `annotator role NAME admin`.")


def remove_user(session: Session, user: User) -> None:
    """Their sessions, tokens and links end at once. Their labels stay, under their name."""
    _keep_an_admin(session, user)
    for table in (Member, Token, SignInLink):
        session.execute(delete(table).where(table.user_id == user.id))
    session.execute(delete(Lease).where(Lease.holder.startswith(f"{user.id}/")))
    session.execute(update(Frame).where(Frame.assignee_id == user.id).values(assignee_id=None))
    user.removed_at, user.password_hash, user.is_admin = now(), None, False
