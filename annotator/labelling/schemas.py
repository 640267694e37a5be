"""Pupils and saves as JSON."""

from dataclasses import asdict
from typing import Annotated, Any

from pydantic import Field

from annotator.label import MAX_CONTOUR_POINTS
from annotator.schema import Id, Message
from ml.pupil import Contour, Ellipse, Eye, Point, Pupil, State

SaveId = Annotated[str, Field(pattern=r"^[\w-]{8,64}$")]
MAX_COMMENT = 1000


class EllipseMessage(Message):
    cx: float
    cy: float
    rx: float
    ry: float
    angle: float


class PupilMessage(Message):
    state: State | None = None
    centre: tuple[float, float] | None = None
    ellipse: EllipseMessage | None = None
    contour: Annotated[list[tuple[float, float]], Field(max_length=MAX_CONTOUR_POINTS)] | None = None

    def pupil(self) -> Pupil:
        ellipse = Ellipse(**dict(self.ellipse)) if self.ellipse else None
        centre = Point(*self.centre) if self.centre else ellipse.centre if ellipse else None
        return Pupil(self.state, centre, ellipse, Contour.through(self.contour) if self.contour else None)


class ProposedEye(Message):
    pupil: PupilMessage
    confidence: float | None = None


class ProposalMessage(Message):
    model: Id | None = None
    eyes: dict[Eye, ProposedEye] = {}


class Save(Message):
    id: SaveId
    frame: Id
    base: Id = 0  # the frame's `version` when it was loaded
    follows: SaveId | None = None  # the sender's own last save of the frame since then
    eyes: dict[Eye, PupilMessage] = {}
    proposal: ProposalMessage = ProposalMessage()
    seconds: Annotated[float, Field(ge=0, le=1e6)] | None = None
    bulk: bool = False  # accepted on a sheet
    undoes: SaveId | None = None  # in place of `eyes`: puts back what that save replaced
    flag: Annotated[str, Field(max_length=MAX_COMMENT, pattern=r"^[^\x00]*$")] | None = None
    send_back: bool = False  # with `flag`: to whoever labelled it
    approve: bool = False  # as a reviewer: the `eyes` given, and the labels that the others have
    checked: bool = False  # It came round again, and needs no change.
    second: bool = False  # an opinion beside the label that stands
    doubted: bool | None = None  # marked wrong on a sheet


def pupil_json(pupil: Pupil) -> dict[str, Any]:
    return {
        "state": pupil.state,
        "centre": pupil.centre,
        "ellipse": pupil.ellipse and asdict(pupil.ellipse),
        "contour": pupil.contour and pupil.contour.points.tolist(),
    }
