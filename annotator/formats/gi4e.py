"""GI4E: a row for each face. The subject's left eye comes first, each eye as a corner, its centre and a corner."""

import re
from collections.abc import Iterator

from annotator.errors import UserError
from annotator.formats import shapes
from annotator.formats.reading import ImageAnnotation, LabelFile, numbers, text_lines

_CENTRES = {12: (2, 8), 4: (0, 2)}  # where they begin, by the count of numbers: some copies have the centres alone


def recognises(name: str, head: bytes) -> bool:
    return bool(
        re.match(rb"(\xef\xbb\xbf)?\s*\S+\.(?i:png|jpg)(([ \t]+[\d.,]+){4}|([ \t]+[\d.,]+){12})[ \t]*(\r|\n|$)", head)
    )


def read(file: LabelFile) -> Iterator[ImageAnnotation]:
    for place, (image, *words) in text_lines(file):
        with file.guard(place):
            if len(values := numbers([word.replace(",", ".") for word in words])) not in _CENTRES:
                raise UserError(f"it has {len(values)} numbers after the name, and needs 12")
            left, right = (values[start : start + 2] for start in _CENTRES[len(values)])
            subject = re.match(r"(\d+)_", image)
            yield ImageAnnotation(
                (image,), place, shapes.eye_marks(left, right), subject=subject[1] if subject else None
            )
