"""A frame that one tab has been handed goes to no other, until that tab lets go of it or falls silent."""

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
IS_FREE = ~exists().where(
    Lease.frame_id == Frame.id, Lease.holder != bindparam("holder"), Lease.until > bindparam("now")
)


@dataclass(frozen=True)
class Client:
    user: User
    tab: str = ""

    @property
    def holder(self) -> str:
        return f"{self.user.id}/{self.tab}"

    @property
    def parameters(self) -> dict[str, Any]:
        """The values for a query with `IS_FREE` in it."""
        return {"holder": self.holder, "now": time.time(), "user": self.user.id}


def take(session: Session, client: Client, frame_ids: Collection[int]) -> set[int]:
    """Lease frames, and return those that the client now holds. On PostgreSQL another may have been quicker."""
    if not frame_ids:
        return set()
    until = time.time() + LEASE_SECONDS
    rows = [{"frame_id": frame_id, "holder": client.holder, "until": until} for frame_id in sorted(frame_ids)]
    return set(session.connection().scalars(_upsert(session.get_bind().dialect.name), rows))


def hold_only(session: Session, client: Client, dataset_id: int, frame_ids: Collection[int]) -> list[int]:
    """Renew these leases and end the rest. Return those that somebody else has taken meanwhile."""
    session.execute(delete(Lease).where(Lease.holder == client.holder, Lease.frame_id.not_in(frame_ids)))
    present = set(session.scalars(select(Frame.id).where(Frame.id.in_(frame_ids), Frame.dataset_id == dataset_id)))
    return sorted(present - take(session, client, present))


def delete_expired(session: Session) -> None:
    session.execute(delete(Lease).where(Lease.until < time.time()))


@cache
def _upsert(dialect: str) -> Any:
    adding: Any = (sqlite.insert if dialect == "sqlite" else postgresql.insert)(Lease)
    new = adding.excluded
    is_open = (Lease.holder == new.holder) | (Lease.until <= new.until - literal_column(str(LEASE_SECONDS)))
    changed = {"holder": new.holder, "until": new.until}
    upsert = adding.on_conflict_do_update(index_elements=[Lease.frame_id], set_=changed, where=is_open)
    return upsert.returning(Lease.frame_id)
