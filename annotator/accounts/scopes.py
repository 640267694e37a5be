"""Keeps a role from reaching the wrong hands through a link.

Whoever makes a link on the web may keep it and use it. So the link has a scope, which its session inherits, and then
the password and the tokens that the session makes. A scope gains a role only if those who have seen the link could give
that role themselves. A link from the command line has no scope (None), and opens all that its user may do.
"""

from collections.abc import Callable, Set
from dataclasses import replace
from operator import attrgetter

from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.accounts.users import allows, lower_role, members_of, role_within, roles_of
from annotator.db.tables import Dataset, Role, Scope, SignInLink, Token, User

_UNKNOWN = 0  # among a link's inviters, somebody who can give no role


def scope_for_link(session: Session, inviter: User, user: User) -> Scope:
    """Return the scope of a link that `inviter` will see: the user's roles in the datasets that the inviter owns."""
    owned = {dataset_id for dataset_id, role in roles_of(session, inviter).items() if role == Role.OWNER}
    roles = {dataset_id: role for dataset_id, role in roles_of(session, user).items() if dataset_id in owned}
    # Whoever invited the inviter may be the one who is acting under that name.
    chains = inviter.scope.inviters if inviter.scope else [frozenset[int]()]
    return Scope(roles, frozenset(chain | {inviter.id} for chain in chains))


def merged(first: Scope | None, second: Scope | None) -> Scope | None:
    """Return the scope of somebody who has shown both credentials."""
    if first is None or second is None:
        return None
    higher = {key: role for key, role in second.roles.items() if not allows(first.roles.get(key), role)}
    return Scope({**first.roles, **higher}, first.inviters | second.inviters)


def covers(session: Session, user: User, other: Scope | None) -> bool:
    """Return whether the credential by which a user has come opens all that another of theirs opens."""
    if user.scope is None:
        return True
    stored = session.get_one(User, user.id)
    if stored.is_admin and other is None:
        return False
    opened = {key: role_within(other, key, role) for key, role in roles_of(session, stored).items()}
    return all(allows(user.scope.roles.get(key), role) for key, role in opened.items() if role)


def follow_role(session: Session, user: User, dataset: Dataset, before: Role | None, role: Role | None) -> None:
    """Carry a change of role over to the user's scopes."""
    owners = {member.id for member, held in members_of(session, dataset).items() if held == Role.OWNER}

    def changed(scope: Scope) -> Scope:
        roles = dict(scope.roles)
        held = lower_role(roles.pop(dataset.id, None), before)  # The id may have been a deleted dataset's.
        if held and not role:  # Inviting them again then takes a new link, in case the first went astray.
            return _without(scope, dataset)
        if reached := role if _seen_only_by(scope, owners) else lower_role(held, role):
            roles[dataset.id] = reached
        return replace(scope, roles=roles)

    _change_scopes(session, user, changed)


def follow_new_admin(session: Session, user: User) -> None:
    """Lift those of a new administrator's scopes whose links only administrators have seen."""
    admins = set(session.scalars(select(User.id).where(User.is_admin)))
    _change_scopes(session, user, lambda scope: None if _seen_only_by(scope, admins) else scope)


def has_narrow_credential(session: Session, user: User) -> bool:
    """Return whether the user's password, or one of their sessions or tokens, opens less than they may do."""
    scopes = [user.password_scope, *session.scalars(select(Token.scope).where(Token.user_id == user.id))]
    return not all(covers(session, User(id=user.id, scope=scope), None) for scope in scopes)


def invited_by(session: Session, inviter: User, dataset: Dataset | None = None) -> list[User]:
    """Return the users as whom an inviter who had used their own links could open the dataset, or any."""
    passwords = select(User, User.password_scope).where(User.id != inviter.id)
    tokens = select(User, Token.scope).join(Token).where(User.id != inviter.id)
    credentials = [*session.execute(passwords), *session.execute(tokens)]
    return sorted({user for user, scope in credentials if came_from(scope, inviter, dataset)}, key=attrgetter("name"))


def revoke_invitations(session: Session, inviter: User, dataset: Dataset | None = None) -> list[User]:
    """Close the dataset, or all, to whatever came of an inviter's links. Return the users, who keep their roles."""

    def changed(scope: Scope) -> Scope:
        return _without(scope, dataset) if came_from(scope, inviter, dataset) else scope

    invited = invited_by(session, inviter, dataset)
    for user in invited:
        lock_scopes(session, user)
        _change_scopes(session, user, changed)
    return invited


def lock_scopes(session: Session, user: User) -> None:
    """Hold off other changes to a user's scopes, and read their password's afresh."""
    session.flush()
    session.refresh(user, ["password_scope"], with_for_update={"key_share": True})


def came_from(scope: Scope | None, inviter: User, dataset: Dataset | None) -> bool:
    """Return whether the inviter has seen a link behind this scope, and it opens the dataset, or any."""
    if scope is None or not any(inviter.id in chain for chain in scope.inviters):
        return False
    return dataset.id in scope.roles if dataset else bool(scope.roles)


def _without(scope: Scope, dataset: Dataset | None) -> Scope:
    """Return the scope less one dataset, or all. It gains no role from then on."""
    roles = {key: role for key, role in scope.roles.items() if dataset and key != dataset.id}
    return Scope(roles, frozenset(chain | {_UNKNOWN} for chain in scope.inviters))


def _seen_only_by(scope: Scope, user_ids: Set[int]) -> bool:
    """One link is enough, since whoever has a credential that comes from several has held them all."""
    return any(chain <= user_ids for chain in scope.inviters)


def _change_scopes(session: Session, user: User, changed: Callable[[Scope], Scope | None]) -> None:
    if user.password_scope:
        user.password_scope = changed(user.password_scope)
    tokens = session.scalars(select(Token).filter_by(user_id=user.id).with_for_update()).all()
    links = session.scalars(select(SignInLink).filter_by(user_id=user.id).with_for_update()).all()
    credentials: list[Token | SignInLink] = [*tokens, *links]
    for credential in credentials:
        if credential.scope:
            credential.scope = changed(credential.scope)
