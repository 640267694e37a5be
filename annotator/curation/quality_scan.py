"""Measures each frame once, for its brightness, its blur and its embedding, and groups the duplicates."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from sqlalchemy import case, delete, insert, select
from sqlalchemy.orm import Session

from annotator.db.changes import mark_changed
from annotator.db.frames import STORED_PAGE, lock_frames, update_frames
from annotator.db.tables import DUPLICATE_DELAY, UNRANKED, Dataset, Frame, FrameEmbedding
from annotator.errors import UserError
from annotator.progress import Progress
from annotator.workspace import Workspace
from ml.parallel import chunks, in_order
from ml.pupil import Array
from ml.quality.duplicates import NO_VIDEO, duplicate_groups
from ml.quality.embedding import EMBEDDING_LENGTH, embedding
from ml.quality.image_statistics import blur, brightness

_BATCH = 500


def measure_frames(workspace: Workspace, dataset: Dataset, cores: int, progress: Progress) -> list[str]:
    """Measure the frames that have not been measured. Return the titles of those that cannot be read."""

    def measure(batch: Sequence[Any]) -> dict[int, tuple[dict[str, float], bytes]]:
        measured = {}
        workspace.frames.expect(digest for _, digest, _ in batch)
        for frame_id, digest, index in batch:
            with suppress(UserError):
                pixels = workspace.frames.grey(digest, index)
                measured[frame_id] = (
                    {"brightness": brightness(pixels), "blur": blur(pixels)},
                    embedding(pixels).tobytes(),
                )
        return measured

    query = select(Frame.id, Frame.digest, Frame.index).where(Frame.dataset_id == dataset.id, Frame.blur.is_(None))
    with workspace.database.reading() as session:
        frames = [tuple(row) for row in session.execute(query)]
    batches = in_order(measure, chunks(frames, _BATCH), cores if len(frames) > 2 * _BATCH else 1, lambda: None)
    unreadable = []
    for done, (batch, measured) in enumerate(batches, 1):
        unreadable += [frame_id for frame_id, _, _ in batch if frame_id not in measured]
        progress("Looking at the frames", min(1, done * _BATCH / len(frames)))
        with workspace.database.writing(durable=False) as session:
            if ids := lock_frames(session, measured):
                session.execute(delete(FrameEmbedding).where(FrameEmbedding.frame_id.in_(ids)))
                rows = [{"frame_id": frame_id, "embedding": measured[frame_id][1]} for frame_id in ids]
                session.connection().execute(insert(FrameEmbedding), rows)
                update_frames(session, [{"frame": frame_id, **measured[frame_id][0]} for frame_id in ids])
                mark_changed(session, dataset)
    with workspace.database.reading() as session:
        skipped = (select(Frame).where(Frame.id.in_(ids), ~Frame.left_out) for ids in chunks(unreadable))
        return sorted(frame.title for each in skipped for frame in session.scalars(each))


def embeddings_of(session: Session, dataset: Dataset, ids: Sequence[int]) -> Array:
    """Return a row for each frame: zeros for one that has no embedding."""
    rows = {frame_id: row for row, frame_id in enumerate(ids)}
    embeddings = np.zeros((len(ids), EMBEDDING_LENGTH), np.float16)
    query = select(FrameEmbedding.frame_id, FrameEmbedding.embedding).join(Frame).where(Frame.dataset_id == dataset.id)
    for frame_id, packed in session.connection().execute(query.execution_options(yield_per=5000)):
        if frame_id in rows:
            embeddings[rows[frame_id]] = np.frombuffer(packed, np.float16)
    return embeddings


def group_duplicates(workspace: Workspace, dataset: Dataset, progress: Progress) -> int:
    """Give each frame its group, named after the group's first frame. Return how many groups there are.

    Frames of one video are no duplicates of each other: each is a moment of its own.
    Frames that are left out are grouped too, but last and uncounted, so that bringing them back needs no new scan.
    """
    progress("Finding duplicates", 0)
    query = select(Frame.id, Frame.digest, STORED_PAGE.label("page"), Frame.duplicate_group, Frame.queue_rank)
    query = query.add_columns(Frame.left_out).order_by(Frame.left_out, Frame.id)
    query = query.add_columns(case((Frame.time.is_not(None), Frame.path)).label("video"))
    query = query.add_columns(*(length / Frame.width for length in (Frame.x + 0.5, Frame.y + 0.5, Frame.size)))
    with workspace.database.reading() as session:
        frames = session.execute(query.where(Frame.dataset_id == dataset.id)).all()
        embeddings = embeddings_of(session, dataset, [frame.id for frame in frames])
    firsts: dict[tuple[str, int], int] = {}
    same = np.array([firsts.setdefault((frame.digest, frame.page), index) for index, frame in enumerate(frames)], int)
    numbers: dict[str, int] = {}
    videos = np.array([numbers.setdefault(frame.video, len(numbers)) if frame.video else NO_VIDEO for frame in frames])
    pupils = np.array([frame[-3:] for frame in frames], float).reshape(-1, 3)
    leaders = duplicate_groups(embeddings, same, pupils, videos if numbers else None)
    sizes, changed = np.bincount(leaders), []
    for frame, leader in zip(frames, leaders.tolist(), strict=True):
        if (group := frames[leader].id if sizes[leader] > 1 else None) != frame.duplicate_group:
            rank = frame.queue_rank
            if rank < UNRANKED:
                rank *= _delay(frame.id, group) / _delay(frame.id, frame.duplicate_group)
            changed.append({"frame": frame.id, "duplicate_group": group, "queue_rank": rank})
    for chunk in chunks(changed):
        with workspace.database.writing(durable=False) as session:
            update_frames(session, chunk)
            mark_changed(session, dataset)
    included = np.array([not frame.left_out for frame in frames], bool)
    return int((np.bincount(leaders[included]) > 1).sum())


def _delay(frame_id: int, group: int | None) -> float:
    return 1 if group in (None, frame_id) else DUPLICATE_DELAY
