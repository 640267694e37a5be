"""A dataset's members: who they are, how far each has got, and inviting more."""

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel

from annotator.accounts import users
from annotator.accounts.links import sign_in_link
from annotator.curation.progress import progress_in
from annotator.db.tables import Role
from annotator.errors import NotFoundError, UserError
from annotator.web import current
from annotator.web.access import needs
from annotator.web.cache import cached

blueprint = Blueprint("team", __name__)


class _Membership(BaseModel):
    user: str
    role: Role | None = None


@blueprint.get("/datasets/<name>/team")
@needs(Role.REVIEWER)
def page(name: str, invited: str | None = None, link: str | None = None) -> str:
    dataset = current.dataset(name)
    members = cached(progress_in, dataset)
    return render_template("team.html", dataset=dataset, members=members, roles=list(Role), invited=invited, link=link)


@blueprint.post("/datasets/<name>/team")
@needs(Role.OWNER)
def change(name: str) -> ResponseReturnValue:
    """Set a member's role. Only a new user gets a link, or an owner could reach somebody else's other datasets."""
    wanted = _Membership.model_validate({key: text.strip() for key, text in request.form.items() if text})
    link = None
    with current.workspace().database.writing() as session:
        user = users.find_user(session, wanted.user)
        if user and (user.is_admin or user.id == current.user().id):
            raise UserError("Nobody can change their own role, or an administrator's.")
        if user and user.removed_at:
            raise UserError(
                f"{user.name} was removed from this server. An administrator can bring them back with `annotator link`."
            )
        if not user and not wanted.role:
            raise NotFoundError(f"There is no user named {wanted.user!r}. To invite one, choose a role.")
        if not user or (current.user().is_admin and users.is_unused(session, user)):
            user = users.add_user(session, wanted.user)
            link = sign_in_link(current.workspace(), session, user) if wanted.role else None
        users.set_role(session, user, current.dataset(name), wanted.role)
    cached(progress_in, current.dataset(name), afresh=True)
    return page(name, user.name, link) if link else redirect(url_for(".page", name=name), 303)
