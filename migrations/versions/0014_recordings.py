"""Recordings that are kept as they came. Earlier videos stay as they were stored, frame by frame."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0014", "0013"


def upgrade() -> None:
    op.create_table(
        "recordings",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("dataset_id", sa.Integer(), sa.ForeignKey("datasets.id"), nullable=False),
        *(sa.Column(name, sa.String(), nullable=False) for name in ("path", "digest", "index_digest")),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("width", "height", "frames", "damaged")),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.UniqueConstraint("dataset_id", "path"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "track_parts",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("recording_id", sa.Integer(), sa.ForeignKey("recordings.id"), nullable=False),
        sa.Column("model_id", sa.Integer(), sa.ForeignKey("models.id"), nullable=False),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("number", "proposal_key")),
        sa.Column("track", sa.LargeBinary(), nullable=False),
        sa.UniqueConstraint("recording_id", "number"),
    )
    op.create_table(
        "anchors",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("recording_id", sa.Integer(), sa.ForeignKey("recordings.id"), nullable=False, index=True),
        sa.Column("frame_id", sa.Integer(), sa.ForeignKey("frames.id"), nullable=False, unique=True),
        sa.Column("model_id", sa.Integer(), sa.ForeignKey("models.id"), nullable=False),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("label_key", "proposal_key", "start", "stop")),
        sa.Column("track", sa.LargeBinary()),
    )
