"""What a dataset knows of the rig that took each of its frames: its regions, and priors for its eyes."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from sqlalchemy.orm import Session

from annotator.db.changes import change_stamp
from annotator.db.labels import current_labels, latest_revisions
from annotator.db.origins import Origins
from annotator.db.recordings import find_recording
from annotator.db.regions import regions_of
from annotator.db.tables import Dataset, Recording
from annotator.db.teachers import Teacher, Teachers
from annotator.errors import UserError
from annotator.media.origins import Origin
from annotator.media.recordings import open_video
from annotator.workspace import Workspace
from ml.geometry.regions import Regions
from ml.inference.prediction import Proposer
from ml.inference.rigs import FIRST_FRAMES, Priors, Rig, priors_from_frames, priors_from_labels
from ml.pupil import Array, Eye, Pupil

Images = tuple[tuple[str, int], ...]  # each one's digest and index
OwnPriors = dict[tuple[Images, Regions], Priors]  # of one model, by a recording's first frames


class _Labelled(NamedTuple):
    digest: str
    page: int
    pupils: tuple[tuple[Eye, Pupil], ...]


class DatasetRigs:
    """Use it within its session. The rigs that it gives need no database, so other threads and processes can use them.

    `own_priors` keeps what the model has worked out, and may outlast it.
    """

    def __init__(
        self, workspace: Workspace, session: Session, dataset: Dataset, model: Proposer, own_priors: OwnPriors
    ) -> None:
        self._workspace, self._session, self._dataset = workspace, session, dataset
        self._model, self._own_priors = model, own_priors
        self._stamp = change_stamp(session, dataset)
        self._rigs: dict[tuple[Origin, Regions, int, int], Rig] = {}
        self.teachers = Teachers(session, dataset)

    def of(self, frame: Any, regions: Regions = ()) -> Rig:
        """Return the rig of a frame that has the `ORIGIN_COLUMNS`, with other regions than its own if any are given."""
        origin, regions = self.teachers.origins.of(frame), regions or regions_of(self._dataset, frame)
        if (key := (origin, regions, frame.width, frame.height)) not in self._rigs:
            teachers = self.teachers.of(origin, frame.width, frame.height)
            recording = None if frame.time is None else find_recording(self._session, self._dataset, frame.path)
            if recording:
                first = tuple((recording.digest, index) for index in range(min(recording.frames, FIRST_FRAMES)))
            else:
                first = _first_frames(self._workspace, self._dataset.id, origin.series, self._stamp)
            priors = label_priors(self._workspace, self._session, teachers, regions)
            self._rigs[key] = Rig(regions, priors, lambda: self._priors_from(first, regions, recording), origin.is_file)
        return self._rigs[key]

    def _priors_from(self, first: Images, regions: Regions, recording: Recording | None) -> Priors:
        if (first, regions) not in self._own_priors:
            frames = _start_of(self._workspace, recording) if recording else _readable(self._workspace, first)
            self._own_priors[first, regions] = priors_from_frames(self._model, frames, len(first), regions)
        return self._own_priors[first, regions]


@lru_cache(8)
def own_priors_of(workspace: Workspace, model_id: int) -> OwnPriors:
    """Return the place where this process keeps what a model has worked out of each recording."""
    return {}


def label_priors(workspace: Workspace, session: Session, teachers: list[Teacher], regions: Regions) -> Priors:
    if not teachers:
        return {}
    latest, labelled = latest_revisions(session, [teacher.id for teacher in teachers]), []
    for teacher in teachers:
        pupils = tuple((eye, label.pupil) for eye, label in current_labels(latest[teacher.id]).items())
        labelled.append(_Labelled(teacher.digest, teacher.page, pupils))
    return _label_priors(workspace, tuple(labelled), regions)


@lru_cache(1024)
def _label_priors(workspace: Workspace, labelled: tuple[_Labelled, ...], regions: Regions) -> Priors:
    pairs = (
        (frame, dict(each.pupils)) for each in labelled for frame in _readable(workspace, [(each.digest, each.page)])
    )
    return priors_from_labels(pairs, regions)


@lru_cache(4096)
def _first_frames(workspace: Workspace, dataset_id: int, series: Origin, stamp: object) -> Images:
    """Look them up once for each `stamp`, since that may read all the rows of a folder."""
    with workspace.database.reading() as session:
        return tuple(Origins(session, session.get_one(Dataset, dataset_id)).first_frames(series, FIRST_FRAMES))


def _start_of(workspace: Workspace, recording: Recording) -> Iterator[Array]:
    with suppress(UserError), open_video(workspace.frames, recording) as video:
        return (grey for grey in video.greys(range(min(len(video), FIRST_FRAMES))) if grey is not None)
    return iter(())


def _readable(workspace: Workspace, images: Iterable[tuple[str, int]]) -> Iterator[Array]:
    for digest, index in images:
        with suppress(UserError):  # `annotator check` names such a frame.
            yield workspace.frames.grey(digest, index)
