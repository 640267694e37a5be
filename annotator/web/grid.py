"""The grid of all frames, what is done to a selection of them, and a frame's history."""

from contextlib import suppress
from typing import Annotated

from flask import Blueprint, Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from annotator.accounts.users import members_of
from annotator.curation import edits, history
from annotator.curation.browse import FrameSummary, choices_in, count_frames, frame_summaries
from annotator.db.filters import FILTERS, IN_REVIEW, NONE, SORTS, Filter, FilterQuery
from annotator.db.recordings import count_unlisted
from annotator.db.tables import Frame, Role
from annotator.errors import UserError
from annotator.jobs import queue
from annotator.jobs.kinds import EditJob
from annotator.labelling.flags import can_reopen
from annotator.media.drawing import draw, picture, view_of
from annotator.messages.curation import describe_result
from annotator.schema import Id
from annotator.web import current
from annotator.web.access import needs
from annotator.web.cache import cached
from annotator.web.endpoints import Started, endpoint
from ml.geometry.window import Window

blueprint = Blueprint("grid", __name__)
_AT_ONCE = 3000  # frames; a change to more is a job
_FOR_REVIEWERS = ("queue", "approve", "offer")
_MOST_DRAWN = 300  # revisions
_Coordinate = Annotated[float, Field(ge=-1e6, le=1e6)]


class PageParameters(BaseModel):
    start: Id = 0
    count: Annotated[int, Field(ge=1, le=200)] = 60


class ThumbnailParameters(BaseModel):
    x: _Coordinate
    y: _Coordinate
    side: Annotated[float, Field(ge=1, le=1e6)]


class Edited(BaseModel):
    message: str
    edit: int | None  # by which it can be undone


class FrameSummaries(TypedDict):
    frames: list[FrameSummary]


class Count(TypedDict):
    count: int


@blueprint.get("/datasets/<name>/frames")
@needs(Role.REVIEWER)
def page(name: str) -> str:
    dataset, chosen = current.dataset(name), _filter()
    with current.workspace().database.reading() as session:
        chosen.conditions(session, dataset)  # A wrong one is refused here, and not by an empty grid.
        members = [user.name for user in members_of(session, dataset)]
    fixed = {"nothing": NONE, "reviews": IN_REVIEW, "sorts": SORTS, "filters": FILTERS}
    found = {"members": members, "choices": cached(choices_in, dataset), "unlisted": cached(count_unlisted, dataset)}
    return render_template("grid.html", dataset=dataset, chosen=chosen.values, **found, **fixed)


@blueprint.get("/api/datasets/<name>/frames")
@needs(Role.REVIEWER)
@endpoint(reads=(FilterQuery,))
def frames(name: str, query: PageParameters) -> FrameSummaries:
    """Give a page of the frames that pass a filter."""
    with current.workspace().database.reading() as session:
        return {"frames": frame_summaries(session, current.dataset(name), _filter(), query.start, query.count)}


@blueprint.get("/api/datasets/<name>/count")
@needs(Role.REVIEWER)
@endpoint(reads=(FilterQuery,))
def count(name: str) -> Count:
    """Count the frames that pass a filter."""
    with current.workspace().database.reading() as session:
        return {"count": count_frames(session, current.dataset(name), _filter())}


@blueprint.get(f"/api{current.FRAME}/thumbnail")
@needs(Role.REVIEWER)
@endpoint(media_type="image/jpeg")
def thumbnail(frame: Frame, query: ThumbnailParameters) -> Response:
    """Give a square of the frame, small."""
    pixels = current.workspace().frames.grey(frame.digest, frame.index)
    return Response(picture(pixels, Window(query.x, query.y, query.side)), mimetype="image/jpeg")


@blueprint.post("/api/datasets/<name>/edits")
@needs(Role.REVIEWER)
@endpoint()
def edit(name: str, body: edits.EditRequest) -> Edited | Started:
    """Change many frames. For over 3,000 it starts a job."""
    workspace, dataset = current.workspace(), current.dataset(name)
    if body.action not in _FOR_REVIEWERS:
        current.require(Role.OWNER)
    with workspace.database.reading() as session:
        ids = edits.chosen_frames(session, dataset, body)
    if len(ids) > _AT_ONCE:
        return _start(EditJob(dataset=name, request=body.model_dump(mode="json")))
    result = edits.apply(workspace, dataset, current.user(), body, ids)
    return Edited(message=describe_result(result), edit=result.edit_id)


@blueprint.post("/api/datasets/<name>/edits/<int(max=2147483647):edit_id>/undo")
@needs(Role.REVIEWER)
@endpoint()
def undo(name: str, edit_id: int) -> Edited | Started:
    """Undo such a change."""
    workspace, dataset = current.workspace(), current.dataset(name)
    with workspace.database.reading() as session:
        made = edits.get_edit(session, dataset, edit_id)
    if made.user_id != current.user().id:
        current.require(Role.OWNER)
    if edits.EditDescription.model_validate(made.description).count > _AT_ONCE:
        return _start(EditJob(dataset=name, undo=edit_id))
    return Edited(message=describe_result(edits.undo(workspace, dataset, current.user(), edit_id)), edit=None)


@blueprint.get(f"/datasets/<name>{current.FRAME}/history")
@needs(Role.REVIEWER)
def revisions(name: str, frame_id: int) -> str:
    frame = current.frame(frame_id, dataset := current.dataset(name))
    with current.workspace().database.reading() as session:
        found, comments = history.all_revisions(session, frame), history.all_comments(session, frame)
    pixels = None
    with suppress(UserError):  # The history is still of use if the image is lost.
        pixels = current.workspace().frames.grey(frame.digest, frame.index)
    newest = {
        revision.eye: (revision.id, label.pupil) for revision, label, _ in found[::-1] if not revision.in_conflict
    }
    pupils = {eye: [label.pupil for revision, label, _ in found if revision.eye == eye] for eye in newest}
    views, rows = {eye: view_of(frame.width, frame.height, pupils[eye], dataset.kind) for eye in newest}, []
    for revision, label, user in found[:_MOST_DRAWN]:
        current_id, current_pupil = newest.get(revision.eye, (0, label.pupil))
        is_current = current_id == revision.id
        beside = [] if is_current else [current_pupil]
        drawing = None if pixels is None else draw(pixels, [label.pupil], beside, views.get(revision.eye))
        rows.append((revision, label, user, is_current, drawing))
    shown = {"rows": rows, "comments": comments, "is_going_back": history.is_going_back, "can_reopen": can_reopen}
    return render_template("history.html", dataset=dataset, frame=frame, **shown)


@blueprint.post(f"/datasets/<name>{current.FRAME}/history/<int(max=2147483647):revision_id>")
@needs(Role.REVIEWER)
def go_back(name: str, frame_id: int, revision_id: int) -> ResponseReturnValue:
    frame = current.frame(frame_id, dataset := current.dataset(name))
    with current.workspace().database.writing() as session:
        change = session, dataset, current.user(), frame, revision_id
        if "undo" in request.args:
            is_done = history.undo_going_back(*change)
        else:
            is_done = history.go_back(*change, seen=request.args.get("seen", type=int))
    return redirect(url_for(".revisions", name=name, frame_id=frame_id, stale=None if is_done else 1), 303)


def _filter() -> Filter:
    return Filter.parse(request.query_string.decode(errors="replace"))


def _start(arguments: EditJob) -> Started:
    arguments.user = current.user().name
    return Started(job=queue.request(current.workspace(), arguments).id)
