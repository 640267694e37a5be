"""Gives a new dataset the regions of the exports that it is made from."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.frames import update_frames
from annotator.db.tables import Dataset, Frame
from annotator.errors import UserError, at
from annotator.formats import regions as regions_file
from annotator.formats.archives import Archive
from annotator.formats.regions import ExportedRegions
from annotator.media.paths import path_endings
from ml.geometry.regions import as_text
from ml.pupil import Kind


def exported_regions(archives: Sequence[Archive], kind: Kind | None) -> ExportedRegions | None:
    """Return the regions that came with the archives, unless they are for another kind than the one asked for."""
    found: dict[str, ExportedRegions] = {}
    for archive in archives:
        for name in (name for name in archive.names if name.rpartition("/")[2] == regions_file.FILE_NAME):
            with at(place := archive.place(name)):
                exported = regions_file.read(archive.read(name))
            if exported and kind in (None, exported.kind):
                found[place] = exported
    if not found:
        return None
    (first_place, first), *others = found.items()
    for place, other in others:
        if (other.kind, other.of_dataset) != (first.kind, first.of_dataset):
            raise UserError(f"{first_place} and {place} have different regions. Import each into a dataset of its own.")
    return replace(first, of_frames={key: each for other in found.values() for key, each in other.of_frames.items()})


def give_frames_regions(session: Session, dataset: Dataset, exported: ExportedRegions) -> None:
    """Give the frames those that they had of their own. The import may have put folders before their paths."""
    if not exported.of_frames:
        return
    rows = []
    for frame_id, path, index in session.execute(
        select(Frame.id, Frame.path, Frame.index).where(Frame.dataset_id == dataset.id)
    ):
        if regions := next(filter(None, (exported.of_frames.get((end, index)) for end in path_endings(path))), None):
            rows.append({"frame": frame_id, "regions": as_text(regions)})
    update_frames(session, rows)
