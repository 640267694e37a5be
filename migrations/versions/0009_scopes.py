"""What each link, session, token and password opens."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0009", "0008"

_COLUMNS = [("users", "id", "password_scope"), ("tokens", "user_id", "scope"), ("sign_in_links", "user_id", "scope")]


def upgrade() -> None:
    """Nothing says who invited whom so far. Where it may have been an owner, a credential keeps its present roles."""
    for table, _, column in _COLUMNS:
        op.add_column(table, sa.Column(column, sa.JSON()))
    connection = op.get_bind()
    members = connection.execute(sa.text("SELECT user_id, dataset_id, role FROM members")).all()
    users = connection.execute(sa.text("SELECT id, password_hash FROM users WHERE NOT is_admin")).all()
    user_ids = {user.id for user in users}
    owners = [member for member in members if member.role == "owner" and member.user_id in user_ids]
    for user in users:
        roles = {str(member.dataset_id): member.role for member in members if member.user_id == user.id}
        inviters = {owner.user_id for owner in owners if str(owner.dataset_id) in roles or not roles} - {user.id}
        if not inviters:
            continue
        for name, key, column in _COLUMNS:
            if name != "users" or user.password_hash:
                rows = sa.table(name, sa.column(key), sa.column(column, sa.JSON))
                scope = {"roles": roles, "inviters": [sorted(inviters)]}
                connection.execute(sa.update(rows).where(rows.c[key] == user.id).values({column: scope}))
