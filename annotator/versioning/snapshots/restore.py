"""Adds to the database what a snapshot has and it lacks. Nothing is removed, and no work done here is displaced."""

import secrets
from collections import Counter
from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from annotator.db.changes import mark_changed
from annotator.db.datasets import add_dataset, all_datasets, check_name, find_dataset, subject_ids, tally
from annotator.db.erasures import erased_under
from annotator.db.following import follow_sample
from annotator.db.frames import add_frames, frame_mark, unused_digests, update_frames, video_mark
from annotator.db.imported_fields import with_imported
from annotator.db.labels import NewRevision
from annotator.db.recordings import UnlistedFrame, lock_recordings, recordings_of, unlisted_frame
from annotator.db.regions import settle_eyes
from annotator.db.tables import Dataset, Flag, Frame, Model, Recording
from annotator.db.users import find_user, user_named
from annotator.errors import UserError, at
from annotator.label import check_stored_pupil
from annotator.progress import Progress
from annotator.versioning.dataset_list import list_datasets
from annotator.versioning.snapshots.field_history import Merge, frame_values, merge, with_values
from annotator.versioning.snapshots.incoming import Incoming, Withheld
from annotator.versioning.snapshots.layout import FieldHistory, FrameKey, FrameRow, RevisionRow
from annotator.versioning.snapshots.merge_labels import LabelMerger
from annotator.versioning.snapshots.read import Snapshot
from annotator.versioning.snapshots.restore_images import stage_images
from annotator.versioning.snapshots.restore_notes import NotesRestorer, RestoredNotes
from annotator.versioning.snapshots.restore_recordings import add_recordings, check_same_videos, stage_recordings
from annotator.versioning.snapshots.sync_state import SyncState
from annotator.versioning.snapshots.take import as_frames, frame_rows
from annotator.versioning.snapshots.unlisted import UnlistedRows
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
    updated: int  # frames that took the snapshot's later subject, attributes, regions or leaving out
    disputed: int  # frames in which both had changed one of those
    notes: RestoredNotes
    withheld: Withheld  # since it was erased here
    erased_there: Counter[str | None]  # by subject: frames that are still here, though the snapshot's maker erased them
    recordings_erased_there: list[str]  # the paths of those that are still whole here, if `erased_there` has no frame
    retimed: list[str]  # the paths of the recordings that took the snapshot's clock
    with_other_clock: list[str]  # and of those that kept a different one
    is_from_version: bool
    model: Model | None = None  # the pipeline's final model, if a new dataset took it
    needs_pull: bool = False  # dvc.lock names another snapshot than the one restored


def restore_dataset(workspace: Workspace, snapshot: Snapshot, progress: Progress, is_from_version: bool) -> Restored:
    check_name(name := snapshot.name)
    with workspace.lock("import"), workspace.lock(f"snapshot-{name}"), workspace.frames.staging() as staging:
        with workspace.database.reading() as session:
            if (dataset := find_dataset(session, name)) and dataset.kind != snapshot.kind:
                raise UserError(f"{name} is of kind {dataset.kind} here, and {snapshot.kind} in the snapshot.")
            erased = erased_under(session, name, dataset)
            known = {row.key: row for row in as_frames(frame_rows(session, dataset))} if dataset else {}
            recordings = {each.path: each for each in recordings_of(session, dataset)} if dataset else {}
        incoming = Incoming(snapshot, erased, {key: row.subject for key, row in known.items()})
        frames, notes = incoming.frame_rows(), incoming.notes()
        check_same_videos(workspace.frames, incoming, recordings, known.values(), frames)
        staged = stage_images(staging, incoming, frames, known, progress)
        stage_recordings(staging, incoming)
        staging.keep()
        with workspace.database.writing() as session:
            dataset = find_dataset(session, name) or add_dataset(session, name, snapshot.kind)
            usual_here = {each.path: unlisted_frame(session, each) for each in lock_recordings(session, dataset)}
            frames_before = tally(session, dataset, with_left_out=True).frames
            _add_frames(session, dataset, staged.new)
            videos = add_recordings(session, workspace.frames, dataset, incoming.recording_rows())
            restorer, state = _Restorer(session, dataset, frames), SyncState(workspace, dataset)
            update_frames(session, [{"frame": restorer.ids[row.key], "digest": row.digest} for row in staged.moved])
            labels = LabelMerger(session, dataset, incoming, restorer.ids)
            revisions = labels.add(restorer.as_revision)
            notes_restorer = NotesRestorer(session, dataset, restorer.ids, restorer.user_id)
            restored_notes, note_history = notes_restorer.restore(notes, state.note_history())
            flagged = restorer.flag(labels.conflicts)
            history = with_imported(session, dataset, state.field_history())
            fields = restorer.merge_fields(history, incoming.field_history())
            usual_there = UnlistedRows(incoming.recording_rows(), frames).usual
            new = {row.key for row in staged.new}
            followed = _follow(session, dataset, usual_here, restorer.ids.keys() - {row.key for row in frames})
            _follow(session, dataset, usual_there, new)
            added = tally(session, dataset, with_left_out=True).frames - frames_before
            with at("The snapshot cannot be restored"):
                settle_eyes(session, dataset)
            mark_changed(session, dataset)
            names = [each.name for each in all_datasets(session)]
        state.save_field_history(fields.history)
        state.save_note_history(note_history)
        marks = incoming.erased_only_there(notes)
        if not is_from_version:  # which may be older than an erasure, or than the import that followed it
            state.save_erased_elsewhere(marks)
        _delete_unused(workspace, {known[row.key].digest for row in staged.moved} | videos.indices)
    erased_there = [row for row in known.values() if frame_mark(*row.key) in marks] if marks else []
    whole_here = {path for path in recordings if video_mark(path) in marks} - {row.path for row in erased_there}
    list_datasets(workspace.root, names)
    return Restored(
        dataset,
        frames=added,
        revisions=revisions,
        flagged=flagged,
        updated=len(fields.later) + followed,
        disputed=len(fields.disputed),
        notes=restored_notes,
        withheld=incoming.withheld(),
        erased_there=Counter(row.subject for row in erased_there),
        recordings_erased_there=sorted(whole_here),
        retimed=videos.retimed,
        with_other_clock=videos.with_other_clock,
        is_from_version=is_from_version,
    )


def _follow(
    session: Session, dataset: Dataset, usual: Mapping[str, UnlistedFrame | FrameRow], keys: Container[FrameKey]
) -> int:
    """Give the frames that only one copy has listed what the other has changed of their whole recording."""
    return sum(
        follow_sample(session, recording, usual[recording.path], lambda frame: (frame.path, frame.at) in keys)
        for recording in recordings_of(session, dataset)
        if recording.path in usual
    )


def _delete_unused(workspace: Workspace, digests: set[str]) -> None:
    with workspace.database.reading() as session:
        for digest in unused_digests(session, digests):
            workspace.frames.path(digest).unlink(missing_ok=True)


def _add_frames(session: Session, dataset: Dataset, frames: Collection[FrameRow]) -> None:
    if frames:  # Somebody may have opened a frame of a recording meanwhile.
        recorded = exists().where(Recording.dataset_id == dataset.id, Recording.path == Frame.path)
        query = select(Frame.path, Frame.index).where(Frame.dataset_id == dataset.id, recorded)
        listed = set(map(tuple, session.execute(query)))
        frames = [row for row in frames if row.key not in listed]
    subjects = subject_ids(session, dataset, {row.subject for row in frames if row.subject})
    for batch in chunks(frames):
        images = [{name: getattr(row, name) for name in _IMAGE_COLUMNS} | {"dataset_id": dataset.id} for row in batch]
        add_frames(session, [image | _editable(row, subjects) for image, row in zip(images, batch, strict=True)])


def _editable(row: FrameRow, subjects: dict[str, int]) -> dict[str, Any]:
    return {
        "subject_id": subjects.get(row.subject or ""),
        "attributes": row.attributes,
        "left_out": row.left_out,
        "regions": row.regions,
    }


class _Restorer:
    def __init__(self, session: Session, dataset: Dataset, frames: Iterable[FrameRow]) -> None:
        self._session, self._dataset = session, dataset
        self._frames = {row.key: row for row in frames}
        # Waits for saves in flight, on PostgreSQL.
        query = select(Frame.path, Frame.index, Frame.id).where(Frame.dataset_id == dataset.id).order_by(Frame.id)
        self.ids = {(path, index): frame for path, index, frame in session.execute(query.with_for_update())}
        # A user is added by name only: nobody can sign in as them until the owner makes a link.
        self.user_id = cache(lambda name: user_named(session, name).id)
        self._spelling = cache(lambda name: user.name if (user := find_user(session, name)) else name)

    def as_revision(self, row: RevisionRow) -> NewRevision:
        with at(f"The snapshot's label for {row.path}"):
            if not (frame := self._frames.get((row.path, row.index))):
                raise UserError("the snapshot has no such frame")
            label = row.label
            check_stored_pupil(label.pupil, frame.width, frame.height)
        user_id = self.user_id(row.user) if row.user else None
        if label.labeller and (name := self._spelling(label.labeller)) != label.labeller:
            label = replace(label, labeller=name)
        details = row.save_id, row.seconds, row.proposal, row.in_conflict, row.created_at, row.is_opinion
        return NewRevision(self.ids[frame.key], row.eye, label, user_id, *details)

    def flag(self, conflicts: Iterable[RevisionRow]) -> int:
        """Flag each frame whose label differs from the snapshot's, and count them."""
        by_frame = {(row.path, row.index): row for row in conflicts}
        for key, row in by_frame.items():
            user_id = self.user_id(row.user or "owner")
            save_id = f"restored-{secrets.token_hex(8)}"
            self._session.add(Flag(frame_id=self.ids[key], user_id=user_id, save_id=save_id, comment=_CONFLICT))
        return len(by_frame)

    def merge_fields(self, history_here: FieldHistory, history_there: FieldHistory) -> Merge:
        """Take over the subjects, attributes, regions and leaving out that are later in the snapshot."""
        here = as_frames(frame_rows(self._session, self._dataset))
        values = frame_values(here)
        merged = merge(values, history_here, frame_values(self._frames.values()), history_there)
        rows = dict(zip(values, here, strict=True))
        later = [with_values(rows[mark], fields) for mark, fields in merged.later.items()]
        subjects = subject_ids(self._session, self._dataset, {row.subject for row in later if row.subject})
        update_frames(self._session, [_editable(row, subjects) | {"frame": self.ids[row.key]} for row in later])
        return merged
