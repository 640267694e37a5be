"""Reads and writes the proposals for all the frames of a recording: its track, and what labels have mended of it."""

import math
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import delete, insert, select, update
from sqlalchemy.orm import Session

from annotator.db.recordings import frames_of
from annotator.db.tables import PART_FRAMES, Anchor, Frame, Recording, TrackPart
from ml.inference.tracks import UNSAID, empty_track, packed, unpacked
from ml.pupil import Array

# What `label_key` reads of a frame.
LABEL_COLUMNS = (Frame.source, Frame.state, Frame.x, Frame.y, Frame.size, Frame.left_out, Frame.disputed)


def part_numbers(frames: range) -> range:
    return range(frames.start // PART_FRAMES, math.ceil(frames.stop / PART_FRAMES))


def part_frames(recording: Recording, number: int) -> range:
    return range(number * PART_FRAMES, min((number + 1) * PART_FRAMES, recording.frames))


def stored_parts(session: Session, recording: Recording) -> dict[int, tuple[int, int]]:
    """Return the model's id and the proposal key of each part, by its number."""
    query = select(TrackPart.number, TrackPart.model_id, TrackPart.proposal_key)
    return {number: (model, key) for number, model, key in session.execute(query.filter_by(recording_id=recording.id))}


def store_part(session: Session, recording: Recording, number: int, made_by: tuple[int, int], track: Array) -> None:
    """Store it, unless the recording is gone or a newer model has been there."""
    of_part, (model_id, key) = (TrackPart.recording_id == recording.id, TrackPart.number == number), made_by
    if is_locked(session, recording) and (session.scalar(select(TrackPart.model_id).where(*of_part)) or 0) <= model_id:
        session.execute(delete(TrackPart).where(*of_part))
        row = {"recording_id": recording.id, "number": number, "model_id": model_id, "proposal_key": key}
        session.execute(insert(TrackPart).values(**row, track=packed(track)))


def is_locked(session: Session, recording: Recording) -> bool:
    """Hold off its erasure and other writers. Return False if it is gone."""
    return session.scalar(select(Recording.id).where(Recording.id == recording.id).with_for_update()) is not None


def read_track(session: Session, recording: Recording, eyes: int, frames: range) -> Array:
    """Return the model's own proposals. They say nothing of frames that it has yet to see."""
    track, numbers = empty_track(len(frames), eyes), part_numbers(frames)
    query = select(TrackPart.number, TrackPart.track).where(TrackPart.recording_id == recording.id)
    for number, content in session.execute(query.where(TrackPart.number.between(numbers.start, numbers.stop - 1))):
        if (part := unpacked(content)).shape[1] == eyes:  # Other regions may have given it other eyes since.
            own, theirs = _overlap(frames, part_frames(recording, number))
            track[own] = part[theirs]
    return track


def read_mended(session: Session, recording: Recording, eyes: int, frames: range) -> Array:
    """Return what following from the labels gives, and nothing elsewhere. Where two reach, the nearer one counts."""
    track, nearest = empty_track(len(frames), eyes), np.full((len(frames), eyes), recording.frames, np.int32)
    query = select(Anchor.label_key, Anchor.start, Anchor.stop, Anchor.track, Frame.index.label("at"), *LABEL_COLUMNS)
    reaches = Anchor.recording_id == recording.id, Anchor.start < frames.stop, Anchor.stop > frames.start
    for anchor in session.execute(query.join(Frame).where(*reaches, Anchor.track.is_not(None)).order_by(Frame.index)):
        if anchor.label_key == label_key(anchor) and (mended := unpacked(anchor.track)).shape[1] == eyes:
            own, theirs = _overlap(frames, range(anchor.start, anchor.stop))
            distances = np.abs(np.arange(anchor.start, anchor.stop) - anchor.at)[theirs, None]
            counts = (mended[theirs]["state"] != UNSAID) & (distances < nearest[own])
            np.copyto(track[own], mended[theirs], where=counts)
            np.copyto(nearest[own], distances, where=counts)
    return track


def label_key(frame: Any) -> int:
    """Return a number that is another once the frame's label is, and the same again after an undo."""
    values = bool(frame.source), frame.state, frame.x, frame.y, frame.size, frame.left_out, frame.disputed
    return zlib.crc32(repr(values).encode()) >> 1  # 31 bits


def replace_anchors(session: Session, recording: Recording, frame_ids: Sequence[int], new: Sequence[Anchor]) -> None:
    """Put these in place of the frames' anchors, and have the listed frames that either reach proposed for again."""
    if not is_locked(session, recording):
        return
    of_frames = Anchor.frame_id.in_(frame_ids)
    reached = session.execute(select(Anchor.start, Anchor.stop).where(of_frames, Anchor.track.is_not(None))).all()
    session.execute(delete(Anchor).where(of_frames))
    present = set(session.scalars(select(Frame.id).where(Frame.id.in_(frame_ids))))
    session.add_all(anchor for anchor in new if anchor.frame_id in present)
    for start, stop in (*reached, *((anchor.start, anchor.stop) for anchor in new if anchor.track)):
        inside = (
            frames_of(recording),
            Frame.index >= start,
            Frame.index < stop,
            ~Frame.labelled,
            Frame.proposal_key >= 0,
        )
        session.connection().execute(update(Frame).where(*inside).values(proposal_key=None))


def _overlap(own: range, other: range) -> tuple[slice, slice]:
    start, stop = max(own.start, other.start), min(own.stop, other.stop)
    return slice(start - own.start, stop - own.start), slice(start - other.start, stop - other.start)
