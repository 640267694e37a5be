"""The last step of an import: writes frames, labels and predictions, adding nothing that is already there."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from annotator.db.datasets import subject_ids
from annotator.db.frames import add_frames, update_frames
from annotator.db.labels import NewRevision, add_revisions, revision_history, stored_proposals
from annotator.db.tables import Dataset, Frame
from annotator.errors import UserError
from annotator.formats import shape_check
from annotator.formats.classes import SIDES
from annotator.formats.rows import SIDE, TRACE_COLUMNS, Row
from annotator.importing.catalog import REPLACEMENT, IncomingFrame
from annotator.importing.merging import merged
from annotator.label import TIME, Source
from annotator.models.history import current_model
from annotator.models.proposals import replace_predictions
from annotator.wording import composed
from ml.parallel import chunks
from ml.pupil import Eye, Kind, Prediction

FrameRows = Mapping[int, Mapping[Eye, Row]]  # by frame


@dataclass
class ImportResult:
    frames: int = 0
    labels: int = 0
    predictions: int = 0
    new_kind: Kind | None = None  # if the dataset was made
    known_frames: int = 0
    duplicates: int = 0  # new frames whose image an older one has
    changed_labels: int = 0
    outdated_labels: int = 0
    without_image: int = 0
    chosen_class: str | None = None
    formats: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)
    unused_files: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def commit(session: Session, dataset: Dataset, incoming: Iterable[IncomingFrame], result: ImportResult) -> None:
    in_dataset = Frame.dataset_id == dataset.id
    newest = session.scalar(select(func.max(Frame.id)).where(in_dataset))
    for frames in chunks(incoming):
        ids = _write_frames(session, dataset, frames, result)
        rows = {
            id_: {eye if dataset.kind == Kind.FACE else Eye.ONLY: row for eye, row in frame.rows.items()}
            for id_, frame in zip(ids, frames, strict=True)
            if frame.rows and not frame.misfit(dataset.kind)
        }
        _write_labels(session, dataset, rows, result)
        _write_predictions(session, dataset, rows, result)
    if newest and result.frames:
        older = select(Frame.digest).where(in_dataset, Frame.id <= newest).correlate(None)
        new_images = select(func.count()).where(in_dataset, Frame.id > newest, Frame.time.is_(None))
        result.duplicates = session.scalar(new_images.where(Frame.digest.in_(older))) or 0


def _write_frames(session: Session, dataset: Dataset, frames: list[IncomingFrame], result: ImportResult) -> list[int]:
    names = [frame.subject or composed(frame.attributes.get("subject", "")) for frame in frames]
    subjects = subject_ids(session, dataset, set(filter(None, names)))
    query = select(Frame.path, Frame.index, Frame.id, Frame.digest, Frame.subject_id, Frame.attributes).where(
        Frame.dataset_id == dataset.id,
        Frame.path.in_({frame.path for frame in frames}),
        Frame.index.between(min(frame.index for frame in frames), max(frame.index for frame in frames)),
    )
    # Waits for saves in flight, on PostgreSQL, so that labels are merged with settled revisions.
    locked = session.connection().execute(query.order_by(Frame.id).with_for_update())
    existing: dict[tuple[str, int], Any] = {(row[0], row[1]): row for row in locked}
    new, changed = [], []
    for frame, name in zip(frames, names, strict=True):
        subject_id, attributes = subjects.get(name), _attributes(frame, dataset.kind)
        result.attributes |= attributes.keys() - {SIDE}
        if known := existing.get((frame.path, frame.index)):
            if known.digest != frame.picture.digest:
                raise UserError(f"{frame.path}: {REPLACEMENT.format(frame.path)}")
            subject_id, attributes = subject_id or known.subject_id, known.attributes | attributes
            if (subject_id, attributes) != (known.subject_id, known.attributes):
                changed.append({"frame": known.id, "subject_id": subject_id, "attributes": attributes})
        else:
            key = {"dataset_id": dataset.id, "path": frame.path, "index": frame.index}
            new.append(key | frame.picture._asdict() | {"subject_id": subject_id, "attributes": attributes})
    if new:
        add_frames(session, new)
        stored = session.connection().execute(query.with_only_columns(Frame.path, Frame.index, Frame.id))
        existing = {(row[0], row[1]): row for row in stored}
    update_frames(session, changed)
    result.frames += len(new)
    result.known_frames += len(frames) - len(new)
    return [existing[frame.path, frame.index].id for frame in frames]


def _attributes(frame: IncomingFrame, kind: Kind) -> dict[str, str]:
    """Return the frame's attributes. Each has one value, so where a face's rows differ each gets its own name."""
    found = {name: value for name, value in frame.attributes.items() if name not in ("subject", SIDE)}
    if kind == Kind.EYE and (side := SIDES.get(frame.attributes.get(SIDE, "").lower())):
        found[SIDE] = side.value
    for eye, row in frame.rows.items():
        of_the_run = ("fold", *TRACE_COLUMNS) if row.label.source == Source.PREDICTED else ()
        for name, value in row.attributes.items():
            is_video_time = name == TIME and frame.picture.time is not None  # which has a column of its own
            if name not in of_the_run and not is_video_time:
                agreed = all(other.attributes.get(name, value) == value for other in frame.rows.values())
                found[name if agreed else f"{name}_{eye}"] = value
        if kind == Kind.EYE and eye != Eye.ONLY:
            found[SIDE] = eye.value
    return found


def _write_labels(session: Session, dataset: Dataset, frames: FrameRows, result: ImportResult) -> None:
    histories = revision_history(session, frames)
    revisions = []
    for frame_id, rows in frames.items():
        for eye, row in rows.items():
            if row.label.source == Source.PREDICTED:
                continue
            history = [stored.label for stored in histories[frame_id].get(eye, [])]
            # What a lossy format made of a label is no news to the dataset that has the label itself.
            originals = (old for old in history if row.copy_of and shape_check.checksum(old.pupil) == row.copy_of)
            offered = next(originals, row.label)
            if label := merged(offered, history):
                revisions.append(NewRevision(frame_id, eye, label))
                if history and not history[-1].pupil.is_empty:
                    result.changed_labels += 1
            elif len(history) > 1 and merged(offered, history[-1:]):
                result.outdated_labels += 1
    add_revisions(session, dataset, revisions)
    result.labels += len(revisions)


def _write_predictions(session: Session, dataset: Dataset, frames: FrameRows, result: ImportResult) -> None:
    offered: defaultdict[int, dict[Eye, Prediction]] = defaultdict(dict)
    for frame_id, rows in frames.items():
        for eye, row in rows.items():
            if row.label.source == Source.PREDICTED and not row.label.pupil.is_empty:
                offered[frame_id][eye] = Prediction(row.label.pupil, row.confidence)
    stored = stored_proposals(session, offered)
    if new := {frame_id: proposal for frame_id, proposal in offered.items() if proposal != stored[frame_id].eyes}:
        replace_predictions(session, new, current_model(session, dataset), imported=True)
        result.predictions += sum(map(len, new.values()))
