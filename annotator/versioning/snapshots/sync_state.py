"""What a workspace remembers of the snapshots that its database has given and taken. No checkout touches it."""

import json
from typing import Any

from annotator.db.tables import Dataset
from annotator.durable import write_whole
from annotator.versioning.dvc_lock import SnapshotHashes
from annotator.versioning.snapshots.layout import FieldHistory
from annotator.workspace import Workspace


class SyncState:
    """Write to it only while holding the lock of the dataset's snapshot."""

    def __init__(self, workspace: Workspace, dataset: Dataset) -> None:
        # With the time, since a new database may have another dataset of that name.
        self.folder = workspace.sync_state / f"{dataset.name}-{dataset.created_at:%Y%m%d%H%M%S%f}"

    def field_history(self) -> FieldHistory:
        return dict(self._read("trails"))

    def was_written_to(self, files: list[str]) -> bool:
        """Whether these files of a snapshot were written from the field history as it is."""
        return bool(self._read("files") == files)

    def save_field_history(self, history: FieldHistory, files: list[str] | None = None) -> None:
        self._write("files", None)
        self._write("trails", history)
        self._write("files", files)

    def note_history(self) -> FieldHistory:
        return dict(self._read("notes"))

    def save_note_history(self, history: FieldHistory) -> None:
        self._write("notes", history)

    def erased_elsewhere(self) -> set[str]:
        """Return the marks of the frames that another copy has erased, by the last restore. Snapshots pass them on."""
        return set(self._read("erased"))

    def save_erased_elsewhere(self, marks: set[str]) -> None:
        self._write("erased", sorted(marks))

    def includes(self, hashes: SnapshotHashes) -> bool:
        """Whether the database was found to have all of the snapshot that DVC knows by these hashes."""
        return set(hashes) <= set(self._read("included"))

    def include(self, hashes: SnapshotHashes) -> None:
        self._write("included", list(dict.fromkeys([*self._read("included"), *hashes])))

    def _read(self, name: str) -> Any:
        path = self.folder / f"{name}.json"
        return json.loads(path.read_bytes()) if path.exists() else []

    def _write(self, name: str, content: object) -> None:
        write_whole(self.folder / f"{name}.json", json.dumps(content))
