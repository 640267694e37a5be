"""Sets one field of many frames, and puts it back. A field is a column or an attribute."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from annotator.db import leases
from annotator.db.flags import HAS_OPEN_SEND_BACK
from annotator.db.frames import lock_frames, update_frames
from annotator.db.tables import Frame
from ml.parallel import chunks

ATTRIBUTE = "attribute:"  # in front of an attribute's name, where a column's would stand


def frames_to_change(session: Session, name: str, value: Any, ids: Sequence[int]) -> dict[str, list[int]]:
    """Group the frames that lack this value by the JSON of the one that they have."""
    return {text: group for text, group in _frames_by_value(session, name, ids).items() if text != json.dumps(value)}


def set_field(session: Session, name: str, value: Any, ids: Sequence[int]) -> None:
    ids = lock_frames(session, ids)
    if name.startswith(ATTRIBUTE):
        _set_attribute(session, name.removeprefix(ATTRIBUTE), value, ids)
        return
    session.connection().execute(update(Frame).where(Frame.id.in_(ids)).values({name: value}))
    if name in ("assignee_id", "requeued") and value:  # Whoever holds them would keep them from the right person.
        leases.release(session, ids)


def revert_field(session: Session, name: str, value: Any, old: Any, ids: Sequence[int]) -> set[int]:
    """Put `old` back in the frames that still have `value`, and have it for no later reason. Return the others."""
    untouched = _frames_by_value(session, name, lock_frames(session, ids)).get(json.dumps(value), [])
    if (name, value) == ("requeued", True):
        untouched = lock_frames(session, untouched, ~HAS_OPEN_SEND_BACK)
    set_field(session, name, old, untouched)
    return set(ids) - set(untouched)


def _set_attribute(session: Session, name: str, value: str | None, ids: Sequence[int]) -> None:
    rows = []
    for frame_id, attributes in session.execute(select(Frame.id, Frame.attributes).where(Frame.id.in_(ids))):
        merged = attributes | {name: value}
        rows.append({"frame": frame_id, "attributes": {key: text for key, text in merged.items() if text is not None}})
    update_frames(session, rows)


def _frames_by_value(session: Session, name: str, ids: Sequence[int]) -> dict[str, list[int]]:
    groups: defaultdict[str, list[int]] = defaultdict(list)
    attribute = name.removeprefix(ATTRIBUTE) if name.startswith(ATTRIBUTE) else None
    query = select(Frame.id, Frame.attributes if attribute else getattr(Frame, name))
    for chunk in chunks(ids):
        for frame_id, value in session.execute(query.where(Frame.id.in_(chunk))):
            groups[json.dumps(value.get(attribute) if attribute else value)].append(frame_id)
    return dict(groups)
