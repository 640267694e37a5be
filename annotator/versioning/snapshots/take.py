"""Writes a dataset's snapshot, from one moment of the database, and only the files that it does not have yet."""

import gzip
import json
import zipfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import to_json
from sqlalchemy import Enum, String, select, type_coerce
from sqlalchemy.orm import Session

from annotator.db.labels import ELLIPSE_COLUMNS
from annotator.db.tables import Dataset, Flag, Frame, Revision, Subject, User
from annotator.durable import replacing, write_whole
from annotator.media.store import FrameStore, digest_of
from annotator.versioning.dvc_lock import committed_snapshot, is_on_disk
from annotator.versioning.snapshots import layout
from annotator.versioning.snapshots.field_history import changed_only, updated
from annotator.versioning.snapshots.layout import FlagRow, FrameKey, FrameRow, Manifest, Notes, Pack
from annotator.versioning.snapshots.sync_state import SyncState
from annotator.workspace import Workspace, notes_file, snapshot_folder
from ml.parallel import chunks
from ml.pupil import Polygon

_ROWS_PER_FILE = 1000
_MAX_PACK_IMAGES = 2000
_MAX_PACK_BYTES = 256_000_000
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
    with workspace.lock(f"snapshot-{dataset.name}"), workspace.database.reading() as session:
        old = layout.stored_manifest(folder)
        frames = frame_rows(session, dataset)
        keys = {row[0]: (row[1], row[2]) for row in frames}
        new = Manifest(layout.FORMAT_VERSION, dataset.name, dataset.kind)
        contents: dict[str, Callable[[], Sequence[object]]] = {}  # by file; made only if it is missing
        for number, batch in enumerate(chunks(frames, _ROWS_PER_FILE)):
            new.frames.append(_file_name("frames", number, json.dumps([row[1:] for row in batch])))
            contents[new.frames[-1]] = partial(as_frames, batch)
        revisions = 0
        for number, stamps in enumerate(_revision_stamps(session, dataset)):
            # Revisions never change, so when and where each was made stands for the whole of it.
            identity = "".join(f"{keys[frame]}{eye}{made}{in_conflict}" for _, frame, eye, made, in_conflict in stamps)
            new.history.append(_file_name("history", number, identity))
            contents[new.history[-1]] = partial(_revisions, session, dataset, keys, stamps)
            revisions += len(stamps)
        new.trails = _carry_over(workspace, session, dataset, frames, old, new)

        with ThreadPoolExecutor(1) as writer:  # Compressing and waiting for the disk need no interpreter.
            missing = [name for name in contents if not (folder / name).exists()]
            writes = [writer.submit(_write_gzip, folder / name, to_json(contents[name]())) for name in missing]
            digests = list(dict.fromkeys(row.digest for row in frames))
            new.images = list(_packs(workspace.frames, folder, digests, old.images if old else []))
        for write in writes:
            write.result()
        write_whole(
            notes_file(workspace.root, dataset.name), to_json(Notes(dataset.guide, _flags(session, dataset)), indent=1)
        )
        write_whole(folder / layout.MANIFEST, to_json(new, indent=1))
        wanted = {layout.MANIFEST, *contents, *new.trails, *(pack.file for pack in new.images)}
        for path in folder.rglob("*"):
            if path.is_file() and path.relative_to(folder).as_posix() not in wanted:
                path.unlink()
    return SnapshotTaken(len(frames), revisions)


def _carry_over(
    workspace: Workspace, session: Session, dataset: Dataset, rows: Sequence[Any], old: Manifest | None, new: Manifest
) -> list[str]:
    """Check that the new snapshot loses nothing of those it follows. Write its field history, and return the files."""
    folder, state = snapshot_folder(workspace.root, dataset.name), SyncState(workspace, dataset)
    unchecked = committed_snapshot(workspace.root, dataset.name)
    if unchecked and state.includes(unchecked.folder):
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
    frames, history = (None, {}) if has_same_frames else (as_frames(rows), state.field_history())
    if is_commit_elsewhere or (old and not (has_same_frames and set(old.history) <= set(new.history))):
        from annotator.versioning.snapshots.guard import Guard  # Slow to import, and not needed by an idle run.

        guard = Guard(workspace.root, session, dataset, frames, history, set(new.history))
        if is_commit_elsewhere:
            guard.check_commit()
        if old:
            guard.check_folder()
        history = guard.field_history
    if frames is not None:
        history, files = updated(history, frames), []
        if changed := changed_only(history):
            content = json.dumps(changed, sort_keys=True)
            files = [_file_name("trails", 0, content)]
            _write_gzip(folder / files[0], content.encode())
        state.save_field_history(history, new.frames + files)
    if unchecked:
        state.include(unchecked.folder)
    return files


def _write_gzip(path: Path, content: bytes) -> None:
    write_whole(path, gzip.compress(content, compresslevel=4, mtime=0))


def frame_rows(session: Session, dataset: Dataset) -> Sequence[Any]:
    """Return each frame's id, and then the fields of a `FrameRow`."""
    columns = Frame.path, Frame.index, Frame.digest, Frame.width, Frame.height, Frame.time
    query = select(Frame.id, *columns, Subject.name, Frame.attributes, Frame.left_out).outerjoin(Subject)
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
    shapes = table["frame_id", "x", "y", *ELLIPSE_COLUMNS, "contour", "parts"]
    query = select(*plain, User.name, *shapes).select_from(Revision).outerjoin(User).order_by(Revision.id)
    query = query.where(Revision.dataset_id == dataset.id, Revision.id.between(stamps[0].id, stamps[-1].id))
    stored: Sequence[Any] = session.connection().execute(query).all()
    rows: list[object] = []
    for row in stored:
        fields = dict(zip(_PLAIN_COLUMNS, row, strict=False))
        fields["user"], frame_id, x, y, *ellipse, contour, parts = row[len(_PLAIN_COLUMNS) :]
        fields["path"], fields["index"] = keys[frame_id]
        fields["centre"] = None if x is None else (x, y)
        fields["ellipse"] = None if ellipse[0] is None else dict(zip(ELLIPSE_COLUMNS, ellipse, strict=True))
        fields["contour"] = Polygon(contour).numbers() if contour else None
        if parts:
            fields["parts"] = parts
        rows.append(fields)
    return rows


def _flags(session: Session, dataset: Dataset) -> list[FlagRow]:
    columns = Frame.path, Frame.index, User.name, Flag.save_id, Flag.comment, Flag.created_at, Flag.resolved_at
    query = select(*columns).select_from(Flag).join(Frame).join(User).where(Frame.dataset_id == dataset.id)
    return [FlagRow(*row) for row in session.execute(query.order_by(Flag.id))]


def _packs(store: FrameStore, folder: Path, digests: list[str], earlier: list[Pack]) -> Iterator[Pack]:
    """Write and yield the zips. One that still holds what is wanted stays, however small: new images get new ones."""
    positions = {digest: position for position, digest in enumerate(digests)}
    kept = {
        start: pack
        for pack in earlier
        if (start := positions.get(pack.first)) is not None
        and pack.file == _pack_name(digests[start : start + pack.count])
        and (folder / pack.file).exists()
    }
    start = 0
    while start < len(digests):
        stop = min(end for end in (*kept, start + _MAX_PACK_IMAGES, len(digests)) if end > start)
        pack = kept.get(start) or _write_pack(store, folder, digests[start:stop])
        yield pack
        start += pack.count


def _write_pack(store: FrameStore, folder: Path, digests: list[str]) -> Pack:
    """Write a zip of as many of the images as fit."""
    count = size = 0
    store.expect(digests)
    with replacing(folder / "images/next.zip") as draft, zipfile.ZipFile(draft, "w") as archive:
        while count < len(digests) and size < _MAX_PACK_BYTES:
            content = store.read(digests[count])
            archive.writestr(zipfile.ZipInfo(digests[count]), content)
            count += 1
            size += len(content)
    pack = Pack(_pack_name(digests[:count]), digests[0], count)
    (folder / "images/next.zip").replace(folder / pack.file)
    return pack


def _pack_name(digests: list[str]) -> str:
    return f"images/{digest_of(''.join(digests).encode())[:20]}.zip"


def _file_name(table: str, number: int, identity: str) -> str:
    return f"{table}/{number:04}-{digest_of(identity.encode())[:16]}.json.gz"
