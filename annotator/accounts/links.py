"""One-time links, by which a person is invited or signs in without a password. Only a hash of each is stored."""

import secrets
from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from annotator.accounts.scopes import came_from, scope_for_link
from annotator.accounts.tokens import hash_secret
from annotator.accounts.users import first_admin, role_within
from annotator.db.tables import Dataset, Role, Scope, SignInLink, User, now
from annotator.errors import UserError
from annotator.workspace import Workspace

LINK_LIFETIME = timedelta(hours=24)


def sign_in_link(workspace: Workspace, session: Session, user: User, scope: Scope | None = None) -> str:
    if not workspace.address_file.exists():
        raise UserError("This workspace has not been served yet. Run `annotator serve`, which prints a link.")
    token, expires_at = secrets.token_urlsafe(24), now() + LINK_LIFETIME
    session.execute(delete(SignInLink).where(SignInLink.expires_at < now()))
    session.add(SignInLink(token_hash=hash_secret(token), user_id=user.id, expires_at=expires_at, scope=scope))
    return f"{workspace.address_file.read_text()}/sign-in/{token}"


def first_link(workspace: Workspace) -> str | None:
    """Return a link for the first administrator, or None once they have a password, since logs get copied."""
    with workspace.database.writing() as session:
        user = first_admin(session)
        has_password = user.password_hash and not user.password_scope
        return None if has_password else sign_in_link(workspace, session, user)


def invitation_link(workspace: Workspace, session: Session, inviter: User, user: User, dataset: Dataset) -> str:
    """Return a link that opens nothing but what the inviter owns, and end the user's earlier links to the dataset."""
    earlier = [link.id for link in _links_of(session, user) if not link.scope or dataset.id in link.scope.roles]
    session.execute(delete(SignInLink).where(SignInLink.id.in_(earlier)))
    return sign_in_link(workspace, session, user, scope_for_link(session, inviter, user))


def has_link(session: Session, user: User, dataset: Dataset, role: Role) -> bool:
    """Return whether a link that gives the user this role is waiting to be used."""
    return any(role_within(link.scope, dataset.id, role) == role for link in _links_of(session, user))


def end_links_from(session: Session, inviter: User, dataset: Dataset | None = None) -> None:
    """End the unused links that somebody has seen, to a dataset or to any, once it is no longer theirs."""
    seen = [link.id for link in session.scalars(select(SignInLink)) if came_from(link.scope, inviter, dataset)]
    session.execute(delete(SignInLink).where(SignInLink.id.in_(seen)))


def redeem_link(workspace: Workspace, token: str) -> User | None:
    """Use a link up, and return its user with its scope."""
    query = select(SignInLink).where(SignInLink.token_hash == hash_secret(token), SignInLink.expires_at > now())
    with workspace.database.writing() as session:
        # Of two processes, the second waits for the row's lock and then finds it gone.
        if not (link := session.scalar(query.with_for_update())):
            return None
        session.delete(link)
        user = session.get_one(User, link.user_id)
    user.scope = link.scope
    return user


def _links_of(session: Session, user: User) -> list[SignInLink]:
    return list(session.scalars(select(SignInLink).where(SignInLink.user_id == user.id, SignInLink.expires_at > now())))
