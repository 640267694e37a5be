"""Which queues have a living worker."""

from collections import Counter
from collections.abc import Collection
from datetime import timedelta

from sqlalchemy import select, update
from sqlalchemy.exc import DBAPIError

from annotator.db.tables import WorkerHeartbeat, now
from annotator.jobs import QUEUES
from annotator.workspace import Workspace

LONGEST_SILENCE = timedelta(seconds=10)  # after which a worker, or an attempt at a job, counts as dead


def record_heartbeat(workspace: Workspace, worker: str, queues: Collection[str]) -> None:
    is_own = WorkerHeartbeat.worker == worker
    with workspace.database.writing(durable=False) as session:
        session.execute(update(WorkerHeartbeat).where(is_own).values(heartbeat_at=now()))
        known = set(session.scalars(select(WorkerHeartbeat.queue).where(is_own)))
        session.add_all(WorkerHeartbeat(worker=worker, queue=queue) for queue in set(queues) - known)


def count_workers(workspace: Workspace) -> Counter[str]:
    """Return how many workers take each queue."""
    with workspace.database.reading() as session:
        rows = session.scalars(select(WorkerHeartbeat)).all()
    living = [row for row in rows if now() - row.heartbeat_at < LONGEST_SILENCE]
    if rows and not living and workspace.database.is_locked():  # A long transaction holds up every heartbeat.
        living = list(rows)
    return Counter(row.queue for row in living)


def unserved_queues(workspace: Workspace) -> list[str]:
    try:
        workers = count_workers(workspace)
    except DBAPIError:  # Without the database no worker can work.
        return list(QUEUES)
    return [queue for queue in QUEUES if not workers[queue]]
