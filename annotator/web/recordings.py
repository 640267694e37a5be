"""A video's page, and stepping through a recording."""

from typing import Literal

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue
from pydantic import BaseModel

from annotator.labelling.cards import frame_cards, fresh_cards
from annotator.labelling.messages import Id
from annotator.labelling.recordings import neighbour, stretch, trace_of
from annotator.web import current

blueprint = Blueprint("recordings", __name__)
_FRAME = f"/api/datasets/<name>{current.FRAME}"


class _Step(BaseModel):
    way: Literal["next", "previous"]


class _Range(BaseModel):
    to: Id


@blueprint.get("/datasets/<name>/video")
def page(name: str) -> str:
    return render_template("video.html", dataset=current.dataset(name), path=request.args["path"])


@blueprint.get("/api/datasets/<name>/trace")
def trace(name: str) -> ResponseReturnValue:
    with current.workspace().database.reading() as session:
        return trace_of(session, current.dataset(name), request.args["path"])


@blueprint.get(f"{_FRAME}/neighbour")
def step(name: str, frame_id: int) -> ResponseReturnValue:
    way, dataset = _Step.model_validate(request.args.to_dict()).way, current.dataset(name)
    with current.workspace().database.reading() as session:
        found = neighbour(session, current.frame(frame_id, dataset), way == "next")
    return fresh_cards(current.workspace(), dataset, lambda *_: [found])[0]


@blueprint.get(f"{_FRAME}/range")
def between(name: str, frame_id: int) -> ResponseReturnValue:
    last, dataset = _Range.model_validate(request.args.to_dict()).to, current.dataset(name)
    with current.workspace().database.reading() as session:
        return {
            "frames": frame_cards(
                session, stretch(session, current.frame(frame_id, dataset), current.frame(last, dataset))
            )
        }
