"""A dataset's members: who they are and how far each has got, and inviting and removing them."""

from flask import Blueprint, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel
from sqlalchemy.orm import Session

from annotator.accounts import users
from annotator.accounts.grants import set_role
from annotator.accounts.links import has_link, invitation_link
from annotator.accounts.scopes import invited_by, revoke_invitations
from annotator.accounts.tokens import can_sign_in
from annotator.curation.progress import progress_in
from annotator.db.tables import Dataset, Role, User
from annotator.db.users import find_user
from annotator.errors import NotFoundError, UserError
from annotator.web import current
from annotator.web.access import needs
from annotator.web.cache import cached

blueprint = Blueprint("team", __name__, url_prefix="/datasets/<name>/team")


class _Membership(BaseModel):
    user: str
    role: Role | None = None


@blueprint.get("")
@needs(Role.REVIEWER)
def page(name: str) -> str:
    dataset = current.dataset(name)
    with current.workspace().database.reading() as records:
        members = users.members_of(records, dataset)
        # For each who has yet to sign in, whether a link is waiting.
        awaited = {
            user.name: has_link(records, user, dataset, role)
            for user, role in members.items()
            if not can_sign_in(records, user, dataset, role)
        }
    progress = {member.name: member for member in cached(progress_in, dataset)}
    if progress.keys() != {user.name for user in members}:  # Another process has changed the team.
        progress = {member.name: member for member in cached(progress_in, dataset, afresh=True)}
    rows = [(user, role, progress[user.name]) for user, role in members.items() if user.name in progress]
    outcome = session.pop("team") if session.get("team", {}).get("dataset") == name else None
    return render_template("team.html", dataset=dataset, rows=rows, awaited=awaited, roles=list(Role), outcome=outcome)


@blueprint.post("")
@needs(Role.OWNER)
def change(name: str) -> ResponseReturnValue:
    """Give somebody a role, and a link if they have no other way to use it."""
    wanted = _Membership.model_validate({key: text.strip() for key, text in request.form.items() if text})
    if not wanted.role:
        return redirect(url_for(".confirm_removal", name=name, user=wanted.user), 303)
    workspace, dataset, link = current.workspace(), current.dataset(name), None
    with workspace.database.writing() as records:
        if known := find_user(records, wanted.user):
            _check_changeable(known)
        user = known or users.add_user(records, wanted.user)
        is_from_elsewhere = known is not None and user not in users.members_of(records, dataset)
        set_role(records, user, dataset, wanted.role)
        if not (can_sign_in(records, user, dataset, wanted.role) or has_link(records, user, dataset, wanted.role)):
            link = invitation_link(workspace, records, current.user(), user, dataset)
    return _show_outcome(dataset, user, role=wanted.role, link=link, is_from_elsewhere=is_from_elsewhere)


@blueprint.post("/link")
@needs(Role.OWNER)
def new_link(name: str) -> ResponseReturnValue:
    """Replace a member's link. An owner gets none for a colleague who can sign in, lest they act under that name."""
    workspace, dataset = current.workspace(), current.dataset(name)
    with workspace.database.writing() as records:
        user, role = _member(records, dataset)
        if can_sign_in(records, user, dataset, role) and not current.user().is_admin:
            raise UserError(f"{user.name} has signed in. Only an administrator can give them another link.")
        link = invitation_link(workspace, records, current.user(), user, dataset)
    return _show_outcome(dataset, user, role=role, link=link)


@blueprint.get("/remove")
@needs(Role.OWNER)
def confirm_removal(name: str) -> str:
    dataset = current.dataset(name)
    with current.workspace().database.reading() as records:
        user, _ = _member(records, dataset)
        invited = invited_by(records, user, dataset)
        return render_template("remove_user.html", dataset=dataset, user=user, invited=invited)


@blueprint.post("/remove")
@needs(Role.OWNER)
def remove(name: str) -> ResponseReturnValue:
    dataset = current.dataset(name)
    with current.workspace().database.writing() as records:
        user, _ = _member(records, dataset)
        set_role(records, user, dataset, None)
        revoked = revoke_invitations(records, user, dataset) if "revoke" in request.form else []
    return _show_outcome(dataset, user, revoked=len(revoked))


def _member(records: Session, dataset: Dataset) -> tuple[User, Role]:
    """Return the member whom the request names, if the one who asks may change them."""
    name = request.values.get("user", "")
    user = find_user(records, name)
    if not user or not (role := users.roles_of(records, user).get(dataset.id)):
        raise NotFoundError(f"Nobody in the team of {dataset.name} is named {name!r}.")
    _check_changeable(user)
    return user, role


def _check_changeable(user: User) -> None:
    if user.is_admin or user.id == current.user().id:
        raise UserError("Nobody can change their own role, or an administrator's.")
    if user.removed_at:
        raise UserError(
            f"{user.name} was removed from this server. An administrator can bring them back with `annotator link`."
        )


def _show_outcome(dataset: Dataset, user: User, **outcome: object) -> ResponseReturnValue:
    """Redirect to the page, which tells the outcome once. Reloading it then sends no form again."""
    session["team"] = {"dataset": dataset.name, "user": user.name, **outcome}
    return redirect(url_for(".page", name=dataset.name), 303)
