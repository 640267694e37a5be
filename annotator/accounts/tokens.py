"""Tokens, with which a program acts as a user. Only a hash of each is stored."""

import secrets

from sqlalchemy import bindparam, delete, select
from sqlalchemy.orm import Session

from annotator.errors import NotFoundError, UserError
from annotator.frames.store import digest_of
from annotator.records.tables import Token, User

_MOST = 50  # a user
_OWNER = select(User).join(Token).where(Token.token_hash == bindparam("hash"))


def add_token(session: Session, user: User, name: str) -> str:
    names = [token.name for token in tokens_of(session, user)]
    if not (0 < len(name) <= 64 and name.isprintable()) or name in names or len(names) >= _MOST:
        raise UserError(f"A token needs a name of its own, of up to 64 characters, and a user has {_MOST} at most.")
    secret = f"pat_{secrets.token_urlsafe(30)}"
    session.add(Token(user_id=user.id, name=name, token_hash=digest_of(secret.encode())))
    return secret


def tokens_of(session: Session, user: User) -> list[Token]:
    return list(session.scalars(select(Token).where(Token.user_id == user.id).order_by(Token.id)))


def revoke_token(session: Session, user: User, name: str) -> None:
    query = delete(Token).where(Token.user_id == user.id, Token.name == name.replace("\0", ""))
    if not session.scalar(query.returning(Token.id)):
        raise NotFoundError(f"{user.name} has no token named {name!r}.")


def token_owner(session: Session, secret: str) -> User | None:
    return session.scalar(_OWNER, {"hash": digest_of(secret.encode(errors="replace"))})
