"""GI4E: a row for each face. The subject's left eye comes first, each eye as a corner, its centre and a corner."""

import re
from collections.abc import Iterator

from annotator.errors import UserError
from annotator.formats.coordinates import eye_centres
from annotator.formats.reading import ImageAnnotation, LabelFile, Reader, numbers, text_lines

_CENTRES = {12: (2, 8), 4: (0, 2)}  # where they begin, by the count of numbers: some copies have the centres alone
_ROW = re.compile(rb"(\xef\xbb\xbf)?\s*\S+\.(?i:png|jpg)(([ \t]+[\d.,]+){4}|([ \t]+[\d.,]+){12})[ \t]*(\r|\n|$)")


def read(file: LabelFile) -> Iterator[ImageAnnotation]:
    for position, (image, *words) in text_lines(file):
        with file.guard(position):
            if len(values := numbers([word.replace(",", ".") for word in words])) not in _CENTRES:
                raise UserError(f"it has {len(values)} numbers after the name, and needs 12")
            left, right = (values[start : start + 2] for start in _CENTRES[len(values)])
            subject = re.match(r"(\d+)_", image)
            yield ImageAnnotation((image,), position, eye_centres(left, right), subject=subject[1] if subject else None)


READER = Reader(lambda name, head: bool(_ROW.match(head)), read)
