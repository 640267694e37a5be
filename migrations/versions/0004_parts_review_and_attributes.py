"""Named parts of a label, the three states of review, and attributes as rows."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0004", "0003"


def upgrade() -> None:
    for table in ("revisions", "predictions"):
        op.add_column(table, sa.Column("parts", sa.JSON()))
