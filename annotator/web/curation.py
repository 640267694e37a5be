"""The page on which a dataset's quality is looked after, and its plots of coverage."""

from typing import Annotated

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, Field
from sqlalchemy import update

from annotator.accounts.users import members_of
from annotator.admin.erasure import frames_to_erase
from annotator.curation.agreement import agreement_in
from annotator.curation.browse import choices_in, findings_in
from annotator.curation.coverage import coverage_of
from annotator.curation.edits import recent_edits
from annotator.db.erasures import subject_mark, unfinished_erasures
from annotator.db.tables import Dataset, Role, now
from annotator.errors import UserError
from annotator.jobs import queue
from annotator.jobs.kinds import EraseJob, QualityScanJob
from annotator.messages.curation import describe_edit
from annotator.web import current
from annotator.web.access import needs
from annotator.web.cache import cached
from annotator.web.jobs import start_job
from annotator.wording import composed, counted

blueprint = Blueprint("curation", __name__, url_prefix="/datasets/<name>")
_Percent = Annotated[float, Field(ge=0, le=100)]


class _Shares(BaseModel):
    overlap: _Percent
    blind: _Percent


@blueprint.get("/quality")
@needs(Role.REVIEWER)
def quality(name: str) -> str:
    dataset = current.dataset(name)
    with current.workspace().database.reading() as session:
        scan, edits = queue.last_job(session, dataset, QualityScanJob), recent_edits(session, dataset)
        members = [user.name for user in members_of(session, dataset)]
        is_erasing = any(erased_from.id == dataset.id for _, erased_from in unfinished_erasures(session))
    found = {"findings": findings_in, "agreement": agreement_in, "choices": choices_in}
    counts = {key: cached(count, dataset) for key, count in found.items()}
    helpers = {"now": now(), "describe_edit": describe_edit, "is_erasing": is_erasing, "members": members}
    return render_template("quality.html", dataset=dataset, scan=scan, edits=edits, **counts, **helpers)


@blueprint.get("/coverage")
@needs(Role.REVIEWER)
def coverage(name: str) -> str:
    dataset = current.dataset(name)
    return render_template("coverage.html", dataset=dataset, coverage=cached(coverage_of, dataset))


@blueprint.post("/survey")
@needs(Role.REVIEWER)
def scan(name: str) -> ResponseReturnValue:
    queue.enqueue(current.workspace(), current.dataset(name), QualityScanJob(user=current.user().name))
    return redirect(url_for(".quality", name=name), 303)


@blueprint.post("/shares")
@needs(Role.OWNER)
def set_shares(name: str) -> ResponseReturnValue:
    shares = {key: percent / 100 for key, percent in _Shares.model_validate(request.form.to_dict())}
    with current.workspace().database.writing() as session:
        session.execute(update(Dataset).where(Dataset.id == current.dataset(name).id).values(shares))
    return redirect(url_for(".quality", name=name), 303)


@blueprint.post("/erase")
@needs(Role.OWNER)
def erase(name: str) -> ResponseReturnValue:
    subject, dataset = request.form["subject"], current.dataset(name)
    with current.workspace().database.reading() as session:
        count = frames_to_erase(session, dataset, subject)
    if count and "confirmation" not in request.form:
        return render_template("erase.html", dataset=dataset, subject=subject, frames=counted(count, "frame"))
    if count and composed(request.form["confirmation"].strip()) != composed(subject.strip()):
        raise UserError("That is not the subject's name, so nothing is erased.")
    return start_job(EraseJob(dataset=name, mark=subject_mark(subject)), url_for("versions.overview"))


@blueprint.post("/erase/finish")
@needs(Role.OWNER)
def finish_erasure(name: str) -> ResponseReturnValue:
    return start_job(EraseJob(dataset=name), url_for("versions.overview"))
