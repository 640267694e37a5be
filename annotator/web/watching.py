"""A video's page, and what it calls."""

from typing import Annotated, Literal

from flask import Blueprint, Response, render_template, request
from pydantic import BaseModel, Field, FiniteFloat, field_validator
from typing_extensions import TypedDict

from annotator.db.tables import Role
from annotator.errors import NotFoundError
from annotator.labelling.frame_details import FrameDetail
from annotator.labelling.guide import guide_of
from annotator.labelling.schemas import MAX_COMMENT
from annotator.labelling.watching.curves import Curve, Quantity, SeenTimeline, Stretch, VideoSummary
from annotator.labelling.watching.pictures import Picture, pictures_from
from annotator.labelling.watching.videos import WatchedVideo
from annotator.schema import Id
from annotator.web import current
from annotator.web.access import needs
from annotator.web.api import as_shown, image_response
from annotator.web.endpoints import endpoint

blueprint = Blueprint("watching", __name__)
_VIDEO = "/api/datasets/<name>/video"


class VideoParameters(BaseModel):
    path: str


class FrameNumber(VideoParameters):
    index: Id


class DetailParameters(FrameNumber):
    previous: bool = False  # for the frame before that one


class DoubtParameters(FrameNumber):
    way: Literal["next", "previous"] = "next"
    accepted: bool = False  # That frame's proposal counts as accepted already.


class CurveParameters(VideoParameters):
    of: Quantity = "diameter"
    start: FiniteFloat | None = None
    end: FiniteFloat | None = None
    buckets: Annotated[int, Field(ge=1, le=8000)] = 1000


class PictureParameters(VideoParameters):
    index: Id = 0
    time: FiniteFloat | None = None  # in place of `index`
    step: Annotated[int, Field(ge=-1, le=10_000)] = 1
    count: Annotated[int, Field(ge=1, le=60)] = 1

    @field_validator("step")
    @classmethod
    def _moves(cls, step: int) -> int:
        if not step:
            raise ValueError("a step cannot be 0")
        return step


class Pictures(TypedDict):
    pictures: list[Picture]


class Doubt(TypedDict):
    stretch: Stretch | None


@blueprint.get("/datasets/<name>/video")
@needs(Role.LABELLER)
def page(name: str) -> str:
    video = _video(VideoParameters(path=request.args["path"]))
    shown = {"shape": video.shape(), "guide": guide_of(video.dataset), "max_comment": MAX_COMMENT}
    return render_template("video.html", dataset=video.dataset, path=video.path, **shown)


@blueprint.get(_VIDEO)
@needs(Role.LABELLER)
@endpoint()
def summary(name: str, query: VideoParameters) -> VideoSummary:
    """Give a video's length, and count its labels, its blinks and the doubtful stretches that are left."""
    return timeline_of(query).summary()


@blueprint.get(f"{_VIDEO}/curve")
@needs(Role.LABELLER)
@endpoint()
def curve(name: str, query: CurveParameters) -> Curve:
    """Give a part of its trace, as the least and the greatest value in each bucket."""
    return timeline_of(query).curve(query.of, query.start, query.end, query.buckets)


@blueprint.get(f"{_VIDEO}/doubt")
@needs(Role.LABELLER)
@endpoint()
def doubt(name: str, query: DoubtParameters) -> Doubt:
    """Give the doubtful stretch after a frame, or before it."""
    return {"stretch": timeline_of(query).doubt_beside(query.index, query.way == "next", query.accepted)}


@blueprint.get(f"{_VIDEO}/pictures")
@needs(Role.LABELLER)
@endpoint()
def pictures(name: str, query: PictureParameters) -> Pictures:
    """Give frames as small JPEGs, each with its shapes."""
    video, start = _video(query), query.index
    if query.time is not None:
        with current.workspace().database.reading() as session:
            start = video.index_at(session, query.time)
    return {"pictures": pictures_from(video, start, query.step, query.count, as_shown)}


@blueprint.get(f"{_VIDEO}/frame")
@needs(Role.LABELLER)
@endpoint()
def detail(name: str, query: DetailParameters) -> FrameDetail:
    """Give a frame by its number, without listing it."""
    video, indices = _video(query), [query.index]
    if query.previous:
        with current.workspace().database.reading() as session:
            indices = video.indices(session, query.index - 1, -1, 1)
    if not indices:
        raise NotFoundError("This is the first frame of its recording.")
    return as_shown(video.detail(indices[0]))


@blueprint.get(f"{_VIDEO}/image")
@needs(Role.LABELLER)
@endpoint(media_type="image/*")
def image(name: str, query: FrameNumber) -> Response:
    """Give a frame by its number, upright and lossless, without listing it."""
    return image_response(_video(query).image(query.index))


@blueprint.post(f"{_VIDEO}/list")
@needs(Role.LABELLER)
@endpoint()
def list_frame(name: str, body: FrameNumber) -> FrameDetail:
    """List a frame, so that it has an id to be saved under."""
    return as_shown(_video(body).list_frame(body.index))


@blueprint.post(f"{_VIDEO}/track")
@needs(Role.LABELLER)
@endpoint()
def track(name: str, body: FrameNumber) -> VideoSummary:
    """Propose at once for the part of the video that has this frame, if no worker has yet."""
    _video(body).propose_at(body.index)
    return timeline_of(body).summary()


def timeline_of(named: VideoParameters) -> SeenTimeline:
    return SeenTimeline.of(_video(named), None if current.may(Role.REVIEWER) else current.user().name)


def _video(named: VideoParameters) -> WatchedVideo:
    return WatchedVideo.find(current.workspace(), current.dataset(), named.path)
