"""Who is asking, and whether they may. Every view says what it `needs`; one that does not is served to nobody."""

import time
from collections.abc import Callable
from typing import Any, Literal, TypeVar

from flask import abort, current_app, g, request, session
from sqlalchemy import bindparam, select
from werkzeug.exceptions import SecurityError

from annotator.accounts.tokens import token_owner
from annotator.records.tables import Role, User
from annotator.web import current

Need = Role | Literal["nothing", "user", "admin"]  # A role is one in the dataset that the request is about.
View = TypeVar("View", bound=Callable[..., Any])

_USER = select(User).where(User.id == bindparam("id"), User.epoch == bindparam("epoch"), User.removed_at.is_(None))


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
    g.by_token = (
        "Authorization" in request.headers
        and request.authorization is not None
        and request.authorization.type == "bearer"
    )
    g.user = None if request.endpoint == "pages.health" else _asker()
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
    token = session.get("csrf_token") if session.get("_user_id") == str(user.id) else None
    session.clear()
    session.permanent = True
    session.update(
        {"_user_id": str(user.id), "epoch": user.epoch, "by_link": time.time() if by_link else 0}
        | ({"csrf_token": token} if token else {})
    )


def _asker() -> User | None:
    if not g.by_token and "_user_id" not in session:
        return None
    with current.workspace().database.reading() as records:
        if g.by_token:
            return token_owner(records, (request.authorization and request.authorization.token) or "")
        return records.scalar(_USER, {"id": int(session["_user_id"]), "epoch": session.get("epoch", 0)})
