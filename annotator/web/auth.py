"""Signing in and out. Every route needs a user, except the one that takes a link."""

from functools import lru_cache

from flask import Blueprint, Flask, abort, redirect, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_login import LoginManager, UserMixin, current_user, login_user
from flask_wtf.csrf import generate_csrf
from werkzeug.exceptions import SecurityError

from annotator.accounts import redeem_token
from annotator.records.tables import User
from annotator.web import current

blueprint = Blueprint("auth", __name__)


class _SignedIn(UserMixin):  # type: ignore[misc]
    def __init__(self, record: User) -> None:
        self.id, self.record = record.id, record


def require_sign_in(app: Flask) -> None:
    manager = LoginManager(app)
    manager.session_protection = None
    manager.user_loader(lru_cache(256)(_load_user))  # Users are neither renamed nor removed.
    app.before_request(_refuse_strangers)
    app.jinja_env.globals["workspace_identity"] = app.extensions["workspace"].identity


@blueprint.get("/sign-in/<token>")
def sign_in(token: str) -> ResponseReturnValue:
    if request.method == "GET" and (user := redeem_token(current.workspace(), token)):
        session.clear()
        session.permanent = True
        login_user(_SignedIn(user))
        generate_csrf()  # Now, since tabs that each made their own would undo one another's.
    elif not current_user.is_authenticated:
        abort(401, "That link has been used, or has expired.")
    return redirect(url_for("pages.datasets"))


@blueprint.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    session.clear()
    return redirect(url_for("pages.datasets"))


@blueprint.get("/api/session")
def describe_session() -> ResponseReturnValue:
    return {"user": current.user().name, "csrf": generate_csrf()}


def _load_user(user_id: str) -> _SignedIn | None:
    with current.workspace().database.reading() as records:
        user = records.get(User, int(user_id))
    return _SignedIn(user) if user else None


def _refuse_strangers() -> None:
    if isinstance(request.routing_exception, SecurityError):
        raise request.routing_exception
    if request.endpoint != "auth.sign_in" and not current_user.is_authenticated:
        abort(401, "You are not signed in.")
