"""Sets and checks passwords, and slows down repeated failures."""

import logging
import math
from datetime import timedelta
from functools import cache

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session
from werkzeug.security import check_password_hash, generate_password_hash

from annotator.accounts.scopes import covers
from annotator.accounts.tokens import end_tokens, hash_secret, lock_user
from annotator.db.tables import PasswordAttempt, SignInLink, User, now
from annotator.db.users import find_user
from annotator.errors import TooManyError, UserError
from annotator.wording import caseless
from annotator.workspace import Workspace

MIN_LENGTH, MAX_LENGTH = 10, 200
_ATTEMPT_LIFETIME = timedelta(hours=1)
_FREE_PER_NAME, _FREE_PER_ADDRESS = 5, 30  # attempts, after which each waits twice as long as the one before
_LONGEST_WAIT = 900  # seconds
_log = logging.getLogger(__name__)


def set_password(workspace: Workspace, user: User, password: str) -> list[str]:
    """Set a password with the user's scope, end the sessions, tokens and links that it covers, and name the tokens."""
    if not MIN_LENGTH <= len(password) <= MAX_LENGTH:
        raise UserError(f"A password has {MIN_LENGTH} to {MAX_LENGTH} characters.")
    hashed = generate_password_hash(password)
    with workspace.database.writing() as session:
        lock_user(session, user)
        session.execute(update(User).filter_by(id=user.id).values(password_hash=hashed, password_scope=user.scope))
        links = session.scalars(select(SignInLink).where(SignInLink.user_id == user.id)).all()
        covered = [link.id for link in links if covers(session, user, link.scope)]
        session.execute(delete(SignInLink).where(SignInLink.id.in_(covered)))
        session.execute(delete(PasswordAttempt).where(PasswordAttempt.key == _name_key(user.name)))
        ended = end_tokens(session, user)
    user.password_hash, user.password_scope = hashed, user.scope
    return ended


def check_password(workspace: Workspace, name: str, password: str, address: str) -> User | None:
    """Return the user, with the password's scope, if it is theirs.

    The attempt is recorded first, so many at once gain nothing.
    """
    by_address = PasswordAttempt(key=hash_secret(f"address {address}"))
    with workspace.lock("guesses"), workspace.database.writing(durable=False) as session:
        user = find_user(session, name)
        by_name = PasswordAttempt(key=_name_key(user.name if user else caseless(name)))
        session.execute(delete(PasswordAttempt).where(PasswordAttempt.created_at < now() - _ATTEMPT_LIFETIME))
        wait = max(_wait(session, by_name.key, _FREE_PER_NAME), _wait(session, by_address.key, _FREE_PER_ADDRESS))
        if wait > 0:
            raise TooManyError(f"Too many wrong passwords. Try again in {wait} s, or ask for a sign-in link.")
        session.add_all([by_name, by_address])
    hashed = user.password_hash if user else None
    # With the decoy, an unknown name takes as long as a known one.
    if not check_password_hash(hashed or _decoy_hash(), password[: MAX_LENGTH + 1]) or not (user and hashed):
        _log.warning("A wrong password from %s", address)
        return None
    forgiven = (PasswordAttempt.key == by_name.key) | (PasswordAttempt.id == by_address.id)
    with workspace.database.writing(durable=False) as session:
        session.execute(delete(PasswordAttempt).where(forgiven))
    user.scope = user.password_scope
    return user


def _wait(session: Session, key: str, free_attempts: int) -> int:
    """Return the seconds until the next attempt under this key is allowed; zero or less if it is now."""
    query = select(func.count(), func.max(PasswordAttempt.created_at)).where(PasswordAttempt.key == key)
    count, latest = session.execute(query).one()
    if count < free_attempts:
        return 0
    delay: int = min(2 ** (count - free_attempts), _LONGEST_WAIT)
    return math.ceil(delay - (now() - latest).total_seconds())


def _name_key(name: str) -> str:
    return hash_secret(f"name {name}")


@cache
def _decoy_hash() -> str:
    return generate_password_hash("")
