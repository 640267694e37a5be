"""Users, their roles and their credentials."""

from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey, UniqueConstraint, false
from sqlalchemy.orm import Mapped, mapped_column

from annotator.db.tables.base import Record, now


class Role(StrEnum):
    """Each may do all that the ones before it may."""

    LABELLER = "labeller"
    REVIEWER = "reviewer"
    OWNER = "owner"


class DatabaseOwner(Record):
    """In PostgreSQL, one row that says whose database it is. Copies go without it."""

    __tablename__ = "homes"
    identity: Mapped[str]  # a workspace's


class User(Record):
    __tablename__ = "users"
    name: Mapped[str] = mapped_column(unique=True)
    # The name, caseless. None where an earlier release had made another user with the same key.
    name_key: Mapped[str | None] = mapped_column(unique=True, index=True)
    created_at: Mapped[datetime] = mapped_column(default=now)
    is_admin: Mapped[bool] = mapped_column(default=False, server_default=false())  # owns every dataset
    password_hash: Mapped[str | None]
    removed_at: Mapped[datetime | None]  # The row stays, for the labels' sake.


class Member(Record):
    __tablename__ = "members"
    __table_args__ = (UniqueConstraint("user_id", "dataset_id"),)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    dataset_id: Mapped[int] = mapped_column(ForeignKey("datasets.id"))
    role: Mapped[Role]


class Token(Record):
    """Lets a program or a signed-in browser act as its user."""

    __tablename__ = "tokens"
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    name: Mapped[str | None]  # None for a browser's session
    token_hash: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[datetime] = mapped_column(default=now)


class PasswordAttempt(Record):
    """A recent attempt to sign in with a password."""

    __tablename__ = "guesses"
    key: Mapped[str] = mapped_column(index=True)  # a hash of the name, or of the address
    created_at: Mapped[datetime] = mapped_column(default=now)


class SignInLink(Record):
    __tablename__ = "sign_in_links"
    token_hash: Mapped[str] = mapped_column(unique=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    expires_at: Mapped[datetime]
