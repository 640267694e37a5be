"""What the labelling screen calls."""

from dataclasses import asdict
from typing import Annotated, Any

from flask import Blueprint, Response, abort, request
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from annotator.curation.browse import frames_by_id
from annotator.db.datasets import tally
from annotator.db.filters import Filter
from annotator.db.leases import IS_FREE, Client, hold_only
from annotator.db.tables import Errand, Frame, Role
from annotator.errors import UserError
from annotator.jobs.queue import is_training
from annotator.labelling.assist import fit_at, snap_to_contour, snap_to_edge
from annotator.labelling.frame_details import FrameDetail, details_with_proposals, for_second_opinion, frame_details
from annotator.labelling.pace import recent_pace
from annotator.labelling.queue import Order, QueueQuery, lease_frames, next_frames
from annotator.labelling.saves import record_saves
from annotator.labelling.schemas import PUPIL_JSON, pupil_json
from annotator.media.display import for_browser
from annotator.models.history import current_model
from annotator.schema import Id, Message
from annotator.web import current
from annotator.web.access import needs
from annotator.web.cache import recently
from ml.shapes import Point

blueprint = Blueprint("api", __name__, url_prefix="/api")

Tab = Annotated[str, Field(pattern=r"^[\w-]{0,40}$", description="Names the client among the user's tabs and programs")]
Ids = Annotated[list[Id], Field(max_length=1000)]


class Asking(BaseModel):
    count: Annotated[int, Field(ge=1, le=100)] = 1
    skip: Ids = []
    tab: Tab = ""

    @classmethod
    def fields(cls) -> dict[str, Any]:
        return request.args.to_dict() | {
            "skip": [id_ for ids in request.args.getlist("skip") for id_ in ids.split(",") if id_]
        }


class QueueParameters(Asking):
    after: Id | None = None
    order: Order = "shuffled"


class ReviewQuery(Asking):
    filter: str = ""


class Holding(Message):
    tab: Tab = ""
    frames: Ids


class Click(Message):
    point: tuple[float, float]


class Saves(Message):
    user: str | None = None  # who made them, if the sender knows
    saves: Annotated[list[object], Field(max_length=200)]


@blueprint.get("/datasets")
@needs("user")
def datasets() -> ResponseReturnValue:
    return {
        "datasets": [{"name": each.name, "kind": each.kind, "role": role} for each, role in current.datasets().items()]
    }


@blueprint.get("/datasets/<name>")
@needs(Role.LABELLER)
def status(name: str) -> ResponseReturnValue:
    dataset = current.dataset(name)
    with current.workspace().database.reading() as session:
        model, pace = current_model(session, dataset), recent_pace(session, dataset, current.user())
        return asdict(recently(tally, dataset)) | {
            "model": {"id": model.id, "title": model.title},
            "training": is_training(session, dataset),
            "pace": pace and asdict(pace),
        }


@blueprint.get("/datasets/<name>/queue")
@needs(Role.LABELLER)
def queue(name: str) -> ResponseReturnValue:
    query, dataset = QueueParameters.model_validate(Asking.fields()), current.dataset(name)
    client, wanted = Client(current.user(), query.tab), QueueQuery(query.order, query.after, query.skip)

    def find(session: Session, count: int = query.count) -> list[Frame]:
        return next_frames(session, dataset, client, wanted, count)

    cards = details_with_proposals(current.workspace(), dataset, lease_frames(current.workspace(), client, find), find)
    return {"frames": list(map(for_second_opinion, cards))}


@blueprint.get("/datasets/<name>/review")
@needs(Role.REVIEWER)
def review(name: str) -> ResponseReturnValue:
    query, dataset = ReviewQuery.model_validate(Asking.fields()), current.dataset(name)
    client, database = Client(current.user(), query.tab), current.workspace().database
    is_due = (
        Frame.labelled
        & (~Frame.reviewed | (Frame.errand == Errand.DISPUTED))
        & Frame.errand.is_distinct_from(Errand.AGAIN)
    )

    def find(session: Session) -> list[Frame]:
        due = Filter.parse(query.filter).ids(session, dataset).where(is_due, IS_FREE, Frame.id.not_in(query.skip))
        return frames_by_id(session, list(session.scalars(due.limit(query.count), client.values)))

    found = lease_frames(current.workspace(), client, find, is_slow=True)
    with database.reading() as session:
        return {"frames": frame_details(session, dataset, found)}


@blueprint.post("/datasets/<name>/leases")
@needs(Role.LABELLER)
def hold(name: str) -> ResponseReturnValue:
    body = Holding.model_validate_json(request.get_data())
    with current.workspace().database.writing(durable=False) as session:
        return {"lost": hold_only(session, Client(current.user(), body.tab), current.dataset(name).id, body.frames)}


@blueprint.get(f"/datasets/<name>{current.FRAME}")
@needs(Role.LABELLER)
def card(name: str, frame_id: int) -> ResponseReturnValue:
    frame = current.frame(frame_id, dataset := current.dataset(name))
    return as_shown(details_with_proposals(current.workspace(), dataset, [frame])[0])


def as_shown(card: FrameDetail) -> FrameDetail:
    """A labeller who may yet give a frame's second opinion is not shown the first, however they come to it."""
    is_own = any(label["labeller"] == current.user().name for label in card["labels"].values())
    return card if is_own or current.may(Role.REVIEWER) else for_second_opinion(card)


@blueprint.post(f"{current.FRAME}/fit")
@needs(Role.LABELLER)
def fit(frame_id: int) -> ResponseReturnValue:
    frame, click = current.frame(frame_id), Click.model_validate_json(request.get_data())
    return {"pupil": pupil_json(fit_at(current.workspace(), frame, Point(*click.point)))}


@blueprint.post(f"{current.FRAME}/snap")
@needs(Role.LABELLER)
def snap(frame_id: int) -> ResponseReturnValue:
    frame, shape = current.frame(frame_id), PUPIL_JSON.validate_json(request.get_data())
    if shape.ellipse:
        return {"pupil": pupil_json(snap_to_edge(current.workspace(), frame, shape.ellipse))}
    if shape.contour:
        return {"pupil": pupil_json(snap_to_contour(frame, shape.contour))}
    raise UserError("Give an ellipse or a contour to snap.")


@blueprint.get(f"{current.FRAME}/image")
@needs(Role.LABELLER)
def image(frame_id: int) -> ResponseReturnValue:
    frame = current.frame(frame_id)
    display = for_browser(current.workspace().frames.read(frame.digest), frame.index)
    return Response(display.content, mimetype=display.media_type, headers={"X-Bits": "16" if display.deep else "8"})


@blueprint.post("/saves")
@needs("user")
def save() -> ResponseReturnValue:
    body, user = Saves.model_validate_json(request.get_data()), current.user()
    if body.user not in (None, user.name):
        abort(401, f"These labels are {body.user}'s, but {user.name} is signed in.")
    return {"outcomes": [vars(each) for each in record_saves(current.workspace(), user, body.saves)]}
