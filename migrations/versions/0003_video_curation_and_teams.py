"""A video frame's time; what each frame's row says of its labels; curation; passwords, roles, tokens and leases."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_CHUNK = 2000


def upgrade() -> None:
    for table, columns in _new_columns().items():
        for column in columns:
            op.add_column(table, column)
    for table, parts in _new_tables().items():
        op.create_table(table, sa.Column("id", sa.Integer(), primary_key=True), *parts)
    op.create_index("ix_guesses_key", "guesses", ["key"])
    op.create_index("ix_frames_subject_id", "frames", ["subject_id"])
    op.create_index(
        "ix_frames_counted", "frames", ["dataset_id", "left_out", "labelled", "labeller", "reviewed", "errand"]
    )
    op.drop_index("ix_jobs_one_active", "jobs")
    for name, table, keys, condition in (
        ("ix_frames_of_videos", "frames", "dataset_id left_out path labelled time", "time IS NOT NULL"),
        ("ix_frames_twins", "frames", "dataset_id left_out twin subject_id", "twin IS NOT NULL"),
        ("ix_frames_judged", "frames", "dataset_id left_out suspicion", "suspicion IS NOT NULL"),
        ("ix_frames_errands", "frames", "dataset_id errand id", "errand IS NOT NULL"),
        ("ix_frames_assigned", "frames", "dataset_id assignee_id labelled wait turn", "assignee_id IS NOT NULL"),
        ("ix_revisions_aside", "revisions", "dataset_id id", "in_conflict = true"),
        ("ix_jobs_one_active", "jobs", "dataset_id kind part", "status IN ('queued', 'running')"),
    ):
        where = sa.text(condition)
        op.create_index(name, table, keys.split(), unique=table == "jobs", sqlite_where=where, postgresql_where=where)
    # Everybody could do everything, so nobody loses a right that they had.
    op.execute("UPDATE users SET is_admin = true WHERE name = 'owner'")
    op.execute(
        "INSERT INTO members (user_id, dataset_id, role) SELECT u.id, d.id, 'owner' FROM users u, "
        "datasets d WHERE NOT u.is_admin"
    )
    _copy_labels_to_frames()


def _new_columns() -> dict[str, list[sa.Column[Any]]]:
    def filled(name: str, sort: Any, default: Any = "0") -> sa.Column[Any]:
        return sa.Column(name, sort, nullable=False, server_default=default)

    numbers = ("time", "x", "y", "size", "confidence", "brightness", "blur", "disagreement", "suspicion")
    return {
        "frames": [
            *(filled(name, sa.Boolean(), sa.false()) for name in ("left_out", "reviewed")),
            *(sa.Column(name, sa.String(16)) for name in ("state", "source", "errand")),
            *(sa.Column(name, sa.Integer()) for name in ("assignee_id", "twin")),
            *(sa.Column(name, sa.Double()) for name in numbers),
            *(sa.Column(name, sa.String()) for name in ("labeller", "judged_by", "reason")),
        ],
        "predictions": [sa.Column("state_chance", sa.Double())],
        "datasets": [filled("overlap", sa.Double()), filled("blind", sa.Double())],
        "jobs": [filled("part", sa.Integer())],
        "users": [
            filled("is_admin", sa.Boolean(), sa.false()),
            *(sa.Column("password_hash", sa.String()), sa.Column("removed_at", sa.DateTime())),
        ],
    }


def _new_tables() -> dict[str, list[Any]]:
    def needed(name: str, sort: Any = sa.String, unique: bool = False) -> sa.Column[Any]:
        return sa.Column(name, sort, nullable=False, unique=unique)

    def link(to: str, unique: bool = False) -> sa.Column[Any]:
        return sa.Column(f"{to}_id", sa.Integer(), sa.ForeignKey(f"{to}s.id"), nullable=False, unique=unique)

    def made() -> sa.Column[Any]:
        return needed("created_at", sa.DateTime)

    return {
        "members": [
            link("user"),
            link("dataset"),
            needed("role", sa.String(16)),
            sa.UniqueConstraint("user_id", "dataset_id"),
        ],
        "tokens": [link("user"), sa.Column("name", sa.String()), needed("token_hash", unique=True), made()],
        "homes": [needed("identity")],
        "guesses": [needed("key"), made()],
        "looks": [link("frame", unique=True), needed("signature", sa.LargeBinary)],
        "leases": [link("frame", unique=True), needed("holder"), needed("until", sa.Double)],
        "edits": [
            link("dataset"),
            link("user"),
            needed("summary"),
            made(),
            sa.Column("undone_at", sa.DateTime()),
            needed("changes", sa.JSON),
        ],
        "erasures": [link("dataset"), needed("last_frame_id", sa.Integer), made(), needed("frames", sa.JSON)],
    }


def _copy_labels_to_frames() -> None:
    connection, shapes = op.get_bind(), "frame_id, eye, state, x, y, cx, cy, rx, ry, contour"
    some = "frame_id >= :start AND frame_id < :stop"
    guesses = sa.text(f"SELECT {shapes}, confidence FROM predictions WHERE {some}")
    made = sa.text(
        f"SELECT {shapes}, source, labeller, reviewed FROM revisions WHERE {some} AND NOT in_conflict ORDER BY id"
    )
    columns = ("state", "x", "y", "size", "source", "labeller", "reviewed", "confidence")
    change = sa.text(f"UPDATE frames SET {', '.join(f'{name} = :{name}' for name in columns)} WHERE id = :id")
    for start in range(0, (connection.scalar(sa.text("SELECT max(id) FROM frames")) or 0) + 1, _CHUNK):
        found: defaultdict[int, tuple[dict[str, Any], dict[str, Any]]] = defaultdict(lambda: ({}, {}))
        for place, query in enumerate((made, guesses)):
            for row in connection.execute(query, {"start": start, "stop": start + _CHUNK}):
                found[row.frame_id][place][row.eye] = row
        if found:
            connection.execute(change, [{"id": id_} | _columns(*eyes) for id_, eyes in found.items()])


def _columns(revisions: dict[str, Any], predictions: dict[str, Any]) -> dict[str, Any]:
    labels = [row for row in revisions.values() if (row.state, row.x, row.rx, row.contour) != (None,) * 4]
    first = min(labels, key=lambda row: row.source in ("accepted", "bulk"), default=None)
    shown = labels or list(predictions.values())
    means = [[value for value in values if value is not None] for values in zip(*map(_place, shown), strict=True)]
    x, y, size = (sum(values) / len(values) if values else None for values in means or [[], [], []])
    return {
        "state": next((state for state in ("closed", "hidden", "open") if state in (row.state for row in shown)), None),
        "x": x,
        "y": y,
        "size": size,
        "source": first and first.source,
        "labeller": first and first.labeller,
        "reviewed": bool(labels) and all(row.reviewed for row in labels),
        "confidence": min((row.confidence or 0 for row in predictions.values()), default=None),
    }


def _place(row: Any) -> tuple[float | None, ...]:
    x, y, size = row.cx, row.cy, row.rx and 2 * math.sqrt(row.rx * row.ry)
    if row.contour and not size:
        start = np.frombuffer(row.contour, "<c16")
        wedges = (start.conj() * np.roll(start, -1)).imag
        if abs(area := float(wedges.sum()) / 2) > 1e-9:
            centroid = complex(wedges @ (start + np.roll(start, -1))) / (6 * area)
            x, y, size = centroid.real, centroid.imag, 2 * math.sqrt(abs(area) / math.pi)
    return (x, y, size) if row.x is None else (row.x, row.y, size)
