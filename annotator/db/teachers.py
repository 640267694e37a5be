"""Finds the labelled frames that teach a frame where its pupil is, and tells when its proposal is out of date.

Nothing is stored but a key with each proposal, which stands for its regions and its teachers. So whatever changes a
label, be it a save, an undo, an import or an erasure, also changes what is taught.
"""

import math
import posixpath
import statistics
import zlib
from typing import Any, NamedTuple

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from annotator.db.origins import Origins
from annotator.db.tables import Dataset, Frame
from annotator.db.teacher_ranks import WITHOUT_PROPOSAL
from annotator.media.origins import Origin
from ml.pupil import Kind

_MOST_TEACHERS = 8
_ROUGH_PLACE, _ROUGH_SIZE = 0.15, 1.8  # a share of the frame's side, and a ratio of diameters
_MOST_WITHOUT_SUBJECT = 64  # among which those of a frame's own folder are looked for
_TEACHES = (Frame.dataset_id == bindparam("dataset")) & Frame.teacher_rank.is_not(None)
_BY_RANK = (
    select(Frame.id, Frame.path, Frame.digest, Frame.index, Frame.teacher_rank, Frame.x, Frame.y, Frame.size)
    .where(_TEACHES, Frame.width == bindparam("width"), Frame.height == bindparam("height"))
    .where(~Frame.left_out, ~Frame.requeued, ~Frame.disputed)
    .order_by(Frame.teacher_rank, Frame.shuffle_key)
)
_OF_FILE = _BY_RANK.where(Frame.path == bindparam("group")).limit(_MOST_TEACHERS)
_OF_SUBJECT = _BY_RANK.where(Frame.subject_id == bindparam("group")).limit(_MOST_TEACHERS)
_WITHOUT_SUBJECT = _BY_RANK.where(Frame.subject_id.is_(None), Frame.time.is_(None)).limit(_MOST_WITHOUT_SUBJECT)
_SIZES = select(Frame.width, Frame.height).where(_TEACHES).distinct()


class Teacher(NamedTuple):
    id: int
    path: str
    digest: str
    page: int
    rank: float
    x: float
    y: float
    size: float | None


class Teachers:
    """It remembers its answers, so use it for one moment of the database."""

    def __init__(self, session: Session, dataset: Dataset) -> None:
        self._session, self._dataset = session, dataset
        self.origins = Origins(session, dataset)
        self._ranked: dict[tuple[Any, ...], list[Teacher]] = {}
        self._keys: dict[tuple[Any, ...], int] = {}

    def of(self, origin: Origin, width: int, height: int, but: int | None = None) -> list[Teacher]:
        """Return the teachers of its recording, or else of its subject, or else of the stills that have no subject.

        `but` is the id of a frame to do without.
        """

        def ranked(query: Any, group: object = None) -> list[Teacher]:
            return [teacher for teacher in self._query(query, group, width, height) if teacher.id != but]

        if self._dataset.kind != Kind.EYE:
            return []
        found = ranked(_OF_FILE, origin.recording) if origin.is_file else []
        if not found and origin.subject is not None:
            found = ranked(_OF_SUBJECT, origin.subject)
        elif not found and not origin.is_file:
            found = ranked(_WITHOUT_SUBJECT)
            found = [each for each in found if posixpath.dirname(each.path) == origin.recording] or found
        # One label that confirms a proposal is enough. Each further one would have all frames proposed for again.
        return [each for each in found[:_MOST_TEACHERS] if each.rank <= WITHOUT_PROPOSAL] or found[:1]

    def sizes(self, origin: Origin) -> list[tuple[int, int]]:
        """Return each width and height for which it may have teachers."""
        is_near = (Frame.subject_id == origin.subject) | (Frame.path == origin.recording)
        rows = self._session.execute(_SIZES.where(is_near), {"dataset": self._dataset.id})
        return [(width, height) for width, height in rows]

    def key(self, frame: Any) -> int:
        """Return the `proposal_key` that the frame's proposal must have. It needs the `ORIGIN_COLUMNS`."""
        origin, regions = self.origins.of(frame), frame.regions or self._dataset.regions
        if (group := (origin, regions, frame.width, frame.height)) not in self._keys:
            labels = [(each.id, each.x, each.y, each.size) for each in self.of(origin, frame.width, frame.height)]
            self._keys[group] = zlib.crc32(repr((frame.subject_id, regions, labels)).encode()) >> 1  # 31 bits
        return self._keys[group]

    def rough_key(self, frame: Any) -> int:
        """Return a key that is only another if the teachers say something quite else. A whole recording rests on it."""
        teachers = self.of(self.origins.of(frame), frame.width, frame.height)
        said: list[int] = []
        if teachers:
            step = _ROUGH_PLACE * max(frame.width, frame.height)
            said = [round(statistics.median(axis) / step) for axis in zip(*((t.x, t.y) for t in teachers), strict=True)]
        if sizes := [each.size for each in teachers if each.size]:
            said.append(round(math.log(statistics.median(sizes), _ROUGH_SIZE)))
        return zlib.crc32(repr((frame.regions or self._dataset.regions, said)).encode()) >> 1

    def _query(self, query: Any, group: object, width: int, height: int) -> list[Teacher]:
        if (key := (query, group, width, height)) not in self._ranked:
            parameters = {"dataset": self._dataset.id, "group": group, "width": width, "height": height}
            self._ranked[key] = list(map(Teacher._make, self._session.connection().execute(query, parameters)))
        return self._ranked[key]
