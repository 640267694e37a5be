"""The items of a JSON file of any size, one at a time."""

import codecs
from collections.abc import Iterator
from typing import IO, Any, Self

import ijson
import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from annotator.errors import UserError, first_fault
from annotator.formats.reading import LabelFile

MAX_DEPTH = 64
MAX_YAML_BYTES = 500_000
_DEPTH_CHANGE = np.zeros(256, np.int8)  # by character
_DEPTH_CHANGE[list(b"[{")], _DEPTH_CHANGE[list(b"]}")] = 1, -1
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


class Record(BaseModel):
    """Another tool's record, of which only some fields matter."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)

    @classmethod
    def read(cls, item: Any) -> Self:
        """Validate JSON, given as bytes or as parsed."""
        try:
            return cls.model_validate_json(item) if isinstance(item, bytes) else cls.model_validate(item)
        except ValidationError as error:
            raise UserError(first_fault(error)) from error

    @classmethod
    def read_yaml(cls, content: bytes) -> Self:
        import yaml  # Few formats have any.

        if len(content) > MAX_YAML_BYTES:
            raise UserError(f"it has over {MAX_YAML_BYTES:,} bytes")
        try:
            return cls.read(yaml.safe_load(content) or {})
        except (yaml.YAMLError, RecursionError, ValueError) as error:
            raise UserError(f"it is not valid YAML ({error})") from error


def items(file: LabelFile, prefix: str) -> Iterator[Any]:
    with file.open() as stream:
        try:
            yield from ijson.items(_DepthLimit(stream), prefix, use_float=True)
        except (ijson.JSONError, UnicodeDecodeError) as error:
            cause = " ".join(str(error.args[0] if error.args else error).split())[:200]
            raise UserError(f"it is not valid JSON in UTF-8 ({cause})") from error


class _DepthLimit:
    """A stream that refuses deep nesting before the parser sees it, whose memory grows with the square of the depth."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._is_start = stream, True
        self._depth = self._quotes = 0
        self._backslash = b""  # one that ended the last chunk

    def read(self, size: int) -> bytes:
        if chunk := self._stream.read(size):
            if self._is_start:
                chunk, self._is_start = chunk.removeprefix(codecs.BOM_UTF8), False
            unescaped = (self._backslash + chunk).replace(b"\\\\", b"").replace(b'\\"', b"")
            self._backslash = b"\\" if unescaped.endswith(b"\\") else b""
            signs = np.frombuffer(b" " + unescaped.translate(None, _NOT_STRUCTURE), np.uint8)
            quotes = self._quotes + np.cumsum(signs == ord('"'))
            depths = self._depth + np.cumsum(_DEPTH_CHANGE[signs] * (quotes % 2 == 0))  # outside strings
            self._quotes, self._depth = int(quotes[-1]), int(depths[-1])
            if depths.max() > MAX_DEPTH:
                raise UserError(f"it is nested more than {MAX_DEPTH} deep")
        return chunk
