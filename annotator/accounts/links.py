"""One-time links, by which a person is invited or signs in without a password. Only a hash of each is stored."""

import secrets
from datetime import timedelta

from sqlalchemy import delete
from sqlalchemy.orm import Session

from annotator.accounts.tokens import hash_secret
from annotator.accounts.users import first_admin
from annotator.db.tables import SignInLink, User, now
from annotator.errors import UserError
from annotator.workspace import Workspace

LINK_LIFETIME = timedelta(hours=24)


def sign_in_link(workspace: Workspace, session: Session, user: User) -> str:
    if not workspace.address_file.exists():
        raise UserError("This workspace has not been served yet. Run `annotator serve`, which prints a link.")
    token = secrets.token_urlsafe(24)
    session.execute(delete(SignInLink).where(SignInLink.expires_at < now()))
    session.add(SignInLink(token_hash=hash_secret(token), user_id=user.id, expires_at=now() + LINK_LIFETIME))
    return f"{workspace.address_file.read_text()}/sign-in/{token}"


def first_link(workspace: Workspace) -> str | None:
    """Return a link for the first administrator, or None once they have a password, since logs get copied."""
    with workspace.database.writing() as session:
        user = first_admin(session)
        return None if user.password_hash else sign_in_link(workspace, session, user)


def redeem_link(workspace: Workspace, token: str) -> User | None:
    query = delete(SignInLink).where(SignInLink.token_hash == hash_secret(token), SignInLink.expires_at > now())
    with workspace.database.writing() as session:
        user_id = session.scalar(query.returning(SignInLink.user_id))
        return session.get(User, user_id) if user_id else None
