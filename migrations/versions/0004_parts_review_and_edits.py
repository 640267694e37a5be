"""Named parts of a label, a column for each state of review, and edits described as data."""

import json
import re
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_REVIEW_COLUMNS = {"requeued": "again", "disputed": "disputed", "awaits_opinion": "second"}
_FRAMES = r"(?P<count>[\d,]+) frames?"
_SUMMARIES = (
    ("queue", rf"Sent {_FRAMES} to the queue"),
    ("leave out", rf"Left out {_FRAMES}"),
    ("bring back", rf"Brought back {_FRAMES}"),
    ("subject", rf"Gave {_FRAMES} (?:the subject (?P<value>.*)|no subject)"),
    ("attribute", rf"Gave {_FRAMES} (?:(?P<value>[^=]*=.*)|no (?P<removed>.*))"),
    ("assign", rf"Assigned {_FRAMES} to (?:nobody|(?P<value>.*))"),
    ("approve", rf"Approved the labels among {_FRAMES}"),
    ("take back", rf"Took back (?P<value>.*)'s work on {_FRAMES}, from (?P<start>.*) to (?P<end>.*) UTC"),
)


def upgrade() -> None:
    for table in ("revisions", "predictions"):
        op.add_column(table, sa.Column("parts", sa.JSON()))
    _split_review_state()
    _describe_edits()


def _split_review_state() -> None:
    for name, errand in _REVIEW_COLUMNS.items():
        op.add_column("frames", sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false()))
        op.execute(f"UPDATE frames SET {name} = true WHERE errand = '{errand}'")
    op.drop_index("ix_frames_counted", "frames")
    op.drop_index("ix_frames_errands", "frames")
    with op.batch_alter_table("frames") as batch:  # SQLite has DROP COLUMN only since 3.35.
        batch.drop_column("errand")
    counted = ["dataset_id", "left_out", "labelled", "labeller", "reviewed", "requeued", "disputed"]
    op.create_index("ix_frames_counted", "frames", counted)
    for name in _REVIEW_COLUMNS:
        where = sa.column(name) == sa.true()
        partial: dict[str, Any] = {"sqlite_where": where, "postgresql_where": where}
        op.create_index(f"ix_frames_{name}", "frames", ["dataset_id", "id"], **partial)


def _describe_edits() -> None:
    op.add_column("edits", sa.Column("description", sa.JSON()))
    json_columns = (sa.column(name, sa.JSON(none_as_null=True)) for name in ("changes", "description"))
    edits, connection = (
        sa.table("edits", sa.column("id"), sa.column("summary"), sa.column("undone_at"), *json_columns),
        op.get_bind(),
    )
    for edit_id in connection.scalars(sa.select(edits.c.id)).all():
        edit = connection.execute(sa.select(edits).where(edits.c.id == edit_id)).one()
        changes = dict(edit.changes)
        if changes:
            changes["columns"] = [new for old in changes["columns"] for new in _columns(old, not edit.undone_at)]
        values = {"description": _description(edit.summary), "changes": changes}
        connection.execute(edits.update().where(edits.c.id == edit_id).values(values))
    with op.batch_alter_table("edits") as batch:
        batch.drop_column("summary")


def _columns(old: dict[str, Any], is_in_force: bool) -> list[dict[str, Any]]:
    """Return what an edit has recorded of one column, as its new columns."""
    if old["name"] != "errand":
        return [old]
    columns = []
    for name, errand in _REVIEW_COLUMNS.items():
        value = old["value"] == errand
        changed = [ids for text, ids in old["before"].items() if (json.loads(text) == errand) != value]
        frame_ids = [frame_id for ids in changed for frame_id in ids]
        if old["value"] != "again" or name == "requeued":
            columns.append({"name": name, "value": value, "before": {json.dumps(not value): frame_ids}})
        elif frame_ids and is_in_force:  # Requeuing hid this state until an undo. Now a frame can have both.
            restore = sa.text(f"UPDATE frames SET {name} = true WHERE id = :id AND requeued AND labelled")
            op.get_bind().execute(restore, [{"id": frame_id} for frame_id in frame_ids])
    return columns


def _description(summary: str) -> dict[str, Any] | None:
    for action, pattern in _SUMMARIES:
        if match := re.fullmatch(rf"{pattern}\.", summary):
            found = match.groupdict()
            value = f"{found['removed']}=" if found.get("removed") else found.get("value") or ""
            span = [found["start"], found["end"]] if "start" in found else None
            return {"action": action, "value": value, "count": int(found["count"].replace(",", "")), "span": span}
    return None
