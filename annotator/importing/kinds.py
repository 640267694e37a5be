"""Whether a new dataset is of close-ups or of faces, where nobody has said."""

from collections.abc import Mapping, Sequence, Sized
from itertools import islice

from annotator.formats import FORMATS
from annotator.importing.catalog import Catalog
from annotator.media.images import read_grey
from annotator.media.store import StagingArea
from annotator.wording import counted
from ml.config import STARTERS
from ml.models.registry import ARCHITECTURES, DEFAULT_MODEL
from ml.pupil import Kind

_SAMPLES, _AMONG_FIRST = 9, 500  # frames
_SURE = 0.8  # of both eyes: the face detector alone sees a face in up to half the close-ups of some subjects


def infer_kind(formats: set[str], misfits: Mapping[Kind, Sized], catalog: Catalog, staging: StagingArea) -> Kind:
    """Go by the labels, or without any by what most frames show. `misfits` are those that a kind cannot take."""
    if any(FORMATS[name].is_of_faces for name in formats):
        return Kind.FACE
    if any(misfits.values()):
        return Kind.FACE if len(misfits[Kind.EYE]) > len(misfits[Kind.FACE]) else Kind.EYE
    frames = list(islice(catalog.staged(), _AMONG_FIRST))
    samples = frames[:: len(frames) // _SAMPLES + 1]
    images = (read_grey(staging.read(frame.picture.digest), frame.index) for frame in samples)
    proposals = ARCHITECTURES[DEFAULT_MODEL].load(STARTERS / Kind.FACE, Kind.FACE)(images)
    faces = sum(min((eye.confidence or 0 for eye in eyes.values()), default=0) > _SURE for eyes in proposals)
    return Kind.FACE if 2 * faces > len(samples) else Kind.EYE


def misfit_message(kind: Kind, misfits: Mapping[Kind, Sequence[str]], is_new: bool) -> str:
    """Name the first frame that a dataset of this kind cannot take, and say what would work for all of them."""
    other = Kind.FACE if kind == Kind.EYE else Kind.EYE
    if misfits[other]:
        counts = f"{counted(len(misfits[Kind.FACE]), 'frame')} with one pupil and {len(misfits[Kind.EYE]):,} with two"
        return (
            f"{misfits[Kind.EYE][0]}. The set mixes {counts}, but a dataset has only one kind. To take the labels "
            "of the close-ups, import with --kind eye --skip-bad; for those of the faces, import again into another "
            "dataset with --kind face --skip-bad."
        )
    where = "" if is_new else " into a new dataset"
    sides = ", or name the side in the eye column, in the class or with --map" if kind == Kind.FACE else ""
    return f"{misfits[kind][0]}. Import{where} with --kind {other}{sides}."
