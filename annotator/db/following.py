"""Keeps a recording's listed frames in step with its sample, as they would be had they stayed unlisted."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from sqlalchemy import select
from sqlalchemy.orm import Session

from annotator.db.frames import update_frames
from annotator.db.imported_fields import SUBJECT, as_fields, attributes_in
from annotator.db.recordings import frames_of
from annotator.db.tables import Frame, Recording, Subject
from annotator.media.recordings import sample_indices

_REGIONS, _LEFT_OUT = "regions", "left out"


class HasFields(Protocol):
    @property
    def subject(self) -> str | None: ...
    @property
    def attributes(self) -> Mapping[str, str]: ...
    @property
    def regions(self) -> str | None: ...
    @property
    def left_out(self) -> bool: ...


def follow_sample(session: Session, recording: Recording, before: HasFields, missed: Callable[[Any], bool]) -> int:
    """Pass on what a change has made of the whole sample to the frames that it has `missed`, and count them.

    `before` is what the unlisted frames were like. A frame that differed from that in a field keeps its value.
    """
    columns = Frame.id, Frame.path, Frame.index.label("at"), Frame.subject_id, Subject.name.label("subject")
    query = select(*columns, Frame.attributes, Frame.regions, Frame.left_out, Frame.imported_fields).outerjoin(Subject)
    query, is_sampled = query.where(frames_of(recording)), Frame.index.in_(sample_indices(recording.frames))
    if not (sample := session.execute(query.where(is_sampled)).all()):
        return 0
    old, (new, *others), rows = _fields(before), map(_fields, sample), []
    agreed = (name for name in old.keys() | new.keys() if all(each.get(name) == new.get(name) for each in others))
    changed = [name for name in agreed if old.get(name) != new.get(name)]
    for frame in filter(missed, session.execute(query.where(~is_sampled)).all() if changed else ()):
        own = _fields(frame)
        if names := {name for name in changed if own.get(name) == old.get(name)}:
            fields = _taking(own, new, names)
            imported = _taking(frame.imported_fields or {}, sample[0].imported_fields or {}, names)
            rows.append(
                {
                    "frame": frame.id,
                    "subject_id": (sample[0] if SUBJECT in names else frame).subject_id,
                    "regions": fields.pop(_REGIONS),
                    "left_out": fields.pop(_LEFT_OUT),
                    "attributes": attributes_in(fields),
                    "imported_fields": None if frame.imported_fields is None else imported,
                }
            )
    update_frames(session, rows)
    return len(rows)


def _fields(frame: Any) -> dict[str, Any]:
    return {**as_fields(frame.subject, frame.attributes), _REGIONS: frame.regions, _LEFT_OUT: frame.left_out}


def _taking(own: Mapping[str, Any], other: Mapping[str, Any], names: set[str]) -> dict[str, Any]:
    kept = {name: value for name, value in own.items() if name not in names}
    return kept | {name: other[name] for name in names if name in other}
