"""Writes gathered frames, labels and predictions to the database, adding nothing that is already there."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from sqlalchemy import insert, select, update
from sqlalchemy.orm import Session

from annotator.importing.gather import IncomingFrame
from annotator.learning.models import current_model
from annotator.learning.proposals import replace_predictions
from annotator.records.pupils import is_labelled, label_columns, latest_revisions, standing_labels, stored_predictions
from annotator.records.tables import Dataset, Frame, Revision, Source, Subject
from ml.pupil import Prediction

_CHUNK = 2000


@dataclass
class Added:
    frames: int = 0
    known_frames: int = 0
    labels: int = 0
    predictions: int = 0
    skipped_files: int = 0

    def __str__(self) -> str:
        notes = {
            "predictions": self.predictions,
            "frames were already there": self.known_frames,
            "other files were left out": self.skipped_files,
        }
        more = "".join(f"; {count:,} {note}" for note, count in notes.items() if count)
        return f"Added {self.frames:,} frames and {self.labels:,} labels{more}."


def commit(session: Session, dataset: Dataset, incoming: Mapping[tuple[str, int], IncomingFrame]) -> Added:
    added = Added()
    ids = _write_frames(session, dataset, incoming, added)
    remaining = iter(incoming.items())
    while chunk := list(islice(remaining, _CHUNK)):
        described = {ids[key]: frame for key, frame in chunk if frame.entries}
        _write_labels(session, dataset, described, added)
        _write_predictions(session, dataset, described, added)
    return added


def _write_frames(
    session: Session, dataset: Dataset, incoming: Mapping[tuple[str, int], IncomingFrame], added: Added
) -> dict[tuple[str, int], int]:
    subjects = _subject_ids(session, dataset, {frame.subject for frame in incoming.values() if frame.subject})
    query = select(Frame.path, Frame.index, Frame.id, Frame.subject_id, Frame.attributes)
    query = query.where(Frame.dataset_id == dataset.id)
    existing = {(row[0], row[1]): row for row in session.execute(query)}
    new, changed = [], []
    for (path, index), frame in incoming.items():
        subject_id = subjects.get(frame.subject or "")
        if known := existing.get((path, index)):
            subject_id, attributes = subject_id or known.subject_id, known.attributes | frame.attributes
            if (subject_id, attributes) != (known.subject_id, known.attributes):
                changed.append({"id": known.id, "subject_id": subject_id, "attributes": attributes})
            continue
        width, height = frame.file.sizes[index]
        new.append(
            {"dataset_id": dataset.id, "path": path, "index": index, "digest": frame.file.digest, "width": width}
            | {"height": height, "subject_id": subject_id, "attributes": frame.attributes, "turn": _turn(path, index)}
        )
    if new:
        session.connection().execute(insert(Frame), new)
    if changed:
        session.execute(update(Frame), changed)
    added.frames, added.known_frames = len(new), len(incoming) - len(new)
    return {(row[0], row[1]): row.id for row in session.execute(query)}


def _write_labels(session: Session, dataset: Dataset, frames: Mapping[int, IncomingFrame], added: Added) -> None:
    # Waits for saves in flight, on PostgreSQL, so that `labelled` is worked out from settled revisions.
    session.execute(select(Frame.id).where(Frame.id.in_(frames)).order_by(Frame.id).with_for_update()).all()
    latest, imported = latest_revisions(session, frames), latest_revisions(session, frames, Revision.user_id.is_(None))
    revisions: list[dict[str, Any]] = []
    finished = []
    for frame_id, frame in frames.items():
        labels = standing_labels(latest[frame_id])
        for eye, entry in frame.entries.items():
            label = entry.label
            # Comparing with the last import too keeps an old file from undoing a later correction.
            seen = [stored.label for stored in (latest[frame_id].get(eye), imported[frame_id].get(eye)) if stored]
            if label.source != Source.PREDICTED and not label.pupil.is_empty and label not in seen:
                revisions.append({"dataset_id": dataset.id, "frame_id": frame_id, "eye": eye} | label_columns(label))
                labels[eye] = label
        if is_labelled(dataset.kind, labels):
            finished.append(frame_id)
    if revisions:
        session.connection().execute(insert(Revision), revisions)
        session.connection().execute(update(Frame).where(Frame.id.in_(finished)).values(labelled=True))
    added.labels += len(revisions)


def _write_predictions(session: Session, dataset: Dataset, frames: Mapping[int, IncomingFrame], added: Added) -> None:
    offered = {
        frame_id: proposal
        for frame_id, frame in frames.items()
        if (
            proposal := {
                eye: Prediction(entry.label.pupil, entry.confidence)
                for eye, entry in frame.entries.items()
                if entry.label.source == Source.PREDICTED and not entry.label.pupil.is_empty
            }
        )
    }
    stored = stored_predictions(session, offered)
    if new := {frame_id: proposal for frame_id, proposal in offered.items() if proposal != stored[frame_id]}:
        replace_predictions(session, new, current_model(session, dataset), imported=True)
        added.predictions += sum(map(len, new.values()))


def _subject_ids(session: Session, dataset: Dataset, names: set[str]) -> dict[str, int]:
    query = select(Subject).where(Subject.dataset_id == dataset.id)
    missing = names - {subject.name for subject in session.scalars(query)}
    session.add_all(Subject(dataset_id=dataset.id, name=name) for name in sorted(missing))
    return {subject.name: subject.id for subject in session.scalars(query)}


def _turn(path: str, index: int) -> int:
    """A fixed shuffle: the first labels then come from all subjects, and teach the model more."""
    return int.from_bytes(hashlib.sha256(f"{path}#{index}".encode()).digest()[:4]) >> 1
