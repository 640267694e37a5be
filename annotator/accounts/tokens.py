"""Tokens, with which a program or a signed-in browser acts as a user. Only a hash of each is stored."""

import secrets
from datetime import timedelta

from sqlalchemy import bindparam, delete, select
from sqlalchemy.orm import Session

from annotator.accounts.scopes import covers
from annotator.accounts.users import MAX_NAME_LENGTH, role_within
from annotator.db.tables import Dataset, Role, Token, User, now
from annotator.errors import NotFoundError, UserError
from annotator.media.store import digest_of

SESSION_LIFETIME = timedelta(days=30)
_MOST_PER_USER = 50
_IS_SESSION = Token.name.is_(None)
_IS_PRESENTED = (Token.token_hash == bindparam("hash")) & (bindparam("of_browser") == _IS_SESSION)
_TOKEN_OWNER = select(User.__table__, Token.scope).join(Token).where(_IS_PRESENTED)


def add_token(session: Session, user: User, name: str) -> str:
    names = [token.name for token in tokens_of(session, user)]
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()) or name in names or len(names) >= _MOST_PER_USER:
        limits = f"of up to {MAX_NAME_LENGTH} characters, and a user has {_MOST_PER_USER} at most"
        raise UserError(f"A token needs a name of its own, {limits}.")
    return _issue(session, user, name)


def add_session(session: Session, user: User) -> str:
    secret = _issue(session, user, None)
    session.execute(delete(Token).where(_IS_SESSION, Token.created_at < now() - SESSION_LIFETIME))
    return secret


def end_session(session: Session, secret: str) -> None:
    session.execute(delete(Token).where(Token.token_hash == hash_secret(secret)))


def end_tokens(session: Session, user: User) -> list[str]:
    """End the sessions and tokens that the user's credential covers, and return the names of those tokens."""
    ended = _covered(session, user)
    session.execute(delete(Token).where(Token.id.in_([token.id for token in ended])))
    return [token.name for token in ended if token.name]


def tokens_of(session: Session, user: User) -> list[Token]:
    return [token for token in _covered(session, user) if token.name]


def revoke_token(session: Session, user: User, name: str) -> None:
    if not (ids := [token.id for token in tokens_of(session, user) if token.name == name]):
        raise NotFoundError(f"{user.name} has no token named {name!r}.")
    session.execute(delete(Token).where(Token.id.in_(ids)))


def can_sign_in(session: Session, user: User, dataset: Dataset, role: Role) -> bool:
    """Return whether a password or a session opens the user's role; or a token, if they have nothing else."""
    theirs = select(Token.scope).where(Token.user_id == user.id)
    scopes = list(session.scalars(theirs.where(_IS_SESSION, Token.created_at > now() - SESSION_LIFETIME)))
    if user.password_hash:
        scopes.append(user.password_scope)
    scopes = scopes or list(session.scalars(theirs.where(~_IS_SESSION)))
    return any(role_within(scope, dataset.id, role) == role for scope in scopes)


def token_owner(session: Session, secret: str, of_browser: bool) -> User | None:
    """Return the token's user, as a copy outside the ORM session: that is quicker, and every request asks."""
    row = session.connection().execute(_TOKEN_OWNER, {"hash": hash_secret(secret), "of_browser": of_browser}).first()
    return User(**{**row._mapping, "is_admin": row.is_admin and not row.scope}) if row else None


def lock_user(session: Session, user: User) -> None:
    """Hold off changes to a user, and refuse if one has ended their credential since it was checked."""
    query = select(User.password_hash, User.removed_at).where(User.id == user.id).with_for_update(key_share=True)
    stored = session.execute(query).one()
    if stored.removed_at or stored.password_hash != user.password_hash:
        raise UserError(f"The account of {user.name} has just been changed. Sign in again.")


def _covered(session: Session, user: User) -> list[Token]:
    """One team's link must not show or end what opens another team's datasets."""
    tokens = session.scalars(select(Token).where(Token.user_id == user.id).order_by(Token.id)).all()
    return [token for token in tokens if covers(session, user, token.scope)]


def _issue(session: Session, user: User, name: str | None) -> str:
    lock_user(session, user)
    secret = f"pat_{secrets.token_urlsafe(30)}"
    session.add(Token(user_id=user.id, name=name, token_hash=hash_secret(secret), scope=user.scope))
    return secret


def hash_secret(secret: str) -> str:
    return digest_of(secret.encode(errors="replace"))
