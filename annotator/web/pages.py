"""The list of datasets, a dataset's guide and flags, and the labelling screen."""

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from annotator.accounts import FIRST_USER
from annotator.datasets import all_datasets, frame_at, tally
from annotator.labelling import guide
from annotator.labelling.flags import flags_in, resolve_flag
from annotator.labelling.messages import MAX_COMMENT
from annotator.labelling.recordings import recordings_in
from annotator.learning.models import current_model
from annotator.web import current

blueprint = Blueprint("pages", __name__)


@blueprint.get("/")
def datasets() -> str:
    with current.workspace().database.reading() as session:
        rows = [(each, tally(session, each), current_model(session, each)) for each in all_datasets(session)]
    return render_template("datasets.html", rows=rows)


@blueprint.get("/datasets/<name>")
def dataset(name: str) -> str:
    chosen = current.dataset(name)
    with current.workspace().database.reading() as session:
        flags, videos = flags_in(session, chosen), recordings_in(session, chosen)
    text, limit = guide.guide_of(chosen), guide.MAX_LENGTH
    return render_template(
        "dataset.html", dataset=chosen, flags=flags, videos=videos, guide=text, limit=limit, is_owner=_is_owner()
    )


@blueprint.post("/datasets/<name>/guide")
def edit_guide(name: str) -> ResponseReturnValue:
    if not _is_owner():
        abort(403, "Only the owner can change the guide.")
    chosen = current.dataset(name)
    with current.workspace().database.writing() as session:
        guide.set_guide(session, chosen, request.form["guide"])
    return redirect(url_for(".dataset", name=name, saved=1), 303)


@blueprint.post("/datasets/<name>/flags/<int(max=2147483647):flag_id>/resolve")
def resolve(name: str, flag_id: int) -> ResponseReturnValue:
    with current.workspace().database.writing() as session:
        resolve_flag(session, flag_id)
    return redirect(url_for(".dataset", name=name), 303)


@blueprint.get("/datasets/<name>/label")
def label(name: str) -> ResponseReturnValue:
    chosen = current.dataset(name)
    if path := request.args.get("path"):  # as a report names a frame: ids differ between copies of a dataset
        with current.workspace().database.reading() as session:
            frame = frame_at(session, chosen, path, request.args.get("index", 0, int))
        return redirect(url_for(".label", name=name, frame=frame.id))
    return render_template("label.html", dataset=chosen, guide=guide.guide_of(chosen), max_comment=MAX_COMMENT)


def _is_owner() -> bool:
    return current.user().name == FIRST_USER
