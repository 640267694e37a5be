"""Mends a recording's track around its labels."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.labels import current_labels, latest_revisions
from annotator.db.recordings import frames_of
from annotator.db.tables import Anchor, Frame, Recording
from annotator.db.tracks import LABEL_COLUMNS, label_key, read_track, replace_anchors
from annotator.media.recordings import open_video
from annotator.models.tracking import MadeBy, RecordingTracker, due_parts
from annotator.workspace import Workspace
from ml.inference.anchoring import agrees, anchored, follow
from ml.inference.tracking import conventions, frames_at_once
from ml.inference.tracks import UNSAID, empty_track, entry_of, packed
from ml.parallel import chunks
from ml.pupil import Array, Pupil

_REACH = 5000  # frames each way
_FIRST_READ = 8  # frames; most labels mend no more
_PROVISIONAL = -1  # the key of an anchor that was compared with a track that was not up to date
_AT_ONCE = 20


class _Label(NamedTuple):
    frame_id: int
    at: int
    key: int
    reach: range  # up to the labels on either side


class DueAnchors(NamedTuple):
    labels: list[_Label]  # to follow from
    withdrawn: list[int]  # the ids of the frames whose anchors have lost their labels


def due_anchors(session: Session, recording: Recording, made_by: MadeBy | None = None) -> DueAnchors:
    """Find the labels that are new. Given what the track is made by, also those that were compared with another."""
    query = select(Frame.id, Frame.index.label("at"), *LABEL_COLUMNS).order_by(Frame.index)
    labelled = session.execute(query.where(frames_of(recording), Frame.source.is_not(None))).all()
    anchors = select(Anchor.frame_id, Anchor.label_key, Anchor.model_id, Anchor.proposal_key)
    stored = {frame_id: rest for frame_id, *rest in session.execute(anchors.filter_by(recording_id=recording.id))}
    bounds, labels = [-1, *(frame.at for frame in labelled), recording.frames], []
    for before, frame, after in zip(bounds, labelled, bounds[2:], strict=False):
        reach = range(max(before + 1, frame.at - _REACH), min(after, frame.at + _REACH + 1))
        if frame.size and len(reach) > 1 and not (frame.left_out or frame.disputed):
            key, *compared_with = stored.pop(frame.id, [None])
            if key != label_key(frame) or (made_by and made_by != tuple(compared_with)):
                labels.append(_Label(frame.id, frame.at, label_key(frame), reach))
    return DueAnchors(labels, list(stored))


def renew_anchors(
    workspace: Workspace, recording: Recording, also_outdated: bool = False, most: int | None = None
) -> None:
    """Follow the pupil from each new label, or from the `most` that were listed last."""
    with workspace.database.reading() as session:
        if not also_outdated and not any(due_anchors(session, recording)):
            return
        tracker = RecordingTracker.of(workspace, session, recording)
        labels, withdrawn = due_anchors(session, recording, tracker.made_by if also_outdated else None)
    if withdrawn:
        with workspace.database.writing(durable=False) as session:
            for frame_ids in chunks(withdrawn):
                replace_anchors(session, recording, frame_ids, [])
    for batch in chunks(sorted(labels, reverse=True)[:most], _AT_ONCE):
        with workspace.database.reading() as session:
            anchors = [_anchor(session, tracker, label) for label in batch]
        with workspace.database.writing(durable=False) as session:
            replace_anchors(session, recording, [label.frame_id for label in batch], anchors)


def _anchor(session: Session, tracker: RecordingTracker, label: _Label) -> Anchor:
    recording, (model_id, key) = tracker.recording, tracker.made_by
    base = read_track(session, recording, len(tracker.eyes), label.reach)
    labels = current_labels(latest_revisions(session, [label.frame_id])[label.frame_id])
    mended = empty_track(*base.shape)
    for column, eye in enumerate(tracker.eyes):
        if eye in labels:
            _mend(tracker, label, column, labels[eye].pupil, base[:, column], mended[:, column])
    said = np.flatnonzero((mended["state"] != UNSAID).any(axis=1)).tolist()
    start, stop = (said[0], said[-1] + 1) if said else (0, 0)
    return Anchor(
        recording_id=recording.id,
        frame_id=label.frame_id,
        label_key=label.key,
        model_id=model_id,
        proposal_key=_PROVISIONAL if due_parts(session, recording, tracker.made_by, label.reach) else key,
        start=label.reach.start + start,
        stop=label.reach.start + stop,
        track=packed(mended[start:stop]) if said else None,
    )


def _mend(tracker: RecordingTracker, label: _Label, column: int, pupil: Pupil, base: Array, mended: Array) -> None:
    """Fill in `mended`, which like `base` has one eye's entry for each frame of the label's reach."""
    first, at = label.reach.start, label.at
    if all(agrees(entry, pupil) for entry in base[max(at - first - 1, 0) : at - first + 2]):
        return
    [frame] = _greys(tracker, range(at, at + 1))
    convention = None if frame is None else conventions(tracker.model, tracker.rig, frame).get(tracker.eyes[column])
    if frame is None or not convention or not (anchor := anchored(frame, pupil, convention)):
        return
    for away in (range(at + 1, label.reach.stop), range(at - 1, first - 1, -1)):
        pairs: Iterator[Any] = zip(_greys(tracker, away), (base[index - first] for index in away), strict=True)
        proposed = takewhile(lambda pair: pair[1]["state"] != UNSAID, pairs)
        for index, prediction in zip(away, follow(anchor, proposed), strict=False):
            if prediction:
                mended[index - first] = entry_of(prediction)


def _greys(tracker: RecordingTracker, indices: Sequence[int]) -> Iterator[Array | None]:
    """Yield the frames, forwards or backwards. A video is only decoded forwards, so ever more are read at once."""
    recording, count = tracker.recording, _FIRST_READ
    while piece := indices[:count]:
        with open_video(tracker.workspace.frames, recording, near=min(piece)) as video:
            greys = dict(zip(sorted(piece), video.greys(sorted(piece)), strict=True))
        yield from map(greys.get, piece)
        indices, count = indices[count:], min(4 * count, frames_at_once(recording.width, recording.height))
