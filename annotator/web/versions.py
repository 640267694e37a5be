"""Versions and reports. Whatever needs DVC is left to a job."""

from flask import Blueprint, Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from annotator.db.tables import Role
from annotator.errors import NotFoundError
from annotator.jobs.kinds import (
    ChangesJob,
    VersionJob,
)
from annotator.pipeline.adopt import adopt_final, final_models
from annotator.pipeline.reports.summary import card_of, summary_in
from annotator.pipeline.versions import MAX_MESSAGE, NAME_PATTERN, check_new_version
from annotator.versioning.contents import datasets_in
from annotator.versioning.git import all_versions, get_version
from annotator.web import current
from annotator.web.access import needs
from annotator.web.jobs import standalone, start_job
from annotator.workspace import report_file

blueprint = Blueprint("versions", __name__)
_MOST_LISTED = 50


@blueprint.get("/versions")
@needs("user")
def overview() -> str:
    root = current.workspace().root
    names = [dataset.name for dataset in current.datasets(Role.OWNER)]
    versions = all_versions(root)
    holdings = {version: datasets_in(root, version) for version in versions[:_MOST_LISTED]}
    datasets = [
        (
            *(name, report_file(root, name, "html").exists(), final_models(root, name)),
            [(version, summary_in(root, version, name)) for version, held in holdings.items() if name in held],
        )
        for name in names
    ]
    form = {"name_pattern": NAME_PATTERN, "max_message": MAX_MESSAGE, "suggestion": f"v{len(versions) + 1}"}
    return render_template("versions.html", datasets=datasets, **form)


@blueprint.post("/versions")
@needs("admin")
def create() -> ResponseReturnValue:
    name, message = request.form["name"].strip(), request.form.get("message", "").strip()
    check_new_version(current.workspace().root, name, message)
    return start_job(VersionJob(name=name, message=message))


@blueprint.get("/datasets/<name>/report")
@needs(Role.REVIEWER)
def report(name: str) -> ResponseReturnValue:
    if not (path := report_file(current.workspace().root, current.dataset(name).name, "html")).exists():
        raise NotFoundError(f"{name} has no report yet. Make a version, or run `dvc repro`.")
    return standalone(path)


@blueprint.get("/datasets/<name>/card")
@needs(Role.OWNER)
def card(name: str) -> ResponseReturnValue:
    root = current.workspace().root
    text = card_of(root, current.dataset(name).name, get_version(root, request.args["version"]))
    return Response(text, mimetype="text/plain")


@blueprint.post("/datasets/<name>/changes")
@needs(Role.OWNER)
def changes(name: str) -> ResponseReturnValue:
    old, new = request.form["old"], request.form.get("new") or None
    for version in filter(None, (old or "?", new)):
        get_version(current.workspace().root, version)
    return start_job(ChangesJob(dataset=name, old=old, new=new))


@blueprint.post("/datasets/<name>/adopt")
@needs(Role.OWNER)
def adopt(name: str) -> ResponseReturnValue:
    adopt_final(current.workspace(), current.dataset(name), request.args.get("model"))
    return redirect(url_for("jobs.overview"), 303)
