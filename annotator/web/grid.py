"""The grid of all frames, what is done to a selection of them, and a frame's history."""

from typing import Annotated

from flask import Blueprint, Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, Field

from annotator.accounts.users import members_of
from annotator.curation import edits, history
from annotator.curation.browse import choices_in, count_frames, tiles
from annotator.db.filters import IN_REVIEW, NONE, QUANTITIES, SORTS, Filter
from annotator.db.tables import Role
from annotator.jobs import queue
from annotator.jobs.kinds import (
    EditJob,
)
from annotator.media.drawing import draw, picture, view_of
from annotator.schema import Id
from annotator.web import current
from annotator.web.access import needs
from annotator.web.cache import recently
from ml.geometry.window import Window

blueprint = Blueprint("grid", __name__)
_AT_ONCE = 3000  # frames; a change to more is a job
_FOR_REVIEWERS = ("queue", "approve", "offer")
_MOST_DRAWN = 300  # revisions
_Place = Annotated[float, Field(ge=-1e6, le=1e6)]


class Page(BaseModel):
    start: Id = 0
    count: Annotated[int, Field(ge=1, le=200)] = 60


class View(BaseModel):
    x: _Place
    y: _Place
    side: Annotated[float, Field(ge=1, le=1e6)]


@blueprint.get("/datasets/<name>/frames")
@needs(Role.REVIEWER)
def page(name: str) -> str:
    dataset, chosen = current.dataset(name), _filter()
    with current.workspace().database.reading() as session:
        chosen.ids(session, dataset)  # A wrong order is refused here, and not by an empty grid.
        members = [user.name for user in members_of(session, dataset)]
    fixed = {"nothing": NONE, "reviews": IN_REVIEW, "sorts": SORTS, "quantities": QUANTITIES}
    return render_template(
        "grid.html", dataset=dataset, chosen=chosen, members=members, choices=recently(choices_in, dataset), **fixed
    )


@blueprint.get("/api/datasets/<name>/frames")
@needs(Role.REVIEWER)
def frames(name: str) -> ResponseReturnValue:
    wanted = Page.model_validate(request.args.to_dict())
    with current.workspace().database.reading() as session:
        return {"frames": tiles(session, current.dataset(name), _filter(), wanted.start, wanted.count)}


@blueprint.get("/api/datasets/<name>/count")
@needs(Role.REVIEWER)
def count(name: str) -> ResponseReturnValue:
    with current.workspace().database.reading() as session:
        return {"count": count_frames(session, current.dataset(name), _filter())}


@blueprint.get(f"/api{current.FRAME}/thumbnail")
@needs(Role.REVIEWER)
def thumbnail(frame_id: int) -> ResponseReturnValue:
    frame, view = current.frame(frame_id), View.model_validate(request.args.to_dict())
    pixels = current.workspace().frames.grey(frame.digest, frame.index)
    return Response(picture(pixels, Window(view.x, view.y, view.side)), mimetype="image/jpeg")


@blueprint.post("/api/datasets/<name>/edits")
@needs(Role.REVIEWER)
def edit(name: str) -> ResponseReturnValue:
    wanted = edits.Request.model_validate_json(request.get_data())
    workspace, dataset = current.workspace(), current.dataset(name)
    if wanted.action not in _FOR_REVIEWERS:
        current.require(Role.OWNER)
    with workspace.database.reading() as session:
        ids = edits.chosen_frames(session, dataset, wanted)
    if len(ids) > _AT_ONCE:
        return {"job": _job(EditJob(dataset=name, request=wanted.model_dump(mode="json")))}, 202
    done = edits.apply(workspace, dataset, current.user(), wanted, ids)
    return {"message": done.summary, "edit": done.id}


@blueprint.post("/api/datasets/<name>/edits/<int(max=2147483647):edit_id>/undo")
@needs(Role.REVIEWER)
def undo(name: str, edit_id: int) -> ResponseReturnValue:
    with current.workspace().database.reading() as session:
        made = edits.get_edit(session, current.dataset(name), edit_id)
    if made.user_id != current.user().id:
        current.require(Role.OWNER)
    if made.changes["count"] > _AT_ONCE:
        return {"job": _job(EditJob(dataset=name, undo=edit_id))}, 202
    return {"message": edits.undo(current.workspace(), current.dataset(name), current.user(), edit_id), "edit": None}


@blueprint.get(f"/datasets/<name>{current.FRAME}/history")
@needs(Role.REVIEWER)
def revisions(name: str, frame_id: int) -> str:
    frame = current.frame(frame_id, dataset := current.dataset(name))
    with current.workspace().database.reading() as session:
        found = history.all_revisions(session, frame)
    pixels = current.workspace().frames.grey(frame.digest, frame.index)
    standing = {each.eye: (each.id, label.pupil) for each, label, _ in reversed(found) if not each.in_conflict}
    views = {
        eye: view_of(frame.width, frame.height, [label.pupil for each, label, _ in found if each.eye == eye])
        for eye in standing
    }
    rows = [
        (each, label, user, stands, draw(pixels, [label.pupil], [] if stands else [now], views.get(each.eye)))
        for each, label, user in found[:_MOST_DRAWN]
        for id_, now in [standing.get(each.eye, (0, label.pupil))]
        for stands in [id_ == each.id]
    ]
    return render_template("history.html", dataset=dataset, frame=frame, rows=rows)


@blueprint.post(f"/datasets/<name>{current.FRAME}/history/<int(max=2147483647):revision_id>")
@needs(Role.REVIEWER)
def go_back(name: str, frame_id: int, revision_id: int) -> ResponseReturnValue:
    frame = current.frame(frame_id, dataset := current.dataset(name))
    with current.workspace().database.writing() as session:
        history.go_back(session, dataset, current.user(), frame, revision_id)
    return redirect(url_for(".revisions", name=name, frame_id=frame_id), 303)


def _filter() -> Filter:
    return Filter.parse(request.query_string.decode(errors="replace"))


def _job(arguments: EditJob) -> int:
    arguments.user = current.user().name
    return queue.request(current.workspace(), arguments).id
