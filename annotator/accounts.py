"""Users, and the one-time links by which they sign in."""

import hashlib
import secrets
from datetime import timedelta

from sqlalchemy import delete, select

from annotator.errors import UserError
from annotator.records.tables import SignInLink, User, now
from annotator.workspace import Workspace

FIRST_USER = "owner"
LINK_LIFETIME = timedelta(hours=24)


def sign_in_link(workspace: Workspace, name: str = FIRST_USER) -> str:
    """Makes the user if need be. Only the token's hash is stored."""
    if not (0 < len(name) <= 64 and name.isprintable() and name == name.strip()):
        raise UserError(f"{name!r} cannot name a user. Use 1 to 64 printable characters.")
    if not workspace.address_file.exists():
        raise UserError("This workspace has not been served yet. Run `annotator serve`, which prints a link.")
    token = secrets.token_urlsafe(24)
    with workspace.database.writing() as session:
        user = session.scalar(select(User).where(User.name == name)) or User(name=name)
        session.add(user)
        session.execute(delete(SignInLink).where(SignInLink.expires_at < now()))
        session.add(SignInLink(token_hash=_hash(token), user_id=user.id, expires_at=now() + LINK_LIFETIME))
    return f"{workspace.address_file.read_text()}/sign-in/{token}"


def redeem_token(workspace: Workspace, token: str) -> User | None:
    query = delete(SignInLink).where(SignInLink.token_hash == _hash(token), SignInLink.expires_at > now())
    with workspace.database.writing() as session:
        user_id = session.scalar(query.returning(SignInLink.user_id))
        return session.get(User, user_id) if user_id else None


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
