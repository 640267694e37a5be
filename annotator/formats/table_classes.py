"""Tables with a row for each shape and a column for its class, as Roboflow and makesense.ai write them."""

import re
from collections.abc import Collection, Sequence

from annotator.errors import UserError
from annotator.formats.classes import parse_name
from annotator.formats.mapping import IGNORE
from annotator.formats.mask_names import NOT_PUPIL
from annotator.formats.reading import LabelFile
from annotator.formats.table_columns import Columns, words_of
from annotator.formats.table_parts import ATTRIBUTE
from annotator.wording import caseless, listed
from ml.pupil import Eye

_CLASS_COLUMN = re.compile(r"(class|label|category|object|(body)?part|keypoint|landmark)(name|id)?")
_OTHER_PARTS = NOT_PUPIL | {"corner", "nose"}
_AROUND_PUPIL = {"eye", "eyes", "face"}  # They may as well describe the frame, unless they have a box.
_EYES = {"pupil": Eye.ONLY, "left": Eye.LEFT, "right": Eye.RIGHT}  # by PART
_MOST_LISTED = 30


def class_column(columns: Columns, first_row: Sequence[str]) -> str | None:
    """Return the column that may say what each row's shape is of."""
    if not columns.has(["x", "x_share", "x_min", "contour"]):
        return None
    cells, untold = dict(zip(columns.names, first_row, strict=False)), columns.untold()
    by_value = (name for name in untold if parse_name(cells.get(name, "")).title in {"pupil", *_OTHER_PARTS})
    return next(by_value, None) or next((n for n in untold if _CLASS_COLUMN.fullmatch("".join(words_of(n)))), None)


def pupil_classes(file: LabelFile, column: str, names: Collection[str], are_boxes: bool) -> dict[str, Eye] | None:
    """Return the eye of each class that is the pupil. It is None if every row is of the pupil."""
    parts = {name: file.mapping.get(name) for name in names}
    if unfit := [name for name, part in parts.items() if part not in (None, IGNORE, *_EYES)]:
        raise UserError(f"--map {unfit[0]}={parts[unfit[0]]}: a row's class is one of {', '.join(_EYES)}, {IGNORE}")
    untold = {name: parse_name(name) for name, part in parts.items() if not part}
    chosen = {name: _EYES[part] for name, part in parts.items() if part in _EYES}
    if file.class_name:
        chosen |= {name: said.eye for name, said in untold.items() if caseless(name) == caseless(file.class_name)}
    elif not chosen:
        chosen = {name: said.eye for name, said in untold.items() if said.title == "pupil" and not said.is_numbered}
    if chosen:
        return chosen
    others = {"pupil", *_OTHER_PARTS, *(_AROUND_PUPIL if are_boxes else ())}
    names_other = any(others.intersection(said.title.split()) for said in untold.values())
    if file.class_name or names_other or (are_boxes and len(untold) > 1):
        raise UserError(
            f"the column {column!r} seems to say what each row shows. Choose the pupil's class with --class, or add "
            f"--map '{column}={ATTRIBUTE}' if every row is of the pupil. It has: {listed(sorted(names), _MOST_LISTED)}"
        )
    return dict.fromkeys(untold, Eye.ONLY) if len(untold) < len(parts) else None
