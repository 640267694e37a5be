"""Tells whether a backup's database has rows that the workspace has lost. The backup may be of an earlier release."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.frames import frame_mark
from annotator.db.tables import Dataset, Erasure, Flag, Frame, Import, Model, Revision


def has_more(backup: Session, live: Session) -> bool:
    """Whether the backup has rows that no erasure or undo took away, as when the database is an older copy."""
    query = select(Frame.id, Frame.dataset_id, Frame.path, Frame.index)
    gone = set(backup.execute(query)) - set(live.execute(query))
    erasures = live.execute(select(Erasure.dataset_id, Erasure.frames))
    erased = {(dataset_id, mark) for dataset_id, record in erasures for mark in record["marks"]}
    undone = live.scalars(select(Import).where(Import.undone_at.is_not(None))).all()
    listed = {frame_id for record in undone for frame_id in record.details.get("listed", ())}
    others = (frame for frame in gone if frame.id not in listed)
    lost = (frame for frame in others if not any(record.has_added(frame.dataset_id, frame.id) for record in undone))
    if any((dataset_id, frame_mark(path, index)) not in erased for _, dataset_id, path, index in lost):
        return True
    erased_ids = {frame.id for frame in gone}
    newest = {
        table: backup.scalar(select(table.id).order_by(table.id.desc()).limit(1)) for table in (Dataset, Erasure, Model)
    }
    return any(_lacks(backup, live, table, row_id) for table, row_id in newest.items()) or any(
        _lacks(backup, live, table, _newest_kept(backup, table, erased_ids)) for table in (Revision, Flag)
    )


def _newest_kept(backup: Session, table: type[Revision | Flag], erased_ids: set[int]) -> int | None:
    query = select(table.id, table.frame_id).order_by(table.id.desc()).execution_options(yield_per=1000)
    with backup.execute(query) as rows:
        return next((row_id for row_id, frame_id in rows if frame_id not in erased_ids), None)


def _lacks(
    backup: Session, live: Session, table: type[Dataset | Erasure | Model | Revision | Flag], row_id: int | None
) -> bool:
    """Go by the time too, since an older copy gives the same ids to other rows."""
    query = select(table.created_at).where(table.id == row_id)
    return backup.scalar(query) != live.scalar(query)
