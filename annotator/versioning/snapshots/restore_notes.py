"""Takes a snapshot's guide, regions and flags into the database, and keeps the queue in step with the flags."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from annotator.db.flags import end_send_backs, send_back
from annotator.db.review import recording_changes
from annotator.db.tables import Dataset, Flag
from annotator.versioning.snapshots.field_history import updated
from annotator.versioning.snapshots.layout import FieldHistory, FlagRow, FrameKey, Notes
from annotator.versioning.snapshots.notes import FLAG_COLUMNS, GUIDE, REGIONS, merge_notes, note_values, read_notes

_BETWEEN_GUIDES = "\n\n--- From another copy of this dataset ---\n\n"


@dataclass(frozen=True)
class RestoredNotes:
    new_flags: int
    resolved_flags: int
    reopened_flags: int
    disputed_flags: int  # resolved in one copy and opened again in the other; they stay as here
    has_new_guide: bool
    is_guide_disputed: bool  # Both have changed it, and it now has the text of both.
    has_new_regions: bool
    are_regions_disputed: bool  # Both have changed them, and they stay as here.


class NotesRestorer:
    def __init__(
        self, session: Session, dataset: Dataset, ids: Mapping[FrameKey, int], user_id: Callable[[str], int]
    ) -> None:
        self._session, self._dataset, self._ids, self._user_id = session, dataset, ids, user_id

    def restore(self, notes: Notes, history: FieldHistory) -> tuple[RestoredNotes, FieldHistory]:
        """Return what has changed, and the history of the notes as they are now."""
        known = set(self._session.scalars(select(Flag.save_id)))
        new = [flag for flag in notes.flags if flag.save_id not in known and (flag.path, flag.index) in self._ids]
        for flag in new:
            self._add(flag)
        merged = merge_notes(self._notes_here(), history, notes)
        changed = [flag for flag in notes.flags if flag.save_id in merged.later]
        for flag in changed:
            self._resolve_or_reopen(flag)
        guide = self._dataset.guide
        if GUIDE in merged.later:
            self._dataset.guide = notes.guide
        elif GUIDE in merged.disputed:
            self._dataset.guide = _both_guides(guide, notes.guide)
        if REGIONS in merged.later:
            self._dataset.regions = notes.regions
        resolved = sum(flag.resolved_at is not None for flag in changed)
        restored = RestoredNotes(
            new_flags=len(new),
            resolved_flags=resolved,
            reopened_flags=len(changed) - resolved,
            disputed_flags=len(merged.disputed - {GUIDE, REGIONS}),
            has_new_guide=self._dataset.guide != guide,
            is_guide_disputed=GUIDE in merged.disputed,
            has_new_regions=REGIONS in merged.later,
            are_regions_disputed=REGIONS in merged.disputed,
        )
        return restored, updated(merged.history, note_values(self._notes_here()))

    def _notes_here(self) -> Notes:
        return read_notes(self._session, self._dataset)

    def _add(self, flag: FlagRow) -> None:
        frame_id, user_id = self._ids[flag.path, flag.index], self._user_id(flag.user)
        columns = {name: getattr(flag, name) for name in FLAG_COLUMNS}
        self._session.add(Flag(frame_id=frame_id, user_id=user_id, **columns))
        if flag.sends_back and not flag.resolved_at:
            with recording_changes(self._session, [frame_id], user_id, flag.save_id):  # who it was assigned to
                send_back(self._session, [frame_id])

    def _resolve_or_reopen(self, flag: FlagRow) -> None:
        is_same = Flag.save_id == flag.save_id
        self._session.execute(
            update(Flag).where(is_same).values(resolved_at=flag.resolved_at, resolved_by=flag.resolved_by)
        )
        if frame_ids := self._session.scalars(select(Flag.frame_id).where(is_same, Flag.sends_back)).all():
            (end_send_backs if flag.resolved_at else send_back)(self._session, frame_ids)


def _both_guides(ours: str | None, theirs: str | None) -> str | None:
    """Return a guide that has the text of both. None is the standard guide, which is nobody's text."""
    if not ours or (theirs and ours in theirs):
        return theirs
    return ours if not theirs or theirs in ours else ours + _BETWEEN_GUIDES + theirs
