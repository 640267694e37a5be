"""Datasets: finding and making them, their progress, and reading one whole."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import String, bindparam, cast, exists, func, select, true
from sqlalchemy.orm import Session

from annotator.db.labels import current_labels, latest_revisions
from annotator.db.recordings import count_unlisted
from annotator.db.regions import regions_of
from annotator.db.tables import Dataset, Erasure, Frame, Model, Subject
from annotator.errors import NotFoundError, UserError
from annotator.label import TIME, LabelledFrame
from ml.models.registry import DEFAULT_MODEL
from ml.pupil import Kind

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_\-]{0,63}"  # A name becomes a folder, a DVC stage and a word in a command.
GONE = " (deleted, "  # in the name of a deleted dataset
_CHUNK = 1000
_BY_NAME = select(Dataset).where(Dataset.name == bindparam("name"))


@dataclass(frozen=True)
class Tally:
    frames: int
    labelled: int
    unlisted: int  # of the frames, in recordings

    @property
    def left(self) -> int:
        return self.frames - self.labelled


def is_name(name: str) -> bool:
    return re.fullmatch(NAME_PATTERN, name) is not None


def check_name(name: str) -> None:
    if not is_name(name):
        rule = "Use up to 64 letters, digits, '-' and '_', starting with a letter or digit."
        raise UserError(f"{name!r} cannot name a dataset. {rule}")


def all_datasets(session: Session) -> list[Dataset]:
    return list(session.scalars(select(Dataset).where(~Dataset.name.contains(GONE)).order_by(Dataset.name)))


def deleted_datasets(session: Session, name: str) -> list[Dataset]:
    """Return what is left of the deleted datasets that had this name, the oldest first."""
    query = select(Dataset).where(Dataset.name.contains(GONE)).order_by(Dataset.id)
    return [dataset for dataset in session.scalars(query) if given_name(dataset) == name]


def deleted_names(session: Session) -> list[str]:
    """Return the names of the deleted datasets that had frames, unless a new one has taken them."""
    had_frames = select(Dataset.name).join(Erasure).where(Erasure.last_frame_id > 0)
    names = {name.partition(GONE)[0] for name in session.scalars(had_frames)}
    return sorted(names - set(session.scalars(select(Dataset.name))))


def given_name(dataset: Dataset) -> str:
    """Return the dataset's name, or the one that it had until it was deleted."""
    return dataset.name.partition(GONE)[0]


def find_dataset(session: Session, name: str) -> Dataset | None:
    return session.scalar(_BY_NAME, {"name": name}) if is_name(name) else None


def get_dataset(session: Session, name: str) -> Dataset:
    if dataset := find_dataset(session, name):
        return dataset
    advice = "Make one with `annotator import`, or in a clone with `annotator restore`."
    if names := [dataset.name for dataset in all_datasets(session)]:
        advice = f"The workspace has: {', '.join(names)}."
    raise NotFoundError(f"There is no dataset named {name!r}. {advice}")


def add_dataset(session: Session, name: str, kind: Kind) -> Dataset:
    dataset = Dataset(name=name, kind=kind)
    session.add(dataset)
    session.flush()
    session.add(Model(dataset_id=dataset.id, architecture=DEFAULT_MODEL))
    return dataset


def frame_at(session: Session, dataset: Dataset, path: str, index: int) -> Frame:
    query = select(Frame).where(Frame.dataset_id == dataset.id, Frame.path == path, Frame.index == index)
    if "\0" not in path and 0 <= index < 2**31 and (frame := session.scalar(query)):
        return frame
    raise NotFoundError(f"{dataset.name} has no frame {path!r}.")


def frames_by_id(session: Session, ids: list[int]) -> list[Frame]:
    """Return the frames in the order of their `ids`."""
    found = {frame.id: frame for frame in session.scalars(select(Frame).where(Frame.id.in_(ids)))}
    return [found[frame_id] for frame_id in ids]


def subject_ids(session: Session, dataset: Dataset, names: set[str]) -> dict[str, int]:
    """Return the ids of all the dataset's subjects, after adding those of `names` that it lacks."""
    query = select(Subject).where(Subject.dataset_id == dataset.id)
    missing = names - {subject.name for subject in session.scalars(query)}
    session.add_all(Subject(dataset_id=dataset.id, name=name) for name in sorted(missing))
    return {subject.name: subject.id for subject in session.scalars(query)}


def tally(session: Session, dataset: Dataset, with_left_out: bool = False) -> Tally:
    query = select(func.count()).where(Frame.dataset_id == dataset.id, true() if with_left_out else ~Frame.left_out)
    done, left = (session.scalar(query.where(each)) or 0 for each in (Frame.labelled, ~Frame.labelled))
    unlisted = count_unlisted(session, dataset, with_left_out)
    return Tally(done + left + unlisted, done, unlisted)


def read_frames(
    session: Session, dataset: Dataset, only_labelled: bool = False, video: str | None = None
) -> Iterator[LabelledFrame]:
    """Yield the listed frames with their labels and regions, a chunk in memory at a time.

    They come in the order of import, or if they are only one video's, in that of time.
    """
    order = Frame.index if video else Frame.id
    columns = Frame.id, Frame.path, Frame.index.label("page"), Frame.digest, Frame.width, Frame.height, Frame.time
    query = select(*columns, Subject.name, Frame.attributes, Frame.regions).outerjoin(Subject)
    query = query.where(Frame.dataset_id == dataset.id, ~Frame.left_out).order_by(order).limit(_CHUNK)
    if video:
        query = query.where(Frame.path == video)
    if only_labelled:  # in at least one eye
        query = query.where(Frame.source.is_not(None))
    after = -1
    while rows := session.execute(query.where(order > after)).all():
        revisions = latest_revisions(session, [row.id for row in rows])
        for row in rows:
            image = row.id, row.path, row.page, row.digest, row.width, row.height, row.time
            labels = current_labels(revisions[row.id])
            yield LabelledFrame(*image, row.name, row.attributes, labels, regions_of(dataset, row))
        after = rows[-1].page if video else rows[-1].id


def subject_names(session: Session, dataset: Dataset) -> set[str]:
    """Return the names of the subjects that have frames."""
    has_frames = exists().where(Frame.subject_id == Subject.id)
    return set(session.scalars(select(Subject.name).where(Subject.dataset_id == dataset.id, has_frames)))


def attribute_values(session: Session, dataset: Dataset, name: str) -> set[str]:
    query = select(cast(Frame.attributes, String)).distinct().where(Frame.dataset_id == dataset.id)
    found = map(json.loads, session.scalars(query.execution_options(yield_per=_CHUNK)))
    return {attributes[name] for attributes in found if name in attributes}


def attribute_names(session: Session, dataset: Dataset) -> list[str]:
    """Return the columns that its table has besides the standard ones."""
    # PostgreSQL cannot compare JSON, so equal sets of attributes are told by their text.
    query = select(cast(Frame.attributes, String), Frame.time.is_not(None)).distinct()
    query = query.where(Frame.dataset_id == dataset.id, ~Frame.left_out).execution_options(yield_per=_CHUNK)
    names: set[str] = set()
    for attributes, is_of_video in session.execute(query):
        names.update(json.loads(attributes), [TIME] if is_of_video else [])
    return sorted(names)
