"""What the labelling screen calls."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from flask import Blueprint, Response, abort
from pydantic import BaseModel, BeforeValidator, Field, PlainValidator
from sqlalchemy import select
from sqlalchemy.orm import Session
from typing_extensions import TypedDict

from annotator.db.datasets import frames_by_id, tally
from annotator.db.filters import Filter
from annotator.db.leases import IS_FREE, Client, take
from annotator.db.review import IS_DUE_FOR_REVIEW
from annotator.db.tables import Frame, ModelStatus, Role
from annotator.errors import UserError
from annotator.jobs.kinds import TrainJob
from annotator.jobs.queue import is_under_way
from annotator.labelling.assist import fits_at, snap_to_contour, snap_to_edge
from annotator.labelling.conflicts import Conflict
from annotator.labelling.frame_details import FrameDetail, details_with_proposals, frame_details
from annotator.labelling.holding import QueueChanges, hold_only, queue_changes
from annotator.labelling.pace import Pace, recent_pace
from annotator.labelling.queue import Order, QueueQuery, lease_frames, next_frames
from annotator.labelling.recorder import Saved
from annotator.labelling.refill import refill
from annotator.labelling.saves import record_saves
from annotator.labelling.schemas import Save, SentPupil
from annotator.media.display import Display, stored_for_browser
from annotator.models.history import current_model, newest_model
from annotator.schema import Id, StrictModel
from annotator.web import current
from annotator.web.access import needs
from annotator.web.cache import cached
from annotator.web.endpoints import endpoint
from ml.pupil import Kind, Point, Pupil

blueprint = Blueprint("api", __name__, url_prefix="/api")

Tab = Annotated[str, Field(pattern=r"^[\w-]{0,40}$", description="Names the client among the user's tabs and programs")]
Ids = Annotated[list[Id], Field(max_length=1000)]
IdsInQuery = Annotated[Ids, BeforeValidator(lambda texts: list(filter(None, ",".join(texts).split(","))))]
# Each save is checked, and refused, by itself.
UncheckedSave = Annotated[object, PlainValidator(lambda save: save, json_schema_input_type=Save)]


class LeaseParameters(BaseModel):
    count: Annotated[int, Field(ge=1, le=100)] = 1
    skip: IdsInQuery = []
    tab: Tab = ""


class QueueParameters(LeaseParameters):
    after: Id | None = None
    order: Order = "shuffled"


class ReviewParameters(LeaseParameters):
    filter: str = ""


class HeldFrames(StrictModel):
    tab: Tab = ""
    frames: Ids
    review: bool = False


class HeldParameters(BaseModel):
    tab: Tab = ""
    frames: IdsInQuery = []
    review: bool = False


class ProposalParameters(BaseModel):
    frames: Annotated[IdsInQuery, Field(max_length=100)]


class Click(StrictModel):
    point: tuple[float, float]


class Saves(StrictModel):
    user: str | None = None  # who made them, if the sender knows
    saves: Annotated[list[UncheckedSave], Field(max_length=200)]


@dataclass(frozen=True)
class DatasetRole:
    name: str
    kind: Kind
    role: Role


@dataclass(frozen=True)
class ModelTitle:
    id: int
    title: str


@dataclass(frozen=True)
class DatasetStatus:
    frames: int
    labelled: int
    model: ModelTitle
    set_aside: ModelTitle | None  # a newer model that was no better
    training: bool
    pace: Pace | None


@dataclass(frozen=True)
class SaveResult:
    status: Literal["saved", "conflict", "refused"]
    message: str = ""
    version: int = 0  # after a conflict: what the save `replaces` if it is to prevail


class Datasets(TypedDict):
    datasets: list[DatasetRole]


class FrameDetails(TypedDict):
    frames: list[FrameDetail]


class LostFrames(TypedDict):
    lost: list[int]


class Fitted(TypedDict):
    pupil: Pupil


class Fits(Fitted):
    others: list[Pupil]  # the next likeliest first


class SaveResults(TypedDict):
    outcomes: list[SaveResult]


@blueprint.get("/datasets")
@needs("user")
@endpoint()
def datasets() -> Datasets:
    """List the user's datasets."""
    return {"datasets": [DatasetRole(dataset.name, dataset.kind, role) for dataset, role in current.datasets().items()]}


@blueprint.get("/datasets/<name>")
@needs(Role.LABELLER)
@endpoint()
def status(name: str) -> DatasetStatus:
    """Give a dataset's counts and model, and the user's pace."""
    dataset = current.dataset(name)
    counts = cached(tally, dataset)
    with current.workspace().database.reading() as session:
        model, pace = current_model(session, dataset), recent_pace(session, dataset, current.user())
        newest = newest_model(session, dataset, dataset.architecture, include_rejected=True) or model
        is_set_aside = newest.status == ModelStatus.REJECTED and newest.id > model.id
        titles = ModelTitle(model.id, model.title), ModelTitle(newest.id, newest.title) if is_set_aside else None
        return DatasetStatus(counts.frames, counts.labelled, *titles, is_under_way(session, dataset, TrainJob), pace)


@blueprint.get("/datasets/<name>/queue")
@needs(Role.LABELLER)
@endpoint()
def queue(name: str, query: QueueParameters) -> FrameDetails:
    """Lease the next frames to label."""
    workspace, dataset, client = current.workspace(), current.dataset(name), Client(current.user(), query.tab)

    def find(session: Session, count: int = query.count) -> list[Frame]:
        return next_frames(session, dataset, client, QueueQuery(query.order, query.after, query.skip), count)

    frames = lease_frames(workspace, client, find)
    new = _lease_unlisted(client, query.order, query.count - len(frames))
    details, new_ids = details_with_proposals(workspace, dataset, [*frames, *new], find), {frame.id for frame in new}
    if query.order == "shuffled":  # New frames lie anywhere in the shuffle, so the client must not go on from them.
        details = [replace(detail, aside=True) if detail.id in new_ids else detail for detail in details]
    return {"frames": [detail.for_second_opinion() for detail in details]}


def _lease_unlisted(client: Client, order: Order, count: int) -> list[Frame]:
    """List and lease so many frames of the recordings. To get fewer tells a client that the queue has ended."""
    workspace, leased = current.workspace(), list[Frame]()
    while len(leased) < count and (new := refill(workspace, current.dataset(), order, count - len(leased))):
        with workspace.database.writing(durable=False) as session:  # A colleague may have listed the same ones.
            held = take(session, client, [frame.id for frame in new])
        leased += [frame for frame in new if frame.id in held]
    return leased


@blueprint.get("/datasets/<name>/review")
@needs(Role.REVIEWER)
@endpoint()
def review(name: str, query: ReviewParameters) -> FrameDetails:
    """Lease the next labels to review."""
    workspace, dataset = current.workspace(), current.dataset(name)
    client = Client(current.user(), query.tab, is_reviewing=True)

    def find(session: Session) -> list[Frame]:
        ids = Filter.parse(query.filter).ids(session, dataset)
        due = ids.where(IS_DUE_FOR_REVIEW, IS_FREE, Frame.id.not_in(query.skip)).limit(query.count)
        return frames_by_id(session, list(session.scalars(due, client.parameters)))

    frames = lease_frames(workspace, client, find, is_slow=True)
    with workspace.database.reading() as session:
        return {"frames": frame_details(session, dataset, frames)}


@blueprint.post("/datasets/<name>/leases")
@needs(Role.LABELLER)
@endpoint()
def hold(name: str, body: HeldFrames) -> LostFrames:
    """Renew these leases, and end the client's others."""
    client = _client(body)
    with current.workspace().database.writing(durable=False) as session:
        return {"lost": hold_only(session, current.dataset(name), client, body.frames)}


@blueprint.get("/datasets/<name>/leases")
@needs(Role.LABELLER)
@endpoint()
def changes(name: str, query: HeldParameters) -> QueueChanges:
    """Say which of these frames are no longer the client's, and which others now come first."""
    with current.workspace().database.reading() as session:
        return queue_changes(session, current.dataset(name), _client(query), query.frames)


def _client(held: HeldFrames | HeldParameters) -> Client:
    if held.review:
        current.require(Role.REVIEWER)
    return Client(current.user(), held.tab, held.review)


@blueprint.get(f"/datasets/<name>{current.FRAME}")
@needs(Role.LABELLER)
@endpoint()
def card(frame: Frame) -> FrameDetail:
    """Give a frame, with its labels and its proposal."""
    return as_shown(details_with_proposals(current.workspace(), current.dataset(), [frame])[0])


@blueprint.get("/datasets/<name>/proposals")
@needs(Role.LABELLER)
@endpoint()
def proposals(name: str, query: ProposalParameters) -> FrameDetails:
    """Give these frames again, with their proposals as they are now."""
    workspace, dataset = current.workspace(), current.dataset(name)
    with workspace.database.reading() as session:
        named = session.scalars(select(Frame).where(Frame.id.in_(query.frames))).all()
    frames = [frame for frame in named if frame.dataset_id == dataset.id]
    return {"frames": list(map(as_shown, details_with_proposals(workspace, dataset, frames)))}


def as_shown(detail: FrameDetail) -> FrameDetail:
    """Hide the first opinion from a labeller who may yet give the second, however they come to the frame."""
    is_own = any(label.labeller == current.user().name for label in detail.labels.values())
    return detail if is_own or current.may(Role.REVIEWER) else detail.for_second_opinion()


@blueprint.post(f"{current.FRAME}/fit")
@needs(Role.LABELLER)
@endpoint()
def fit(frame: Frame, body: Click) -> Fits:
    """Fit the pupil at a point, and offer the other shapes that it may be."""
    likeliest, *others = fits_at(current.workspace(), frame, Point(*body.point))
    return {"pupil": likeliest, "others": others}


@blueprint.post(f"{current.FRAME}/snap")
@needs(Role.LABELLER)
@endpoint()
def snap(frame: Frame, body: SentPupil) -> Fitted:
    """Move an ellipse onto the edge, or find the one behind a contour."""
    if body.ellipse:
        return {"pupil": snap_to_edge(current.workspace(), frame, body.ellipse)}
    if body.contour:
        return {"pupil": snap_to_contour(frame, body.contour)}
    raise UserError("Give an ellipse or a contour to snap.")


@blueprint.get(f"{current.FRAME}/image")
@needs(Role.LABELLER)
@endpoint(media_type="image/*")
def image(frame: Frame) -> Response:
    """Give the frame upright and lossless. With X-Bits: 16, a value is 256 x red + green."""
    return image_response(stored_for_browser(current.workspace().frames, frame.digest, frame.index))


def image_response(display: Display) -> Response:
    return Response(display.content, mimetype=display.media_type, headers={"X-Bits": "16" if display.deep else "8"})


@blueprint.post("/saves")
@needs("user")
@endpoint()
def save(body: Saves) -> SaveResults:
    """Save labels. A save that is sent twice counts once."""
    user = current.user()
    if body.user not in (None, user.name):
        abort(401, f"These labels are {body.user}'s, but {user.name} is signed in.")
    return {"outcomes": list(map(_save_result, record_saves(current.workspace(), user, body.saves)))}


def _save_result(result: Saved | Conflict | UserError) -> SaveResult:
    if isinstance(result, Saved):
        if not result.replaced:
            return SaveResult("saved")
        return SaveResult("saved", f"The label of {result.title} was {result.replaced}, so yours goes to review.")
    if isinstance(result, UserError):
        return SaveResult("refused", str(result))
    special = {None: "an import", current.user().name: f"{current.user().name}, in another tab,"}
    names = " and ".join(sorted(special.get(name, str(name)) for name in result.labellers)) or "someone else"
    return SaveResult("conflict", f"{names} has labelled {result.title} meanwhile", result.version)
