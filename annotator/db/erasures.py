"""What erasures have removed from a dataset, so that no snapshot or version brings it back."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import String, cast, exists, func, select
from sqlalchemy.orm import Session

from annotator.db.datasets import deleted_datasets, find_dataset
from annotator.db.frames import frame_mark, video_mark
from annotator.db.tables import Dataset, Erasure, Frame, Recording, Revision, Subject
from annotator.wording import composed
from ml.parallel import chunks
from ml.pupil import Eye

_MARK_LENGTH = 16


@dataclass
class Erased:
    """Tells whether something that a snapshot has was erased. It is false if nothing ever was."""

    frames: set[str] = field(default_factory=set)  # the marks of all that were ever erased
    imported_again: dict[str, str] = field(default_factory=dict)  # the digest that each of those has now
    entries: set[str] = field(default_factory=set)  # the marks of the revisions and flags that were deleted
    changes: set[str] = field(default_factory=set)  # the marks of the changes to subjects, attributes and leaving out
    until: dict[str, datetime] = field(default_factory=dict)  # when a frame was erased, if its entries were not marked
    rewritten: dict[str, str] = field(default_factory=dict)  # by any digest that a file which lost pages has had
    # By the mark of a frame that was imported again: each field and hash of a value that imports have given it since.
    values_again: dict[str, set[tuple[str, str]]] = field(default_factory=dict)
    subjects: set[str] = field(default_factory=set)  # the marks of those that the dataset does not have again

    # A video that has lost a frame is among `frames` too, by its `video_mark`.
    recordings: set[str] = field(default_factory=set)  # the marks of those of which nothing stayed, nor is back
    recordings_now: dict[str, str] = field(default_factory=dict)  # the digest of each that the dataset has, by path

    def __bool__(self) -> bool:
        return bool(self.frames)

    def has_frame(self, path: str, index: int, digest: str | None = None) -> bool:
        """Whether the frame was erased and not imported again. If given, it has to be back with this very image."""
        if not self or (mark := frame_mark(path, index)) not in self.frames:
            return False
        if mark not in self.imported_again:
            return True
        return digest is not None and self.imported_again[mark] not in (digest, self.current_digest(digest))

    def has_video(self, path: str) -> bool:
        """Whether a frame of it was erased, and it has not been imported whole again."""
        return bool(self) and path not in self.recordings_now and video_mark(path) in self.frames

    def has_all_of(self, path: str) -> bool:
        """Whether it is a recording of which nothing stayed, so that a frame which another copy has listed went too."""
        return bool(self.recordings) and video_mark(path) in self.recordings

    def has_recording(self, path: str, digest: str, has_erased_frames: bool) -> bool:
        """Whether a snapshot's recording shows something erased, and the dataset does not have this very file."""
        if not self or self.recordings_now.get(path) == digest:
            return False
        return has_erased_frames or video_mark(path) in self.frames

    def has_revision(self, path: str, index: int, eye: Eye, created_at: datetime) -> bool:
        return self._has_entry(path, index, eye, created_at)

    def has_flag(self, path: str, index: int, created_at: datetime) -> bool:
        return self._has_entry(path, index, None, created_at)

    def has_subject(self, name: str | None) -> bool:
        """Whether the subject was erased, and no frame has been given that name since."""
        return bool(self.subjects and name and subject_mark(name) in self.subjects)

    def current_digest(self, digest: str) -> str:
        """Return the digest of a multi-page file as erasures have left it. Any other file's is the same."""
        return self.rewritten.get(digest, digest)

    def rewrite(self, before: str, after: str) -> None:
        """Note that `after` has taken the place of a file, and so of every one whose place that had taken."""
        before = self.current_digest(before)
        self.rewritten = {old: after if new == before else new for old, new in self.rewritten.items()}
        self.rewritten |= {before: after, after: after}

    def _has_entry(self, path: str, index: int, eye: Eye | None, created_at: datetime) -> bool:
        if not self or (mark := frame_mark(path, index)) not in self.frames:
            return False
        if mark not in self.imported_again or created_at < self.until.get(mark, datetime.min):
            return True
        return entry_mark(mark, eye, created_at) in self.entries


def erased_in(session: Session, dataset: Dataset) -> Erased:
    """Return what was erased from the dataset, and all that deleted ones of its name had."""
    namesakes = (*deleted_datasets(session, dataset.name), dataset)
    return summarise(session, [erasure for each in namesakes for erasure in erasures_of(session, each)], dataset)


def erased_under(session: Session, name: str, dataset: Dataset | None) -> Erased:
    """Return only the subjects erased under this name: until it is purged, a deleted dataset can be restored."""
    erasures = []
    for deleted in deleted_datasets(session, name):
        erasures += erasures_of(session, deleted)[:-1]  # The last is its deletion.
    if dataset:
        erasures += erasures_of(session, dataset)
    return summarise(session, erasures, dataset)


def erasures_of(session: Session, dataset: Dataset) -> list[Erasure]:
    return list(session.scalars(select(Erasure).where(Erasure.dataset_id == dataset.id).order_by(Erasure.id)))


def summarise(session: Session, erasures: Sequence[Erasure], dataset: Dataset | None) -> Erased:
    """Add up the erasures, given from old to new, and take off what the dataset has again."""
    erased, begun_anew = Erased(), set()  # the frames whose old labels do not count if they are back
    for erasure in erasures:
        record = erasure.frames
        erased.frames.update(record["marks"], record.get("videos", ()))
        erased.recordings.update(record.get("recordings", ()))
        for before, after in record.get("rewritten", {}).items():
            erased.rewrite(before, after)
        erased.changes.update(record.get("changes", ()))
        erased.subjects.update(record.get("subjects", ()))
        if "entries" in record:
            erased.entries.update(record["entries"])
            begun_anew.update(record["marks"])
        elif dataset and not _is_restored(session, dataset, erasure):
            erased.until |= dict.fromkeys(record["marks"], erasure.created_at)
            begun_anew.update(record["marks"])
    if erased and dataset:
        _find_what_is_back(session, dataset, erased, min(erasure.last_frame_id for erasure in erasures), begun_anew)
    return erased


def unfinished_erasures(session: Session) -> list[tuple[Erasure, Dataset]]:
    """Return the erasures that have deleted their rows, but not yet all of their files."""
    is_unfinished = cast(Erasure.frames, String).contains('"unfinished": [')
    query = select(Erasure, Dataset).join(Dataset).where(is_unfinished).order_by(Erasure.id)
    return [(erasure, dataset) for erasure, dataset in session.execute(query)]


def last_erasure_id(session: Session, name: str) -> int | None:
    """Return a number that changes whenever something is erased from a dataset of this name."""
    datasets = filter(None, (*deleted_datasets(session, name), find_dataset(session, name)))
    return session.scalar(select(func.max(Erasure.id)).where(Erasure.dataset_id.in_([each.id for each in datasets])))


def entry_mark(frame: str, eye: Eye | None, created_at: datetime) -> str:
    """Return the hash by which a revision, or without an eye a flag, of the frame with this mark is known again."""
    return _mark(f"{frame} {eye} {created_at.isoformat()}")


def subject_mark(name: str) -> str:
    return _mark(f"subject {composed(name)}")


def _find_what_is_back(session: Session, dataset: Dataset, erased: Erased, after: int, begun_anew: set[str]) -> None:
    """Note in `erased` the subjects that the dataset has again, and the frames, whose ids come `after` this one."""
    later = Frame.dataset_id == dataset.id, Frame.id > after
    again = {}
    query = select(Frame.id, Frame.path, Frame.index, Frame.digest).where(*later)
    for frame_id, path, index, digest in session.execute(query):
        if erased.has_all_of(path):
            erased.recordings.remove(video_mark(path))
        if (mark := frame_mark(path, index)) in erased.frames:
            erased.imported_again[mark] = digest
            if mark in begun_anew:
                again[frame_id] = mark
            if erased.current_digest(digest) != digest:  # The whole file is back.
                erased.rewrite(digest, digest)
    recordings = select(Recording.path, Recording.digest).where(Recording.dataset_id == dataset.id)
    for path, digest in session.execute(recordings):
        erased.recordings_now[path] = digest
        if (mark := video_mark(path)) in erased.frames:
            erased.imported_again[mark] = digest
    erased.values_again = _imported_values(session, again)
    names = session.scalars(select(Subject.name).where(Subject.dataset_id == dataset.id))
    erased.subjects -= set(map(subject_mark, names))


def _imported_values(session: Session, marks: Mapping[int, str]) -> dict[str, set[tuple[str, str]]]:
    """Return what imports have said of the frames with these ids. Of those from 0.3.0 that is not known."""
    query = select(Frame.id, Frame.imported_fields)
    rows = (row for batch in chunks(marks) for row in session.execute(query.where(Frame.id.in_(batch))))
    return {
        marks[frame_id]: {(name, value) for name, values in fields.items() for value in values}
        for frame_id, fields in rows
        if fields is not None
    }


def _is_restored(session: Session, dataset: Dataset, erasure: Erasure) -> bool:
    """Whether the erasure was of a deleted dataset, whose labels a restore has since brought into this one."""
    is_older = exists().where(Revision.dataset_id == dataset.id, Revision.created_at < erasure.created_at)
    return erasure.dataset_id != dataset.id and bool(session.scalar(select(is_older)))


def _mark(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:_MARK_LENGTH]
