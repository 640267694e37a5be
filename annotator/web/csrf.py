"""Refuses a request that another site has made a browser send. A page stays usable when its user signs in again."""

import hmac

from flask import abort, current_app, g, request, session
from flask_wtf.csrf import CSRFError, ValidationError, validate_csrf

from annotator.db.tables import User
from annotator.web import current

_TOKEN = "csrf_token"  # Flask-WTF's key in the session
_STRANGERS_TOKEN = "strangers_csrf_token"


def tokens_for(user: User) -> dict[str, str]:
    """Return what a new session holds: a token that is the same in all of the user's, and the sign-in form's."""
    g.pop(_TOKEN, None)
    own = hmac.new(current.workspace().secret.encode(), f"csrf {user.id}".encode(), "sha256").hexdigest()
    return {_TOKEN: own, _STRANGERS_TOKEN: session.get(_STRANGERS_TOKEN) or session.get(_TOKEN) or own}


def protect() -> None:
    if request.method not in current_app.config["WTF_CSRF_METHODS"]:
        return
    # The token is not enough, since anybody who was once signed in as this user knows it.
    if _is_from_elsewhere():
        abort(400, "The request came from another site, so the CSRF check refused it.")
    try:
        current_app.extensions["csrf"].protect()
    except CSRFError as error:
        if not _is_older_sign_in_form():
            advice = "Somebody else may have signed in since the page was opened. Reload it, and try again."
            abort(400, f"{error.description} {advice}")


def _is_from_elsewhere() -> bool:
    """Browsers say so themselves over HTTPS and to localhost, and otherwise name the origin. Programs do neither."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    return request.origin is not None and request.origin.partition("://")[2] != request.host


def _is_older_sign_in_form() -> bool:
    """Return whether this is a sign-in form that was already open when the browser signed in from another tab."""
    try:
        validate_csrf(request.form.get(_TOKEN), token_key=_STRANGERS_TOKEN)
    except ValidationError:
        return False
    return request.endpoint == "auth.by_password"
