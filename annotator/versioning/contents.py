"""A dataset as it is now, or as it was in a version."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import yaml
from sqlalchemy.orm import Session

from annotator.db.datasets import attribute_names, attribute_values, get_dataset, read_frames, subject_names, tally
from annotator.db.erasures import last_erasure_id
from annotator.db.labels import stored_proposals
from annotator.db.recordings import find_recording, listed_indices, recordings_of, unlisted_frame
from annotator.db.regions import regions_of
from annotator.db.tables import Dataset
from annotator.db.tracks import read_mended, read_track
from annotator.errors import NotFoundError, UserError
from annotator.label import LabelledFrame
from annotator.media.recent import RecentFiles
from annotator.versioning.git import Version, file_in, get_version
from annotator.versioning.redaction import redaction_of
from annotator.versioning.snapshots.whole_videos import NO_ID, WholeVideo
from annotator.workspace import DATASET_LIST, Workspace
from ml.geometry.regions import from_text
from ml.inference.tracks import UNSAID, proposals_in
from ml.pupil import EYES, Eye, Prediction

if TYPE_CHECKING:
    from annotator.versioning.snapshots.read import Snapshot


Contents: TypeAlias = "LiveContents | Snapshot"


class LiveContents:
    """A dataset in the database, read through the same methods as a `Snapshot`."""

    def __init__(self, workspace: Workspace, session: Session, dataset: Dataset) -> None:
        self.workspace, self.session, self.dataset = workspace, session, dataset
        self.kind, self.label_kind, self.regions = dataset.kind, dataset.label_kind, from_text(dataset.regions)
        self.read = RecentFiles(workspace.frames.read)  # by digest

    def frames(self) -> Iterator[LabelledFrame]:
        return read_frames(self.session, self.dataset)

    def count(self) -> int:
        """Count the listed frames."""
        counts = tally(self.session, self.dataset)
        return counts.frames - counts.unlisted

    def recordings(self) -> dict[str, WholeVideo]:
        found = {}
        for recording in recordings_of(self.session, self.dataset):
            each, listed = unlisted_frame(self.session, recording), listed_indices(self.session, recording)
            image, regions = (NO_ID, each.path, 0, "", each.width, each.height, 0), regions_of(self.dataset, each)
            usual = None if each.left_out else LabelledFrame(*image, each.subject, each.attributes, {}, regions)
            found[each.path] = WholeVideo(recording, listed, usual, self.workspace.frames.opened)
        return found

    def video_frames(self, path: str) -> Iterator[LabelledFrame]:
        return read_frames(self.session, self.dataset, video=path)

    def attribute_names(self) -> list[str]:
        return attribute_names(self.session, self.dataset)

    def subject_names(self) -> set[str]:
        return subject_names(self.session, self.dataset)

    def attribute_values(self, name: str) -> set[str]:
        return attribute_values(self.session, self.dataset, name)

    def proposals(self, frame_ids: list[int]) -> dict[int, dict[Eye, Prediction]]:
        return {frame_id: stored.eyes for frame_id, stored in stored_proposals(self.session, frame_ids).items()}

    def tracked(self, path: str, indices: list[int]) -> dict[int, dict[Eye, Prediction]]:
        """Return what a recording's track says of these frames, which are in order, as labels have mended it."""
        if not (recording := find_recording(self.session, self.dataset, path)):
            return {}
        eyes, frames = EYES[self.label_kind], range(indices[0], indices[-1] + 1)
        track, mended = (read(self.session, recording, len(eyes), frames) for read in (read_track, read_mended))
        np.copyto(track, mended, where=mended["state"] != UNSAID)
        return dict(zip(indices, proposals_in(track[np.array(indices) - frames.start], eyes), strict=True))


@contextmanager
def open_contents(workspace: Workspace, name: str, version: str | None = None) -> Iterator[Contents]:
    """Open the dataset for reading, without what was erased. With a version this calls DVC, which no request may."""
    with workspace.database.reading() as session:
        last_erasure = last_erasure_id(session, name)
        if version:
            redaction = redaction_of(session, name)
        else:
            yield LiveContents(workspace, session, get_dataset(session, name))
    if version:
        with open_version(workspace.root, get_version(workspace.root, version), name) as snapshot:
            snapshot.redaction = redaction
            yield snapshot
    with workspace.database.reading() as session:
        if last_erasure_id(session, name) != last_erasure:
            raise UserError(
                f"Frames were erased from {name} while it was being read, so nothing is written. Try again."
            )


def datasets_in(root: Path, version: Version) -> list[str]:
    return datasets_listed(file_in(root, version, DATASET_LIST))


def datasets_listed(text: str) -> list[str]:
    listed = yaml.safe_load(text)
    return list(map(str, listed.get("datasets", []))) if isinstance(listed, dict) else []


@contextmanager
def open_version(root: Path, version: Version, name: str) -> Iterator["Snapshot"]:
    from annotator.versioning.snapshots.read import open_commit  # Its validators are slow to build.

    if name not in (names := datasets_in(root, version)):
        others = ", ".join(names) or "none"
        raise NotFoundError(f"Version {version.name} has no dataset named {name!r}. It has: {others}.")
    with open_commit(root, version.ref, name) as snapshot:
        yield snapshot
