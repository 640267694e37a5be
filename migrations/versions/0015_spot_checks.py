"""Spot checks of proposals, and the sheets that were confirmed for them."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0015", "0014"


def upgrade() -> None:
    op.create_table(
        "spot_checks",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("dataset_id", sa.Integer(), sa.ForeignKey("datasets.id"), nullable=False, index=True),
        sa.Column("path", sa.String()),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("attempt", "seed", "last_frame_id")),
        sa.Column("proposals", sa.LargeBinary(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "checked_sheets",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("spot_check_id", sa.Integer(), sa.ForeignKey("spot_checks.id"), nullable=False),
        sa.Column("user_id", sa.Integer(), sa.ForeignKey("users.id"), nullable=False),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("start", "stop")),
        *(sa.Column(name, sa.JSON(), nullable=False) for name in ("right", "wrong")),
        sa.UniqueConstraint("spot_check_id", "user_id", "start"),
    )
