"""Looks at each frame once, for its brightness, its blur and its embedding, and groups the twins."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from annotator.db.frame_summary import update_frames
from annotator.db.tables import DUPLICATE_DELAY, UNRANKED, Dataset, Frame, FrameEmbedding
from annotator.errors import UserError
from annotator.progress import Progress
from annotator.workspace import Workspace
from ml.parallel import chunks, in_order
from ml.quality.duplicates import duplicate_groups
from ml.quality.embedding import EMBEDDING_LENGTH, embedding
from ml.quality.image_statistics import blur, brightness
from ml.shapes import Array

_BATCH = 500


def measure_frames(workspace: Workspace, dataset: Dataset, cores: int, progress: Progress) -> None:
    """Those that have not been looked at."""

    def look(frames: Sequence[Any]) -> list[tuple[dict[str, Any], dict[str, Any]]]:
        rows = []
        workspace.frames.expect(digest for _, digest, _ in frames)
        for id_, digest, index in frames:
            try:
                pixels = workspace.frames.grey(digest, index)
            except UserError:  # `annotator check` names such a frame.
                continue
            facts = {"frame": id_, "brightness": brightness(pixels), "blur": blur(pixels)}
            rows.append((facts, {"frame_id": id_, "embedding": embedding(pixels).tobytes()}))
        return rows

    query = select(Frame.id, Frame.digest, Frame.index).where(Frame.dataset_id == dataset.id, Frame.blur.is_(None))
    with workspace.database.reading() as session:
        frames = [tuple(row) for row in session.execute(query)]
    done, cores = 0, cores if len(frames) > 2 * _BATCH else 1
    for batch, rows in in_order(look, chunks(frames, _BATCH), cores, lambda: None):
        progress("Looking at the frames", (done := done + len(batch)) / len(frames))
        with workspace.database.writing(durable=False) as session:
            present = set(
                session.scalars(
                    select(Frame.id).where(Frame.id.in_([row[0] for row in batch])).order_by(Frame.id).with_for_update()
                )
            )
            if rows := [row for row in rows if row[0]["frame"] in present]:
                session.execute(delete(FrameEmbedding).where(FrameEmbedding.frame_id.in_(present)))
                session.connection().execute(insert(FrameEmbedding), [row for _, row in rows])
                update_frames(session, [facts for facts, _ in rows])


def embeddings_of(session: Session, dataset: Dataset, ids: Sequence[int]) -> Array:
    """Zeros for a frame that has none."""
    places, found = {id_: place for place, id_ in enumerate(ids)}, np.zeros((len(ids), EMBEDDING_LENGTH), np.float16)
    query = select(FrameEmbedding.frame_id, FrameEmbedding.embedding).join(Frame).where(Frame.dataset_id == dataset.id)
    for id_, packed in session.connection().execute(query.execution_options(yield_per=5000)):
        if id_ in places:
            found[places[id_]] = np.frombuffer(packed, np.float16)
    return found


def group_duplicates(workspace: Workspace, dataset: Dataset, progress: Progress) -> int:
    """A group is named after its first frame. Returns how many there are."""
    progress("Finding duplicates", 0)
    query = select(
        Frame.id, Frame.digest, Frame.index.label("page"), Frame.time, Frame.duplicate_group, Frame.queue_rank
    )
    query = query.add_columns(*(each / Frame.width for each in (Frame.x + 0.5, Frame.y + 0.5, Frame.size)))
    with workspace.database.reading() as session:
        frames = session.execute(query.where(Frame.dataset_id == dataset.id, ~Frame.left_out).order_by(Frame.id)).all()
        embeddings = embeddings_of(session, dataset, [frame.id for frame in frames])
    firsts: dict[tuple[str, int], int] = {}
    same = [
        firsts.setdefault((each.digest, each.page * (each.time is None)), place) for place, each in enumerate(frames)
    ]
    leaders = duplicate_groups(
        embeddings, np.array(same, int), np.array([each[-3:] for each in frames], float).reshape(-1, 3)
    )
    sizes, changed = np.bincount(leaders), []
    for frame, leader in zip(frames, leaders.tolist(), strict=True):
        if (twin := frames[leader].id if sizes[leader] > 1 else None) != frame.duplicate_group:
            delay = DUPLICATE_DELAY ** (
                (twin not in (None, frame.id)) - (frame.duplicate_group not in (None, frame.id))
            )
            changed.append(
                {
                    "frame": frame.id,
                    "duplicate_group": twin,
                    "queue_rank": frame.queue_rank * (delay if frame.queue_rank < UNRANKED else 1),
                }
            )
    for some in chunks(changed):
        with workspace.database.writing(durable=False) as session:
            update_frames(session, some)
    return int((sizes > 1).sum())
