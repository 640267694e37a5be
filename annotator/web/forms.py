"""Forms and queries that have lists."""

from typing import Any

from werkzeug.datastructures import MultiDict


def with_lists(fields: MultiDict[str, str], *names: str) -> dict[str, Any]:
    """Read a form, in which a list's values may come as repeated fields, or as the lines of one."""
    lines = {
        name: [line.strip() for text in fields.getlist(name) for line in text.splitlines() if line.strip()]
        for name in names
    }
    return {name: value for name, value in fields.items() if name != "cls"} | lines
