"""The app factory."""

import logging
import secrets
from collections.abc import Sequence

from flask import Flask, Response, g, jsonify, render_template, request
from flask.typing import ResponseReturnValue
from flask_wtf import CSRFProtect
from pydantic import ValidationError
from sqlalchemy.exc import IntegrityError, InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from werkzeug.exceptions import HTTPException, SecurityError
from werkzeug.middleware.proxy_fix import ProxyFix

from annotator.accounts.tokens import SESSION_LIFETIME
from annotator.errors import NotFoundError, TooManyError, UserError, first_fault
from annotator.settings import ASSETS
from annotator.web import (
    access,
    api,
    auth,
    csrf,
    curation,
    current,
    grid,
    imports,
    jobs,
    models,
    openapi,
    pages,
    previews,
    recordings,
    regions,
    scores,
    sheets,
    spot_checks,
    team,
    transfer,
    users,
    versions,
    watching,
)
from annotator.web.uploads import ReceivingRequest
from annotator.workspace import Workspace
from ml.pupil import PARTS

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")
MAX_REQUEST_BYTES = 16_000_000  # An upload has a limit of its own.
_STRANGERS_BYTES = 4000
TOPICS = (
    *(api, auth, curation, grid, imports, jobs, models, openapi, pages, spot_checks),
    *(previews, recordings, regions, scores, sheets, team, transfer, users, versions, watching),
)
_POLICY = "Content-Security-Policy"
_HEADERS = {
    _POLICY: (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_STATUSES: dict[type[Exception], int] = {NotFoundError: 404, TooManyError: 429}
_log = logging.getLogger(__name__)


def create_app(workspace: Workspace, hosts: Sequence[str] = (), behind_proxy: bool = False) -> Flask:
    """Make the app. `behind_proxy` is for one proxy that ends TLS, which is believed about the client's address."""
    app = Flask(__name__, template_folder=ASSETS / "templates", static_folder=ASSETS / "static")
    app.request_class = ReceivingRequest
    app.extensions |= {"workspace": workspace, "throttle": access.Throttle()}
    app.config.update(
        SECRET_KEY=workspace.secret,
        TRUSTED_HOSTS=[*LOOPBACK_NAMES, *hosts],
        # Cookies ignore ports, and two workspaces on one machine must not sign each other out.
        SESSION_COOKIE_NAME=f"annotator-{workspace.identity}",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=behind_proxy,
        SESSION_REFRESH_EACH_REQUEST=False,
        PERMANENT_SESSION_LIFETIME=SESSION_LIFETIME,
        MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES,
        WTF_CSRF_TIME_LIMIT=None,
        WTF_CSRF_CHECK_DEFAULT=False,
    )
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.jinja_env.globals |= {
        "workspace_identity": workspace.identity,
        "may": current.may,
        "parts": {name: shape.__name__.lower() for name, shape in PARTS.items()},
        "owns_any": current.owns_any,
        "opens_all_roles": current.opens_all_roles,
        "password_opens_less": current.password_opens_less,
        "has_report": current.has_report,
    }
    CSRFProtect(app)

    @app.before_request
    def guard() -> None:
        """Check who asks, then set the limit of size, and only then read the body for its CSRF token."""
        access.admit()
        if not g.user:
            request.max_content_length = _STRANGERS_BYTES
        transfer.allow_large_upload()
        models.allow_model_upload()
        if not g.by_token:  # A browser never sends a token by itself.
            csrf.protect()

    for topic in TOPICS:
        app.register_blueprint(topic.blueprint)
    for error in (HTTPException, UserError, ValidationError):
        app.register_error_handler(error, _explain)
    for outage in (OperationalError, InterfaceError, IntegrityError, PoolTimeoutError, OSError):
        app.register_error_handler(outage, _report_outage)
    app.after_request(_add_headers)
    if behind_proxy:
        app.wsgi_app = ProxyFix(app.wsgi_app)  # type: ignore[method-assign]
    return app


def _explain(error: Exception) -> ResponseReturnValue:
    if isinstance(error, SecurityError):
        advice = "This server does not go by that name. Start it with `annotator serve --allow-host NAME`.\n"
        return Response(advice, 400, mimetype="text/plain")
    if isinstance(error, HTTPException):
        return _refusal(error.code or 500, error.description or "")
    if isinstance(error, ValidationError):
        return _refusal(400, first_fault(error))
    return _refusal(_STATUSES.get(type(error), 400), str(error))


def _report_outage(error: Exception) -> ResponseReturnValue:
    _log.error("%s %s: %s", request.method, request.url_rule, getattr(error, "orig", error))
    return _refusal(503, "The server's database or disk cannot be used just now. Its log says why.")


def _refusal(status: int, message: str) -> ResponseReturnValue:
    if request.path.startswith("/api/") or g.get("by_token") or request.headers.get("X-Requested-With") == "fetch":
        return jsonify(error=message), status
    if g.get("user") and status != 401:
        return render_template("error.html", message=message, status=status), status
    # A stranger is served no file, so the page brings its style along.
    nonce, style = secrets.token_hex(16), (ASSETS / "static/base.css").read_text("utf-8")
    policy = _HEADERS[_POLICY].replace("style-src 'self'", f"style-src 'nonce-{nonce}'")
    form = {"next": auth.remember_address(), "name": g.get("tried_name", "")}
    page = render_template("signed_out.html", message=message, nonce=nonce, style=style, **form)
    return page, status, {_POLICY: policy}


def _add_headers(response: Response) -> Response:
    response.headers.extend({name: value for name, value in _HEADERS.items() if name not in response.headers})
    if request.is_secure:
        response.headers["Strict-Transport-Security"] = "max-age=31536000"
    # Frames and labels are biometric data, and stay out of the browser's disk cache.
    response.headers["Cache-Control"] = "private, no-cache" if request.endpoint == "static" else "no-store"
    return response
