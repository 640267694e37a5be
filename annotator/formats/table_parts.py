"""What a column of a lab's table may hold, and how its cells become those of our own columns."""

import math
import re
from collections.abc import Callable

from annotator.errors import UserError, at
from annotator.formats.classes import state_named
from annotator.formats.mapping import IGNORE
from annotator.formats.table import READ_COLUMNS
from annotator.label import Source

ATTRIBUTE = "attribute"
SIDES = ("left", "right")
BOX = ("x_min", "y_min", "x_max", "y_max")
SHARES = {"x_share": "x", "y_share": "y"}
FLAGS = ("closed", "valid")
_OWN_SHAPE = ("x", "y", "rx", "ry", "angle", "cx", "cy", "contour", "mask", "state")
_OTHER_SHAPE = ("radius", "diameter", "width", "height", "radians", "anticlockwise", *FLAGS, *BOX, *SHARES)
_SHAPE = (*_OWN_SHAPE, *_OTHER_SHAPE)
SIDED = {f"{side}_{part}": (side, part) for side in SIDES for part in _SHAPE}
PARTS = {*READ_COLUMNS, *_SHAPE, *SIDED, "frame_from_1", ATTRIBUTE, IGNORE}
_MISSING = {"nan", "na", "n/a", "#n/a", "null", "none", "-"}
EYES = {"l": "left", "r": "right", "os": "left", "od": "right"}
_NO_CONFIDENCE = re.compile(r"-1([.,]0*)?")  # as a tracker writes for a method that has none
_TRUTHS = {"1": True, "true": True, "yes": True, "0": False, "-1": False, "false": False, "no": False}


def truth(cell: str) -> bool | None:
    return _TRUTHS.get(cell.lower().removesuffix(".0"))


def in_our_columns(cells: dict[str, str], number: Callable[[str], float]) -> list[dict[str, str]]:
    """Turn a row, filed as `Columns.keys` says, into one of ours for each eye that it describes."""
    cells = {key: cell for key, cell in cells.items() if cell.lower() not in _MISSING or not _is_value(key)}
    common, sided = dict[str, str](), {side: dict[str, str]() for side in SIDES}
    for key, cell in cells.items():
        if side_and_part := SIDED.get(key[1:] if key[0] == "\0" else ""):
            side, part = side_and_part
            sided[side][part if part in READ_COLUMNS else f"\0{part}"] = cell
        else:
            common[key] = cell
    rows = [common | own | {"eye": side} for side, own in sided.items() if own] or [common]
    return [_converted(row, number) for row in rows]


def _is_value(key: str) -> bool:
    return key[0] == "\0" or key in (*_OWN_SHAPE, "confidence")


def _converted(cells: dict[str, str], number: Callable[[str], float]) -> dict[str, str]:
    row = {key: cell for key, cell in cells.items() if key[0] != "\0"}
    other = {key[1:]: cell for key, cell in cells.items() if key[0] == "\0"}
    if "eye" in row:
        row["eye"] = EYES.get(row["eye"].lower(), row["eye"])
    if state := state_named(row.get("state")):
        row["state"] = state.value
    if _NO_CONFIDENCE.fullmatch(row.get("confidence", "")):
        del row["confidence"]
        row.setdefault("source", Source.PREDICTED.value)
    flags = {flag: other.pop(flag) for flag in FLAGS if flag in other}
    for flag, cell in flags.items():
        if truth(cell) is None:
            raise UserError(f"{flag}: {cell[:40]!r} is not one of {', '.join(_TRUTHS)}")
    if not truth(flags.get("valid", "1")):
        row, other = ({key: cell for key, cell in own.items() if key not in _SHAPE} for own in (row, other))
    if truth(flags.get("closed", "0")):
        row["state"] = "closed"
    elif "closed" in flags and truth(flags.get("valid", "1")):
        row["state"] = "open"
    given = {}
    for part, cell in other.items():
        with at(part):
            given[part] = number(cell)
    return row | {column: repr(value) for column, value in _standard_numbers(given).items()}


def _standard_numbers(given: dict[str, float]) -> dict[str, float]:
    found = {column: given[part] for part, column in SHARES.items() if part in given}
    for axis, side in (("x", "width"), ("y", "height")):
        low, high, length = given.get(f"{axis}_min"), given.get(f"{axis}_max"), given.get(side, given.get("diameter"))
        if low is not None and high is not None:
            length = high - low
        if length is not None or "radius" in given:
            found[f"r{axis}"] = given["radius"] if length is None else length / 2
        if low is not None or high is not None:
            if low is None or f"r{axis}" not in found:
                raise UserError(f"a box needs {axis}_min, and {axis}_max or its {side}")
            found[axis] = low + found[f"r{axis}"]
    if "radians" in given:
        found["angle"] = math.degrees(given["radians"])
    if "anticlockwise" in given:
        found["angle"] = -given["anticlockwise"] % 180
    if "frame_from_1" in given:
        found["frame"] = given["frame_from_1"] - 1
    return found
