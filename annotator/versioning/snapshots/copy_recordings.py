"""Copies the files of a dataset's recordings into its snapshot."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from sqlalchemy.orm import Session

from annotator.db.recordings import recordings_of, unlisted_frame
from annotator.db.tables import Dataset
from annotator.durable import replacing
from annotator.errors import UserError
from annotator.media.store import FrameStore
from annotator.versioning.snapshots.layout import RecordingRow, recording_file


def copy_recordings(store: FrameStore, session: Session, dataset: Dataset, folder: Path) -> Iterator[RecordingRow]:
    """Copy the files that it lacks, and yield the rows. Do without a lost recording if it is left out."""
    for recording in recordings_of(session, dataset):
        row = RecordingRow.of(recording)
        missing = [digest for digest in row.digests if not (folder / recording_file(digest)).exists()]
        if all(map(store.has, missing)):
            for digest in missing:
                with replacing(folder / recording_file(digest)) as draft:
                    shutil.copyfile(store.path(digest), draft)
            yield row
        elif not unlisted_frame(session, recording).left_out:
            raise UserError(
                f"{dataset.name}: {row.path}: its stored recording is missing or damaged, so no snapshot is taken. "
                "Import the video again, or get it back with `annotator backup DIR --bring-back`. "
                "If it is lost for good, leave its frames out."
            )
