"""What a snapshot may bring into the database: all that it has, but for what was erased here."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import filterfalse

from annotator.db.erasures import Erased
from annotator.db.frames import frame_mark
from annotator.versioning.redaction import Redaction
from annotator.versioning.snapshots.field_history import changed_since, with_only
from annotator.versioning.snapshots.layout import (
    FieldHistory,
    FlagRow,
    FrameKey,
    FrameRow,
    Notes,
    RecordingRow,
    RevisionRow,
)
from annotator.versioning.snapshots.read import Snapshot


@dataclass(frozen=True)
class Withheld:
    frames: int = 0
    revisions: int = 0
    flags: int = 0
    recordings: int = 0

    def __bool__(self) -> bool:
        return bool(self.frames or self.revisions or self.flags or self.recordings)


class Incoming:
    def __init__(self, snapshot: Snapshot, erased: Erased, subjects: dict[FrameKey, str | None]) -> None:
        """`subjects` has each frame of the database."""
        self.snapshot, self.erased, self._redaction = snapshot, erased, Redaction(erased, subjects)
        rows = snapshot.frame_rows() if erased else ()
        self._hidden = {
            row.key: row.digest for row in rows if self._redaction.hides_frame(row.key, row.subject, row.digest)
        }
        self.erased_digests = set(self._hidden.values())

    def frame_rows(self) -> list[FrameRow]:
        """Of a frame that was erased and imported again, give only the fields that were changed since."""
        rows = [row for row in self.snapshot.frame_rows() if row.key not in self._hidden]
        if not (again := self.erased.imported_again):
            return rows
        history = self.field_history()
        return [with_only(row, history[mark]) if (mark := frame_mark(*row.key)) in again else row for row in rows]

    def recording_rows(self) -> list[RecordingRow]:
        paths, rows = {path for path, _ in self._hidden}, self.snapshot.manifest.recordings
        return [row for row in rows if not self.erased.has_recording(row.path, row.digest, row.path in paths)]

    def field_history(self) -> FieldHistory:
        history = self.snapshot.field_history()
        return history | {
            mark: changed_since(history, mark, self.erased.changes) for mark in self.erased.imported_again
        }

    def revision_rows(self, skipping: Collection[str] = ()) -> Iterator[RevisionRow]:
        rows = self.snapshot.revision_rows(skipping)
        return filterfalse(self._hides_revision, rows) if self.erased else rows

    def notes(self) -> Notes:
        notes = self.snapshot.notes()
        return replace(notes, flags=list(filterfalse(self._hides_flag, notes.flags)))

    def erased_only_there(self, notes: Notes) -> set[str]:
        """Return the marks of the frames that another copy has erased, and this one has not."""
        return set(notes.erased) - self.erased.frames

    def withheld(self) -> Withheld:
        if not self.erased:
            return Withheld()
        revisions = sum(map(self._hides_revision, self.snapshot.revision_rows()))
        flags = sum(map(self._hides_flag, self.snapshot.notes().flags))
        recordings = len(self.snapshot.manifest.recordings) - len(self.recording_rows())
        return Withheld(len(self._hidden), revisions, flags, recordings)

    def _hides_revision(self, row: RevisionRow) -> bool:
        return (row.path, row.index) in self._hidden or self.erased.has_revision(*row.key)

    def _hides_flag(self, flag: FlagRow) -> bool:
        return (flag.path, flag.index) in self._hidden or self.erased.has_flag(flag.path, flag.index, flag.created_at)
