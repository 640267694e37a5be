"""Writes a dataset's snapshot, from one moment of the database, and only the files that it does not have yet."""

import gzip
import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import to_json
from sqlalchemy import Enum, String, select, type_coerce
from sqlalchemy.orm import Session

from annotator.db.erasures import erased_in
from annotator.db.imported_fields import with_imported
from annotator.db.labels import ELLIPSE_COLUMNS
from annotator.db.recordings import count_unlisted, recordings_of
from annotator.db.tables import Dataset, Frame, Revision, Subject, User
from annotator.durable import write_whole
from annotator.errors import UserError
from annotator.label import frame_title
from annotator.media.store import digest_of
from annotator.versioning.dvc_lock import committed_snapshot, is_on_disk
from annotator.versioning.snapshots import layout
from annotator.versioning.snapshots.copy_recordings import copy_recordings
from annotator.versioning.snapshots.field_history import changed_only, frame_values, updated
from annotator.versioning.snapshots.layout import FrameKey, FrameRow, Manifest, Pack
from annotator.versioning.snapshots.notes import note_values, notes_json, read_notes
from annotator.versioning.snapshots.packs import write_packs
from annotator.versioning.snapshots.sync_state import SyncState
from annotator.workspace import Workspace, notes_file, snapshot_folder
from ml.parallel import chunks
from ml.pupil import Polygon

_ROWS_PER_FILE = 1000
# What a `RevisionRow` has just as the database does, in the order of the file.
_PLAIN_COLUMNS = (
    *("eye", "created_at", "source", "state", "labeller", "reviewed"),
    *("save_id", "seconds", "proposal", "in_conflict"),
)


@dataclass(frozen=True)
class SnapshotTaken:
    frames: int
    revisions: int


def take_snapshot(workspace: Workspace, dataset: Dataset) -> SnapshotTaken:
    folder = snapshot_folder(workspace.root, dataset.name)
    with workspace.lock(f"snapshot-{dataset.name}"), workspace.database.reading() as session, _all_or_nothing(folder):
        old = layout.stored_manifest(folder)
        frames = frame_rows(session, dataset)
        keys = {row[0]: (row[1], row[2]) for row in frames}
        regions = session.get_one(Dataset, dataset.id).regions
        new = Manifest(layout.FORMAT_VERSION, dataset.name, dataset.kind, regions=regions)
        contents: dict[str, Callable[[], Sequence[object]]] = {}  # by file; made only if it is missing
        for number, batch in enumerate(chunks(frames, _ROWS_PER_FILE)):
            # Frames without regions keep the names that their files had before there were any.
            identity = json.dumps([row[1:] if row.regions else row[1:-1] for row in batch])
            new.frames.append(_file_name("frames", number, identity))
            contents[new.frames[-1]] = partial(as_frames, batch)
        revisions = 0
        for number, stamps in enumerate(_revision_stamps(session, dataset)):
            # Revisions never change, so when and where each was made stands for the whole of it.
            identity = "".join(f"{keys[frame]}{eye}{made}{in_conflict}" for _, frame, eye, made, in_conflict in stamps)
            new.history.append(_file_name("history", number, identity))
            contents[new.history[-1]] = partial(_revisions, session, dataset, keys, stamps)
            revisions += len(stamps)
        new.trails, notes = _carry_over(workspace, session, dataset, frames, old, new)

        with ThreadPoolExecutor(1) as writer:  # Compressing and waiting for the disk need no interpreter.
            missing = [name for name in contents if not (folder / name).exists()]
            writes = [writer.submit(_write_gzip, folder / name, to_json(contents[name]())) for name in missing]
            new.images = _write_images(workspace, dataset, frames, old.images if old else [])
            new.recordings = list(copy_recordings(workspace.frames, session, dataset, folder))
        for write in writes:
            write.result()
        write_whole(notes_file(workspace.root, dataset.name), notes)
        said = {name: value for name, value in vars(new).items() if value is not None}
        if not new.recordings:
            del said["recordings"]
        write_whole(folder / layout.MANIFEST, to_json(said, indent=1))
        return SnapshotTaken(len(frames) + count_unlisted(session, dataset, with_left_out=True), revisions)


def _write_images(workspace: Workspace, dataset: Dataset, frames: Sequence[Any], earlier: list[Pack]) -> list[Pack]:
    """Write the zips, but do without a lost image if every frame of it is left out."""
    store, folder = workspace.frames, snapshot_folder(workspace.root, dataset.name)
    paths = {row.digest: f"{dataset.name}: {frame_title(row.path, row[2], row.time)}" for row in frames}
    with suppress(UserError):  # Mostly none is lost, and to know that beforehand means reading them.
        return list(write_packs(store, folder, paths, earlier))
    needed = {row.digest for row in frames if not row.left_out}
    paths = {digest: path for digest, path in paths.items() if digest in needed or store.has(digest)}
    return list(write_packs(store, folder, paths, earlier))


@contextmanager
def _all_or_nothing(folder: Path) -> Iterator[None]:
    """Afterwards delete the files that the manifest no longer lists, or after a failure those that it never did."""
    before = set(folder.glob("*/*"))
    try:
        yield
    except BaseException:
        for path in set(folder.glob("*/*")) - before - _listed_files(folder):
            path.unlink()
        raise
    else:
        for path in set(filter(Path.is_file, folder.rglob("*"))) - _listed_files(folder):
            path.unlink()
    finally:
        for empty in (*folder.glob("*/"), folder):
            with suppress(OSError):
                empty.rmdir()


def _listed_files(folder: Path) -> set[Path]:
    if not (manifest := layout.stored_manifest(folder)):
        return set()
    media = [pack.file for pack in manifest.images]
    media += [layout.recording_file(digest) for row in manifest.recordings for digest in row.digests]
    return {folder / name for name in (layout.MANIFEST, *manifest.frames, *manifest.history, *manifest.trails, *media)}


def _carry_over(
    workspace: Workspace, session: Session, dataset: Dataset, rows: Sequence[Any], old: Manifest | None, new: Manifest
) -> tuple[list[str], bytes]:
    """Check that the new snapshot loses nothing of those it follows.

    Write its field history. Return the files of that, and the text of its notes.
    """
    root, state = workspace.root, SyncState(workspace, dataset)
    folder, old_notes = snapshot_folder(root, dataset.name), notes_file(root, dataset.name)
    unchecked = committed_snapshot(root, dataset.name)
    if unchecked and state.includes(unchecked):
        unchecked = None
    is_commit_elsewhere = unchecked and not is_on_disk(workspace, dataset.name, unchecked)
    files = old.trails if old else []
    has_same_frames = (
        old
        and old.frames == new.frames
        and not is_commit_elsewhere
        and state.was_written_to(new.frames + files)
        and all((folder / name).exists() for name in files)
    )
    values = None if has_same_frames else frame_values(as_frames(rows))
    history = {} if has_same_frames else with_imported(session, dataset, state.field_history())
    erased = erased_in(session, dataset)
    marks = (erased.frames | state.erased_elsewhere()) - erased.imported_again.keys()
    notes, note_history = replace(read_notes(session, dataset), erased=sorted(marks)), state.note_history()
    has_same_notes = old_notes.exists() and old_notes.read_bytes() == notes_json(notes, note_history)
    recordings = {(each.path, each.digest) for each in recordings_of(session, dataset)}
    has_nothing_more = (
        old
        and has_same_frames
        and has_same_notes
        and set(old.history) <= set(new.history)
        and all((row.path, row.digest) in recordings for row in old.recordings)
    )
    if is_commit_elsewhere or (old and not has_nothing_more):
        from annotator.versioning.snapshots.guard import Guard  # Slow to import, and not needed by an idle run.

        guard = Guard(
            root,
            session,
            dataset,
            state,
            erased,
            subjects={(row[1], row[2]): row.name for row in rows},
            recordings=recordings,
            values=values,
            field_history=history,
            notes=notes,
            note_history=note_history,
            kept_files=set(new.history),
        )
        if is_commit_elsewhere:
            guard.check_commit()
        if old:
            guard.check_folder()
        history, note_history = guard.field_history, guard.note_history
    if values is not None:
        history, files = updated(history, values), []
        if changed := changed_only(history):
            content = json.dumps(changed, sort_keys=True)
            files = [_file_name("trails", 0, content)]
            _write_gzip(folder / files[0], content.encode())
        state.save_field_history(history, new.frames + files)
    state.save_note_history(note_history := updated(note_history, note_values(notes)))
    if unchecked:
        state.include(unchecked)
    return files, notes_json(notes, note_history)


def _write_gzip(path: Path, content: bytes) -> None:
    write_whole(path, gzip.compress(content, compresslevel=4, mtime=0))


def frame_rows(session: Session, dataset: Dataset) -> Sequence[Any]:
    """Return each frame's id, and then the fields of a `FrameRow`."""
    columns = Frame.path, Frame.index, Frame.digest, Frame.width, Frame.height, Frame.time
    query = select(Frame.id, *columns, Subject.name, Frame.attributes, Frame.left_out, Frame.regions).outerjoin(Subject)
    return session.connection().execute(query.where(Frame.dataset_id == dataset.id).order_by(Frame.id)).all()


def as_frames(rows: Sequence[Any]) -> list[FrameRow]:
    return [FrameRow(*row[1:]) for row in rows]


def _revision_stamps(session: Session, dataset: Dataset) -> Iterator[Sequence[Any]]:
    """Yield what identifies each revision, for one file at a time."""
    query = select(Revision.id, Revision.frame_id, Revision.eye, Revision.created_at, Revision.in_conflict)
    query = query.where(Revision.dataset_id == dataset.id).order_by(Revision.id).limit(_ROWS_PER_FILE)
    after = 0
    while stamps := session.connection().execute(query.where(Revision.id > after)).all():
        yield stamps
        after = stamps[-1].id


def _revisions(session: Session, dataset: Dataset, keys: dict[int, FrameKey], stamps: Sequence[Any]) -> list[object]:
    """Return the fields of each `RevisionRow`. Making a million of those, and JSON of them, takes twice as long."""
    table = Revision.__table__.c
    plain = [type_coerce(col, String) if isinstance(col.type, Enum) else col for col in table[_PLAIN_COLUMNS]]
    shapes = table["frame_id", "x", "y", *ELLIPSE_COLUMNS, "contour", "parts", "is_opinion"]
    query = select(*plain, User.name, *shapes).select_from(Revision).outerjoin(User).order_by(Revision.id)
    query = query.where(Revision.dataset_id == dataset.id, Revision.id.between(stamps[0].id, stamps[-1].id))
    stored: Sequence[Any] = session.connection().execute(query).all()
    rows: list[object] = []
    for row in stored:
        fields = dict(zip(_PLAIN_COLUMNS, row, strict=False))
        fields["user"], frame_id, x, y, *ellipse, contour, parts, is_opinion = row[len(_PLAIN_COLUMNS) :]
        fields["path"], fields["index"] = keys[frame_id]
        fields["centre"] = None if x is None else (x, y)
        fields["ellipse"] = None if ellipse[0] is None else dict(zip(ELLIPSE_COLUMNS, ellipse, strict=True))
        fields["contour"] = Polygon(contour).numbers() if contour else None
        if parts:
            fields["parts"] = parts
        if is_opinion:
            fields["is_opinion"] = True
        rows.append(fields)
    return rows


def _file_name(table: str, number: int, identity: str) -> str:
    return f"{table}/{number:04}-{digest_of(identity.encode())[:16]}.json.gz"
