"""Gives roles and takes them away."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from annotator.accounts import scopes
from annotator.accounts.links import end_links_from
from annotator.accounts.users import roles_of
from annotator.db.datasets import all_datasets, get_dataset
from annotator.db.tables import Dataset, Frame, Lease, Member, Role, SignInLink, Token, User, now
from annotator.errors import UserError


@dataclass(frozen=True)
class Grant:
    user: User
    role: Role | None
    datasets: list[str]
    needs_link: bool  # since a credential of theirs does not open it
    invited: list[User]  # by them, to the datasets that they no longer own


@dataclass(frozen=True)
class Invitation:
    user: User
    grant: Grant | None  # None if no role changed
    other_datasets: list[str]  # in which the user already has a role


def set_role(session: Session, user: User, dataset: Dataset, role: Role | None) -> None:
    """Set or take away a role. Without one, the frames assigned to the user go back to everybody."""
    scopes.lock_scopes(session, user)
    is_theirs = Member.user_id == user.id, Member.dataset_id == dataset.id
    before = session.scalar(select(Member.role).where(*is_theirs))
    session.execute(delete(Member).where(*is_theirs))
    if role:
        session.add(Member(user_id=user.id, dataset_id=dataset.id, role=role))
    else:
        session.execute(update(Frame).filter_by(dataset_id=dataset.id, assignee_id=user.id).values(assignee_id=None))
    scopes.follow_role(session, user, dataset, before, role)
    if before == Role.OWNER and role != Role.OWNER:
        end_links_from(session, user, dataset)


def grant(session: Session, user: User, names: Sequence[str], role: str) -> Grant:
    """Give a role in the named datasets, or without names in all. `role` may also be "admin" or "none"."""
    if names and (role == "admin" or user.is_admin):
        raise UserError("An administrator owns every dataset. Leave out --dataset.")
    datasets = _named_or_all(session, names)
    if role == "admin":
        new_role: Role | None = Role.OWNER
        user.is_admin = True
        scopes.follow_new_admin(session, user)
    else:
        _keep_an_admin(session, user)
        new_role = None if role == "none" else Role(role)
        if user.is_admin:
            end_links_from(session, user)
        user.is_admin = False
        for dataset in datasets:
            set_role(session, user, dataset, new_role)
    needs_link = new_role is not None and scopes.has_narrow_credential(session, user)
    not_owned = [] if new_role == Role.OWNER else datasets
    invited = dict.fromkeys(other for dataset in not_owned for other in scopes.invited_by(session, user, dataset))
    return Grant(user, new_role, [dataset.name for dataset in datasets], needs_link, list(invited))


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
    user.removed_at, user.is_admin = now(), False
    user.password_hash = user.password_scope = None
    end_links_from(session, user)
    for table in (Member, Token, SignInLink):
        session.execute(delete(table).where(table.user_id == user.id))
    session.execute(delete(Lease).where(Lease.holder.startswith(f"{user.id}/")))
    session.execute(update(Frame).where(Frame.assignee_id == user.id).values(assignee_id=None))
