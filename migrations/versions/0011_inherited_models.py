"""Models that a dataset has taken from another, or from an exported folder."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0011", "0010"


def upgrade() -> None:
    op.add_column("models", sa.Column("source", sa.String(16)))
    op.add_column("models", sa.Column("base_id", sa.Integer()))
