"""A video's timeline as it is now, for the screens, which ask for it again and again."""

import threading
from contextlib import suppress
from pathlib import Path

from annotator.db.recordings import find_recording
from annotator.db.tables import Dataset
from annotator.db.timelines import Timeline, read_timeline, timeline_stamp
from annotator.errors import UserError
from annotator.models.anchors import renew_anchors
from annotator.workspace import Workspace

_MOST_KEPT = 2
_MOST_FOLLOWED = 5  # new labels in one request; a worker follows the others
_kept: dict[tuple[Path, object], Timeline] = {}
_lock = threading.Lock()


def current_timeline(workspace: Workspace, dataset: Dataset, path: str) -> Timeline:
    """Return it, having followed the pupil from any new labels."""
    with workspace.database.reading() as session:
        if not (recording := find_recording(session, dataset, path.replace("\0", ""))):
            return read_timeline(session, workspace.frames, dataset, path)
    with suppress(UserError):  # Without a model or the file, the stored track can still be shown.
        renew_anchors(workspace, recording, most=_MOST_FOLLOWED)
    with workspace.database.reading() as session, _lock:
        key = workspace.root, (dataset.created_at, timeline_stamp(session, dataset, recording))
        _kept[key] = timeline = _kept.pop(key, None) or read_timeline(session, workspace.frames, dataset, path)
        while len(_kept) > _MOST_KEPT:
            del _kept[next(iter(_kept))]
    return timeline
