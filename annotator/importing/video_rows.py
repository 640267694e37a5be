"""Which of a video's frames its label files make an import list."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from annotator.db.recordings import majority, shared_attributes
from annotator.formats.rows import TIMESTAMP
from annotator.importing.frame_labels import FileAnnotation
from annotator.label import TIME
from annotator.media.recordings import sample_indices


@dataclass
class VideoRows:
    by_index: dict[int, list[FileAnnotation]]

    @property
    def needed(self) -> set[int]:
        """Of a selection. A model predicts for every frame of a video, which is no reason to take them all."""
        return {index for index, found in self.by_index.items() if not all(each.is_prediction for each in found)}

    def to_list(self, frames: int) -> set[int]:
        """Return the frames of a whole recording of which something is said that its sample does not say too.

        The other annotations, such as an export's rows for unlabelled frames, are dropped.
        """
        sample = set(sample_indices(frames))
        said = [_fields(self.by_index.get(index, ())) for index in sample]
        usual = shared_attributes(said)
        if subject := majority(each.get("subject") for each in said):
            usual["subject"] = subject
        for index, found in list(self.by_index.items()):
            if index < frames and index not in sample and _is_blank(found) and usual == _fields(found):
                del self.by_index[index]
        return {index for index in self.by_index if index < frames}


def _is_blank(found: Sequence[FileAnnotation]) -> bool:
    annotations = [each.annotation for each in found]
    has_shapes = any(each.shapes or each.pupils or (each.finish and not each.row) for each in annotations)
    return not has_shapes and all(
        each.row.label.pupil.is_empty and not each.row.mask for each in annotations if each.row
    )


def _fields(found: Sequence[FileAnnotation]) -> dict[str, str]:
    fields: dict[str, str] = {}
    for annotation in (each.annotation for each in found):
        attributes: Mapping[str, str] = annotation.row.attributes if annotation.row else {}
        subject = (annotation.row or annotation).subject
        fields |= {**attributes, "subject": subject} if subject else attributes
    return {name: value for name, value in fields.items() if name not in (TIME, TIMESTAMP)}
