"""The items of a JSON file of any size, one at a time."""

import codecs
from collections.abc import Iterator
from typing import IO, Any, TypeVar

import ijson
import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from annotator.errors import UserError, first_fault
from annotator.formats.reading import LabelFile

MAX_DEPTH = 64
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1


class Loose(BaseModel):
    """Another tool's record, of which only some fields matter."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)


Record = TypeVar("Record", bound=Loose)


def items(file: LabelFile, prefix: str) -> Iterator[Any]:
    with file.open() as stream:
        try:
            yield from ijson.items(_Shallow(stream), prefix, use_float=True)
        except (ijson.JSONError, UnicodeDecodeError) as error:
            cause = " ".join(str(error.args[0] if error.args else error).split())[:200]
            raise UserError(f"it is not valid JSON in UTF-8 ({cause})") from error


def checked(record: type[Record], item: Any) -> Record:
    try:
        return record.model_validate_json(item) if isinstance(item, bytes) else record.model_validate(item)
    except ValidationError as error:
        raise UserError(first_fault(error)) from error


class _Shallow:
    """Refuses deep nesting before the parser sees it, whose memory grows with the square of the depth."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._depth, self._quotes, self._pending, self._is_new = stream, 0, 0, b"", True

    def read(self, size: int) -> bytes:
        if chunk := self._stream.read(size):
            chunk, self._is_new = chunk.removeprefix(codecs.BOM_UTF8 * self._is_new), False
            plain = (self._pending + chunk).replace(b"\\\\", b"").replace(b'\\"', b"")
            self._pending = b"\\" * plain.endswith(b"\\")
            signs = np.frombuffer(b" " + plain.translate(None, _OTHERS), np.uint8)
            quotes = self._quotes + np.cumsum(signs == ord('"'))
            depths = self._depth + np.cumsum(_STEPS[signs] * (quotes % 2 == 0))
            self._quotes, self._depth = int(quotes[-1]), int(depths[-1])
            if depths.max() > MAX_DEPTH:
                raise UserError(f"it is nested more than {MAX_DEPTH} deep")
        return chunk


_OTHERS = bytes(set(range(256)) - set(b'[]{}"'))
