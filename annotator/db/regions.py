"""The regions of a dataset, and of its recordings and subjects.

Those of a recording or a subject are kept in the rows of its frames. So they are versioned, merged and erased with the
frames, and no other row names a path or a subject.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, delete, exists, select, update
from sqlalchemy.orm import Session

from annotator.db.changes import mark_changed
from annotator.db.frames import pupil_summary, update_frames
from annotator.db.labels import current_labels, latest_revisions
from annotator.db.origins import ORIGIN_COLUMNS, Origins
from annotator.db.predictions import has_imported
from annotator.db.tables import Dataset, Frame, Revision, StoredPrediction, Subject
from annotator.errors import UserError, at
from annotator.media.origins import Origin
from annotator.media.regions import region_errors
from ml.geometry.regions import MOST_REGIONS, Regions, as_text, from_text, label_kind
from ml.parallel import chunks
from ml.pupil import EYES, Kind

_FRAMES = select(Frame.id, *ORIGIN_COLUMNS).order_by(Frame.id).execution_options(yield_per=5000)


@dataclass
class OwnRegions:
    """The regions that frames of one recording and subject have in place of the dataset's."""

    recording: str
    subject: str | None
    regions: Regions
    first_frame: int
    frames: int = 0


def regions_of(dataset: Dataset, frame: Any) -> Regions:
    return from_text(frame.regions or dataset.regions)


def set_dataset_regions(session: Session, dataset: Dataset, regions: Regions) -> None:
    """Set the regions of all frames that have none of their own, those that are yet to come included."""
    dataset = session.get_one(Dataset, dataset.id, with_for_update=True)
    chosen = (Frame.dataset_id == dataset.id) & Frame.regions.is_(None)
    had_kind, dataset.regions = dataset.label_kind, as_text(regions)
    if dataset.label_kind != had_kind:
        _refuse_losses(session, dataset)
        settle_eyes(session, dataset)
    _check_and_note(session, dataset, chosen, regions)


def set_own_regions(session: Session, dataset: Dataset, chosen: ColumnElement[bool], regions: Regions) -> int:
    """Give the chosen frames regions of their own or, with none, the dataset's again. Count the frames."""
    dataset = session.get_one(Dataset, dataset.id, with_for_update=True)
    if regions and label_kind(dataset.kind, regions) != dataset.label_kind:
        if len(regions) == MOST_REGIONS:
            raise UserError("All frames of a dataset have the same eyes. First give the whole dataset two regions.")
        raise UserError("The frames of this dataset have two eyes. Give a region for each.")
    count = session.connection().execute(update(Frame).where(chosen).values(regions=as_text(regions))).rowcount
    _check_and_note(session, dataset, chosen, regions)
    return count


def settle_eyes(session: Session, dataset: Dataset) -> None:
    """Drop the regions and predictions that are for other eyes than its close-ups now have. Refuse to drop labels."""
    if dataset.kind != Kind.EYE:
        return
    eyes, in_dataset = EYES[dataset.label_kind], Frame.dataset_id == dataset.id
    labelled = select(Revision.frame_id).where(Revision.dataset_id == dataset.id, Revision.eye.not_in(eyes)).distinct()
    for frame_ids in chunks(session.scalars(labelled).all()):
        if any(current_labels(each).keys() - eyes for each in latest_revisions(session, frame_ids).values()):
            has, gets = ("one eye", "two") if len(eyes) == MOST_REGIONS else ("two eyes", "one")
            raise UserError(
                f"{dataset.name} has labels for {has} in a frame, and with these regions its frames would have {gets}. "
                "Import the frames into a new dataset for that."
            )
    has_two = Frame.regions.contains(" ")
    misfits = update(Frame).where(in_dataset, Frame.regions.is_not(None), ~has_two if len(eyes) > 1 else has_two)
    is_of_other_eye = StoredPrediction.eye.not_in(eyes)
    proposed = update(Frame).where(in_dataset, exists().where(StoredPrediction.frame_id == Frame.id, is_of_other_eye))
    unproposed = {"proposed_by": None, "has_imported_predictions": False}
    connection = session.connection()
    connection.execute(misfits.values(regions=None))
    connection.execute(proposed.where(Frame.source.is_(None)).values(confidence=None, **pupil_summary([])))
    connection.execute(proposed.values(unproposed))
    of_dataset = StoredPrediction.frame_id.in_(select(Frame.id).where(in_dataset))
    connection.execute(delete(StoredPrediction).where(of_dataset, is_of_other_eye))


def has_own_regions(session: Session, dataset: Dataset) -> bool:
    return bool(session.scalar(select(exists().where(Frame.dataset_id == dataset.id, Frame.regions.is_not(None)))))


def list_own_regions(session: Session, dataset: Dataset) -> list[OwnRegions]:
    origins, found = Origins(session, dataset), dict[tuple[Origin, str], OwnRegions]()
    query = _FRAMES.add_columns(Subject.name).outerjoin(Subject)
    for frame in session.execute(query.where(Frame.dataset_id == dataset.id, Frame.regions.is_not(None))):
        if (key := (origins.of(frame), frame.regions)) not in found:
            found[key] = OwnRegions(key[0].recording, frame.name, from_text(frame.regions), frame.id)
        found[key].frames += 1
    return list(found.values())


class InheritedRegions:
    """What a new frame takes from those of its size: the regions of its recording, or else of its subject."""

    def __init__(self, session: Session, dataset: Dataset, *only: ColumnElement[bool]) -> None:
        self._found = defaultdict[object, dict[tuple[int, int], set[str | None]]](dict)
        origins, in_dataset = Origins(session, dataset), Frame.dataset_id == dataset.id
        with_regions = select(Frame.subject_id).where(in_dataset, Frame.regions.is_not(None)).distinct()
        for subject_id in session.scalars(with_regions).all():
            for frame in session.execute(_FRAMES.where(in_dataset, Frame.subject_id == subject_id, *only)):
                for group in self._groups(origins.of(frame)):
                    self._found[group].setdefault((frame.width, frame.height), set()).add(frame.regions)

    def of(self, origin: Origin, width: int, height: int) -> str | None:
        """Return them as they are stored. There are none where the earlier frames differ in theirs."""
        for group in self._groups(origin):
            if texts := self._found.get(group, {}).get((width, height)):
                return next(iter(texts)) if len(texts) == 1 else None
        return None

    def sizes(self, origin: Origin) -> list[tuple[int, int]]:
        return [size for group in self._groups(origin) for size in self._found.get(group, ())]

    @staticmethod
    def _groups(origin: Origin) -> list[object]:
        return [origin] if origin.subject is None else [origin, origin.subject]


def inherit_regions(session: Session, dataset: Dataset, last_old_id: int) -> None:
    """Give the frames that were just added the regions of their recordings and subjects."""
    if not has_own_regions(session, dataset):
        return
    inherited, origins = InheritedRegions(session, dataset, Frame.id <= last_old_id), Origins(session, dataset)
    rows = [
        {"frame": frame.id, "regions": text}
        for frame in session.execute(_FRAMES.where(Frame.dataset_id == dataset.id, Frame.id > last_old_id))
        if (text := inherited.of(origins.of(frame), frame.width, frame.height))
    ]
    update_frames(session, rows)


def _refuse_losses(session: Session, dataset: Dataset) -> None:
    """Refuse another number of eyes if that would drop what a person has drawn or imported, since no undo has it."""
    change = "These regions would change the number of eyes in every frame"
    if has_own_regions(session, dataset):
        raise UserError(f"{change}, and so drop the regions that recordings or subjects have. Clear those first.")
    if has_imported(session, dataset):
        raise UserError(f"{change}, and so drop the imported predictions. Replace those first, on Models and jobs.")


def _check_and_note(session: Session, dataset: Dataset, chosen: ColumnElement[bool], regions: Regions) -> None:
    """Refuse regions that one of the chosen frames lacks. Otherwise have their labels judged again."""
    for region in regions:
        is_outside = (Frame.width < region.left + region.width) | (Frame.height < region.top + region.height)
        query = select(Frame).where(chosen, ~Frame.left_out, is_outside | (min(region) < 0))
        if frame := session.scalar(query.limit(1)):
            with at(frame.title), region_errors():
                region.check_fits(frame.width, frame.height)
    session.connection().execute(update(Frame).where(chosen, Frame.judged_by.is_not(None)).values(judged_by=None))
    mark_changed(session, dataset)
