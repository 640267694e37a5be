"""Other tools' types of shape that cannot stand for a pupil."""

from annotator.formats.reading import LabelFile


def count_unknown_shape(file: LabelFile, shape_type: str, position: str) -> None:
    reason = f"a shape of the type {shape_type[:40]!r} is not read"
    file.not_imported("shape", reason, "If it marks a pupil, draw that as an ellipse, polygon, box or point", position)
