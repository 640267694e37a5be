"""What imports have said of each frame; imported predictions, which now stay; a dataset's count of changes."""

import hashlib
import json
from collections import defaultdict
from functools import lru_cache

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0010", "0009"

_CHUNK = 5000  # frames


def upgrade() -> None:
    op.add_column("datasets", sa.Column("change_count", sa.Integer(), nullable=False, server_default="0"))
    _mark_imported_predictions()
    _record_imported_fields()


def _mark_imported_predictions() -> None:
    """Mark the predictions that are neither a model's proposal nor the quality scan's."""
    name = "has_imported_predictions"
    op.add_column("frames", sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false()))
    without_model = "SELECT frame_id FROM predictions WHERE model_id IS NULL"
    op.execute(f"UPDATE frames SET {name} = true WHERE judged_by IS NULL AND id IN ({without_model})")
    where = sa.column(name) == sa.true()
    op.create_index(
        "ix_frames_imported_predictions", "frames", ["dataset_id"], sqlite_where=where, postgresql_where=where
    )
    op.create_table(
        "judge_predictions",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("frame_id", sa.Integer(), sa.ForeignKey("frames.id", ondelete="CASCADE"), nullable=False),
        sa.Column("eye", sa.String(16), nullable=False),
        sa.Column("state", sa.String(16)),
        *(sa.Column(each, sa.Double()) for each in ("x", "y", "cx", "cy", "rx", "ry", "angle")),
        sa.Column("contour", sa.LargeBinary()),
        sa.Column("parts", sa.JSON()),
        sa.Column("confidence", sa.Double()),
        sa.Column("state_chance", sa.Double()),
        sa.UniqueConstraint("frame_id", "eye"),
    )


def _record_imported_fields() -> None:
    """Take each subject and attribute to be as it was imported, unless an edit has replaced it."""
    op.add_column("frames", sa.Column("imported_fields", sa.JSON()))
    json_columns = (sa.column(name, sa.JSON) for name in ("attributes", "imported_fields"))
    frames, connection = sa.table("frames", sa.column("id"), sa.column("subject_id"), *json_columns), op.get_bind()
    subjects: dict[int, str] = dict(connection.execute(sa.text("SELECT id, name FROM subjects")).all())
    replaced = _replaced_by_edits(subjects)
    query = sa.select(frames.c.id, frames.c.subject_id, frames.c.attributes).order_by(frames.c.id).limit(_CHUNK)
    after = 0
    while rows := connection.execute(query.where(frames.c.id > after)).all():
        changes = []
        for frame_id, subject_id, attributes in rows:
            fields = {f"attribute {name}": [_hash(value)] for name, value in attributes.items()}
            if subject_id:
                fields["subject"] = [_hash(subjects[subject_id])]
            changes.append({"frame": frame_id, "imported_fields": fields | replaced.get(frame_id, {})})
        connection.execute(frames.update().where(frames.c.id == sa.bindparam("frame")), changes)
        after = rows[-1].id


def _replaced_by_edits(subjects: dict[int, str]) -> dict[int, dict[str, list[str]]]:
    """Return, by frame and field, the values that edits have replaced. The last is the oldest, the imported one."""
    edits = sa.table("edits", sa.column("id"), sa.column("undone_at"), sa.column("changes", sa.JSON))
    in_force = sa.select(edits.c.changes).where(edits.c.undone_at.is_(None)).order_by(edits.c.id.desc())
    replaced: defaultdict[int, dict[str, list[str]]] = defaultdict(dict)
    for changes in op.get_bind().scalars(in_force):
        for column in changes.get("columns", []):
            is_subject = column["name"] == "subject_id"
            if not (is_subject or column["name"].startswith("attribute:")):
                continue
            field = "subject" if is_subject else column["name"].replace(":", " ", 1)
            for text, frame_ids in column["before"].items():
                value = subjects.get(json.loads(text)) if is_subject else json.loads(text)
                for frame_id in frame_ids:
                    replaced[frame_id].setdefault(field, []).append(_hash(value))
    return replaced


@lru_cache(4096)
def _hash(value: str | None) -> str:
    return "" if value is None else hashlib.sha256(value.encode()).hexdigest()[:8]
