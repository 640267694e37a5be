"""The last step of an import: writes frames, labels and predictions, adding nothing that is already there."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import func, insert, select
from sqlalchemy.orm import Session

from annotator.db.datasets import subject_ids
from annotator.db.frame_summary import summary_columns, update_frames
from annotator.db.frames import add_frames
from annotator.db.labels import label_columns, revision_history, stored_proposals
from annotator.db.tables import Dataset, Frame, Revision
from annotator.errors import UserError
from annotator.formats import shape_check
from annotator.formats.rows import SIDE, TRACE_COLUMNS, Row
from annotator.importing.catalog import REPLACEMENT
from annotator.importing.loading import IncomingFrame
from annotator.importing.merging import merged
from annotator.importing.summary import ImportResult
from annotator.label import TIME, Source
from annotator.models.history import current_model
from annotator.models.proposals import replace_predictions
from annotator.wording import composed
from ml.parallel import chunks
from ml.pupil import Eye, Kind, Prediction

Entries = Mapping[int, Mapping[Eye, Row]]  # by frame
_SIDES = {"l": Eye.LEFT, "left": Eye.LEFT, "r": Eye.RIGHT, "right": Eye.RIGHT}


def commit(session: Session, dataset: Dataset, incoming: Iterable[IncomingFrame]) -> ImportResult:
    added, own = ImportResult(), Frame.dataset_id == dataset.id
    newest = session.scalar(select(func.max(Frame.id)).where(own))
    for frames in chunks(incoming):
        ids = _write_frames(session, dataset, frames, added)
        entries = {
            id_: {eye if dataset.kind == Kind.FACE else Eye.ONLY: entry for eye, entry in frame.entries.items()}
            for id_, frame in zip(ids, frames, strict=True)
            if frame.entries and not frame.misfit(dataset.kind)
        }
        _write_labels(session, dataset, entries, added)
        _write_predictions(session, dataset, entries, added)
    if newest and added.frames:
        older = select(Frame.digest).where(own, Frame.id <= newest).correlate(None)
        twins = select(func.count()).where(own, Frame.id > newest, Frame.time.is_(None), Frame.digest.in_(older))
        added.twins = session.scalar(twins) or 0
    return added


def _write_frames(
    session: Session, dataset: Dataset, frames: Sequence[IncomingFrame], added: ImportResult
) -> list[int]:
    names = [frame.subject or composed(frame.described.get("subject", "")) for frame in frames]
    subjects = subject_ids(session, dataset, set(filter(None, names)))
    query = select(Frame.path, Frame.index, Frame.id, Frame.digest, Frame.subject_id, Frame.attributes).where(
        Frame.dataset_id == dataset.id,
        Frame.path.in_({frame.path for frame in frames}),
        Frame.index.between(min(frame.index for frame in frames), max(frame.index for frame in frames)),
    )
    # Waits for saves in flight, on PostgreSQL, so that labels are merged with settled revisions.
    existing: dict[tuple[str, int], Any] = {
        (row[0], row[1]): row for row in session.connection().execute(query.order_by(Frame.id).with_for_update())
    }
    new, changed = [], []
    for frame, name in zip(frames, names, strict=True):
        subject_id, attributes = subjects.get(name), _attributes(frame, dataset.kind)
        added.attributes |= attributes.keys() - {SIDE}
        if known := existing.get((frame.path, frame.index)):
            if known.digest != frame.picture.digest:
                raise UserError(f"{frame.path}: {REPLACEMENT.format(frame.path)}")
            subject_id, attributes = subject_id or known.subject_id, known.attributes | attributes
            if (subject_id, attributes) != (known.subject_id, known.attributes):
                changed.append({"frame": known.id, "subject_id": subject_id, "attributes": attributes})
        else:
            place = {"path": frame.path, "index": frame.index}
            new.append(
                place
                | frame.picture._asdict()
                | {"dataset_id": dataset.id, "subject_id": subject_id, "attributes": attributes}
            )
    if new:
        add_frames(session, new)
        existing = {
            (row[0], row[1]): row
            for row in session.connection().execute(query.with_only_columns(Frame.path, Frame.index, Frame.id))
        }
    update_frames(session, changed)
    added.frames, added.known_frames = added.frames + len(new), added.known_frames + len(frames) - len(new)
    return [existing[frame.path, frame.index].id for frame in frames]


def _attributes(frame: IncomingFrame, kind: Kind) -> dict[str, str]:
    """A frame has one value per attribute, so where a face's two rows differ each gets a name of its own."""
    found = {name: value for name, value in frame.described.items() if name not in ("subject", SIDE)}
    if kind == Kind.EYE and (side := _SIDES.get(frame.described.get(SIDE, "").lower())):
        found[SIDE] = side.value
    for eye, entry in frame.entries.items():
        is_guess = entry.label.source == Source.PREDICTED
        for name, value in entry.attributes.items():
            # These say something of a run, or are stored otherwise.
            if (is_guess and name in ("fold", *TRACE_COLUMNS)) or (name == TIME and frame.picture.time is not None):
                continue
            agreed = all(other.attributes.get(name, value) == value for other in frame.entries.values())
            found[name if agreed else f"{name}_{eye}"] = value
        if kind == Kind.EYE and eye != Eye.ONLY:
            found[SIDE] = eye.value
    return found


def _write_labels(session: Session, dataset: Dataset, frames: Entries, added: ImportResult) -> None:
    histories = revision_history(session, frames)
    revisions: list[dict[str, Any]] = []
    standing = []
    for frame_id, entries in frames.items():
        history = {eye: [stored.label for stored in each] for eye, each in histories[frame_id].items()}
        labels, before = {eye: each[-1] for eye, each in history.items()}, len(revisions)
        for eye, entry in entries.items():
            if entry.label.source == Source.PREDICTED:
                continue
            # What a lossy format made of a label is no news to the dataset that has the label itself.
            own = (old for old in history.get(eye, []) if shape_check.name_of(old.pupil) == entry.copy_of)
            offered = next(own, entry.label) if entry.copy_of else entry.label
            if label := merged(offered, history.get(eye, [])):
                revisions.append({"dataset_id": dataset.id, "frame_id": frame_id, "eye": eye} | label_columns(label))
                added.changed_labels += eye in labels and not labels[eye].pupil.is_empty
                labels[eye] = label
            elif len(history.get(eye, [])) > 1 and merged(offered, [labels[eye]]):
                added.outdated_labels += 1
        if len(revisions) > before:
            standing.append({"frame": frame_id} | summary_columns(dataset.kind, labels))
    if revisions:
        session.connection().execute(insert(Revision), revisions)
        update_frames(session, standing)
    added.labels += len(revisions)


def _write_predictions(session: Session, dataset: Dataset, frames: Entries, added: ImportResult) -> None:
    offered = {
        frame_id: proposal
        for frame_id, entries in frames.items()
        if (
            proposal := {
                eye: Prediction(entry.label.pupil, entry.confidence)
                for eye, entry in entries.items()
                if entry.label.source == Source.PREDICTED and not entry.label.pupil.is_empty
            }
        )
    }
    stored = stored_proposals(session, offered)
    if new := {frame_id: proposal for frame_id, proposal in offered.items() if proposal != stored[frame_id].eyes}:
        replace_predictions(session, new, current_model(session, dataset), imported=True)
        added.predictions += sum(map(len, new.values()))
