"""Deletes frames, with all that refers to them, and records what went."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Table, delete, func, null, select, update
from sqlalchemy.orm import Session

from annotator.db.erasures import entry_mark
from annotator.db.frames import frame_mark, video_mark
from annotator.db.recordings import frames_of, listed_indices, recordings_of
from annotator.db.spot_checks import delete_spot_checks_with
from annotator.db.tables import (
    Dataset,
    Erasure,
    ErasureRecord,
    Flag,
    Frame,
    Import,
    Job,
    Model,
    Record,
    Recording,
    Revision,
)
from annotator.media.images import PAGED_SUFFIXES, page_count
from annotator.media.pages import only_pages
from annotator.media.store import FrameStore, digest_of
from ml.parallel import chunks

_VALUES_PER_QUERY = 20_000
_OUTLIVE_THEIR_DATASET = (Erasure.__table__, Import.__table__, Job.__table__, Model.__table__)
_FRAMES = select(Frame.id, Frame.path, Frame.index.label("page"), Frame.digest, Frame.duplicate_group, Frame.dataset_id)


def locked_frames(session: Session, chosen: ColumnElement[bool]) -> Sequence[Any]:
    """Return the frames' rows, once the saves that are on their way to them have arrived."""
    return session.execute(_FRAMES.where(chosen).order_by(Frame.id).with_for_update()).all()


def entry_marks(session: Session, chosen: ColumnElement[bool]) -> list[str]:
    """Return the marks of the frames' revisions and flags."""
    revisions = select(Frame.path, Frame.index, Revision.eye, Revision.created_at).join(Revision)
    flags = select(Frame.path, Frame.index, null(), Flag.created_at).join(Flag)
    rows = (row for query in (revisions, flags) for row in session.execute(query.where(chosen)))
    return [entry_mark(frame_mark(path, index), eye, created_at) for path, index, eye, created_at in rows]


def delete_frames(session: Session, dataset: Dataset, chosen: ColumnElement[bool], frames: Sequence[Any]) -> Erasure:
    """Delete the chosen `frames`, and the recordings that they are of, which are locked.

    Return the erasure, which is unfinished and not yet added.
    """
    videos = set(session.scalars(select(Frame.path).where(chosen, Frame.time.is_not(None)).distinct()))
    recordings = [each for each in recordings_of(session, dataset) if each.path in videos]
    unlisted = sum(count_unlisted_of(session, each) for each in recordings)
    files = delete_recordings(session, recordings)
    delete_frame_rows(session, chosen)
    digests = sorted({frame.digest for frame in frames} | files)
    copies = {(each.dataset_id, each.path): each for each in _recordings_with(session, files)}
    same = _frames_with(session, Frame.digest, digests)
    elsewhere = Counter(row.dataset_id for row in same if (row.dataset_id, row.path) not in copies)
    for each in copies.values():
        elsewhere[each.dataset_id] += each.frames - each.damaged
    del elsewhere[dataset.id]
    record = ErasureRecord(
        marks=[frame_mark(frame.path, frame.page) for frame in frames],
        shared={session.get_one(Dataset, other).name: count for other, count in elsewhere.items()},
        unfinished=digests,
    )
    if videos:
        record["videos"], record["unlisted"] = sorted(map(video_mark, videos)), unlisted
        record["recordings"] = [video_mark(each.path) for each in recordings if not listed_indices(session, each)]
    return Erasure(dataset_id=dataset.id, frames=record, last_frame_id=max((frame.id for frame in frames), default=0))


def count_unlisted_of(session: Session, recording: Recording) -> int:
    return recording.frames - recording.damaged - len(listed_indices(session, recording))


def delete_recordings(session: Session, recordings: Sequence[Recording]) -> set[str]:
    """Delete them with their tracks and anchors, but not their listed frames. Return the digests of their files."""
    is_chosen = Recording.id.in_([each.id for each in recordings])
    delete_rows(session, Record.metadata.tables[Recording.__tablename__], is_chosen)
    return {digest for each in recordings for digest in (each.digest, each.index_digest)}


def delete_frame_rows(session: Session, chosen: ColumnElement[bool]) -> None:
    delete_spot_checks_with(session, chosen)
    delete_rows(session, Record.metadata.tables[Frame.__tablename__], chosen)
    # SQLite gives the newest numbers out again, and a new label must not pass for one that a model has seen.
    newest = session.scalar(select(func.max(Revision.id))) or 0
    session.execute(update(Model).where(Model.last_revision_id > newest).values(last_revision_id=newest))


def delete_rows(session: Session, table: Table, chosen: ColumnElement[bool]) -> None:
    """Delete the rows, after those of every table that refers to them."""
    for other, key in _references_to(table):
        delete_rows(session, other, key.parent.in_(select(key.column).where(chosen).correlate(None)))
    session.execute(delete(table).where(chosen))


def empty_dataset(session: Session, dataset: Dataset) -> None:
    """Delete what else belongs to a dataset whose frames are gone."""
    for table, key in _references_to(Record.metadata.tables[Dataset.__tablename__]):
        if table not in _OUTLIVE_THEIR_DATASET:
            delete_rows(session, table, key.parent == dataset.id)
    for record in session.scalars(select(Import).where(Import.dataset_id == dataset.id)):
        record.sources, record.details = [], record.details | {"places": {}}


def lookalikes(session: Session, dataset: Dataset, erased: Sequence[Any], digests: Collection[str]) -> list[int]:
    """Return the dataset's frames that have the same image as an erased one, or were found to be duplicates of it.

    Of a recording that is the same file as an erased one, by these `digests`, it returns the first frame.
    """
    copies = (each for each in _recordings_with(session, digests) if each.dataset_id == dataset.id)
    firsts = {first for each in copies if (first := session.scalar(select(func.min(Frame.id)).where(frames_of(each))))}
    images = {(frame.digest, frame.page) for frame in erased}
    groups = {frame.duplicate_group for frame in erased} - {None}
    in_dataset = Frame.dataset_id == dataset.id
    same_file = _frames_with(session, Frame.digest, [digest for digest, _ in images], in_dataset)
    alike = _frames_with(session, Frame.duplicate_group, list(groups), in_dataset)
    return sorted(
        {row.id for row in same_file if (row.digest, row.page) in images} | {row.id for row in alike} | firsts
    )


def files_with_pages(session: Session, store: FrameStore, dataset: Dataset, marks: set[str]) -> list[str]:
    """Return the digests of the dataset's files that have a page with one of these marks."""
    query = select(Frame.path, Frame.digest).where(Frame.dataset_id == dataset.id, Frame.time.is_(None)).distinct()
    found = []
    for path, digest in session.execute(query).all():
        content = store.intact(digest) if path.lower().endswith(PAGED_SUFFIXES) else None
        pages = page_count(content) if content else 1
        if pages > 1 and any(frame_mark(path, index) in marks for index in range(pages)):
            found.append(digest)
    return found


def remove_pages(session: Session, store: FrameStore, dataset: Dataset, digests: Sequence[str]) -> dict[str, str]:
    """Give the frames that share a file with erased ones a file of their own pages. Return its digest, by the old."""
    kept = defaultdict(set)
    for row in _frames_with(session, Frame.digest, digests, Frame.dataset_id == dataset.id):
        kept[row.digest].add(row.page)
    rewritten = {}
    with store.staging() as staging:
        for digest, pages in kept.items():
            if (content := store.intact(digest)) is None:  # A damaged file serves nobody, and may still show them.
                store.path(digest).unlink(missing_ok=True)
            elif (new := only_pages(content, pages)) != content:
                rewritten[digest] = digest_of(new)
                staging.hold(rewritten[digest], new)
        staging.keep()
    for before, after in rewritten.items():
        session.execute(
            update(Frame).where(Frame.dataset_id == dataset.id, Frame.digest == before).values(digest=after)
        )
    return rewritten


def _frames_with(session: Session, column: Any, values: Sequence[Any], *more: ColumnElement[bool]) -> list[Any]:
    batches = chunks(values, _VALUES_PER_QUERY)
    return [row for batch in batches for row in session.execute(_FRAMES.where(column.in_(batch), *more))]


def _recordings_with(session: Session, digests: Collection[str]) -> list[Recording]:
    return [each for each in session.scalars(select(Recording)) if each.digest in digests]


def _references_to(table: Table) -> Iterator[tuple[Table, Any]]:
    for other in reversed(Record.metadata.sorted_tables):
        yield from ((other, key) for key in other.foreign_keys if other is not table and key.references(table))
