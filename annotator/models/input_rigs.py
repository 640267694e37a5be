"""The rigs of the files that `predict` is given. This imports no database."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from annotator.errors import UserError
from annotator.formats.archives import Archive
from annotator.media.images import read_grey
from annotator.media.origins import Origin
from annotator.media.paths import is_video
from annotator.media.recent import RecentFiles
from annotator.media.regions import region_errors
from annotator.models.input_recordings import pages_of
from ml.geometry.regions import Regions
from ml.inference.default_regions import DefaultRegions
from ml.inference.prediction import Proposer
from ml.inference.rigs import Priors, Rig, priors_from_frames
from ml.pupil import Array

ANY_SIZE = None
Size = tuple[int, int]  # a frame's width and height
RigsBySize = Mapping[Size | None, Rig]
Subjects = Mapping[str, str | None]  # by the name of each file


@dataclass(frozen=True)
class RigSources:
    """Where regions come from: the user's count first, then what a dataset knows of a file, and last its defaults."""

    given: Regions = ()
    known: Callable[[Archive, Subjects], Mapping[str, RigsBySize]] | None = None
    defaults: DefaultRegions = field(default_factory=DefaultRegions)


class InputRigs:
    def __init__(
        self, model: Proposer, archive: Archive, files: RecentFiles, subjects: Subjects, sources: RigSources
    ) -> None:
        self._model, self._files, self._subjects, self._sources = model, files, subjects, sources
        self._known = sources.known(archive, subjects) if sources.known else {}
        self._stills = defaultdict[Origin, list[str]](list)  # and multi-page files, which only reading tells from them
        for name, subject in subjects.items():
            if not is_video(name):
                self._stills[Origin.of(subject, name, False).series].append(name)
        self._own_priors: dict[tuple[Origin, Regions], Priors] = {}

    def of(self, name: str, frame: Array, pages: int, first_of_video: Sequence[Array] = ()) -> Rig:
        """Return the rig of a frame of the named file, which is a video or has so many pages."""
        (height, width), known = frame.shape, self._known.get(name, {})
        with region_errors():
            found = known.get((width, height)) or known.get(ANY_SIZE)
            rig = found or Rig(self._sources.given or self._sources.defaults.for_frame(width, height))
            for region in rig.regions:
                region.check_fits(width, height)
        series = Origin.of(self._subjects[name], name, is_video(name) or pages > 1).series

        def own_priors() -> Priors:
            if (key := (series, rig.regions)) not in self._own_priors:
                count = len(first_of_video) or (pages if series.is_file else len(self._stills[series]))
                frames = first_of_video or self._first_images(series)
                self._own_priors[key] = priors_from_frames(self._model, frames, count, rig.regions)
            return self._own_priors[key]

        # The rig has priors already if the dataset has this recording's first frames.
        return replace(rig, own_priors=rig.own_priors or own_priors, is_recording=series.is_file)

    def _first_images(self, series: Origin) -> Iterator[Array]:
        for name in [series.recording] if series.is_file else self._stills[series]:
            with suppress(UserError):  # It is named when its own turn comes.
                content = self._files(name)
                pages = pages_of(self._files, name)
                if series.is_file or len(pages) == 1:
                    yield from (read_grey(content, index) for index in pages)
