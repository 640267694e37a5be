"""Keeps a snapshot from being replaced by less: it may have been pulled, and hold somebody else's work."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.erasures import Erased
from annotator.db.tables import Dataset, Frame, Revision
from annotator.errors import UserError
from annotator.versioning.dvc_lock import how_to_fetch
from annotator.versioning.snapshots.field_history import Values, frame_values, merge
from annotator.versioning.snapshots.incoming import Incoming
from annotator.versioning.snapshots.layout import FieldHistory, FrameKey, Notes
from annotator.versioning.snapshots.notes import GUIDE, REGIONS, begun_from, merge_notes
from annotator.versioning.snapshots.read import NotFetchedError, Snapshot, open_commit
from annotator.versioning.snapshots.sync_state import SyncState
from annotator.versioning.snapshots.unlisted import UnlistedRows
from annotator.wording import counted
from annotator.workspace import notes_file, snapshot_folder


@dataclass
class Guard:
    """Each check merges that snapshot's histories into `field_history` and `note_history`."""

    root: Path
    session: Session
    dataset: Dataset
    state: SyncState
    erased: Erased
    subjects: dict[FrameKey, str | None]  # of the database's frames
    recordings: Collection[tuple[str, str]]  # the path and the digest of each in the database
    values: Values | None  # of those frames; None if they are known to be the same as the snapshot's
    field_history: FieldHistory
    notes: Notes
    note_history: FieldHistory
    kept_files: Collection[str]  # of revisions: the new snapshot has them too, so they need not be read

    def check_folder(self) -> None:
        name = self.dataset.name
        with Snapshot(snapshot_folder(self.root, name)) as old:
            if lacking := self._lacking(old, has_notes=notes_file(self.root, name).exists()):
                raise UserError(
                    f"snapshots/{name} has {lacking} that the database lacks, so it is not replaced. "
                    "Run `annotator restore` to add them to the database."
                )

    def check_commit(self) -> None:
        """Check the snapshot of git's last commit, which `git pull` names but does not fetch."""
        name = self.dataset.name
        advice = f"Run {how_to_fetch(self.root, name)}, and then `annotator restore`."
        try:
            with open_commit(self.root, "HEAD", name) as old:
                if lacking := self._lacking(old, has_notes=True):
                    raise UserError(f"In git's last commit, {name} has {lacking} that the database lacks. {advice}")
        except NotFetchedError as error:
            raise UserError(
                f"git's last commit names a snapshot of {name} that is not here, and may hold others' labels. {advice}"
            ) from error

    def _lacking(self, snapshot: Snapshot, has_notes: bool) -> str | None:
        """Name what the snapshot has and the database lacks, for the error's message. What was erased may go."""
        old = Incoming(snapshot, self.erased, self.subjects)
        frames = changed = 0
        recordings = old.recording_rows()
        lacking = [row for row in recordings if (row.path, row.digest) not in self.recordings]
        if self.values is not None:
            unlisted = UnlistedRows((row for row in recordings if row not in lacking), rows := old.frame_rows())
            # A frame that was only opened there is here too, unlisted.
            there = frame_values(row for row in rows if row.key in self.subjects or not unlisted.is_like_them(row))
            merged = merge(self.values, self.field_history, there, old.field_history())
            self.field_history = merged.history
            frames, changed = len(there.keys() - self.values.keys()), len(merged.later.keys() | merged.disputed)
        if (revisions := self._count_lacking_revisions(old)) or frames:
            return f"{counted(frames, 'frame')} and {counted(revisions, 'revision')}"
        if lacking:
            return f"the recording {lacking[0].path!r}"
        if changed:
            return f"changes to the subject, attributes, regions or leaving out of {counted(changed, 'frame')}"
        return self._lacking_notes(old) if has_notes else None

    def _count_lacking_revisions(self, old: Incoming) -> int:
        if revisions := {row.key for row in old.revision_rows(skipping=self.kept_files)}:
            query = select(Frame.path, Frame.index, Revision.eye, Revision.created_at).select_from(Revision).join(Frame)
            oldest = min(created_at for *_, created_at in revisions)
            query = query.where(Revision.dataset_id == self.dataset.id, Revision.created_at >= oldest)
            revisions.difference_update(map(tuple, self.session.connection().execute(query)))
        return len(revisions)

    def _lacking_notes(self, old: Incoming) -> str | None:
        notes = old.notes()
        if notes.history is None and not self.note_history:  # Release 0.3 wrote them here, and remembered nothing.
            self.note_history = begun_from(notes)
        merged = merge_notes(self.notes, self.note_history, notes)
        self.note_history = merged.history
        changed = merged.later.keys() | merged.disputed
        changed |= {flag.save_id for flag in notes.flags} - {flag.save_id for flag in self.notes.flags}
        if GUIDE in changed:
            return "changes to the guide"
        if REGIONS in changed:
            return "changes to the regions"
        if changed:
            return f"changes to {counted(len(changed), 'flag')}"
        if erased := old.erased_only_there(notes) - self.state.erased_elsewhere():
            return f"records of the erasure of {counted(len(erased), 'frame')}"
        return None
