"""A frame that one tab has been handed goes to no other, until that tab lets go of it or falls silent.

Labelling and review have leases of their own, so that neither waits for the other.
"""

import time
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import bindparam, delete, exists, literal_column, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from annotator.db.tables import Frame, Lease, User

LEASE_SECONDS = 60
_IS_OF_ITS_KIND = Lease.for_review == bindparam("for_review")
IS_FREE = ~exists().where(
    Lease.frame_id == Frame.id, _IS_OF_ITS_KIND, Lease.holder != bindparam("holder"), Lease.until > bindparam("now")
)
_HELD = select(Lease.frame_id).where(
    Lease.frame_id.in_(bindparam("frames", expanding=True)), _IS_OF_ITS_KIND, Lease.holder == bindparam("holder")
)


@dataclass(frozen=True)
class Client:
    user: User
    tab: str = ""
    is_reviewing: bool = False

    @property
    def holder(self) -> str:
        return f"{self.user.id}/{self.tab}"

    @property
    def parameters(self) -> dict[str, Any]:
        """The values for a query with `IS_FREE` in it."""
        user = {"user": self.user.id, "name": self.user.name}
        return user | {"holder": self.holder, "for_review": self.is_reviewing, "now": time.time()}


def take(session: Session, client: Client, frame_ids: Collection[int]) -> set[int]:
    """Lease frames, and return those that the client now holds. On PostgreSQL another may have been quicker."""
    if not frame_ids:
        return set()
    lease = {"holder": client.holder, "for_review": client.is_reviewing, "until": time.time() + LEASE_SECONDS}
    rows = [lease | {"frame_id": frame_id} for frame_id in sorted(frame_ids)]
    session.connection().execute(_upsert(session.get_bind().dialect.name), rows)
    return held(session, client, frame_ids)


def held(session: Session, client: Client, frame_ids: Collection[int]) -> set[int]:
    return set(session.connection().scalars(_HELD, client.parameters | {"frames": list(frame_ids)}))


def end_others(session: Session, client: Client, dataset_id: int, frame_ids: Collection[int]) -> None:
    """End the client's leases on all frames of the dataset but these."""
    in_dataset = exists().where(Frame.id == Lease.frame_id, Frame.dataset_id == dataset_id)
    others = delete(Lease).where(Lease.holder == client.holder, Lease.frame_id.not_in(frame_ids), in_dataset)
    session.connection().execute(others)


def release(session: Session, frame_ids: Collection[int]) -> None:
    """End anybody's leases for labelling these frames. Waiting for one that is being renewed could deadlock."""
    theirs = select(Lease.id).where(Lease.frame_id.in_(frame_ids), ~Lease.for_review).correlate(None)
    session.connection().execute(delete(Lease).where(Lease.id.in_(theirs.with_for_update(skip_locked=True))))


def delete_expired(session: Session) -> None:
    session.execute(delete(Lease).where(Lease.until < time.time()))


@cache
def _upsert(dialect: str) -> Any:
    adding: Any = (sqlite.insert if dialect == "sqlite" else postgresql.insert)(Lease)
    new = adding.excluded
    is_open = (Lease.holder == new.holder) | (Lease.until <= new.until - literal_column(str(LEASE_SECONDS)))
    changed = {"holder": new.holder, "until": new.until}
    return adding.on_conflict_do_update(index_elements=[Lease.frame_id, Lease.for_review], set_=changed, where=is_open)
