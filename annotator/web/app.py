"""The app factory."""

from collections.abc import Sequence
from datetime import timedelta

from flask import Flask, Response, jsonify, render_template, request
from flask.typing import ResponseReturnValue
from flask_wtf import CSRFProtect
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException, SecurityError

from annotator.assets import ASSETS
from annotator.errors import NotFoundError, UserError, first_fault
from annotator.web import api, auth, jobs, pages, recordings, sheets, transfer, versions
from annotator.workspace import Workspace

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")
MAX_REQUEST_BYTES = 16_000_000  # An upload has a limit of its own.
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def create_app(workspace: Workspace, hosts: Sequence[str] = ()) -> Flask:
    app = Flask(__name__, template_folder=ASSETS / "templates", static_folder=ASSETS / "static")
    app.extensions["workspace"] = workspace
    app.config.update(
        SECRET_KEY=workspace.secret,
        TRUSTED_HOSTS=[*LOOPBACK_NAMES, *hosts],
        # Cookies ignore ports, and two workspaces on one machine must not sign each other out.
        SESSION_COOKIE_NAME=f"annotator-{workspace.identity}",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_REFRESH_EACH_REQUEST=False,
        PERMANENT_SESSION_LIFETIME=timedelta(days=30),
        MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES,
        WTF_CSRF_TIME_LIMIT=None,
    )
    # In this order: nobody's upload is read before they are known, nor its token before its limit is raised.
    auth.require_sign_in(app)
    app.before_request(transfer.allow_large_upload)
    CSRFProtect(app)
    for topic in (auth, pages, api, sheets, recordings, jobs, transfer, versions):
        app.register_blueprint(topic.blueprint)
    for kind in (HTTPException, UserError, ValidationError):
        app.register_error_handler(kind, _explain)
    app.after_request(_add_headers)
    return app


def _explain(error: Exception) -> ResponseReturnValue:
    if isinstance(error, SecurityError):
        advice = "This server does not go by that name. Start it with `annotator serve --allow-host NAME`.\n"
        return Response(advice, 400, mimetype="text/plain")
    if isinstance(error, HTTPException):
        status, message = error.code or 500, error.description
    elif isinstance(error, ValidationError):
        status, message = 400, first_fault(error)
    else:
        status, message = 404 if isinstance(error, NotFoundError) else 400, str(error)
    if request.path.startswith("/api/"):
        return jsonify(error=message), status
    return render_template("signed_out.html" if status == 401 else "error.html", message=message), status


def _add_headers(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    # Frames and labels are biometric data, and stay out of the browser's disk cache.
    response.headers["Cache-Control"] = "private, no-cache" if request.endpoint == "static" else "no-store"
    return response
