"""A video frame's time, and frames that are left out of a dataset."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("frames", sa.Column("time", sa.Double(), nullable=True))
    op.add_column("frames", sa.Column("left_out", sa.Boolean(), nullable=False, server_default=sa.false()))
