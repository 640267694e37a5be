"""Passwords, and the brake on guessing them."""

import logging
import math
from datetime import timedelta
from functools import cache

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session
from werkzeug.security import check_password_hash, generate_password_hash

from annotator.accounts.tokens import end_sessions
from annotator.accounts.users import find_user
from annotator.db.tables import PasswordAttempt, SignInLink, User, now
from annotator.errors import TooManyError, UserError
from annotator.media.store import digest_of
from annotator.workspace import Workspace

SHORTEST, LONGEST = 10, 200
_MEMORY = timedelta(hours=1)
_FREE_GUESSES = {"name": 5, "address": 30}  # after which each waits twice as long as the one before
_LONGEST_WAIT = 900  # seconds
_log = logging.getLogger(__name__)


def set_password(workspace: Workspace, user: User, password: str) -> User:
    """Ends the user's sessions and links."""
    if not SHORTEST <= len(password) <= LONGEST:
        raise UserError(f"A password has {SHORTEST} to {LONGEST} characters.")
    hashed = generate_password_hash(password)
    with workspace.database.writing() as session:
        session.execute(update(User).where(User.id == user.id).values(password_hash=hashed))
        end_sessions(session, user)
        session.execute(delete(SignInLink).where(SignInLink.user_id == user.id))
        session.execute(delete(PasswordAttempt).where(PasswordAttempt.key == _key("name", user.name)))
        return session.get_one(User, user.id)


def check_password(workspace: Workspace, name: str, password: str, address: str) -> User | None:
    """A guess is written down before it is checked, so many at once gain nothing."""
    with workspace.lock("guesses"), workspace.database.writing(durable=False) as session:
        session.execute(delete(PasswordAttempt).where(PasswordAttempt.created_at < now() - _MEMORY))
        keys = {sort: _key(sort, value) for sort, value in (("name", name), ("address", address))}
        if (wait := max(_wait(session, key, _FREE_GUESSES[sort]) for sort, key in keys.items())) > 0:
            raise TooManyError(
                f"Too many wrong passwords. Try again in {math.ceil(wait)} s, or ask for a sign-in link."
            )
        guesses, user = [PasswordAttempt(key=key) for key in keys.values()], find_user(session, name)
        session.add_all(guesses)
    hashed = user.password_hash if user else None
    # An unknown name takes as long as a known one.
    if not check_password_hash(hashed or _decoy(), password[: LONGEST + 1]) or not hashed:
        _log.warning("A wrong password from %s", address)
        return None
    with workspace.database.writing(durable=False) as session:
        session.execute(
            delete(PasswordAttempt).where(
                (PasswordAttempt.key == keys["name"]) | (PasswordAttempt.id == guesses[-1].id)
            )
        )
    return user


def _wait(session: Session, key: str, free: int) -> float:
    count, last = session.execute(
        select(func.count(), func.max(PasswordAttempt.created_at)).where(PasswordAttempt.key == key)
    ).one()
    return min(2.0 ** min(count - free, 20), _LONGEST_WAIT) - (now() - last).total_seconds() if count >= free else 0


def _key(sort: str, value: str) -> str:
    return digest_of(f"{sort} {value}".encode(errors="replace"))


@cache
def _decoy() -> str:
    return generate_password_hash("")
