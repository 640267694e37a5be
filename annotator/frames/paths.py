"""A frame's path: relative, with forward slashes, and spelled one way whichever system wrote it."""

import re
import unicodedata

from annotator.errors import UserError

MAX_LENGTH = 600
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
_UNWRITABLE = re.compile("[\0-\x1f\udc80-\udcff]")


def clean_path(path: str) -> str:
    path = unicodedata.normalize("NFC", path.replace("\\", "/"))
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if _ABSOLUTE.match(path) or ".." in parts:
        raise UserError(f"the path {path!r} leaves its folder. Use a relative path without '..'")
    if _UNWRITABLE.search(path):
        raise UserError(f"the path {path!r} has control characters, or is not UTF-8. Rename the file")
    if len(path) > MAX_LENGTH:
        raise UserError(f"the path {path[:60]!r}... is longer than {MAX_LENGTH} characters")
    return "/".join(parts)
