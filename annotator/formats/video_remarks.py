"""What a user should know of a video that was read, since it changes what its numbers mean."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

from annotator.formats.timestamps import Clock
from ml.pupil import Array

if TYPE_CHECKING:
    from annotator.media.video_index import VideoFacts


class VideoRemarks(NamedTuple):
    name: str
    facts: "VideoFacts"
    frames: int
    rate: float  # frames a second, on average
    has_given_times: bool
    stamps_per_second: int | None  # if those came from a recorder's clock
    damaged: Sequence[int]
    keyframe_gap: int = 0  # the most frames from one to the next, in a video that is kept to be sought in

    @classmethod
    def of(cls, name: str, facts: "VideoFacts", own_times: Array, clock: Clock | None, damaged: Sequence[int]) -> Self:
        times = clock.times if clock else own_times
        unit = clock.per_second if clock and clock.stamps is not None else None
        return cls(name, facts, len(times), (len(times) - 1) / (times[-1] or 1), bool(clock), unit, damaged)
