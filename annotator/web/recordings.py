"""A video's whole trace, and stepping through a recording."""

from typing import Literal

from flask import Blueprint
from pydantic import BaseModel

from annotator.db.tables import Frame, Role
from annotator.labelling.frame_details import FrameDetail, details_with_proposals, frame_details
from annotator.labelling.recordings import Trace, frames_between, neighbour, trace_of
from annotator.schema import Id
from annotator.web import current
from annotator.web.access import needs
from annotator.web.api import FrameDetails, as_shown
from annotator.web.endpoints import endpoint
from annotator.web.watching import VideoParameters, timeline_of

blueprint = Blueprint("recordings", __name__)
_FRAME = f"/api/datasets/<name>{current.FRAME}"


class NeighbourParameters(BaseModel):
    way: Literal["next", "previous"]


class RangeParameters(BaseModel):
    to: Id


@blueprint.get("/api/datasets/<name>/trace")
@needs(Role.LABELLER)
@endpoint()
def trace(name: str, query: VideoParameters) -> Trace:
    """Give a video's pupil over time."""
    return trace_of(timeline_of(query))


@blueprint.get(f"{_FRAME}/neighbour")
@needs(Role.LABELLER)
@endpoint()
def step(frame: Frame, query: NeighbourParameters) -> FrameDetail:
    """Give the frame beside it in its recording."""
    found = neighbour(current.workspace(), frame, forward=query.way == "next")
    return as_shown(details_with_proposals(current.workspace(), current.dataset(), [found])[0])


@blueprint.get(f"{_FRAME}/range")
@needs(Role.LABELLER)
@endpoint()
def between(frame: Frame, query: RangeParameters) -> FrameDetails:
    """Give the frames from it to another."""
    last = current.frame(query.to, dataset := current.dataset())
    frames = frames_between(current.workspace(), frame, last)
    with current.workspace().database.reading() as session:
        return {"frames": list(map(as_shown, frame_details(session, dataset, frames)))}
