"""What a snapshot's rows say of the unlisted frames of its recordings, by the rules of db/recordings.py."""

from collections.abc import Iterable

from annotator.db.recordings import majority, shared_attributes
from annotator.media.recordings import sample_indices
from annotator.versioning.snapshots.layout import FrameRow, RecordingRow


class UnlistedRows:
    def __init__(self, recordings: Iterable[RecordingRow], rows: Iterable[FrameRow]) -> None:
        by_path = {each.path: each for each in recordings}
        self._samples = {path: set(sample_indices(each.frames)) for path, each in by_path.items()}
        found: dict[str, list[FrameRow]] = {path: [] for path in by_path}
        for row in rows if by_path else ():
            if row.index in self._samples.get(row.path, ()):
                found[row.path].append(row)
        self.usual = {path: _usual(by_path[path], sample) for path, sample in found.items()}

    def is_like_them(self, row: FrameRow) -> bool:
        """Whether it says nothing that its recording does not, as when somebody has only opened the frame."""
        if not (usual := self.usual.get(row.path)) or row.index in self._samples[row.path]:
            return False
        return all(getattr(row, name) == getattr(usual, name) for name in _FIELDS)


_FIELDS = ("subject", "attributes", "left_out", "regions")


def _usual(recording: RecordingRow, sample: list[FrameRow]) -> FrameRow:
    return FrameRow(
        *(recording.path, 0, "", recording.width, recording.height, 0),
        subject=majority(row.subject for row in sample),
        attributes=shared_attributes([row.attributes for row in sample]),
        left_out=all(row.left_out for row in sample),
        regions=majority(row.regions for row in sample),
    )
