"""Adds to the database what a snapshot has and it lacks. Nothing is removed, and no work done here is displaced."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from annotator.db.datasets import add_dataset, all_datasets, check_name, find_dataset, subject_ids
from annotator.db.frame_summary import renew_summaries, update_frames
from annotator.db.frames import add_frames, erased_marks, frame_mark
from annotator.db.labels import label_columns, latest_revisions
from annotator.db.tables import Dataset, Flag, Frame, Revision, User
from annotator.errors import UserError, at
from annotator.label import check_pupil
from annotator.media.paths import clean_path
from annotator.progress import Progress
from annotator.versioning.dataset_list import list_datasets
from annotator.versioning.snapshots.field_history import Merge, merge
from annotator.versioning.snapshots.layout import PLAIN_COLUMNS, FieldHistory, FrameKey, FrameRow, Notes, RevisionRow
from annotator.versioning.snapshots.read import Snapshot
from annotator.versioning.snapshots.sync_state import SyncState
from annotator.versioning.snapshots.take import frame_rows
from annotator.wording import counted
from annotator.workspace import Workspace
from ml.parallel import chunks


def restore_dataset(workspace: Workspace, snapshot: Snapshot, progress: Progress) -> tuple[Dataset, str]:
    check_name(snapshot.name)
    frames, notes = list(snapshot.frame_rows()), snapshot.notes()
    with workspace.lock("import"), workspace.lock(f"snapshot-{snapshot.name}"), workspace.frames.staging() as staging:
        with workspace.database.reading() as session:
            marks = erased_marks(session, found) if (found := find_dataset(session, snapshot.name)) else set()
        erased = {row.key for row in frames if frame_mark(*row.key) in marks} if marks else set()
        frames = [row for row in frames if row.key not in erased]
        for done, row in enumerate(frames):
            progress(f"Restoring {snapshot.name}", done / len(frames))
            staging.hold(row.digest, snapshot.read(row.digest))
        staging.keep()
        with workspace.database.writing() as session:
            dataset = find_dataset(session, snapshot.name) or add_dataset(session, snapshot.name, snapshot.kind)
            if dataset.kind != snapshot.kind:
                raise UserError(f"{dataset.name} is of kind {dataset.kind} here, and {snapshot.kind} in the snapshot.")
            new_frames = _add_frames(session, dataset, frames)
            restorer = _Restorer(session, dataset, {row.key: row for row in frames})
            counts = restorer.add_revisions(
                lambda: (row for row in snapshot.revision_rows() if (row.path, row.index) not in erased)
            )
            restorer.add_notes(notes)
            memory = SyncState(workspace, dataset)
            merged = restorer.describe(memory.trails(), snapshot.trails())
            names = [dataset.name for dataset in all_datasets(session)]
        memory.keep_trails(merged.trails)
    list_datasets(workspace.root, names)
    added = f"{dataset.name}: added {counted(new_frames, 'frame')} and {counted(counts['added'], 'revision')}."
    more = {
        "Labelled both here and there, so flagged with the label from here": counts["both"],
        "Given the snapshot's later subject, attributes or leaving out": len(merged.changed),
        "Given a subject or attribute both here and there, and left as here": merged.disputed,
    }
    return dataset, added + "".join(f" {what}: {counted(count, 'frame')}." for what, count in more.items() if count)


def _add_frames(session: Session, dataset: Dataset, frames: Sequence[FrameRow]) -> int:
    query = select(Frame.path, Frame.index, Frame.digest).where(Frame.dataset_id == dataset.id)
    known = {(path, index): digest for path, index, digest in session.execute(query)}
    for row in frames:
        if known.get(row.key, row.digest) != row.digest or clean_path(row.path) != row.path:
            raise UserError(f"{dataset.name} has another image at {row.path!r}. Restore in a fresh clone.")
    new = [row for row in frames if row.key not in known]
    subjects = subject_ids(session, dataset, {row.subject for row in new if row.subject})
    for some in chunks(new):
        fields = ("path", "index", "digest", "width", "height", "time", "attributes", "left_out")
        rows = [
            {name: getattr(row, name) for name in fields}
            | {"dataset_id": dataset.id, "subject_id": subjects.get(row.subject or "")}
            for row in some
        ]
        add_frames(session, rows)
    return len(new)


class _Restorer:
    def __init__(self, session: Session, dataset: Dataset, frames: dict[FrameKey, FrameRow]) -> None:
        self._session, self._dataset, self._frames = session, dataset, frames
        # Waits for saves in flight, on PostgreSQL.
        query = select(Frame.path, Frame.index, Frame.id).where(Frame.dataset_id == dataset.id).order_by(Frame.id)
        self._ids = {(path, index): id_ for path, index, id_ in session.execute(query.with_for_update())}
        self._users = {user.name: user.id for user in session.scalars(select(User))}

    def add_revisions(self, incoming: Callable[[], Iterator[RevisionRow]]) -> Counter[str]:
        """Where an eye was labelled here since, the snapshot's newer revisions are kept in its history as conflicts."""
        query = select(Revision.frame_id, Revision.eye, Revision.created_at, Revision.in_conflict)
        here = {row[:3]: row[3] for row in self._session.execute(query.where(Revision.dataset_id == self._dataset.id))}
        only_here = {key for key, in_conflict in here.items() if not in_conflict}
        if only_here:
            only_here -= {self._key(row) for row in incoming()}
        ours, disputed, counts = {key[:2] for key in only_here}, {}, Counter[str]()
        for some in chunks(row for row in incoming() if self._key(row) not in here):
            rows = [self._columns(row) for row in some]
            for row, columns in zip(some, rows, strict=True):
                if (key := (columns["frame_id"], row.eye)) in ours and not row.in_conflict:
                    columns["in_conflict"], disputed[key] = True, row
            self._session.connection().execute(insert(Revision), rows)
            renew_summaries(self._session, self._dataset.kind, {columns["frame_id"] for columns in rows})
            counts["added"] += len(rows)
        flagged = set()
        for (frame_id, eye), row in disputed.items():
            if (
                frame_id not in flagged
                and latest_revisions(self._session, [frame_id])[frame_id][eye].label.pupil != row.label.pupil
            ):
                flagged.add(frame_id)
                comment = "A restored snapshot had another label for this frame. It is in the frame's history."
                save_id = f"restored-{frame_id}-{row.created_at:%Y%m%d%H%M%S%f}"
                user = self._user(row.user or "owner")
                self._session.add(Flag(frame_id=frame_id, user_id=user, save_id=save_id, comment=comment))
        counts["both"] = len(flagged)
        return counts

    def describe(self, trails: FieldHistory, trails_there: FieldHistory) -> Merge:
        """Takes over the subjects, attributes and leaving out that are later in the snapshot."""
        here = [FrameRow(*row[1:]) for row in frame_rows(self._session, self._dataset)]
        merged = merge(here, trails, list(self._frames.values()), trails_there)
        subjects = subject_ids(self._session, self._dataset, {row.subject for row in merged.changed if row.subject})
        rows = [
            {"frame": self._ids[row.key], "subject_id": subjects.get(row.subject or "")}
            | {"attributes": row.attributes, "left_out": row.left_out}
            for row in merged.changed
        ]
        update_frames(self._session, rows)
        return merged

    def add_notes(self, notes: Notes) -> None:
        self._dataset.guide = self._dataset.guide or notes.guide
        known = set(self._session.scalars(select(Flag.save_id)))
        for flag in notes.flags:
            if flag.save_id not in known and (frame_id := self._ids.get((flag.path, flag.index))):
                same = {name: value for name, value in asdict(flag).items() if name not in ("path", "index", "user")}
                self._session.add(Flag(frame_id=frame_id, user_id=self._user(flag.user), **same))

    def _key(self, row: RevisionRow) -> tuple[Any, ...]:
        return self._ids.get((row.path, row.index)), row.eye, row.created_at

    def _columns(self, row: RevisionRow) -> dict[str, Any]:
        with at(f"The snapshot's label for {row.path}"):
            if not (frame := self._frames.get((row.path, row.index))):
                raise UserError("the snapshot has no such frame")
            check_pupil((label := row.label).pupil, frame.width, frame.height)
        ids = {"dataset_id": self._dataset.id, "frame_id": self._ids[frame.key]}
        user = {"user_id": self._user(row.user) if row.user else None}
        return {name: getattr(row, name) for name in PLAIN_COLUMNS} | ids | user | label_columns(label)

    def _user(self, name: str) -> int:
        """Only the name: nobody can sign in as it until the owner makes a link."""
        if name not in self._users:
            self._session.add(user := User(name=name))
            self._session.flush()
            self._users[name] = user.id
        return self._users[name]
