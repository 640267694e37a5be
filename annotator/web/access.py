"""Who is asking, and whether they may. Every view says what it `needs`; one that does not is served to nobody."""

import threading
import time
from collections.abc import Callable
from typing import Any, Literal, TypeVar

from flask import abort, current_app, g, request, session
from limits import RateLimitItemPerSecond
from limits.storage import MemoryStorage
from limits.strategies import SlidingWindowCounterRateLimiter
from werkzeug.exceptions import SecurityError

from annotator.accounts import scopes, tokens
from annotator.db.tables import Role, User
from annotator.errors import TooManyError
from annotator.web import csrf, current

Need = Role | Literal["nothing", "user", "admin"]  # A role is one in the dataset that the request is about.
View = TypeVar("View", bound=Callable[..., Any])
_USER_LIMIT = RateLimitItemPerSecond(5000, 5)  # requests in so many seconds
_STRANGER_LIMIT = RateLimitItemPerSecond(300, 15)
_MOST_COUNTS = 10_000


class Throttle:
    """Limits the rate of requests, in each web process."""

    def __init__(self) -> None:
        self._storage = MemoryStorage()
        # While its timer lives, it starts no other to drop old counts. Starting one costs a busy server 2 ms.
        self._storage.timer = threading.main_thread()  # type: ignore[assignment]
        self._limiter = SlidingWindowCounterRateLimiter(self._storage)

    def count_request(self, user: User | None, address: str | None) -> None:
        if len(self._storage.storage) > _MOST_COUNTS:
            self._storage.reset()
        limit = _USER_LIMIT if user else _STRANGER_LIMIT
        if not self._limiter.hit(limit, str(user.id if user else address)):
            raise TooManyError(f"Too many requests: the limit is {limit.amount // limit.multiples:,} a second.")


def needs(need: Need) -> Callable[[View], View]:
    def decorate(view: View) -> View:
        view.need = need  # type: ignore[attr-defined]
        return view

    return decorate


def admit() -> None:
    """Identify the user, and refuse what they may not do, before anything of the request's body is read."""
    if isinstance(request.routing_exception, SecurityError):
        raise request.routing_exception
    view = current_app.view_functions.get(request.endpoint or "")
    g.need = "user" if view is None or request.endpoint == "static" else view.need  # type: ignore[union-attr]
    bearer = request.authorization if request.authorization and request.authorization.type == "bearer" else None
    g.by_token = bearer is not None
    g.user = _user_of(bearer.token if bearer else session.get("secret"))
    current_app.extensions["throttle"].count_request(g.user, request.remote_addr)
    if g.need != "nothing" and not g.user:
        abort(401, "That token is not valid." if g.by_token else "You are not signed in.")
    if g.by_token and not request.path.startswith(("/api/", "/export.zip")):
        abort(403, "A token is for the API and for /export.zip.")
    if g.need == "admin" and not g.user.is_admin:
        abort(403, "Only an administrator can do that.")
    if name := (request.view_args or {}).get("name"):
        current.dataset(name)


def start_session(user: User, by_link: bool = False) -> None:
    """Sign the browser in. If it is signed in as this user already, it keeps what that opened."""
    if g.user and g.user.id == user.id:
        user.scope = scopes.merged(user.scope, g.user.scope)
    csrf_tokens = csrf.tokens_for(user)
    with current.workspace().database.writing() as records:
        secret = tokens.add_session(records, user)
        tokens.end_session(records, session.get("secret", ""))
    session.clear()
    session.permanent = True
    session.update(csrf_tokens, secret=secret, by_link=time.time() if by_link else 0)


def end_session() -> None:
    """Sign the browser out, on the server too, since its cookie may have been copied."""
    with current.workspace().database.writing() as records:
        tokens.end_session(records, session["secret"])
    session.clear()


def _user_of(secret: str | None) -> User | None:
    if not secret or request.endpoint == "pages.health":  # which must answer without a database too
        return None
    with current.workspace().database.reading() as records:
        return tokens.token_owner(records, secret, of_browser=not g.by_token)
