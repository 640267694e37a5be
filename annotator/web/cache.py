"""Counts over a whole dataset, remembered where it is so large that counting takes noticeable time.

A change to many frames, by any process, renews them at once. Single labels show in them after a few seconds.
"""

import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from flask import current_app
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from annotator.db.changes import change_stamp
from annotator.db.tables import Dataset, Frame
from annotator.web import current

Answer = TypeVar("Answer")

_LARGE = 50_000  # frames
_KEPT_TIMES_AS_LONG = 200  # as the count took
_LONGEST = 15  # seconds


class _Entry(NamedTuple):
    answer: Any
    stamp: object
    expiry: float


def cached(count: Callable[[Session, Dataset], Answer], dataset: Dataset, afresh: bool = False) -> Answer:
    cache: dict[Any, _Entry] = current_app.extensions.setdefault("counts", {})
    started, entry = time.monotonic(), cache.get((count, dataset.id))
    with current.workspace().database.reading() as session:
        if not afresh and entry and started < entry.expiry and entry.stamp == change_stamp(session, dataset):
            answer: Answer = entry.answer
            return answer
        answer = count(session, dataset)
        if _is_large(session, dataset):
            lifetime = min((time.monotonic() - started) * _KEPT_TIMES_AS_LONG, _LONGEST)
            cache[count, dataset.id] = _Entry(answer, change_stamp(session, dataset), time.monotonic() + lifetime)
    return answer


def _is_large(session: Session, dataset: Dataset) -> bool:
    ends = (select(end(Frame.id)).where(Frame.dataset_id == dataset.id) for end in (func.min, func.max))
    first, last = (session.scalar(end) or 0 for end in ends)
    return last - first > _LARGE
