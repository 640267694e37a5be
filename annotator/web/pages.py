"""The list of datasets, a dataset's guide and flags, and the labelling screen."""

import shutil

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import TypeAdapter
from sqlalchemy import select
from sqlalchemy.exc import DBAPIError

from annotator.db.datasets import frame_at, tally
from annotator.db.tables import Role
from annotator.jobs.broker import is_redis_down, redis_url
from annotator.jobs.workers import unserved_queues
from annotator.labelling import guide
from annotator.labelling.flags import can_reopen, find_flag, open_flags_in, reopen_flag, resolve_flag
from annotator.labelling.recordings import recordings_in
from annotator.labelling.schemas import MAX_COMMENT
from annotator.models.history import current_model
from annotator.schema import Id
from annotator.web import current
from annotator.web.access import needs
from annotator.web.cache import cached
from annotator.web.scores import render_scores

blueprint = Blueprint("pages", __name__)
_LEAST_FREE_BYTES = 200_000_000
_FLAG_ID = TypeAdapter[int](Id)


@blueprint.get("/")
@needs("user")
def datasets() -> str:
    with current.workspace().database.reading() as session:
        rows = [
            (each, role, cached(tally, each), current_model(session, each)) for each, role in current.datasets().items()
        ]
    return render_template("datasets.html", rows=rows)


@blueprint.get("/datasets/<name>")
@needs(Role.LABELLER)
def dataset(name: str) -> str:
    chosen = current.dataset(name)
    with current.workspace().database.reading() as session:
        flags, flag_count = open_flags_in(session, chosen)
        resolved = find_flag(session, chosen, request.args.get("resolved", 0, _FLAG_ID.validate_python))
    videos = cached(recordings_in, chosen)
    shown = {"tally": cached(tally, chosen), "guide": guide.guide_of(chosen), "limit": guide.MAX_LENGTH}
    shown["resolved"] = resolved if resolved and can_reopen(resolved) else None
    shown["scores"] = render_scores(chosen) if current.may(Role.OWNER) else ""
    return render_template("dataset.html", dataset=chosen, flags=flags, flag_count=flag_count, videos=videos, **shown)


@blueprint.post("/datasets/<name>/guide")
@needs(Role.OWNER)
def edit_guide(name: str) -> ResponseReturnValue:
    chosen = current.dataset(name)
    with current.workspace().database.writing() as session:
        guide.set_guide(session, chosen, request.form["guide"])
    return redirect(url_for(".dataset", name=name, saved=1), 303)


@blueprint.post("/datasets/<name>/flags/<int(max=2147483647):flag_id>/resolve")
@needs(Role.REVIEWER)
def resolve(name: str, flag_id: int) -> ResponseReturnValue:
    chosen = current.dataset(name)
    with current.workspace().database.writing() as session:
        if "undo" in request.args:
            reopen_flag(session, chosen, flag_id)
            return redirect(url_for(".dataset", name=name), 303)
        if not resolve_flag(session, chosen, current.user(), flag_id):
            return redirect(url_for(".dataset", name=name, stale=1), 303)
    return redirect(url_for(".dataset", name=name, resolved=flag_id), 303)


@blueprint.get("/datasets/<name>/label")
@needs(Role.LABELLER)
def label(name: str) -> ResponseReturnValue:
    chosen = current.dataset(name)
    if path := request.args.get("path"):  # as a report names a frame: ids differ between copies of a dataset
        with current.workspace().database.reading() as session:
            frame = frame_at(session, chosen, path, request.args.get("index", 0, int))
        return redirect(url_for(".label", name=name, frame=frame.id))
    if "review" in request.args:
        current.require(Role.REVIEWER)
    return render_template("label.html", dataset=chosen, guide=guide.guide_of(chosen), max_comment=MAX_COMMENT)


@blueprint.get("/health")
@needs("nothing")
def health() -> ResponseReturnValue:
    """Answer a monitor. This tells a stranger nothing of the data."""
    workspace = current.workspace()
    try:
        with workspace.database.reading() as session:
            has_database = session.scalar(select(1)) == 1 and not workspace.is_left_behind
    except DBAPIError:
        has_database = False
    parts = {"database": has_database, "disk": shutil.disk_usage(workspace.home).free > _LEAST_FREE_BYTES}
    if redis_url():
        parts["redis"] = not is_redis_down(workspace)
    status = 200 if all(parts.values()) else 503  # A server may be run without workers on purpose.
    parts["workers"] = has_database and not unserved_queues(workspace)
    return parts, status
