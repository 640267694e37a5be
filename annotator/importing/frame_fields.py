"""What an import does to a frame's subject and attributes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from annotator.db.frames import frame_mark
from annotator.db.imported_fields import NO_VALUE, SUBJECT, Fields, ImportedFields, value_hash
from annotator.importing.catalog import IncomingFrame


@dataclass(slots=True)
class MergedFields:
    fields: Fields
    imported: ImportedFields
    keeps_correction: bool = False
    keeps_subject: bool = False  # though the import has another for all its frames


class FieldMerger:
    def __init__(self, default_subject: str | None, field_history: Callable[[], dict[str, ImportedFields]]) -> None:
        """The snapshots' `field_history` tells of corrections made elsewhere. It is large, and read only if needed."""
        self._default_subject, self._field_history = default_subject, cache(field_history)

    def for_new(self, offered: Fields) -> MergedFields:
        fields = self._with_default(offered)
        return MergedFields(fields, {name: [value_hash(value)] for name, value in fields.items()})

    def for_known(
        self, frame: IncomingFrame, offered: Fields, current: Fields, imported: ImportedFields
    ) -> MergedFields:
        """Take the offered values, but for those that the frame had before a person changed or removed them."""
        merged = MergedFields(dict(current), dict(imported))
        if SUBJECT not in current:
            offered = self._with_default(offered)
        elif SUBJECT not in offered:
            merged.keeps_subject = self._default_subject not in (None, current[SUBJECT])
        for name, value in offered.items():
            said, hashed = imported.get(name, [NO_VALUE]), value_hash(value)
            is_as_imported = name in current and value_hash(current[name]) == said[-1]
            if value == current.get(name):
                # A file that agrees with a correction leaves it a correction.
                merged.imported[name] = said if hashed in said else [hashed, *said]
            elif (hashed in said and not is_as_imported) or (hashed not in said and self._had(frame, name, hashed)):
                merged.keeps_correction = True
            else:
                merged.fields[name] = value
                merged.imported[name] = [*(each for each in said if each not in (hashed, NO_VALUE)), hashed]
        return merged

    def _with_default(self, offered: Fields) -> Fields:
        return {SUBJECT: self._default_subject} | offered if self._default_subject else offered

    def _had(self, frame: IncomingFrame, name: str, hashed: str) -> bool:
        """Tell whether a snapshot has found the frame with this value. An entry of the history may have a suffix."""
        entries = self._field_history().get(frame_mark(frame.path, frame.index), {}).get(name, [])
        return any(entry.startswith(hashed) for entry in entries)
