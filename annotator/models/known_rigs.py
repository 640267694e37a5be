"""What a dataset knows of the files that `predict` is given, and of frames that are not its own."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from annotator.db.origins import ORIGIN_COLUMNS
from annotator.db.regions import InheritedRegions, has_own_regions, regions_of
from annotator.db.tables import Dataset, Frame, Subject
from annotator.errors import UserError, at
from annotator.formats.archives import Archive
from annotator.media.origins import Origin
from annotator.media.paths import is_video, path_endings, uncut
from annotator.media.regions import crop_of, region_errors
from annotator.media.store import digest_of
from annotator.models.input_rigs import ANY_SIZE, RigsBySize, Size, Subjects
from annotator.models.rigs import DatasetRigs, label_priors
from annotator.wording import composed
from annotator.workspace import Workspace
from ml.geometry.regions import MOST_REGIONS, RegionError, Regions, by_eye, from_text, only_choice
from ml.inference.default_regions import DefaultRegions
from ml.inference.prediction import Proposer
from ml.inference.rigs import Priors, Rig
from ml.parallel import chunks
from ml.pupil import Eye, Kind

_NAMES_PER_QUERY = 500  # Each is looked for with every number of the folders above it.


def default_regions(session: Session, dataset: Dataset) -> DefaultRegions:
    """Return where its models look at a frame that it does not have. That is the whole frame if they have seen any."""
    kept = select().where(Frame.dataset_id == dataset.id, ~Frame.left_out).distinct()
    texts = {dataset.regions}
    if not dataset.regions and has_own_regions(session, dataset):
        texts = set(session.scalars(kept.add_columns(Frame.regions)))
    choices = () if None in texts else tuple(sorted(map(from_text, texts)))
    videos = _cut_videos(session, dataset).values()
    if not (crops := {regions for frames in videos for regions in _crop_choices(dataset, frames)}):
        return DefaultRegions(choices)
    sizes = sorted(map(tuple, session.execute(kept.add_columns(Frame.width, Frame.height))))
    return DefaultRegions(choices, tuple(sorted(crops)), tuple(sizes))


def known_rigs(
    workspace: Workspace, dataset: Dataset, model: Proposer, given: Regions, archive: Archive, subjects: Subjects
) -> dict[str, RigsBySize]:
    """Return the rigs of the archive's files, by name. Regions that are `given` take the place of the dataset's."""
    with workspace.database.reading() as session:
        return _Lookup(workspace, session, dataset, model, given).rigs(archive, subjects)


class _Lookup:
    def __init__(
        self, workspace: Workspace, session: Session, dataset: Dataset, model: Proposer, given: Regions
    ) -> None:
        self._workspace, self._session, self._dataset, self._given = workspace, session, dataset, given
        self._rigs = DatasetRigs(workspace, session, dataset, model, {})
        self._inherited = InheritedRegions(session, dataset)
        self._defaults = default_regions(session, dataset)

    def rigs(self, archive: Archive, subjects: Subjects) -> dict[str, RigsBySize]:
        session, found = self._session, dict[str, RigsBySize]()
        frames, cut_videos = self._frames_in(archive, subjects), _cut_videos(session, self._dataset)
        query = select(Subject.name, Subject.id).where(Subject.dataset_id == self._dataset.id)
        subject_ids, of_origin = dict(session.execute(query).all()), cache(self._of_origin)
        for name, subject in subjects.items():
            cut_as = [path for path in _endings(archive, name) if path in cut_videos] if cut_videos else []
            if frame := frames.get(name):
                found[name] = {(frame.width, frame.height): self._rigs.of(frame, self._given)}
            elif cut_as:
                with at(archive.place(name)), region_errors():
                    found[name] = self._of_crops(cut_videos[cut_as[0]])
            elif not subject or composed(subject) in subject_ids:
                found[name] = of_origin(Origin.of(subject_ids.get(composed(subject or "")), name, is_video(name)))
        return found

    def _frames_in(self, archive: Archive, names: Iterable[str]) -> dict[str, Any]:
        """Return the first of the dataset's frames of each file that it has, by the file's name in the archive."""
        found, is_same_folder = {}, dict[tuple[str, str], bool]()
        for batch in chunks(names, _NAMES_PER_QUERY):
            endings = {name: _endings(archive, name) for name in batch}
            is_named = Frame.path.in_({path for paths in endings.values() for path in paths})
            frames = {frame.path: frame for frame in _first_of_files(self._session, self._dataset, is_named)}
            for name in batch:
                if not (frame := next(filter(None, map(frames.get, endings[name])), None)):
                    continue
                if not is_video(name):  # Every folder may have a 0001.png, so one file of each is compared.
                    if (folders := (posixpath.dirname(name), posixpath.dirname(frame.path))) not in is_same_folder:
                        is_same_folder[folders] = _has_digest(archive, name, frame.digest)
                    if not is_same_folder[folders]:
                        continue
                found[name] = frame
        return found

    def _of_origin(self, origin: Origin) -> RigsBySize:
        """Return the rigs that a new frame would have if it were imported."""
        teachers, rigs = self._rigs.teachers, dict[Size | None, Rig]()
        for size in {*teachers.sizes(origin), *self._inherited.sizes(origin)}:
            with suppress(RegionError):  # It is raised again if a frame has that size.
                regions = self._given or from_text(self._inherited.of(origin, *size)) or self._defaults.for_frame(*size)
                priors = label_priors(self._workspace, self._session, teachers.of(origin, *size), regions)
                rigs[size] = Rig(regions, priors)
        return rigs

    def _of_crops(self, frames: Sequence[Any]) -> RigsBySize:
        """Return the rig of a whole video, from a frame of each region that it was cut to."""
        choices = _crop_choices(self._dataset, frames)
        regions = self._given or only_choice(choices)
        if sorted(regions) not in map(sorted, choices):
            return {}
        by_regions = {_in_whole_frame(self._dataset, frame): self._rigs.of(frame) for frame in frames}
        if regions in by_regions:
            return {ANY_SIZE: replace(by_regions[regions], regions=regions)}
        rigs = {eye: by_regions.get((region,), Rig()) for eye, region in by_eye(regions).items()}
        priors = _by_eye({eye: rig.label_priors for eye, rig in rigs.items()})
        own = {eye: rig.own_priors for eye, rig in rigs.items() if rig.own_priors}
        return {ANY_SIZE: Rig(regions, priors, lambda: _by_eye({eye: ask() for eye, ask in own.items()}))}


def _by_eye(of_crops: Mapping[Eye, Priors]) -> Priors:
    return {eye: priors[Eye.ONLY] for eye, priors in of_crops.items() if Eye.ONLY in priors}


def _endings(archive: Archive, name: str) -> list[str]:
    """Return each path under which an import may have taken the file, the longest first."""
    return path_endings(f"{archive.outer_folders}/{name}".strip("/"))


def _has_digest(archive: Archive, name: str, digest: str) -> bool:
    with suppress(UserError):  # Predicting says what is wrong with it.
        return digest_of(archive.read(name)) == digest
    return False


def _first_of_files(session: Session, dataset: Dataset, *chosen: Any) -> Sequence[Any]:
    first = select(func.min(Frame.id)).where(Frame.dataset_id == dataset.id, *chosen).group_by(Frame.path)
    return session.execute(select(Frame.digest, *ORIGIN_COLUMNS).where(Frame.id.in_(first.correlate(None)))).all()


def _cut_videos(session: Session, dataset: Dataset) -> dict[str, list[Any]]:
    """Return a frame of each region that a video was cut to, by the path of the whole video."""
    videos = defaultdict(list)
    for frame in _first_of_files(session, dataset, Frame.time.is_not(None), ~Frame.left_out):
        if crop_of(frame.path):
            videos[uncut(frame.path)].append(frame)
    return videos


def _crop_choices(dataset: Dataset, frames: Sequence[Any]) -> tuple[Regions, ...]:
    """Return the regions of a video that was cut. Two close-ups are its two eyes, and any others are alternatives."""
    each = sorted(_in_whole_frame(dataset, frame) for frame in frames)
    if dataset.label_kind == Kind.EYE and len(each) == MOST_REGIONS:
        return (each[0] + each[1],)
    return tuple(each)


def _in_whole_frame(dataset: Dataset, frame: Any) -> Regions:
    crop = crop_of(frame.path)
    assert crop
    return tuple(region.moved(crop.left, crop.top) for region in regions_of(dataset, frame)) or (crop,)
