"""Who is asking, and whether they may. Every view says what it `needs`; one that does not is served to nobody."""

import time
from collections.abc import Callable
from typing import Any, Literal, TypeVar

from flask import abort, current_app, g, request, session
from werkzeug.exceptions import SecurityError

from annotator.accounts import tokens
from annotator.db.tables import Role, User
from annotator.web import current

Need = Role | Literal["nothing", "user", "admin"]  # A role is one in the dataset that the request is about.
View = TypeVar("View", bound=Callable[..., Any])


def needs(need: Need) -> Callable[[View], View]:
    def mark(view: View) -> View:
        view.need = need  # type: ignore[attr-defined]
        return view

    return mark


def admit() -> None:
    """Runs before anything of a request's body is read."""
    if isinstance(request.routing_exception, SecurityError):
        raise request.routing_exception
    view = current_app.view_functions.get(request.endpoint or "")
    g.need = "user" if view is None or request.endpoint == "static" else view.need  # type: ignore[union-attr]
    bearer = request.authorization if request.authorization and request.authorization.type == "bearer" else None
    g.by_token = bearer is not None
    g.user = _asker(bearer.token if bearer else session.get("secret"))
    current_app.extensions["throttle"].spend(g.user.id if g.user else request.remote_addr)
    if g.need != "nothing" and not g.user:
        abort(401, "That token is not valid." if g.by_token else "You are not signed in.")
    if g.by_token and not request.path.startswith(("/api/", "/export.zip")):
        abort(403, "A token is for the API and for /export.zip.")
    if g.need == "admin" and not g.user.is_admin:
        abort(403, "Only an administrator can do that.")
    if name := (request.view_args or {}).get("name"):
        current.dataset(name)


def start_session(user: User, by_link: bool = False) -> None:
    """The same user's other tabs keep their CSRF token."""
    kept = {"csrf_token": session["csrf_token"]} if session.get("user") == user.id and "csrf_token" in session else {}
    with current.workspace().database.writing() as records:
        tokens.end_session(records, session.get("secret", ""))
        secret = tokens.add_session(records, user)
    session.clear()
    session.permanent = True
    session.update(kept, user=user.id, secret=secret, by_link=time.time() if by_link else 0)


def end_session() -> None:
    """On the server too, since a cookie may have been copied."""
    with current.workspace().database.writing() as records:
        tokens.end_session(records, session["secret"])
    session.clear()


def _asker(secret: str | None) -> User | None:
    if not secret or request.endpoint == "pages.health":  # which must answer without a database too
        return None
    with current.workspace().database.reading() as records:
        return tokens.token_owner(records, secret, of_browser=not g.by_token)
