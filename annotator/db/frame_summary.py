"""Goes once its last callers use `add_revisions`."""

from collections.abc import Collection

from sqlalchemy.orm import Session

from annotator.db.frames import show_proposals as show_proposals
from annotator.db.frames import summary_columns as summary_columns
from annotator.db.frames import update_frames as update_frames
from annotator.db.labels import _renew_summaries
from ml.pupil import Kind


def renew_summaries(session: Session, kind: Kind, frame_ids: Collection[int]) -> None:
    _renew_summaries(session, kind, {frame_id: {} for frame_id in frame_ids})
