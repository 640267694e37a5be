"""Workers' heartbeats; the frames that a job has claimed; an import's options as one argument."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0006", "0005"

_NOT_OPTIONS = ("dataset", "upload", "paths", "user")


def upgrade() -> None:
    op.create_table(
        "workers",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("worker", sa.String(), nullable=False),
        sa.Column("queue", sa.String(), nullable=False),
        sa.Column("heartbeat_at", sa.DateTime(), nullable=False),
    )
    op.add_column("jobs", sa.Column("claimed_frames", sa.JSON()))
    _nest_import_options()


def _nest_import_options() -> None:
    jobs = sa.table("jobs", sa.column("id"), sa.column("kind"), sa.column("status"), sa.column("arguments", sa.JSON))
    unfinished = sa.select(jobs).where(jobs.c.kind == "import", jobs.c.status.in_(["queued", "running"]))
    connection = op.get_bind()
    for job in connection.execute(unfinished).all():
        arguments = {name: value for name, value in job.arguments.items() if name in _NOT_OPTIONS}
        arguments["options"] = {name: value for name, value in job.arguments.items() if name not in _NOT_OPTIONS}
        connection.execute(sa.update(jobs).where(jobs.c.id == job.id).values(arguments=arguments))
