"""A key that makes one user of the names that differ only in case or in Unicode form."""

import unicodedata

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0007", "0006"


def upgrade() -> None:
    op.add_column("users", sa.Column("name_key", sa.String()))
    op.create_index("ix_users_name_key", "users", ["name_key"], unique=True)
    users = sa.table("users", *map(sa.column, ("id", "name", "name_key", "removed_at", "password_hash")))
    # Of two users with one key, the one who can sign in gets it. The other is found by their exact name.
    order = users.c.removed_at.is_not(None), users.c.password_hash.is_(None), users.c.id
    connection, taken = op.get_bind(), set()
    for user in connection.execute(sa.select(users.c.id, users.c.name).order_by(*order)).all():
        folded = unicodedata.normalize("NFKD", user.name).casefold()
        key = " ".join(unicodedata.normalize("NFKC", folded).split())
        if key not in taken:
            taken.add(key)
            connection.execute(sa.update(users).where(users.c.id == user.id).values(name_key=key))
