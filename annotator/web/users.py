"""The administrators' page of all the server's users."""

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy.orm import Session

from annotator.accounts.grants import remove_user
from annotator.accounts.scopes import invited_by, revoke_invitations
from annotator.accounts.users import all_users, get_user
from annotator.db.tables import User
from annotator.errors import UserError
from annotator.messages.accounts import describe_revoked, describe_rights
from annotator.web import current
from annotator.web.access import needs

blueprint = Blueprint("users", __name__, url_prefix="/users")


@blueprint.get("")
@needs("admin")
def page() -> str:
    with current.workspace().database.reading() as session:
        rows = [(user, describe_rights(user, roles)) for user, roles in all_users(session).items()]
        return render_template("users.html", rows=rows)


@blueprint.get("/remove")
@needs("admin")
def confirm_removal() -> str:
    with current.workspace().database.reading() as session:
        user = _other_user(session)
        return render_template("remove_user.html", user=user, invited=invited_by(session, user))


@blueprint.post("/remove")
@needs("admin")
def remove() -> ResponseReturnValue:
    with current.workspace().database.writing() as session:
        remove_user(session, user := _other_user(session))
        revoked = revoke_invitations(session, user) if "revoke" in request.form else []
    flash(f"{user.name} is removed. {describe_revoked(revoked)}")
    return redirect(url_for(".page"), 303)


def _other_user(session: Session) -> User:
    user = get_user(session, request.values.get("user", ""))
    if user.id == current.user().id:
        raise UserError("Nobody can remove themselves. Ask another administrator.")
    return user
