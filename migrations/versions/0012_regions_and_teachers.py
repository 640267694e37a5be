"""Regions, the labels that teach other frames, and what each proposal rests on."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0012", "0011"

_TEACHES = "teacher_rank IS NOT NULL"
_BY_RANK = ["width", "height", "teacher_rank", "turn"]
_INDEXES = {
    "ix_frames_with_regions": ("regions IS NOT NULL", ["dataset_id"]),
    "ix_frames_later_pages": ('"index" > 0 AND time IS NULL', ["dataset_id", "path"]),
    "ix_frames_teachers_of_subjects": (_TEACHES, ["dataset_id", "subject_id", *_BY_RANK]),
    "ix_frames_teachers_of_files": (_TEACHES, ["dataset_id", "path", *_BY_RANK]),
}


def upgrade() -> None:
    """Earlier labels teach as imported ones do. Proposals have no key yet, and so are renewed."""
    op.add_column("datasets", sa.Column("regions", sa.String()))
    op.add_column("frames", sa.Column("regions", sa.String()))
    op.add_column("frames", sa.Column("proposal_key", sa.Integer()))
    op.add_column("frames", sa.Column("teacher_rank", sa.Double()))
    op.execute(
        "UPDATE frames SET teacher_rank = 0 WHERE labelled AND x IS NOT NULL AND (state IS NULL OR state = 'open') "
        "AND dataset_id IN (SELECT id FROM datasets WHERE kind = 'eye')"
    )
    for name, (condition, columns) in _INDEXES.items():
        op.create_index(name, "frames", columns, sqlite_where=sa.text(condition), postgresql_where=sa.text(condition))
