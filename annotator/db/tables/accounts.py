"""Users, their roles and their credentials."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import JSON, Dialect, ForeignKey, TypeDecorator, UniqueConstraint, false
from sqlalchemy.orm import Mapped, mapped_column

from annotator.db.tables.base import Record, now


class Role(StrEnum):
    """Each may do all that the ones before it may."""

    LABELLER = "labeller"
    REVIEWER = "reviewer"
    OWNER = "owner"


@dataclass(frozen=True)
class Scope:
    """What a credential opens that comes from links which others have seen. `accounts.scopes` has the rules."""

    roles: Mapping[int, Role]  # the highest that it gives, by dataset id
    inviters: frozenset[frozenset[int]]  # for each of those links, the ids of the users who may have seen it


class _ScopeAsJson(TypeDecorator[Scope]):
    impl = JSON(none_as_null=True)
    cache_ok = True

    def process_bind_param(self, value: Scope | None, dialect: Dialect) -> Any:
        return {"roles": value.roles, "inviters": sorted(map(sorted, value.inviters))} if value else None

    def process_result_value(self, value: Any, dialect: Dialect) -> Scope | None:
        if value is None:
            return None
        roles = {int(dataset_id): Role(role) for dataset_id, role in value["roles"].items()}
        return Scope(roles, frozenset(map(frozenset, value["inviters"])))


class DatabaseOwner(Record):
    """In PostgreSQL, one row that says whose database it is. Copies go without it."""

    __tablename__ = "homes"
    identity: Mapped[str]  # a workspace's


class User(Record):
    __tablename__ = "users"
    __allow_unmapped__ = True
    name: Mapped[str] = mapped_column(unique=True)
    # The name, caseless. None where an earlier release had made another user with the same key.
    name_key: Mapped[str | None] = mapped_column(unique=True, index=True)
    created_at: Mapped[datetime] = mapped_column(default=now)
    is_admin: Mapped[bool] = mapped_column(default=False, server_default=false())  # owns every dataset
    password_hash: Mapped[str | None]
    password_scope: Mapped[Scope | None] = mapped_column(_ScopeAsJson)
    removed_at: Mapped[datetime | None]  # The row stays, for the labels' sake.
    scope: Scope | None = None  # not stored: that of the credential by which the user has come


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
    scope: Mapped[Scope | None] = mapped_column(_ScopeAsJson)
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
    scope: Mapped[Scope | None] = mapped_column(_ScopeAsJson)
