"""Adds to the database what a snapshot has and it lacks. Nothing is removed, and no work done here is displaced."""

from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.datasets import add_dataset, all_datasets, check_name, find_dataset, subject_ids
from annotator.db.frames import add_frames, erased_marks, frame_mark, update_frames
from annotator.db.labels import NewRevision, add_revisions, latest_revisions
from annotator.db.tables import Dataset, Flag, Frame, Model, Revision, User
from annotator.errors import UserError, at
from annotator.label import check_pupil
from annotator.media.paths import clean_path
from annotator.progress import Progress
from annotator.versioning.dataset_list import list_datasets
from annotator.versioning.snapshots.field_history import Merge, merge
from annotator.versioning.snapshots.layout import FieldHistory, FrameKey, FrameRow, Notes, RevisionRow
from annotator.versioning.snapshots.read import Snapshot
from annotator.versioning.snapshots.sync_state import SyncState
from annotator.versioning.snapshots.take import as_frames, frame_rows
from annotator.workspace import Workspace
from ml.parallel import chunks

_IMAGE_COLUMNS = ("path", "index", "digest", "width", "height", "time")
_CONFLICT = "A restored snapshot had another label for this frame. It is in the frame's history."


@dataclass
class Restored:
    dataset: Dataset
    frames: int  # added
    revisions: int  # added
    flagged: int  # frames that were labelled both here and there
    updated: int  # frames that took the snapshot's later subject, attributes or leaving out
    disputed: int  # frames in which both had changed one of those
    model: Model | None = None  # the pipeline's final model, if a new dataset took it
    needs_pull: bool = False  # dvc.lock names another snapshot than the one restored


def restore_dataset(workspace: Workspace, snapshot: Snapshot, progress: Progress) -> Restored:
    check_name(snapshot.name)
    frames, notes = {row.key: row for row in snapshot.frame_rows()}, snapshot.notes()
    with workspace.lock("import"), workspace.lock(f"snapshot-{snapshot.name}"), workspace.frames.staging() as staging:
        with workspace.database.reading() as session:
            dataset = find_dataset(session, snapshot.name)
            hashes = erased_marks(session, dataset) if dataset else set()
        erased = {key for key in frames if hashes and frame_mark(*key) in hashes}
        frames = {key: row for key, row in frames.items() if key not in erased}
        for done, row in enumerate(frames.values()):
            progress(f"Restoring {snapshot.name}", done / len(frames))
            staging.hold(row.digest, snapshot.read(row.digest))
        staging.keep()
        with workspace.database.writing() as session:
            dataset = find_dataset(session, snapshot.name) or add_dataset(session, snapshot.name, snapshot.kind)
            if dataset.kind != snapshot.kind:
                raise UserError(f"{dataset.name} is of kind {dataset.kind} here, and {snapshot.kind} in the snapshot.")
            added_frames = _add_frames(session, dataset, frames.values())
            restorer, state = _Restorer(session, dataset, frames), SyncState(workspace, dataset)
            added_revisions, flagged = restorer.merge_revisions(snapshot, erased)
            restorer.add_notes(notes)
            merged = restorer.merge_fields(state.field_history(), snapshot.field_history())
            names = [each.name for each in all_datasets(session)]
        state.save_field_history(merged.history)
    list_datasets(workspace.root, names)
    return Restored(dataset, added_frames, added_revisions, flagged, len(merged.changed), merged.disputed)


def _add_frames(session: Session, dataset: Dataset, frames: Collection[FrameRow]) -> int:
    query = select(Frame.path, Frame.index, Frame.digest).where(Frame.dataset_id == dataset.id)
    known = {(path, index): digest for path, index, digest in session.execute(query)}
    for row in frames:
        if known.get(row.key, row.digest) != row.digest or clean_path(row.path) != row.path:
            raise UserError(f"{dataset.name} has another image at {row.path!r}. Restore in a fresh clone.")
    new = [row for row in frames if row.key not in known]
    subjects = subject_ids(session, dataset, {row.subject for row in new if row.subject})
    for batch in chunks(new):
        images = [{name: getattr(row, name) for name in _IMAGE_COLUMNS} | {"dataset_id": dataset.id} for row in batch]
        add_frames(session, [image | _editable(row, subjects) for image, row in zip(images, batch, strict=True)])
    return len(new)


def _editable(row: FrameRow, subjects: dict[str, int]) -> dict[str, Any]:
    return {"subject_id": subjects.get(row.subject or ""), "attributes": row.attributes, "left_out": row.left_out}


class _Restorer:
    def __init__(self, session: Session, dataset: Dataset, frames: dict[FrameKey, FrameRow]) -> None:
        self._session, self._dataset, self._frames = session, dataset, frames
        # Waits for saves in flight, on PostgreSQL.
        query = select(Frame.path, Frame.index, Frame.id).where(Frame.dataset_id == dataset.id).order_by(Frame.id)
        self._ids = {(path, index): frame for path, index, frame in session.execute(query.with_for_update())}
        self._users = {user.name: user.id for user in session.scalars(select(User))}

    def merge_revisions(self, snapshot: Snapshot, erased: set[FrameKey]) -> tuple[int, int]:
        """Add the missing revisions, as conflicts where the eye was labelled here since. Count them, and the flags."""
        query = select(Revision.frame_id, Revision.eye, Revision.created_at, Revision.in_conflict)
        here = {row[:3]: row[3] for row in self._session.execute(query.where(Revision.dataset_id == self._dataset.id))}
        if only_here := {key for key, in_conflict in here.items() if not in_conflict}:
            only_here -= {self._key(row) for row in snapshot.revision_rows()}
        labelled_here = {(frame_id, eye) for frame_id, eye, _ in only_here}
        incoming = (row for row in snapshot.revision_rows() if (row.path, row.index) not in erased)
        added = 0
        conflicts = {}
        for batch in chunks(row for row in incoming if self._key(row) not in here):
            revisions = []
            for row in batch:
                revision = self._checked(row)
                if (revision.frame_id, row.eye) in labelled_here and not row.in_conflict:
                    revision = revision._replace(in_conflict=True)
                    conflicts[revision.frame_id, row.eye] = revision
                revisions.append(revision)
            add_revisions(self._session, self._dataset, revisions)
            added += len(revisions)
        return added, self._flag(conflicts.values())

    def _flag(self, conflicts: Iterable[NewRevision]) -> int:
        """Flag each frame whose label differs from the snapshot's, and count them."""
        flagged = set()
        for theirs in conflicts:
            frame_id = theirs.frame_id
            ours = latest_revisions(self._session, [frame_id])[frame_id][theirs.eye]
            if frame_id not in flagged and ours.label.pupil != theirs.label.pupil:
                flagged.add(frame_id)
                save_id = f"restored-{frame_id}-{theirs.created_at:%Y%m%d%H%M%S%f}"
                user_id = theirs.user_id or self._user_id("owner")
                self._session.add(Flag(frame_id=frame_id, user_id=user_id, save_id=save_id, comment=_CONFLICT))
        return len(flagged)

    def merge_fields(self, history_here: FieldHistory, history_there: FieldHistory) -> Merge:
        """Take over the subjects, attributes and leaving out that are later in the snapshot."""
        here = as_frames(frame_rows(self._session, self._dataset))
        merged = merge(here, history_here, list(self._frames.values()), history_there)
        subjects = subject_ids(self._session, self._dataset, {row.subject for row in merged.changed if row.subject})
        rows = [_editable(row, subjects) | {"frame": self._ids[row.key]} for row in merged.changed]
        update_frames(self._session, rows)
        return merged

    def add_notes(self, notes: Notes) -> None:
        self._dataset.guide = self._dataset.guide or notes.guide
        known = set(self._session.scalars(select(Flag.save_id)))
        for flag in notes.flags:
            if flag.save_id not in known and (frame_id := self._ids.get((flag.path, flag.index))):
                same = {name: value for name, value in asdict(flag).items() if name not in ("path", "index", "user")}
                self._session.add(Flag(frame_id=frame_id, user_id=self._user_id(flag.user), **same))

    def _key(self, row: RevisionRow) -> tuple[Any, ...]:
        return self._ids.get((row.path, row.index)), row.eye, row.created_at

    def _checked(self, row: RevisionRow) -> NewRevision:
        with at(f"The snapshot's label for {row.path}"):
            if not (frame := self._frames.get((row.path, row.index))):
                raise UserError("the snapshot has no such frame")
            label = row.label
            check_pupil(label.pupil, frame.width, frame.height)
        user_id = self._user_id(row.user) if row.user else None
        details = row.save_id, row.seconds, row.proposal, row.in_conflict, row.created_at
        return NewRevision(self._ids[frame.key], row.eye, label, user_id, *details)

    def _user_id(self, name: str) -> int:
        """Find the user, or add one by name only: nobody can sign in as it until the owner makes a link."""
        if name not in self._users:
            self._session.add(user := User(name=name))
            self._session.flush()
            self._users[name] = user.id
        return self._users[name]
