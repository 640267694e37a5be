"""Keeps a snapshot from being replaced by less: it may have been pulled, and hold somebody else's work."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.frames import erased_marks, frame_mark
from annotator.db.tables import Dataset, Frame, Revision
from annotator.errors import UserError
from annotator.versioning.dvc_lock import how_to_fetch
from annotator.versioning.snapshots.field_history import merge
from annotator.versioning.snapshots.layout import FieldHistory, FrameRow
from annotator.versioning.snapshots.read import NotFetchedError, Snapshot, open_commit
from annotator.wording import counted
from annotator.workspace import snapshot_folder


@dataclass
class Guard:
    root: Path
    session: Session
    dataset: Dataset
    frames: Sequence[FrameRow] | None  # the database's; None if they are known to be the same as the snapshot's
    field_history: FieldHistory  # Each check merges that snapshot's into it.
    kept_files: Collection[str]  # of revisions: the new snapshot has them too, so they need not be read

    def check_folder(self) -> None:
        name = self.dataset.name
        with Snapshot(snapshot_folder(self.root, name)) as old:
            if lacking := self._lacking(old):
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
                if lacking := self._lacking(old):
                    raise UserError(f"In git's last commit, {name} has {lacking} that the database lacks. {advice}")
        except NotFetchedError as error:
            raise UserError(
                f"git's last commit names a snapshot of {name} that is not here, and may hold others' labels. {advice}"
            ) from error

    def _lacking(self, old: Snapshot) -> str | None:
        """Name what the snapshot has and the database lacks, for the error's message. What was erased may go."""
        frames, changed = set(), 0
        if self.frames is not None:
            there = list(old.frame_rows())
            frames = {row.key for row in there} - {row.key for row in self.frames}
            merged = merge(self.frames, self.field_history, there, old.field_history())
            self.field_history = merged.history
            changed = max(len(merged.changed), merged.disputed)
        if revisions := {row.key for row in old.revision_rows(skipping=self.kept_files)}:
            query = select(Frame.path, Frame.index, Revision.eye, Revision.created_at).select_from(Revision).join(Frame)
            oldest = min(created_at for *_, created_at in revisions)
            query = query.where(Revision.dataset_id == self.dataset.id, Revision.created_at >= oldest)
            revisions.difference_update(map(tuple, self.session.connection().execute(query)))
        erased = erased_marks(self.session, self.dataset)
        lost_frames = [key for key in frames if frame_mark(*key) not in erased]
        lost_revisions = [key for key in revisions if frame_mark(*key[:2]) not in erased]
        if lost_frames or lost_revisions:
            return f"{counted(len(lost_frames), 'frame')} and {counted(len(lost_revisions), 'revision')}"
        return f"changes to the subject, attributes or leaving out of {counted(changed, 'frame')}" if changed else None
