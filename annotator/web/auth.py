"""Signing in and out, and a user's own account."""

import logging
import re
import time
from dataclasses import dataclass
from urllib.parse import quote

from flask import Blueprint, abort, flash, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import generate_csrf

from annotator.accounts import passwords, scopes, tokens
from annotator.accounts.links import redeem_link
from annotator.db.tables import User
from annotator.errors import UserError
from annotator.messages.accounts import describe_new_password
from annotator.web import current
from annotator.web.access import end_session, needs, start_session
from annotator.web.endpoints import endpoint

blueprint = Blueprint("auth", __name__)
_RESET_SECONDS = 3600  # after signing in by a link, for which a forgotten password can be replaced
# A browser takes // and /\ for another site. The length is one that fits in a cookie.
_OWN_ADDRESS = re.compile(r"/(?![/\\])[!-~]{0,2000}")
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
    g.tried_name = request.form["name"].strip()
    if not (user := _check_password(g.tried_name, request.form["password"])):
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
def account() -> str:
    with current.workspace().database.reading() as records:
        api_tokens = tokens.tokens_of(records, current.user())
    password_form = {"needs_old_password": _needs_old_password(), "min_length": passwords.MIN_LENGTH}
    return render_template("account.html", tokens=api_tokens, **password_form)


@blueprint.post("/account/password")
@needs("user")
def change_password() -> ResponseReturnValue:
    user = current.user()
    if _needs_old_password():
        if not (by_old := _check_password(user.name, request.form.get("old", ""))):
            raise UserError("That is not your present password. If you have lost it, ask an administrator for a link.")
        user.scope = scopes.merged(user.scope, by_old.scope)
    if request.form["new"] != request.form["again"]:
        raise UserError("The two new passwords differ.")
    ended = passwords.set_password(current.workspace(), user, request.form["new"])
    start_session(user)
    flash(describe_new_password(ended, ends_all=current.opens_all_roles()), "password")
    return redirect(url_for(".account"), 303)


@blueprint.post("/account/tokens")
@needs("user")
def change_tokens() -> ResponseReturnValue:
    with current.workspace().database.writing() as records:
        if "revoke" in request.args:
            tokens.revoke_token(records, current.user(), request.args["revoke"])
        else:
            flash(tokens.add_token(records, current.user(), request.form["name"].strip()), "token")
    return redirect(url_for(".account"), 303)


def remember_address() -> str:
    """Return where to go after signing in, and keep that for a link, which comes without it."""
    if request.endpoint in ("auth.by_link", "auth.by_password"):
        return _asked_address()
    if request.method == "POST":  # Back to the form's page, whose script fills it in again.
        origin = f"{request.scheme}://{request.host}"
        address = f"{(request.referrer or '').removeprefix(origin)}#unsent"
    else:
        address = f"{quote(request.path)}?{request.query_string.decode(errors='replace')}".removesuffix("?")
    if request.endpoint in (None, "static", "auth.sign_out") or not _OWN_ADDRESS.fullmatch(address):
        return ""
    session["next"] = address
    return address


def _asked_address() -> str:
    address = request.args.get("next") or session.get("next", "")
    return address if _OWN_ADDRESS.fullmatch(address) else ""


def _needs_old_password() -> bool:
    """A link replaces only a password that opens no more than it does, or one team could lock out another's member."""
    user, came_by_link = current.user(), time.time() - session.get("by_link", 0) < _RESET_SECONDS
    return bool(user.password_hash) and not (came_by_link and current.opens(user.password_scope))


def _check_password(name: str, password: str) -> User | None:
    return passwords.check_password(current.workspace(), name, password, request.remote_addr or "")


def _sign_in(user: User, by_link: bool = False) -> ResponseReturnValue:
    address = _asked_address()
    start_session(user, by_link)
    _log.info("%r signed in from %s", user.name, request.remote_addr)
    return redirect(address or url_for("pages.datasets"))
