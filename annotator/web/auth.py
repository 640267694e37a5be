"""Signing in and out, and a user's own account."""

import logging
import time
from dataclasses import dataclass

from flask import Blueprint, abort, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import generate_csrf

from annotator.accounts import passwords, tokens
from annotator.accounts.links import redeem_link
from annotator.db.tables import User
from annotator.errors import UserError
from annotator.web import current
from annotator.web.access import end_session, needs, start_session
from annotator.web.endpoints import endpoint

blueprint = Blueprint("auth", __name__)
_RESET_SECONDS = 3600  # after signing in by a link, for which a forgotten password can be replaced
_log = logging.getLogger(__name__)


@blueprint.get("/sign-in/<token>")
@needs("nothing")
def by_link(token: str) -> ResponseReturnValue:
    if request.method == "GET" and (user := redeem_link(current.workspace(), token)):  # HEAD uses no link up.
        return _sign_in(user, by_link=True)
    if not g.user:
        abort(401, "That link has been used, or has expired.")
    return redirect(url_for("pages.datasets"))


@blueprint.post("/sign-in")
@needs("nothing")
def by_password() -> ResponseReturnValue:
    if not (user := _check_password(request.form["name"].strip(), request.form["password"])):
        abort(401, "That name and password do not go together.")
    return _sign_in(user)


@blueprint.post("/sign-out")
@needs("user")
def sign_out() -> ResponseReturnValue:
    end_session()
    return redirect(url_for("pages.datasets"))


@dataclass(frozen=True)
class SignedIn:
    user: str
    csrf: str


@blueprint.get("/api/session")
@needs("user")
@endpoint()
def describe_session() -> SignedIn:
    """Say who is asking."""
    return SignedIn(current.user().name, "" if g.by_token else generate_csrf())


@blueprint.get("/account")
@needs("user")
def account(secret: str | None = None) -> str:
    with current.workspace().database.reading() as records:
        api_tokens = tokens.tokens_of(records, current.user())
    password_form = {"needs_old_password": _needs_old_password(), "min_length": passwords.MIN_LENGTH}
    return render_template("account.html", tokens=api_tokens, secret=secret, **password_form)


@blueprint.post("/account/password")
@needs("user")
def change_password() -> ResponseReturnValue:
    if _needs_old_password() and not _check_password(current.user().name, request.form["old"]):
        raise UserError("That is not your present password. If you have forgotten it, ask for a sign-in link.")
    if request.form["new"] != request.form["again"]:
        raise UserError("The two new passwords differ.")
    start_session(passwords.set_password(current.workspace(), current.user(), request.form["new"]))
    return redirect(url_for(".account", saved=1), 303)


@blueprint.post("/account/tokens")
@needs("user")
def change_tokens() -> ResponseReturnValue:
    with current.workspace().database.writing() as records:
        if "revoke" in request.args:
            tokens.revoke_token(records, current.user(), request.args["revoke"])
            return redirect(url_for(".account"), 303)
        secret = tokens.add_token(records, current.user(), request.form["name"].strip())
    return account(secret)


def _needs_old_password() -> bool:
    return bool(current.user().password_hash) and time.time() - session.get("by_link", 0) > _RESET_SECONDS


def _check_password(name: str, password: str) -> User | None:
    return passwords.check_password(current.workspace(), name, password, request.remote_addr or "")


def _sign_in(user: User, by_link: bool = False) -> ResponseReturnValue:
    start_session(user, by_link)
    g.pop("csrf_token", None)
    generate_csrf()  # Now, since tabs that each made their own would undo one another's.
    _log.info("%r signed in from %s", user.name, request.remote_addr)
    return redirect(url_for("pages.datasets"))
