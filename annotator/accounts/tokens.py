"""Tokens, with which a program or a signed-in browser acts as a user. Only a hash of each is stored."""

import secrets
from datetime import timedelta

from sqlalchemy import bindparam, delete, select
from sqlalchemy.orm import Session

from annotator.accounts.users import MAX_NAME_LENGTH
from annotator.db.tables import Token, User, now
from annotator.errors import NotFoundError, UserError
from annotator.media.store import digest_of

SESSION_LIFETIME = timedelta(days=30)
_MOST_PER_USER = 50
_IS_SESSION = Token.name.is_(None)
_IS_PRESENTED = (Token.token_hash == bindparam("hash")) & (bindparam("of_browser") == _IS_SESSION)
_TOKEN_OWNER = select(User.__table__).join(Token).where(_IS_PRESENTED)


def add_token(session: Session, user: User, name: str) -> str:
    names = [token.name for token in tokens_of(session, user)]
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()) or name in names or len(names) >= _MOST_PER_USER:
        limits = f"of up to {MAX_NAME_LENGTH} characters, and a user has {_MOST_PER_USER} at most"
        raise UserError(f"A token needs a name of its own, {limits}.")
    return _issue(session, user, name)


def add_session(session: Session, user: User) -> str:
    session.execute(delete(Token).where(_IS_SESSION, Token.created_at < now() - SESSION_LIFETIME))
    return _issue(session, user, None)


def end_session(session: Session, secret: str) -> None:
    session.execute(delete(Token).where(Token.token_hash == hash_secret(secret)))


def end_sessions(session: Session, user: User) -> None:
    session.execute(delete(Token).where(_IS_SESSION, Token.user_id == user.id))


def tokens_of(session: Session, user: User) -> list[Token]:
    return list(session.scalars(select(Token).where(Token.user_id == user.id, ~_IS_SESSION).order_by(Token.id)))


def revoke_token(session: Session, user: User, name: str) -> None:
    query = delete(Token).where(Token.user_id == user.id, Token.name == name.replace("\0", ""))
    if not session.scalar(query.returning(Token.id)):
        raise NotFoundError(f"{user.name} has no token named {name!r}.")


def token_owner(session: Session, secret: str, of_browser: bool) -> User | None:
    """Return the token's user, as a copy outside the ORM session: that is quicker, and every request asks."""
    row = session.connection().execute(_TOKEN_OWNER, {"hash": hash_secret(secret), "of_browser": of_browser}).first()
    return User(**row._mapping) if row else None


def _issue(session: Session, user: User, name: str | None) -> str:
    secret = f"pat_{secrets.token_urlsafe(30)}"
    session.add(Token(user_id=user.id, name=name, token_hash=hash_secret(secret)))
    return secret


def hash_secret(secret: str) -> str:
    return digest_of(secret.encode(errors="replace"))
