"""Writes gathered frames, labels and predictions to the database, adding nothing that is already there."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from sqlalchemy import insert, select, update
from sqlalchemy.orm import Session

from annotator.datasets import subject_ids
from annotator.formats.entry import SIDE
from annotator.importing.gather import IncomingFrame
from annotator.importing.merging import merged
from annotator.importing.summary import Summary
from annotator.label import Source
from annotator.labelling.queue import turn_of
from annotator.learning.models import current_model
from annotator.learning.proposals import replace_predictions
from annotator.records.pupils import is_labelled, label_columns, revision_history, stored_proposals
from annotator.records.tables import Dataset, Frame, Revision
from ml.pupil import Prediction

_CHUNK = 2000


def commit(session: Session, dataset: Dataset, incoming: Mapping[tuple[str, int], IncomingFrame]) -> Summary:
    added = Summary(attributes={name for frame in incoming.values() for name in frame.attributes} - {SIDE})
    ids = _write_frames(session, dataset, incoming, added)
    remaining = iter(incoming.items())
    while chunk := list(islice(remaining, _CHUNK)):
        described = {ids[key]: frame for key, frame in chunk if frame.entries}
        _write_labels(session, dataset, described, added)
        _write_predictions(session, dataset, described, added)
    return added


def _write_frames(
    session: Session, dataset: Dataset, incoming: Mapping[tuple[str, int], IncomingFrame], added: Summary
) -> dict[tuple[str, int], int]:
    subjects = subject_ids(session, dataset, {frame.subject for frame in incoming.values() if frame.subject})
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
            | {"height": height, "subject_id": subject_id, "attributes": frame.attributes, "turn": turn_of(path, index)}
        )
    if new:
        session.connection().execute(insert(Frame), new)
    if changed:
        session.execute(update(Frame), changed)
    added.frames, added.known_frames = len(new), len(incoming) - len(new)
    return {(row[0], row[1]): row.id for row in session.execute(query)}


def _write_labels(session: Session, dataset: Dataset, frames: Mapping[int, IncomingFrame], added: Summary) -> None:
    # Waits for saves in flight, on PostgreSQL, so that `labelled` is worked out from settled revisions.
    session.execute(select(Frame.id).where(Frame.id.in_(frames)).order_by(Frame.id).with_for_update()).all()
    histories = revision_history(session, frames)
    revisions: list[dict[str, Any]] = []
    finished = []
    for frame_id, frame in frames.items():
        history = {eye: [stored.label for stored in each] for eye, each in histories[frame_id].items()}
        labels = {eye: each[-1] for eye, each in history.items()}
        for eye, entry in frame.entries.items():
            if entry.label.source == Source.PREDICTED:
                continue
            if label := merged(entry.label, history.get(eye, [])):
                revisions.append({"dataset_id": dataset.id, "frame_id": frame_id, "eye": eye} | label_columns(label))
                added.changed_labels += eye in labels and not labels[eye].pupil.is_empty
                labels[eye] = label
            elif eye in labels and merged(entry.label, [labels[eye]]):
                added.outdated_labels += 1
        if is_labelled(dataset.kind, labels):
            finished.append(frame_id)
    if revisions:
        session.connection().execute(insert(Revision), revisions)
        session.connection().execute(update(Frame).where(Frame.id.in_(finished)).values(labelled=True))
    added.labels += len(revisions)


def _write_predictions(session: Session, dataset: Dataset, frames: Mapping[int, IncomingFrame], added: Summary) -> None:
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
    stored = stored_proposals(session, offered)
    if new := {frame_id: proposal for frame_id, proposal in offered.items() if proposal != stored[frame_id].eyes}:
        replace_predictions(session, new, current_model(session, dataset), imported=True)
        added.predictions += sum(map(len, new.values()))
