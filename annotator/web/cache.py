"""Counts over a whole dataset, remembered for a moment where it is so large that counting takes noticeable time."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

from flask import current_app
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from annotator.db.tables import Dataset, Frame
from annotator.web import current

Answer = TypeVar("Answer")

_LARGE = 50_000  # frames
_TIMES_AS_LONG, _LONGEST = 200, 15  # it is then kept, in seconds at most


def recently(count: Callable[[Session, Dataset], Answer], dataset: Dataset, afresh: bool = False) -> Answer:
    kept: dict[Any, tuple[float, Answer]] = current_app.extensions.setdefault("recent", {})
    if not afresh and (found := kept.get((count, dataset.id))) and time.monotonic() < found[0]:
        return found[1]
    started = time.monotonic()
    with current.workspace().database.reading() as session:
        answer = count(session, dataset)
        first, last = (
            session.scalar(select(end(Frame.id)).where(Frame.dataset_id == dataset.id)) or 0
            for end in (func.min, func.max)
        )
    is_large = last - first > _LARGE
    took = time.monotonic() - started
    kept[count, dataset.id] = time.monotonic() + is_large * min(took * _TIMES_AS_LONG, _LONGEST), answer
    return answer
