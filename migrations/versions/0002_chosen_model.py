"""Each dataset has a chosen model."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("datasets", sa.Column("architecture", sa.String(), nullable=False, server_default="fast"))
