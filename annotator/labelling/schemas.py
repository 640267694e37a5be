"""A save, as the screen or a program sends it."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any

from pydantic import AfterValidator, Field, TypeAdapter

from annotator.schema import Id, StrictModel
from ml.pupil import Eye, Pupil

SaveId = Annotated[str, Field(pattern=r"^[\w-]{8,64}$")]
MAX_COMMENT = 1000


def _completed(pupil: Pupil) -> Pupil:
    """Give a centre that is not said the ellipse's, and read an empty contour as none."""
    centre = pupil.centre or (pupil.ellipse.centre if pupil.ellipse else None)
    return replace(pupil, centre=centre, contour=pupil.contour if pupil.contour and pupil.contour.packed else None)


SentPupil = Annotated[Pupil, AfterValidator(_completed)]
PUPIL_JSON = TypeAdapter[Pupil](SentPupil)


@dataclass(frozen=True)
class ProposedEye:
    pupil: SentPupil
    confidence: float | None = None


@dataclass(frozen=True)
class ShownProposal:
    model: Id | None = None
    eyes: Annotated[dict[Eye, ProposedEye], Field(json_schema_extra={"default": {}})] = field(default_factory=dict)


class Save(StrictModel):
    id: SaveId
    frame: Id
    base: Id = 0  # the frame's `version` when it was loaded
    follows: SaveId | None = None  # the sender's own last save of the frame since then
    replaces: Id | None = None  # after a conflict, its `version`: the label that was seen prevails over that
    last_comment: Id | None = None  # the id of the newest comment that was shown, or 0. Later ones stay open.
    eyes: dict[Eye, SentPupil] = {}
    proposal: ShownProposal = ShownProposal()
    seconds: Annotated[float, Field(ge=0, le=1e6)] | None = None
    bulk: bool = False  # accepted on a sheet
    undoes: SaveId | None = None  # in place of `eyes`: puts back all that that save changed
    flag: Annotated[str, Field(max_length=MAX_COMMENT, pattern=r"^[^\x00]*$")] | None = None
    send_back: bool = False  # with `flag`: to whoever labelled it
    approve: bool = False  # as a reviewer: the `eyes` given, and the labels that the others have
    checked: bool = False  # It was requeued, and needs no change.
    second: bool = False  # an opinion beside the current label
    doubted: bool | None = None  # marked wrong on a sheet


def pupil_json(pupil: Pupil) -> Any:
    return PUPIL_JSON.dump_python(pupil, mode="json")
