"""Each model's status, origin and comparison as data, read from the sentence that held them."""

import re
from typing import Any

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0005", "0004"

_ORIGINS = {"Too few labels to compare on.": "training", "The pipeline's final model.": "pipeline"}
_COPY = re.compile(r"Model (?P<id>\d+), (?P<reason>chosen by hand|put back to work)\.")
_LABELS = r"On (?P<labels>[\d,]+) unseen labels?"
_INCUMBENT = r"for (the starter|model (?P<incumbent_id>\d+))\."
_COMPARISON = re.compile(
    rf"{_LABELS} it has (?P<correct>\d+) right, against (?P<incumbent_correct>\d+) {_INCUMBENT} "
    r"Their errors are (?P<error>[\d.]+) and (?P<incumbent_error>[\d.]+) of 100"
)
_EARLIER_COMPARISON = re.compile(
    rf"{_LABELS}: (?P<correct>\d+) right and an error of (?P<error>[\d.]+) in 100, "
    rf"against (?P<incumbent_correct>\d+) and (?P<incumbent_error>[\d.]+) {_INCUMBENT}"
)


def upgrade() -> None:
    op.add_column("models", sa.Column("status", sa.String(16), nullable=False, server_default="promoted"))
    op.add_column("models", sa.Column("origin", sa.String(16)))
    op.add_column("models", sa.Column("copy_of", sa.Integer()))
    op.add_column("models", sa.Column("comparison", sa.JSON()))
    connection = op.get_bind()
    models = sa.Table("models", sa.MetaData(), autoload_with=connection, resolve_fks=False)
    for model in connection.execute(sa.select(models)).all():
        values = {"status": _status(model.passed, model.verdict), **_parse(model.verdict)}
        connection.execute(models.update().where(models.c.id == model.id).values(values))
    with op.batch_alter_table("models") as batch:  # SQLite has DROP COLUMN only since 3.35.
        batch.drop_column("passed")
        batch.drop_column("verdict")


def _status(passed: bool, verdict: str) -> str:
    if verdict == "Deleted.":
        return "deleted"
    return "promoted" if passed else "rejected"


def _parse(verdict: str) -> dict[str, Any]:
    """Return the values of the other new columns. A starter's verdict is empty, and a deleted model's names none."""
    if found := _COPY.match(verdict):
        origin = "selected" if found["reason"] == "chosen by hand" else "reactivated"
        return {"origin": origin, "copy_of": int(found["id"])}
    if found := _COMPARISON.match(verdict) or _EARLIER_COMPARISON.match(verdict):
        comparison = {
            "labels": int(found["labels"].replace(",", "")),
            "correct": int(found["correct"]),
            "error": float(found["error"]),
            "incumbent_id": int(found["incumbent_id"]) if found["incumbent_id"] else None,
            "incumbent_correct": int(found["incumbent_correct"]),
            "incumbent_error": float(found["incumbent_error"]),
        }
        return {"origin": "training", "comparison": comparison}
    return {"origin": _ORIGINS.get(verdict)}
