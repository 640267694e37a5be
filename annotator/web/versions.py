"""Versions and reports. Whatever needs DVC is left to a job."""

from flask import Blueprint, Response, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from annotator.admin.erasing.results import page_shows
from annotator.admin.purge import plan_purge
from annotator.db.datasets import deleted_names
from annotator.db.erasures import last_erasure_id
from annotator.db.tables import Role
from annotator.errors import NotFoundError, UserError
from annotator.jobs.kinds import ChangesJob, PurgeJob, VersionJob
from annotator.messages.erasure import describe_plan, describe_remotes
from annotator.messages.versions import describe_scores, with_version
from annotator.pipeline.adopt import adopt_final, final_models
from annotator.pipeline.reports.summary import card_of, summary_in
from annotator.pipeline.versions import MAX_MESSAGE, NAME_PATTERN, check_new_version
from annotator.versioning.contents import datasets_in
from annotator.versioning.git import all_versions, get_version
from annotator.versioning.redaction import redaction_of
from annotator.web import current
from annotator.web.access import needs
from annotator.web.jobs import standalone, start_job
from annotator.workspace import report_file

blueprint = Blueprint("versions", __name__)
_MAX_LISTED = 50


@blueprint.get("/versions")
@needs("user")
def overview() -> str:
    root = current.workspace().root
    versions = all_versions(root)
    datasets_of = {version: datasets_in(root, version) for version in versions[:_MAX_LISTED]}
    datasets = []
    for name in (dataset.name for dataset in current.datasets(Role.OWNER)):
        rows = [(version, summary_in(root, version, name)) for version, names in datasets_of.items() if name in names]
        datasets.append((name, report_file(root, name, "html").exists(), final_models(root, name), rows))
    with current.workspace().database.reading() as session:
        with_erasures = [name for name, *_ in datasets if last_erasure_id(session, name)]
        deleted = deleted_names(session) if current.user().is_admin else []
    purges = {"with_erasures": with_erasures, "deleted": deleted}
    form = {"name_pattern": NAME_PATTERN, "max_message": MAX_MESSAGE, "suggestion": f"v{len(versions) + 1}"}
    return render_template("versions.html", datasets=datasets, describe_scores=describe_scores, **form, **purges)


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
    with current.workspace().database.reading() as session:
        redaction = redaction_of(session, name)
    if redaction and page_shows(path.read_bytes(), redaction):  # A checkout or a pull has brought it back.
        raise NotFoundError(f"The report on {name} shows somebody who was erased since. Make a version for a new one.")
    return standalone(path)


@blueprint.get("/versions/purge")
@needs("user")
def purge_page() -> str:
    plan = plan_purge(current.workspace(), _to_purge(request.args["dataset"]))
    return render_template("purge.html", plan=plan, lines=describe_plan(plan), remotes=describe_remotes(plan.remotes))


@blueprint.post("/versions/purge")
@needs("user")
def purge() -> ResponseReturnValue:
    name, with_remotes = _to_purge(request.form["dataset"]), "remotes" in request.form
    if with_remotes and not current.user().is_admin:
        abort(403, "Only an administrator can purge the remotes.")
    if request.form["confirmation"].strip() != plan_purge(current.workspace(), name).dataset:
        raise UserError("That is not the dataset's name, so nothing is purged.")
    return start_job(PurgeJob(dataset=name, with_remotes=with_remotes))


@blueprint.get("/datasets/<name>/card")
@needs(Role.OWNER)
def card(name: str) -> ResponseReturnValue:
    root = current.workspace().root
    dataset, version = current.dataset(name), get_version(root, request.args["version"])
    return Response(with_version(card_of(root, dataset.name, version), version), mimetype="text/plain")


@blueprint.post("/datasets/<name>/changes")
@needs(Role.OWNER)
def changes(name: str) -> ResponseReturnValue:
    old, new = request.form["old"], request.form.get("new") or None
    get_version(current.workspace().root, old)
    if new:
        get_version(current.workspace().root, new)
    return start_job(ChangesJob(dataset=name, old=old, new=new))


@blueprint.post("/datasets/<name>/adopt")
@needs(Role.OWNER)
def adopt(name: str) -> ResponseReturnValue:
    adopt_final(current.workspace(), current.dataset(name), request.args.get("model"))
    return redirect(url_for("jobs.overview"), 303)


def _to_purge(name: str) -> str:
    """Admit the dataset's owner, or an administrator, who alone is left once it is deleted."""
    return name if current.user().is_admin else current.dataset(name).name
