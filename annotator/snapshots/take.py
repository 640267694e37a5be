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
from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.chunks import chunks
from annotator.durable import replacing
from annotator.errors import UserError
from annotator.frames.store import FrameStore, digest_of
from annotator.records.frames import erased_marks, frame_mark
from annotator.records.pupils import pupil_in
from annotator.records.tables import Dataset, Flag, Frame, Revision, Subject, User
from annotator.snapshots import layout
from annotator.snapshots.layout import FlagRow, FrameKey, FrameRow, Manifest, Notes, Pack, RevisionRow
from annotator.wording import counted
from annotator.workspace import Workspace

_ROWS_PER_FILE = 1000
_PACK_IMAGES, _PACK_BYTES = 2000, 256_000_000


def take_snapshot(workspace: Workspace, dataset: Dataset) -> str:
    folder = layout.snapshot_folder(workspace.root, dataset.name)
    before = json.loads((folder / layout.MANIFEST).read_bytes()) if layout.stored_format(folder) else {}
    with workspace.lock(f"snapshot-{dataset.name}"), workspace.database.reading() as session:
        frames = _frame_rows(session, dataset)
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
        if before and (before["format"] != layout.FORMAT_VERSION or {*before["frames"], *before["history"]} - {*parts}):
            _check_nothing_is_lost(session, dataset, folder, keys, set(parts))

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
        history = list(parts)[len(frame_files) :]
        manifest = Manifest(layout.FORMAT_VERSION, dataset.name, dataset.kind, frame_files, history, packs)
        notes = Notes(dataset.guide, _flags(session, dataset))
        for path, content in (
            (layout.notes_file(workspace.root, dataset.name), notes),
            (folder / layout.MANIFEST, manifest),
        ):
            with replacing(path) as draft:
                draft.write_bytes(to_json(content, indent=1))
        wanted = {folder / name for name in (layout.MANIFEST, *parts, *(pack.file for pack in packs))}
        for path in folder.rglob("*"):
            if path not in wanted and path.is_file():
                path.unlink()
    return f"{dataset.name}: {counted(len(frames), 'frame')}, and {counted(revisions, 'revision')} of their labels."


def _write_part(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(gzip.compress(content, 4, mtime=0))


def _frame_rows(session: Session, dataset: Dataset) -> Sequence[Any]:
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
) -> list[RevisionRow]:
    query = select(Revision.__table__, User.name).outerjoin(User).order_by(Revision.id)
    query = query.where(Revision.dataset_id == dataset.id, Revision.id.between(stamps[0].id, stamps[-1].id))
    rows = []
    for row in session.connection().execute(query):
        pupil, (path, index) = pupil_in(row), keys[row.frame_id]
        contour = pupil.contour.points.ravel().tolist() if pupil.contour else None
        same = {name: getattr(row, name) for name in layout.PLAIN_COLUMNS}
        rows.append(
            RevisionRow(path, index, **same, centre=pupil.centre, ellipse=pupil.ellipse, contour=contour, user=row.name)
        )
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


def _check_nothing_is_lost(
    session: Session, dataset: Dataset, folder: Path, keys: dict[int, FrameKey], staying: set[str]
) -> None:
    """The snapshot may have been pulled, and hold somebody else's work."""
    from annotator.snapshots.read import Snapshot  # Seldom needed, and slow to import.

    with Snapshot(folder) as old:
        frames = {row.key for row in old.frame_rows(without=staying)} - set(keys.values())
        # The first format has no history: its labels are new rows at each reading.
        revisions = {row.key for row in old.revision_rows(without=staying)} if old.manifest.format > 1 else set()
    for stamps in _stamps(session, dataset) if revisions else ():
        revisions -= {(*keys[frame], eye, made) for _, frame, eye, made, _ in stamps}
    erased = erased_marks(session, dataset)
    frames, revisions = (
        {key for key in frames if frame_mark(*key) not in erased},
        {key for key in revisions if frame_mark(*key[:2]) not in erased},
    )
    if frames or revisions:
        raise UserError(
            f"snapshots/{dataset.name} has {counted(len(frames), 'frame')} and {counted(len(revisions), 'revision')} "
            "that the database lacks, so it is not replaced. Run `annotator restore` to add them to the database, "
            "or delete that folder to do without them."
        )
