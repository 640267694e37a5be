"""BioID: an `.eye` file beside each face, with the subject's left eye and then the right."""

from collections.abc import Iterator

from annotator.errors import UserError
from annotator.formats.coordinates import eye_centres
from annotator.formats.reading import ImageAnnotation, LabelFile, Reader, numbers, text_lines

_ORDER = ("LX", "LY", "RX", "RY")


def read(file: LabelFile) -> Iterator[ImageAnnotation]:
    lines = [words for _, words in text_lines(file)]
    values = numbers([word for words in lines if not words[0].startswith("#") for word in words])
    if len(values) != 4:
        raise UserError(f"it has {len(values)} numbers, and needs four: LX LY RX RY")
    names = " ".join(lines[0]).removeprefix("#").upper().split()
    if sorted(names) == sorted(_ORDER):
        values = [values[names.index(name)] for name in _ORDER]
    yield ImageAnnotation((f"{file.name.rpartition('.')[0]}.*",), shapes=eye_centres(values[:2], values[2:]))


READER = Reader(lambda name, head: True, read)  # No other format has its suffix.
