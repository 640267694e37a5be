"""Tells which rows of a snapshot belong to somebody who was erased after it was taken."""

from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.datasets import find_dataset
from annotator.db.erasures import Erased, erased_in, erased_under
from annotator.db.tables import Frame, Subject
from annotator.versioning import FrameKey
from ml.pupil import Eye


@dataclass
class Redaction:
    """Ask it about a snapshot's frames before their revisions and flags. It is false if nothing was erased."""

    erased: Erased = field(default_factory=Erased)
    subjects_now: dict[FrameKey, str | None] = field(default_factory=dict)  # of each frame in the database
    # Found in the snapshots so far: frames that only a colleague had, and names that 0.3.0 kept no mark of.
    _hidden_frames: set[FrameKey] = field(default_factory=set)
    _hidden_subjects: set[str] = field(default_factory=set)

    def __bool__(self) -> bool:
        return bool(self.erased)

    def hides_frame(self, key: FrameKey, subject: str | None = None, digest: str | None = None) -> bool:
        """Whether the frame was erased, or is an erased subject's and has not been filed under another since."""
        if key in self.subjects_now:
            return self.erased.has_frame(*key, digest)
        is_erased = self.erased.has_frame(*key) or self.erased.has_all_of(key[0]) or self.erased.has_subject(subject)
        if key not in self._hidden_frames and not is_erased:
            return False
        self._hidden_frames.add(key)
        if subject:
            self._hidden_subjects.add(subject)
        return True

    def went_with_recording(self, key: FrameKey) -> bool:
        """Whether it may be one of the unlisted frames that went when another frame of their video was erased."""
        return key not in self.subjects_now and self.erased.has_video(key[0])

    def hides_revision(self, key: FrameKey, eye: Eye, created_at: datetime) -> bool:
        return key in self._hidden_frames or self.erased.has_revision(*key, eye, created_at)

    def hides_flag(self, key: FrameKey, created_at: datetime) -> bool:
        return key in self._hidden_frames or self.erased.has_flag(*key, created_at)

    def hides_subject(self, name: str) -> bool:
        if name in self._hidden_subjects:
            return name not in self.subjects_now.values()
        return self.erased.has_subject(name)

    def subject_of(self, key: FrameKey, subject: str | None) -> str | None:
        """Return the subject of a frame that stays. If it was filed under an erased one by mistake, that is today's."""
        return self.subjects_now.get(key) if self.erased.has_subject(subject) else subject


def redaction_of(session: Session, name: str) -> Redaction:
    """Return the redaction for the snapshots of this name. A new dataset is not shown a deleted namesake's frames."""
    if not (dataset := find_dataset(session, name)):
        return Redaction(erased_under(session, name, None))
    if not (erased := erased_in(session, dataset)):
        return Redaction()
    query = select(Frame.path, Frame.index, Subject.name).outerjoin(Subject).where(Frame.dataset_id == dataset.id)
    return Redaction(erased, {(path, index): subject for path, index, subject in session.execute(query)})
