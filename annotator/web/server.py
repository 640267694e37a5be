"""`annotator serve`: the app on Gunicorn, with a worker beside it."""

import errno
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter

from annotator.accounts.links import first_link
from annotator.errors import UserError
from annotator.jobs.broker import broker_settings
from annotator.jobs.supervise import stop
from annotator.web.app import create_app
from annotator.workspace import DEFAULT_PORT, Workspace

_EVERY_ADDRESS = ("0.0.0.0", "::")
_STOP_SECONDS = 10
_RESTART_SECONDS = 3
_SETTINGS = {
    "worker_class": "gthread",
    "threads": 8,
    "keepalive": 75,
    "timeout": 120,
    "graceful_timeout": 2,
    "limit_request_line": 8190,
    "loglevel": "warning",
    "forwarded_allow_ips": "",
    "control_socket_disable": True,
}


@dataclass(frozen=True)
class Listening:
    host: str
    port: int | None
    names: Sequence[str]
    public_url: str | None
    processes: int


class _Gunicorn(BaseApplication):  # type: ignore[misc]
    def __init__(self, app: Flask, settings: dict[str, Any]) -> None:
        self._app, self._settings = app, settings
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._settings.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        return self._app


class _ArbiterWithWorker(Arbiter):  # type: ignore[misc]
    """Gunicorn's main process, which replaces a Celery worker that has died as it does a web process."""

    def __init__(self, gunicorn: _Gunicorn, workspace: Workspace) -> None:
        super().__init__(gunicorn)
        self._command = [sys.executable, "-P", "-m", "annotator", "worker", "--workspace", str(workspace.root)]
        self._start_worker()

    def manage_workers(self) -> None:
        super().manage_workers()
        if self._worker.poll() is not None and time.monotonic() > self._started + _RESTART_SECONDS:
            self._start_worker()

    def stop(self, graceful: bool = True) -> None:
        super().stop(graceful)
        stop(self._worker, _STOP_SECONDS)

    def _start_worker(self) -> None:
        command = [*self._command, "--parent", str(os.getpid())]
        self._worker, self._started = subprocess.Popen(command, stdin=subprocess.DEVNULL), time.monotonic()


def serve(workspace: Workspace, wanted: Listening, with_worker: bool, say: Callable[[str], None]) -> None:
    broker_settings()  # A wrong setting is reported here, not by a worker that dies over and over.
    host, public = wanted.host, urlsplit(wanted.public_url or "")
    if wanted.public_url and (public.scheme != "https" or not public.hostname or public.path.strip("/")):
        raise UserError("--public-url is the proxy's address, such as https://labels.example.org, with no path.")
    listener = _listen(workspace, host, wanted.port)
    # Gunicorn sets it too late for a browser that connects at once, whose every answer would then wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    own_name = socket.gethostname() if host in _EVERY_ADDRESS else f"[{host}]" if ":" in host else host
    names = [*wanted.names, own_name, *filter(None, [public.hostname])]
    address = f"https://{public.netloc}" if public.hostname else f"http://{names[0]}:{listener.getsockname()[1]}"
    workspace.address_file.write_text(address)
    app, link = create_app(workspace, names, behind_proxy=bool(public.hostname)), first_link(workspace)
    say(f"Sign in with this link, which works once:\n\n    {link}\n" if link else f"Sign in at {address}")
    say("For another link, run `annotator link`. Stop with Ctrl-C.")
    workspace.database.engine.dispose()  # Each process makes connections of its own.

    gunicorn = _Gunicorn(app, _SETTINGS | {"bind": f"fd://{listener.detach()}", "workers": wanted.processes})
    (_ArbiterWithWorker(gunicorn, workspace) if with_worker else Arbiter(gunicorn)).run()


def _listen(workspace: Workspace, host: str, port: int | None) -> socket.socket:
    """Goes back to the last port if it can: a browser keeps its unsent labels by address."""
    last = urlsplit(workspace.address_file.read_text()).port if workspace.address_file.exists() else None
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        try:
            return socket.create_server((host, last or DEFAULT_PORT if port is None else port), family=family)
        except OSError as error:
            if port is not None or error.errno != errno.EADDRINUSE:
                raise
            return socket.create_server((host, 0), family=family)
    except OSError as error:
        raise UserError(f"Cannot listen on {host}: {error.strerror}. Choose another --port or --host.") from error
