"""Writes a dataset's snapshot, from one moment of the database, and only the files that it does not have yet."""

import gzip
import json
import zipfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import to_json
from sqlalchemy import Enum, String, select, type_coerce
from sqlalchemy.orm import Session

from annotator.db.labels import ELLIPSE_COLUMNS
from annotator.db.tables import Dataset, Flag, Frame, Revision, Subject, User
from annotator.durable import replacing
from annotator.media.store import FrameStore, digest_of
from annotator.versioning.dvc_lock import committed_snapshot, is_on_disk
from annotator.versioning.snapshots import layout
from annotator.versioning.snapshots.field_history import advanced, changed_only
from annotator.versioning.snapshots.layout import PLAIN_COLUMNS, FlagRow, FrameKey, FrameRow, Manifest, Notes, Pack
from annotator.versioning.snapshots.sync_state import SyncState
from annotator.wording import counted
from annotator.workspace import Workspace, notes_file, snapshot_folder
from ml.parallel import chunks
from ml.shapes import Polygon

_ROWS_PER_FILE = 1000
_PACK_IMAGES, _PACK_BYTES = 2000, 256_000_000


def take_snapshot(workspace: Workspace, dataset: Dataset) -> str:
    folder = snapshot_folder(workspace.root, dataset.name)
    with workspace.lock(f"snapshot-{dataset.name}"), workspace.database.reading() as session:
        before = json.loads((folder / layout.MANIFEST).read_bytes()) if layout.stored_format(folder) else {}
        frames = frame_rows(session, dataset)
        keys = {row[0]: (row[1], row[2]) for row in frames}
        parts: dict[str, Callable[[], Sequence[object]]] = {}
        for number, some in enumerate(chunks(frames, _ROWS_PER_FILE)):
            rows = [row[1:] for row in some]
            parts[_name("frames", number, json.dumps(rows))] = partial(_as_frames, rows)
        frame_files, revisions = list(parts), 0
        for number, stamps in enumerate(_stamps(session, dataset)):
            # Revisions never change, so when and where each was made stands for the whole of it.
            identity = "".join(f"{keys[frame]}{eye}{made}{aside}" for _, frame, eye, made, aside in stamps)
            parts[_name("history", number, identity)] = partial(_revisions, session, dataset, keys, stamps)
            revisions += len(stamps)
        history = list(parts)[len(frame_files) :]
        trail_files = _follow_on(workspace, session, dataset, before, frames, frame_files, history)

        with ThreadPoolExecutor(1) as writer:  # Compressing and waiting for the disk need no interpreter.
            written = [
                writer.submit(_write_part, folder / name, to_json(make()))
                for name, make in parts.items()
                if not (folder / name).exists()
            ]
            digests = list(dict.fromkeys(row.digest for row in frames))
            packs = list(_packs(workspace.frames, folder, digests, [Pack(**pack) for pack in before.get("images", [])]))
        for each in written:
            each.result()
        manifest = Manifest(layout.FORMAT_VERSION, dataset.name, dataset.kind, frame_files, history, packs, trail_files)
        notes = Notes(dataset.guide, _flags(session, dataset))
        for path, content in (
            (notes_file(workspace.root, dataset.name), notes),
            (folder / layout.MANIFEST, manifest),
        ):
            with replacing(path) as draft:
                draft.write_bytes(to_json(content, indent=1))
        wanted = {folder / name for name in (layout.MANIFEST, *parts, *trail_files, *(pack.file for pack in packs))}
        for path in folder.rglob("*"):
            if path not in wanted and path.is_file():
                path.unlink()
    return f"{dataset.name}: {counted(len(frames), 'frame')}, and {counted(revisions, 'revision')} of their labels."


def _follow_on(
    workspace: Workspace,
    session: Session,
    dataset: Dataset,
    before: dict[str, Any],
    rows: Sequence[Any],
    frame_files: list[str],
    history: list[str],
) -> list[str]:
    """Checks that the new snapshot loses nothing of those it follows, and writes its trails. Returns their files."""
    root, memory, trail_files = workspace.root, SyncState(workspace, dataset), list(before.get("trails", []))
    folder, committed = snapshot_folder(root, dataset.name), committed_snapshot(root, dataset.name)
    unchecked = committed if committed and not memory.includes(committed.folder) else None
    is_elsewhere = unchecked and not is_on_disk(root, dataset.name, unchecked)
    same_frames = (
        not is_elsewhere
        and before.get("frames") == frame_files
        and memory.trails_are_in(frame_files + trail_files)
        and all((folder / name).exists() for name in trail_files)
    )
    frames, trails = (None, {}) if same_frames else (_as_frames([row[1:] for row in rows]), memory.trails())
    if is_elsewhere or (before and not (same_frames and {*before["history"]} <= {*history})):
        from annotator.versioning.snapshots.guard import (
            Guard,  # Slow to import, and not needed when nothing has changed.
        )

        guard = Guard(root, session, dataset, set(history))
        trails = guard.check_commit(frames or [], trails) if is_elsewhere else trails
        trails = guard.check_folder(frames, trails) if before else trails
    if frames is not None:
        trails, trail_files = advanced(trails, frames), []
        if changed := changed_only(trails):
            trail_files = [_name("trails", 0, content := json.dumps(changed, sort_keys=True))]
            _write_part(folder / trail_files[0], content.encode())
        memory.keep_trails(trails, frame_files + trail_files)
    if unchecked:
        memory.include(unchecked.folder)
    return trail_files


def _write_part(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(gzip.compress(content, 4, mtime=0))


def frame_rows(session: Session, dataset: Dataset) -> Sequence[Any]:
    """Each frame's id, and then the fields of a `FrameRow`."""
    columns = Frame.path, Frame.index, Frame.digest, Frame.width, Frame.height, Frame.time
    query = select(Frame.id, *columns, Subject.name, Frame.attributes, Frame.left_out).outerjoin(Subject)
    return session.connection().execute(query.where(Frame.dataset_id == dataset.id).order_by(Frame.id)).all()


def _as_frames(rows: Sequence[Any]) -> list[FrameRow]:
    return [FrameRow(*row) for row in rows]


def _stamps(session: Session, dataset: Dataset) -> Iterator[Sequence[Any]]:
    query = select(Revision.id, Revision.frame_id, Revision.eye, Revision.created_at, Revision.in_conflict)
    query = query.where(Revision.dataset_id == dataset.id).order_by(Revision.id).limit(_ROWS_PER_FILE)
    after = 0
    while stamps := session.connection().execute(query.where(Revision.id > after)).all():
        yield stamps
        after = stamps[-1].id


def _revisions(
    session: Session, dataset: Dataset, keys: dict[int, FrameKey], stamps: Sequence[Any]
) -> list[dict[str, Any]]:
    """The fields of each `RevisionRow`. Making a million of those, and JSON of them, takes twice as long."""
    own, some = Revision.__table__.c, Revision.id.between(stamps[0].id, stamps[-1].id)
    plain = [
        type_coerce(own[name], String) if isinstance(own[name].type, Enum) else own[name] for name in PLAIN_COLUMNS
    ]
    shapes = own["frame_id", "x", "y", *ELLIPSE_COLUMNS, "contour", "parts"]
    query = select(*plain, User.name, *shapes).select_from(Revision).outerjoin(User).order_by(Revision.id)
    stored: Sequence[Any] = session.connection().execute(query.where(Revision.dataset_id == dataset.id, some)).all()
    rows = []
    for row in stored:
        fields = dict(zip(PLAIN_COLUMNS, row, strict=False))
        fields["user"], frame_id, x, y, *ellipse, contour, parts = row[len(PLAIN_COLUMNS) :]
        fields["path"], fields["index"] = keys[frame_id]
        fields["centre"] = None if x is None else (x, y)
        fields["ellipse"] = None if ellipse[0] is None else dict(zip(ELLIPSE_COLUMNS, ellipse, strict=True))
        fields["contour"] = contour and Polygon(contour).numbers()
        if parts:
            fields["parts"] = parts
        rows.append(fields)
    return rows


def _flags(session: Session, dataset: Dataset) -> list[FlagRow]:
    columns = Frame.path, Frame.index, User.name, Flag.save_id, Flag.comment, Flag.created_at, Flag.resolved_at
    query = select(*columns).select_from(Flag).join(Frame).join(User).where(Frame.dataset_id == dataset.id)
    return [FlagRow(*row) for row in session.execute(query.order_by(Flag.id))]


def _packs(store: FrameStore, folder: Path, digests: list[str], earlier: list[Pack]) -> Iterator[Pack]:
    """A zip that still holds what is wanted stays as it is, however small: new images go into new ones."""
    places = {digest: place for place, digest in enumerate(digests)}
    kept = {
        start: pack
        for pack in earlier
        if (start := places.get(pack.first)) is not None
        and pack.file == _pack_name(digests[start : start + pack.count])
        and (folder / pack.file).exists()
    }
    start = 0
    while start < len(digests):
        stop = min(place for place in (*kept, start + _PACK_IMAGES, len(digests)) if place > start)
        yield (pack := kept.get(start) or _write_pack(store, folder, digests[start:stop]))
        start += pack.count


def _write_pack(store: FrameStore, folder: Path, digests: list[str]) -> Pack:
    """Of as many of them as fit."""
    count = size = 0
    store.expect(digests)
    with replacing(folder / "images/next.zip") as draft, zipfile.ZipFile(draft, "w") as archive:
        while count < len(digests) and size < _PACK_BYTES:
            archive.writestr(zipfile.ZipInfo(digests[count]), content := store.read(digests[count]))
            count, size = count + 1, size + len(content)
    pack = Pack(_pack_name(digests[:count]), digests[0], count)
    (folder / "images/next.zip").replace(folder / pack.file)
    return pack


def _pack_name(digests: list[str]) -> str:
    return f"images/{digest_of(''.join(digests).encode())[:20]}.zip"


def _name(table: str, number: int, identity: str) -> str:
    return f"{table}/{number:04}-{digest_of(identity.encode())[:16]}.json.gz"
