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
_KEPT_TIMES_AS_LONG = 200  # as the count took
_LONGEST = 15  # seconds


def cached(count: Callable[[Session, Dataset], Answer], dataset: Dataset, afresh: bool = False) -> Answer:
    cache: dict[Any, tuple[float, Answer]] = current_app.extensions.setdefault("counts", {})
    if not afresh and (found := cache.get((count, dataset.id))) and time.monotonic() < found[0]:
        return found[1]
    started, ids = time.monotonic(), select(Frame.id).where(Frame.dataset_id == dataset.id)
    with current.workspace().database.reading() as session:
        answer = count(session, dataset)
        first, last = (session.scalar(ids.with_only_columns(end(Frame.id))) or 0 for end in (func.min, func.max))
    lifetime = min((time.monotonic() - started) * _KEPT_TIMES_AS_LONG, _LONGEST) if last - first > _LARGE else 0
    cache[count, dataset.id] = time.monotonic() + lifetime, answer
    return answer
