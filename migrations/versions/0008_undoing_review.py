"""Second opinions and send-backs are marked, changes of review state are recorded, and review has its leases."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0008", "0007"

# Until now, whatever was in conflict on a frame that goes to two people counted as an opinion.
_MARK_OPINIONS = """
    UPDATE revisions SET is_opinion = true WHERE in_conflict = true AND NOT reviewed AND EXISTS (
        SELECT 1 FROM frames JOIN datasets ON datasets.id = frames.dataset_id WHERE frames.id = revisions.frame_id
        AND (disputed OR NOT awaits_opinion AND turn % 1000 + 0.5 < overlap * 1000)
    )"""
_MARK_SEND_BACKS = """
    UPDATE flags SET sends_back = true WHERE resolved_at IS NULL AND EXISTS (
        SELECT 1 FROM frames WHERE frames.id = flags.frame_id AND requeued AND labelled
        AND flags.user_id <> COALESCE(assignee_id, 0)
    )"""


def upgrade() -> None:
    op.add_column("revisions", sa.Column("is_opinion", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("flags", sa.Column("sends_back", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("flags", sa.Column("resolved_by", sa.String()))
    op.execute(_MARK_OPINIONS)
    op.execute(_MARK_SEND_BACKS)
    op.create_table(
        "review_changes",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("frame_id", sa.Integer(), sa.ForeignKey("frames.id"), nullable=False),
        sa.Column("save_id", sa.String(), nullable=False),
        sa.Column("user_id", sa.Integer(), sa.ForeignKey("users.id"), nullable=False),
        sa.Column("seen_revision_id", sa.Integer(), nullable=False),
        sa.Column("columns", sa.JSON(), nullable=False),
        sa.UniqueConstraint("frame_id", "save_id"),
    )
    op.drop_table("leases")  # They last a minute.
    op.create_table(
        "leases",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("frame_id", sa.Integer(), sa.ForeignKey("frames.id"), nullable=False),
        sa.Column("for_review", sa.Boolean(), nullable=False),
        sa.Column("holder", sa.String(), nullable=False),
        sa.Column("until", sa.Double(), nullable=False),
        sa.UniqueConstraint("frame_id", "for_review"),
    )
