"""Opens an exported model, for use from Python."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from ml.inference.default_regions import DefaultRegions, read_default_regions
from ml.inference.model_folder import ModelFolder
from ml.inference.prediction import Proposal, Proposer
from ml.inference.rigs import Rig, propose
from ml.inference.tracking import Tracker
from ml.models.registry import ARCHITECTURES
from ml.pupil import Array


@dataclass(frozen=True)
class RegionProposer:
    """A model that looks in its dataset's regions. It takes whole frames, and answers in their coordinates."""

    model: Proposer
    regions: DefaultRegions

    def __call__(self, frames: Iterable[Array]) -> list[Proposal]:
        return propose(self.model, ((frame, self.rig_of(frame)) for frame in frames))

    def rig_of(self, frame: Array) -> Rig:
        height, width = frame.shape[:2]
        regions = self.regions.for_frame(width, height)
        for region in regions:
            region.check_fits(width, height)
        return Rig(regions)


def open_tracker(model: Proposer | RegionProposer) -> Callable[[Array], Proposal]:
    """Return a function that takes one recording's grey frames in their order, and gives each one's proposal."""
    trackers: list[Tracker] = []

    def track(frame: Array) -> Proposal:
        if not trackers:
            plain, rig = (model.model, model.rig_of(frame)) if isinstance(model, RegionProposer) else (model, Rig())
            trackers.append(Tracker(plain, rig))
        return trackers[0](frame)

    return track


def open_model(folder: str | Path) -> Proposer | RegionProposer:
    card, regions = ModelFolder(Path(folder)).read_card(), read_default_regions(Path(folder))
    model = ARCHITECTURES[card.architecture].load(Path(folder), card.kind)
    return model if regions == DefaultRegions() else RegionProposer(model, regions)
