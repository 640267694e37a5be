"""Keeps a snapshot from being replaced by less: it may have been pulled, and hold somebody else's work."""

from collections.abc import Collection, Sequence
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.frames import erased_marks, frame_mark
from annotator.db.tables import Dataset, Frame, Revision
from annotator.errors import UserError
from annotator.versioning.dvc_lock import how_to_fetch
from annotator.versioning.snapshots.field_history import merge
from annotator.versioning.snapshots.layout import FieldHistory, FrameRow
from annotator.versioning.snapshots.read import Snapshot, open_commit
from annotator.wording import counted
from annotator.workspace import snapshot_folder


class Guard:
    def __init__(self, root: Path, session: Session, dataset: Dataset, staying: Collection[str]) -> None:
        """`staying` are the files of the new snapshot, which need not be read."""
        self._root, self._session, self._dataset, self._staying = root, session, dataset, staying

    def check_folder(self, frames: Sequence[FrameRow] | None, trails: FieldHistory) -> FieldHistory:
        """Returns the trails, joined with the snapshot's. Without `frames`, those are known to be the same."""
        name = self._dataset.name
        with Snapshot(snapshot_folder(self._root, name)) as old:
            lacking, trails = self._compare(old, frames, trails)
        if lacking:
            raise UserError(
                f"snapshots/{name} has {lacking} that the database lacks, so it is not replaced. "
                "Run `annotator restore` to add them to the database."
            )
        return trails

    def check_commit(self, frames: Sequence[FrameRow], trails: FieldHistory) -> FieldHistory:
        """The same for the snapshot of git's last commit, which `git pull` names but does not fetch."""
        name = self._dataset.name
        advice = f"Run {how_to_fetch(self._root, name)}, and then `annotator restore`."
        try:
            with open_commit(self._root, "HEAD", name) as old:
                lacking, trails = self._compare(old, frames, trails)
        except UserError as error:
            raise UserError(
                f"git's last commit names a snapshot of {name} that is not here, and may hold others' labels. {advice}"
            ) from error
        if lacking:
            raise UserError(f"In git's last commit, {name} has {lacking} that the database lacks. {advice}")
        return trails

    def _compare(
        self, old: Snapshot, here: Sequence[FrameRow] | None, trails: FieldHistory
    ) -> tuple[str, FieldHistory]:
        # The first format has no history: its labels are new rows at each reading, and its subjects have no trails.
        has_history, frames, described = old.manifest.format > 1, set(), 0
        if here is not None:
            there = list(old.frame_rows())
            frames = {row.key for row in there} - {row.key for row in here}
            if has_history:
                merged = merge(here, trails, there, old.trails())
                trails, described = merged.trails, max(len(merged.changed), merged.disputed)
        revisions = {row.key for row in old.revision_rows(without=self._staying)} if has_history else set()
        if revisions:
            query = select(Frame.path, Frame.index, Revision.eye, Revision.created_at).select_from(Revision).join(Frame)
            query = query.where(Revision.dataset_id == self._dataset.id)
            query = query.where(Revision.created_at >= min(key[3] for key in revisions))
            revisions.difference_update(map(tuple, self._session.connection().execute(query)))
        erased = erased_marks(self._session, self._dataset)
        lost = [sum(frame_mark(*key[:2]) not in erased for key in keys) for keys in (frames, revisions)]
        if any(lost):
            return f"{counted(lost[0], 'frame')} and {counted(lost[1], 'revision')}", trails
        changes = f"changes to the subject, attributes or leaving out of {counted(described, 'frame')}"
        return changes if described else "", trails
