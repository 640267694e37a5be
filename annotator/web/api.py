"""What the labelling screen calls."""

from dataclasses import asdict
from typing import Annotated, Literal

from flask import Blueprint, Response, abort, request
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from annotator.datasets import get_dataset, tally
from annotator.errors import UserError
from annotator.frames.display import for_browser
from annotator.jobs.ledger import is_training
from annotator.labelling.assist import fit_at, snap_to_contour, snap_to_edge
from annotator.labelling.cards import fresh_cards
from annotator.labelling.messages import Id, Message, PupilMessage, pupil_json
from annotator.labelling.pace import recent_pace
from annotator.labelling.queue import next_in_order, next_shuffled, next_teaching
from annotator.labelling.saves import record_saves
from annotator.learning.models import current_model
from annotator.records.tables import Frame
from annotator.web import current
from ml.pupil import Point

blueprint = Blueprint("api", __name__, url_prefix="/api")


class _QueueQuery(BaseModel):
    after: Id | None = None
    count: Annotated[int, Field(ge=1, le=100)] = 1
    order: Literal["shuffled", "imported", "teaching"] = "shuffled"
    skip: Annotated[list[Id], Field(max_length=1000)]


class _Click(Message):
    point: tuple[float, float]


class _Saves(Message):
    user: str | None = None  # who made them, if the sender knows
    saves: Annotated[list[object], Field(max_length=200)]


@blueprint.get("/datasets/<name>")
def status(name: str) -> ResponseReturnValue:
    with current.workspace().database.reading() as session:
        dataset = get_dataset(session, name)
        model, pace = current_model(session, dataset), recent_pace(session, dataset, current.user())
        return asdict(tally(session, dataset)) | {
            "model": {"id": model.id, "title": model.title},
            "training": is_training(session, dataset),
            "pace": pace and asdict(pace),
        }


@blueprint.get("/datasets/<name>/queue")
def queue(name: str) -> ResponseReturnValue:
    query = _QueueQuery.model_validate(request.args.to_dict() | {"skip": request.args.getlist("skip")})
    dataset = current.dataset(name)

    def find(session: Session, more: int) -> list[Frame]:
        if query.order == "teaching":
            return next_teaching(session, dataset, current.user(), query.skip, query.count + more)
        after = session.get(Frame, query.after) if query.after else None
        if query.order == "imported":
            return next_in_order(session, dataset, after, query.count + more)
        return next_shuffled(session, dataset, current.user(), after, query.count + more)

    return {"frames": fresh_cards(current.workspace(), dataset, find)}


@blueprint.get(f"/datasets/<name>{current.FRAME}")
def card(name: str, frame_id: int) -> ResponseReturnValue:
    frame = current.frame(frame_id, dataset := current.dataset(name))
    return fresh_cards(current.workspace(), dataset, lambda *_: [frame])[0]


@blueprint.post(f"{current.FRAME}/fit")
def fit(frame_id: int) -> ResponseReturnValue:
    point = Point(*_Click.model_validate_json(request.get_data()).point)
    return {"pupil": pupil_json(fit_at(current.workspace(), current.frame(frame_id), point))}


@blueprint.post(f"{current.FRAME}/snap")
def snap(frame_id: int) -> ResponseReturnValue:
    shape, frame = PupilMessage.model_validate_json(request.get_data()).pupil(), current.frame(frame_id)
    if shape.ellipse:
        return {"pupil": pupil_json(snap_to_edge(current.workspace(), frame, shape.ellipse))}
    if shape.contour:
        return {"pupil": pupil_json(snap_to_contour(frame, shape.contour))}
    raise UserError("Give an ellipse or a contour to snap.")


@blueprint.get(f"{current.FRAME}/image")
def image(frame_id: int) -> ResponseReturnValue:
    frame = current.frame(frame_id)
    display = for_browser(current.workspace().frames.read(frame.digest), frame.index)
    return Response(display.content, mimetype=display.media_type, headers={"X-Bits": "16" if display.deep else "8"})


@blueprint.post("/saves")
def save() -> ResponseReturnValue:
    body = _Saves.model_validate_json(request.get_data())
    if body.user not in (None, current.user().name):
        abort(401, f"These labels are {body.user}'s, but {current.user().name} is signed in.")
    return {"outcomes": list(map(asdict, record_saves(current.workspace(), current.user(), body.saves)))}
