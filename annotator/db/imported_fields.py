"""What imports have said of a frame's subject and attributes, by which an old file is told from a new one.

`Frame.imported_fields` has a list for each field, whose last entry is the value that an import has set. Values are
kept as short hashes, so that no name outlives its erasure. Fields and hashes are those of a snapshot's field history.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from annotator.db.frames import frame_mark
from annotator.db.tables import Dataset, Edit, Frame
from annotator.media.store import digest_of

Fields = dict[str, str]  # a frame's subject and attributes
ImportedFields = dict[str, list[str]]

SUBJECT = "subject"
NO_VALUE = ""  # in place of a hash
_ATTRIBUTE = "attribute "
_HASH_LENGTH = 8


def as_fields(subject: str | None, attributes: Mapping[str, str]) -> Fields:
    fields = {_ATTRIBUTE + name: value for name, value in attributes.items()}
    return fields | {SUBJECT: subject} if subject else fields


def attributes_in(fields: Fields) -> dict[str, str]:
    return {name.removeprefix(_ATTRIBUTE): value for name, value in fields.items() if name != SUBJECT}


def with_imported(session: Session, dataset: Dataset, history: dict[str, ImportedFields]) -> dict[str, ImportedFields]:
    """Begin the field history of each frame that has none with what was imported.

    A correction that is older than the frame's first snapshot is then known as one in every copy.
    """
    if not session.scalar(select(exists().where(Edit.dataset_id == dataset.id))):
        return history
    query = select(Frame.path, Frame.index, Frame.imported_fields).where(Frame.dataset_id == dataset.id)
    rows: Any = session.connection().execute(query.where(Frame.imported_fields.is_not(None)))
    return {frame_mark(path, index): imported for path, index, imported in rows} | history


@lru_cache(4096)
def value_hash(value: str) -> str:
    return digest_of(value.encode())[:_HASH_LENGTH]
