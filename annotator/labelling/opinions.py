"""Which frames go to two people, and which are shown without a proposal. It is the same ones each time."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from sqlalchemy.orm import Session

from annotator.db.frames import shuffle_key
from annotator.db.opinions import other_labels
from annotator.db.review import review_state
from annotator.db.tables import Dataset, Frame
from ml.pupil import Array, Eye, Pupil

_STEPS = 1000  # to which a share is rounded


@dataclass(frozen=True)
class SecondOpinion:
    by: str | None
    eyes: dict[Eye, Pupil]


def wants_second_opinion(dataset: Dataset, shuffle_key: int) -> bool:
    return shuffle_key % _STEPS < round(dataset.overlap * _STEPS)


def is_blind(dataset: Dataset, shuffle_key: Any) -> Any:
    """Tell whether a frame is in the share that is labelled without help. Given the column, return a condition."""
    return shuffle_key // _STEPS % _STEPS < round(dataset.blind * _STEPS)


def blind_frames(dataset: Dataset, path: str, frames: int) -> Array:
    """Say the same of each of a video's first so many frames, listed or not."""
    if not dataset.blind:
        return np.zeros(frames, bool)
    return np.asarray(is_blind(dataset, _shuffle_keys(path, frames)))


@lru_cache(4)
def _shuffle_keys(path: str, frames: int) -> Array:
    return np.fromiter((shuffle_key(path, index) for index in range(frames)), np.int32, frames)


def hides_proposal(dataset: Dataset, frame: Frame) -> bool:
    return is_blind(dataset, frame.shuffle_key) and (not frame.labelled or review_state(frame) == "second")


def second_opinion(session: Session, frame_id: int) -> SecondOpinion | None:
    """Return what a disputed frame's label is set against."""
    if not (labels := other_labels(session, frame_id)):
        return None
    return SecondOpinion(next(iter(labels.values())).labeller, {eye: label.pupil for eye, label in labels.items()})
