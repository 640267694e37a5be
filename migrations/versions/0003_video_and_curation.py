"""A video frame's time, what each frame's row says of its labels, and what curation keeps."""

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
    for name in ("time", "x", "y", "size", "confidence"):
        op.add_column("frames", sa.Column(name, sa.Double(), nullable=True))
    for name in ("left_out", "reviewed"):
        op.add_column("frames", sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false()))
    for name, length in (("state", 16), ("source", 16), ("labeller", None)):
        op.add_column("frames", sa.Column(name, sa.String(length), nullable=True))
    _copy_labels_to_frames()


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
