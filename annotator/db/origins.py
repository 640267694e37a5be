"""The origins of a dataset's frames, and the frames of an origin."""

from functools import cached_property
from typing import Any

from sqlalchemy import ColumnElement, func, literal_column, select
from sqlalchemy.orm import Session

from annotator.db.tables import Dataset, Frame
from annotator.media.images import PAGED_SUFFIXES
from annotator.media.origins import Origin

# What `Origins.of` reads of a frame, with its size and its regions.
ORIGIN_COLUMNS = (Frame.path, Frame.index, Frame.time, Frame.subject_id, Frame.width, Frame.height, Frame.regions)
_IS_LATER_PAGE = (Frame.index > literal_column("0")) & Frame.time.is_(None)  # as its index has it, with no parameter


class Origins:
    def __init__(self, session: Session, dataset: Dataset) -> None:
        self._session, self._dataset = session, dataset

    def of(self, frame: Any) -> Origin:
        is_one_of_several = frame.time is not None or frame.index > 0 or self._has_more_pages(frame.path)
        return Origin.of(frame.subject_id, frame.path, is_one_of_several)

    def in_recording(self, origin: Origin) -> ColumnElement[bool]:
        """Choose the frames of its file, or the stills of its folder."""
        if origin.is_file:
            return (Frame.dataset_id == self._dataset.id) & (Frame.path == origin.recording)
        folder = f"{origin.recording}/" if origin.recording else ""
        is_direct = ~func.substr(Frame.path, len(folder) + 1).contains("/")
        path = Frame.path.collate("BINARY" if self._session.get_bind().dialect.name == "sqlite" else "C")
        is_below = (path >= folder) & (path < (f"{origin.recording}0" if folder else "\U0010ffff"))  # "0" follows "/"
        return self._is_still() & is_below & is_direct

    def first_frames(self, origin: Origin, count: int) -> list[tuple[str, int]]:
        """Return the digest and index of the frames that its series begins with."""
        series = origin.series
        if series.is_file:
            query = select(Frame.digest, Frame.index).where(self.in_recording(series)).order_by(Frame.index)
        elif series.subject is not None:
            of_subject = self._is_still() & (Frame.subject_id == series.subject)
            query = select(Frame.digest, Frame.index).where(of_subject).order_by(Frame.id + 0)
        else:
            # With + 0, or SQLite would take the index of that column, and read the frames of all other folders.
            in_folder = self.in_recording(series) & (Frame.subject_id + 0).is_(None)
            query = select(Frame.digest, Frame.index).where(in_folder).order_by(Frame.id + 0)
        return [(digest, index) for digest, index in self._session.execute(query.limit(count))]

    def _is_still(self) -> ColumnElement[bool]:
        paged = select(Frame.path).where(Frame.dataset_id == self._dataset.id, _IS_LATER_PAGE).correlate(None)
        return (Frame.dataset_id == self._dataset.id) & Frame.time.is_(None) & Frame.path.not_in(paged)

    def _has_more_pages(self, path: str) -> bool:
        return path.lower().endswith(PAGED_SUFFIXES) and path in self._paged_files

    @cached_property
    def _paged_files(self) -> set[str]:
        query = select(Frame.path).where(Frame.dataset_id == self._dataset.id, _IS_LATER_PAGE).distinct()
        return set(self._session.scalars(query))
