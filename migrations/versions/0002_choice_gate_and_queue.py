"""A dataset's chosen model, the gate's verdict on each model, and each frame's place in the teaching order."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("datasets", sa.Column("architecture", sa.String(), nullable=False, server_default="fast"))
    op.add_column("models", sa.Column("passed", sa.Boolean(), nullable=False, server_default=sa.true()))
    op.add_column("models", sa.Column("verdict", sa.String(), nullable=False, server_default=""))
    op.add_column("frames", sa.Column("wait", sa.Double(), nullable=False, server_default="1e30"))
    op.create_index("ix_frames_dataset_id_labelled_wait_turn", "frames", ["dataset_id", "labelled", "wait", "turn"])
    # Has the worker propose again, with the new starter and finder, and so place the frames. Imported predictions stay.
    imported = "SELECT frame_id FROM predictions WHERE model_id IS NULL"
    op.execute(f"UPDATE frames SET proposed_by = NULL WHERE id NOT IN ({imported})")
    op.execute("UPDATE jobs SET arguments = '{}' WHERE kind = 'propose'")
