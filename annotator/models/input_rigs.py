"""The rigs of the files that `predict` is given. This imports no database."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from annotator.errors import UserError
from annotator.formats.archives import Archive
from annotator.media.images import PAGED_SUFFIXES, page_count, read_grey
from annotator.media.origins import Origin
from annotator.media.paths import is_video
from annotator.media.regions import region_errors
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
    def __init__(self, model: Proposer, archive: Archive, subjects: Subjects, sources: RigSources) -> None:
        self._model, self._archive, self._subjects, self._sources = model, archive, subjects, sources
        self._known = sources.known(archive, subjects) if sources.known else {}
        self._stills = defaultdict[Origin, list[str]](list)  # and multi-page files, which only reading tells from them
        for name, subject in subjects.items():
            if not is_video(name):
                self._stills[Origin.of(subject, name, False).series].append(name)
        self._own_priors: dict[tuple[Origin, Regions], Priors] = {}

    def of(self, name: str, frame: Array, is_one_of_several: bool, first_of_video: Iterable[Array]) -> Rig:
        """Return the rig of a frame of the named file."""
        (height, width), known = frame.shape, self._known.get(name, {})
        with region_errors():
            rig = known.get((width, height)) or known.get(ANY_SIZE)
            rig = rig or Rig(self._sources.given or self._sources.defaults.for_frame(width, height))
            for region in rig.regions:
                region.check_fits(width, height)
        if rig.own_priors:  # The dataset has this recording's first frames.
            return rig
        key = Origin.of(self._subjects[name], name, is_one_of_several).series, rig.regions

        def own_priors() -> Priors:
            if key not in self._own_priors:
                frames = first_of_video if is_video(name) else self._first_images(key[0])
                self._own_priors[key] = priors_from_frames(self._model, frames, key[1])
            return self._own_priors[key]

        return replace(rig, own_priors=own_priors)

    def _first_images(self, series: Origin) -> Iterator[Array]:
        for name in [series.recording] if series.is_file else self._stills[series]:
            with suppress(UserError):  # It is named when its own turn comes.
                content = self._archive.read(name)
                pages = page_count(content) if name.lower().endswith(PAGED_SUFFIXES) else 1
                if series.is_file or pages == 1:
                    yield from (read_grey(content, index) for index in range(pages))
