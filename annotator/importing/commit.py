"""The last step of an import: writes frames, labels and predictions, adding nothing that is already there."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from annotator.db.changes import mark_changed
from annotator.db.datasets import subject_ids
from annotator.db.frames import add_frames, update_frames
from annotator.db.imported_fields import SUBJECT, Fields, as_fields, attributes_in
from annotator.db.imports import without_undone
from annotator.db.labels import NewRevision, add_revisions, revision_history
from annotator.db.predictions import store_imported
from annotator.db.recordings import count_unlisted
from annotator.db.regions import inherit_regions
from annotator.db.tables import Dataset, Frame, Subject
from annotator.errors import UserError
from annotator.formats import shape_check
from annotator.formats.classes import SIDES
from annotator.formats.not_imported import NotImported
from annotator.formats.rows import SIDE, TRACE_COLUMNS, Row
from annotator.formats.video_remarks import VideoRemarks
from annotator.importing.catalog import REPLACEMENT, IncomingFrame, IncomingRecording
from annotator.importing.copies import group_copies
from annotator.importing.frame_fields import FieldMerger, MergedFields
from annotator.importing.journal import Journal
from annotator.importing.merging import merged_label
from annotator.importing.recordings import write_recording
from annotator.label import TIME, Label, Source
from annotator.media.store import StagingArea
from annotator.models.history import current_model
from annotator.wording import composed
from ml.parallel import chunks
from ml.pupil import Eye, Kind, Prediction

FrameRows = Mapping[int, Mapping[Eye, Row]]  # by frame


@dataclass
class ImportResult:
    number: int | None = None  # by which it can be undone, if it changed anything
    frames: int = 0
    labels: int = 0
    predictions: int = 0
    new_kind: Kind | None = None  # if the dataset was made
    has_new_regions: bool = False  # which came with an export
    known_frames: int = 0
    changed_subjects: int = 0  # These four count among the known frames.
    changed_attributes: int = 0
    kept_corrections: int = 0
    kept_subjects: int = 0  # though the import has another for all its frames
    duplicates: int = 0  # new frames whose image an older one has
    changed_labels: int = 0
    outdated_labels: int = 0
    chosen_class: str | None = None
    formats: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)
    replaced_files: set[str] = field(default_factory=set)  # their digests
    kept_folders: list[str] = field(default_factory=list)  # in front of paths that were taken
    recordings: list[IncomingRecording] = field(default_factory=list)
    videos: list[VideoRemarks] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    not_imported: NotImported = field(default_factory=NotImported)
    guesses: dict[str, str] = field(default_factory=dict)  # the PART that was taken for a NAME, where nobody said
    meanings: dict[str, str] = field(default_factory=dict)  # the PART of every NAME, whether said, plain or guessed

    def count_known(self, before: Fields, after: MergedFields) -> None:
        changed = {name for name, value in after.fields.items() if value != before.get(name)}
        self.known_frames += 1
        self.changed_subjects += int(SUBJECT in changed)
        self.changed_attributes += int(bool(changed - {SUBJECT}))
        self.kept_corrections += int(after.keeps_correction)
        self.kept_subjects += int(after.keeps_subject)


def commit(
    session: Session,
    dataset: Dataset,
    incoming: Iterable[IncomingFrame],
    merger: FieldMerger,
    journal: Journal,
    result: ImportResult,
    staging: StagingArea,
) -> None:
    unlisted = count_unlisted(session, dataset, with_left_out=True)
    for frames in chunks(incoming):
        ids = _write_frames(session, dataset, frames, merger, journal, result)
        rows = {
            id_: {eye if dataset.label_kind == Kind.FACE else Eye.ONLY: row for eye, row in frame.rows.items()}
            for id_, frame in zip(ids, frames, strict=True)
            if frame.rows and not frame.misfit(dataset.label_kind)
        }
        _write_labels(session, dataset, rows, journal.save_id, result)
        _write_predictions(session, dataset, rows, journal, result)
    if journal.last_old_id and result.frames:
        result.duplicates = group_copies(session, dataset, journal.last_old_id)
        inherit_regions(session, dataset, journal.last_old_id)
    for recording in result.recordings:
        result.replaced_files |= write_recording(session, dataset, recording, staging, journal)
    result.frames += count_unlisted(session, dataset, with_left_out=True) - unlisted
    result.number = journal.close(result.frames, result.labels, result.predictions, bool(result.new_kind))
    mark_changed(session, dataset)


def _write_frames(
    session: Session,
    dataset: Dataset,
    frames: list[IncomingFrame],
    merger: FieldMerger,
    journal: Journal,
    result: ImportResult,
) -> list[int]:
    ids = select(Frame.path, Frame.index, Frame.id).where(
        Frame.dataset_id == dataset.id,
        Frame.path.in_({frame.path for frame in frames}),
        Frame.index.between(min(frame.index for frame in frames), max(frame.index for frame in frames)),
    )
    fields = Frame.subject_id, Subject.name, Frame.attributes, Frame.imported_fields
    is_undone = (Frame.left_out & Frame.left_out_by_undo).label("is_undone")
    query = ids.add_columns(Frame.digest, *fields, is_undone).outerjoin(Subject)
    # Waits for saves in flight, on PostgreSQL, so that labels are merged with settled revisions.
    locked = session.connection().execute(query.order_by(Frame.id).with_for_update(of=Frame))
    existing: dict[tuple[str, int], Any] = {(row[0], row[1]): row for row in locked}
    new: list[tuple[dict[str, Any], MergedFields]] = []
    changed: list[tuple[dict[str, Any], MergedFields]] = []
    brought_back: list[dict[str, Any]] = []
    fuller_files: dict[str, str] = {}  # by path: a file that has pages again which an erasure had taken out
    for frame in frames:
        attributes = _attributes(frame, dataset.label_kind)
        result.attributes |= attributes.keys() - {SIDE}
        offered = as_fields(frame.subject or composed(frame.attributes.get("subject", "")), attributes)
        if not (known := existing.get((frame.path, frame.index))):
            key = {"dataset_id": dataset.id, "path": frame.path, "index": frame.index}
            new.append((key | frame.picture._asdict(), merger.for_new(offered)))
            continue
        if known.digest != frame.picture.digest:
            if frame.picture.time is not None:
                raise UserError(f"{frame.path}: {REPLACEMENT.format(frame.path)}")
            fuller_files[frame.path] = frame.picture.digest
            result.replaced_files.add(known.digest)
        if known.is_undone:  # It starts afresh, as it would if the undo could have removed it.
            changed.append(({"frame": known.id}, merger.for_new(offered)))
            brought_back.append({"frame": known.id, "left_out": False, "left_out_by_undo": False})
            journal.note_brought_back(known.id)
            continue
        current, imported = as_fields(known.name, known.attributes), known.imported_fields or {}
        merged = merger.for_known(frame, offered, current, imported)
        result.count_known(current, merged)
        journal.note_known(known, current, merged.fields)
        if (merged.fields, merged.imported) != (current, imported):
            changed.append(({"frame": known.id}, merged))
    names = {merged.fields[SUBJECT] for _, merged in (*new, *changed) if SUBJECT in merged.fields}
    subjects = subject_ids(session, dataset, names)
    if new:
        add_frames(session, [row | _field_columns(merged, subjects) for row, merged in new])
        existing = {(row[0], row[1]): row for row in session.connection().execute(ids)}
    update_frames(session, [row | _field_columns(merged, subjects) for row, merged in changed])
    for path, digest in fuller_files.items():
        session.execute(update(Frame).where(Frame.dataset_id == dataset.id, Frame.path == path).values(digest=digest))
    update_frames(session, brought_back)
    journal.fuller_files.update(fuller_files.values())
    result.frames += len(new) + len(brought_back)
    return [existing[frame.path, frame.index].id for frame in frames]


def _field_columns(merged: MergedFields, subjects: Mapping[str, int]) -> dict[str, Any]:
    return {
        "subject_id": subjects.get(merged.fields.get(SUBJECT, "")),
        "attributes": attributes_in(merged.fields),
        "imported_fields": merged.imported,
    }


def _attributes(frame: IncomingFrame, kind: Kind) -> dict[str, str]:
    """Return the frame's attributes. Each has one value, so where a face's rows differ each gets its own name."""
    found = {name: value for name, value in frame.attributes.items() if name not in ("subject", SIDE)}
    if kind == Kind.EYE and (side := SIDES.get(frame.attributes.get(SIDE, "").lower())):
        found[SIDE] = side.value
    for eye, row in frame.rows.items():
        of_the_run: tuple[str, ...] = ("fold", *TRACE_COLUMNS) if row.label.source == Source.PREDICTED else ()
        if row.attributes.keys() >= {TIME, "blink", "valid"}:  # A trace has its columns on labelled rows too.
            of_the_run += TRACE_COLUMNS
        for name, value in row.attributes.items():
            is_video_time = name == TIME and frame.picture.time is not None  # which has a column of its own
            if name not in of_the_run and not is_video_time:
                agreed = all(other.attributes.get(name, value) == value for other in frame.rows.values())
                found[name if agreed else f"{name}_{eye}"] = value
        if kind == Kind.EYE and eye != Eye.ONLY and len(frame.rows) == 1:
            found[SIDE] = eye.value
    return found


def _write_labels(session: Session, dataset: Dataset, frames: FrameRows, save_id: str, result: ImportResult) -> None:
    histories = revision_history(session, frames)
    revisions = []
    for frame_id, rows in frames.items():
        for eye, row in rows.items():
            if row.label.source == Source.PREDICTED:
                continue
            history = [stored.label for stored in without_undone(histories[frame_id].get(eye, []))]
            offered = _offered_label(row, history)
            if label := merged_label(offered, history):
                revisions.append(NewRevision(frame_id, eye, label, save_id=save_id))
                if history and not history[-1].pupil.is_empty:
                    result.changed_labels += 1
            elif len(history) > 1 and merged_label(offered, history[-1:]):
                result.outdated_labels += 1
    add_revisions(session, dataset, revisions)
    result.labels += len(revisions)


def _offered_label(row: Row, history: list[Label]) -> Label:
    """Return the row's label. What a lossy format made of one is no news to the dataset that has the label itself."""
    for old in history if row.copy_of else ():
        if shape_check.checksum(old.pupil) == row.copy_of:
            return Label(row.label.pupil) if shape_check.has_moved_points(old.pupil, row.label.pupil) else old
    return row.label


def _write_predictions(
    session: Session, dataset: Dataset, frames: FrameRows, journal: Journal, result: ImportResult
) -> None:
    offered: defaultdict[int, dict[Eye, Prediction]] = defaultdict(dict)
    for frame_id, rows in frames.items():
        for eye, row in rows.items():
            if row.label.source == Source.PREDICTED and not row.label.pupil.is_empty:
                offered[frame_id][eye] = Prediction(row.label.pupil, row.confidence)
    if offered:
        journal.note_predictions(offered)
        result.predictions += store_imported(session, offered, current_model(session, dataset))
