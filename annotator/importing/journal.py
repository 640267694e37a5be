"""Writes down what an import changes, in its transaction, so that it can be undone."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import func, insert, select
from sqlalchemy.orm import Session

from annotator.db.imported_fields import Fields, value_hash
from annotator.db.imports import new_save_id
from annotator.db.predictions import imported_as_json
from annotator.db.tables import Dataset, Frame, Import, ImportDetails, ImportedAgain, KnownFrameChange, Subject
from ml.parallel import chunks

_MOST_SOURCES = 5


class Journal:
    def __init__(
        self, session: Session, dataset: Dataset, sources: Sequence[str], places: dict[str, str], user: str | None
    ) -> None:
        self._session, self._dataset, self._places = session, dataset, places
        self.save_id = new_save_id()
        self._record = Import(dataset_id=dataset.id, save_id=self.save_id, user=user, sources=sources[:_MOST_SOURCES])
        self.last_old_id = session.scalar(select(func.max(Frame.id)).where(Frame.dataset_id == dataset.id)) or 0
        self._old_subjects = set(self._subject_ids())
        self._subjects_before: dict[int, int | None] = {}  # of each frame that was there
        self._changes: dict[int, KnownFrameChange] = {}
        self.fuller_files: set[str] = set()
        self.recordings: list[int] = []  # the ids of those that it adds

    def note_known(self, frame: Any, before: Fields, after: Fields) -> None:
        """Note the row of a frame that was there, with its fields before and after the import."""
        self._subjects_before[frame.id] = frame.subject_id
        if changed := {name: value_hash(value) for name, value in after.items() if value != before.get(name)}:
            old = frame.imported_fields or {}
            self._changes[frame.id] = {"set": changed, "attributes": frame.attributes, "imported_fields": old}

    def note_brought_back(self, frame_id: int) -> None:
        self._subjects_before[frame_id], self._changes[frame_id] = None, {"brought_back": True}

    def note_predictions(self, frame_ids: Collection[int]) -> None:
        """Call this before the frames' predictions are replaced."""
        if known := [frame_id for frame_id in frame_ids if frame_id <= self.last_old_id]:
            stored = imported_as_json(self._session, known)
            for frame_id in known:
                self._changes.setdefault(frame_id, {})["predictions"] = stored.get(frame_id, [])

    def close(self, frames: int, labels: int, predictions: int, made_dataset: bool) -> int | None:
        """Store the record and return its number, unless the import has changed nothing."""
        has_set = any("set" in change for change in self._changes.values())
        if not (frames or labels or predictions or self.recordings or has_set):
            return None
        session, record = self._session, self._record
        is_new = Frame.dataset_id == self._dataset.id, Frame.id > self.last_old_id
        first, last = session.execute(select(func.min(Frame.id), func.max(Frame.id)).where(*is_new)).one()
        record.first_frame_id, record.last_frame_id = first or 0, last or 0
        record.details = ImportDetails(
            frames=frames,
            labels=labels,
            predictions=predictions,
            made_dataset=made_dataset,
            places=self._places,
            subjects=sorted(set(self._subject_ids()) - self._old_subjects),
            fuller_files=sorted(self.fuller_files),
            recordings=self.recordings,
        )
        session.add(record)
        session.flush()
        for known in chunks(self._subjects_before.items()):
            rows = [
                {"import_id": record.id, "frame_id": frame, "subject_id": subject, "change": self._changes.get(frame)}
                for frame, subject in known
            ]
            session.connection().execute(insert(ImportedAgain), rows)
        return record.id

    def _subject_ids(self) -> Sequence[int]:
        return self._session.scalars(select(Subject.id).where(Subject.dataset_id == self._dataset.id)).all()
