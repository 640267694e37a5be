"""A video's page, and stepping through a recording."""

from typing import Literal

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue
from pydantic import BaseModel

from annotator.db.tables import Role
from annotator.labelling.frame_details import details_with_proposals, frame_details
from annotator.labelling.recordings import neighbour, stretch, trace_of
from annotator.schema import Id
from annotator.web import current
from annotator.web.access import needs
from annotator.web.api import as_shown

blueprint = Blueprint("recordings", __name__)
_FRAME = f"/api/datasets/<name>{current.FRAME}"


class Video(BaseModel):
    path: str


class Step(BaseModel):
    way: Literal["next", "previous"]


class Range(BaseModel):
    to: Id


@blueprint.get("/datasets/<name>/video")
@needs(Role.LABELLER)
def page(name: str) -> str:
    return render_template("video.html", dataset=current.dataset(name), path=request.args["path"])


@blueprint.get("/api/datasets/<name>/trace")
@needs(Role.LABELLER)
def trace(name: str) -> ResponseReturnValue:
    with current.workspace().database.reading() as session:
        return trace_of(session, current.dataset(name), Video.model_validate(request.args.to_dict()).path)


@blueprint.get(f"{_FRAME}/neighbour")
@needs(Role.LABELLER)
def step(name: str, frame_id: int) -> ResponseReturnValue:
    way, dataset = Step.model_validate(request.args.to_dict()).way, current.dataset(name)
    with current.workspace().database.reading() as session:
        found = neighbour(session, current.frame(frame_id, dataset), way == "next")
    return as_shown(details_with_proposals(current.workspace(), dataset, [found])[0])


@blueprint.get(f"{_FRAME}/range")
@needs(Role.LABELLER)
def between(name: str, frame_id: int) -> ResponseReturnValue:
    last, dataset = Range.model_validate(request.args.to_dict()).to, current.dataset(name)
    ends = current.frame(frame_id, dataset), current.frame(last, dataset)
    with current.workspace().database.reading() as session:
        return {"frames": list(map(as_shown, frame_details(session, dataset, stretch(session, *ends))))}
