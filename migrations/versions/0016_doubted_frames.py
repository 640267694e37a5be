"""An index of the frames whose proposal was marked wrong on a sheet."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0016", "0015"


def upgrade() -> None:
    where, columns = sa.column("doubted") == sa.true(), ["dataset_id", "labelled", "id"]
    op.create_index("ix_frames_doubted", "frames", columns, sqlite_where=where, postgresql_where=where)
