"""Finds users by name. Names that differ only in case or in Unicode form are one user's."""

from contextlib import suppress

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from annotator.db.tables import User
from annotator.wording import caseless, composed


def find_user(session: Session, name: str) -> User | None:
    """Return the user of this name. Where an earlier release made two of one name, the exact spelling decides."""
    if not name.isprintable():
        return None
    is_exact = User.name == name
    return session.scalar(select(User).where(is_exact | (User.name_key == caseless(name))).order_by(is_exact.desc()))


def user_named(session: Session, name: str) -> User:
    """Return the user of this name, adding one without any right if needed. One who was removed stays removed."""
    if user := find_user(session, name):
        return user
    with suppress(IntegrityError), session.begin_nested():  # On PostgreSQL another process may be quicker.
        session.add(User(name=composed(name), name_key=caseless(name)))
    return session.scalars(select(User).where(User.name_key == caseless(name))).one()
