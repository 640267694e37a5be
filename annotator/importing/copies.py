"""New frames whose image a dataset already has. They join its group of duplicates without waiting for a scan."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.frames import STORED_PAGE, update_frames
from annotator.db.tables import Dataset, Frame


def group_copies(session: Session, dataset: Dataset, newest_old_id: int) -> int:
    """Put each new image into the group of an older frame with the same bytes, if there is one. Count them."""
    is_old = Frame.id <= newest_old_id
    is_new_image = Frame.id > newest_old_id, Frame.time.is_(None)
    frames = select(Frame.id, Frame.digest, STORED_PAGE, Frame.duplicate_group).where(Frame.dataset_id == dataset.id)
    new_digests = frames.with_only_columns(Frame.digest).where(*is_new_image).correlate(None)
    older = session.execute(frames.where(is_old, Frame.digest.in_(new_digests)))
    originals = {(digest, page): (frame_id, group or frame_id) for frame_id, digest, page, group in older}
    groups, count = {}, 0
    for frame_id, digest, page, _ in session.execute(frames.where(*is_new_image)) if originals else ():
        if (digest, page) in originals:
            original, group = originals[digest, page]
            groups[frame_id] = groups[original] = group
            count += 1
    update_frames(session, [{"frame": frame_id, "duplicate_group": group} for frame_id, group in groups.items()])
    return count
