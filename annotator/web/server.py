"""`annotator serve`: the app on Gunicorn, with a worker beside it."""

import errno
import fcntl
import logging
import os
import signal
import socket
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from subprocess import DEVNULL, Popen
from typing import Any
from urllib.parse import urlsplit

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter

from annotator.accounts.links import first_link
from annotator.errors import UserError
from annotator.jobs.broker import broker_settings
from annotator.web.app import create_app
from annotator.worker.supervise import stop
from annotator.workspace import DEFAULT_PORT, Workspace

_EVERY_ADDRESS = ("0.0.0.0", "::")
_SERVING = "serving.lock"
_STOP_SECONDS = 10
_RESTART_SECONDS = 3
_SETTINGS = {
    "worker_class": "gthread",
    "threads": 8,
    "keepalive": 75,
    "timeout": 120,
    "graceful_timeout": 5,  # It spends two seconds on idle connections.
    "limit_request_line": 8190,
    "loglevel": "warning",
    "forwarded_allow_ips": "",
    "control_socket_disable": True,
}

_log = logging.getLogger(__name__)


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


class _Arbiter(Arbiter):  # type: ignore[misc]
    """Gunicorn's main process, which replaces a Celery worker that has died as it does a web process."""

    def __init__(self, gunicorn: _Gunicorn, worker_command: list[str] | None) -> None:
        super().__init__(gunicorn)
        self._command, self._outlives_terminal = worker_command, signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
        self._start_worker()

    def manage_workers(self) -> None:
        super().manage_workers()
        if self._worker and self._worker.poll() is not None and time.monotonic() > self._started + _RESTART_SECONDS:
            _log.error("The worker, process %d, has died. Another starts.", self._worker.pid)
            self._start_worker()

    def handle_hup(self) -> None:
        """Gunicorn would reload. A server ends with its terminal, unless it runs under nohup."""
        if not self._outlives_terminal:
            self.handle_term()

    def stop(self, graceful: bool = True) -> None:
        super().stop(graceful)
        if self._worker:
            stop(self._worker, _STOP_SECONDS)

    def _start_worker(self) -> None:
        self._started = time.monotonic()
        # In a group of its own, so that Ctrl-C reaches it once, from here.
        self._worker = Popen(self._command, stdin=DEVNULL, process_group=0) if self._command else None


def serve(workspace: Workspace, wanted: Listening, with_worker: bool, say: Callable[[str], None]) -> None:
    broker_settings()  # A wrong setting is reported here, not by a worker that dies over and over.
    host, public = wanted.host, urlsplit(wanted.public_url or "")
    if wanted.public_url and (public.scheme != "https" or not public.hostname or public.path.strip("/")):
        raise UserError("--public-url is the proxy's address, such as https://labels.example.org, with no path.")
    # A proxy would not find it on another port.
    listener = _listen(workspace, host, DEFAULT_PORT if wanted.port is None and public.hostname else wanted.port)
    # Gunicorn sets it too late for a browser that connects at once, whose every answer would then wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    own_name = socket.gethostname() if host in _EVERY_ADDRESS else f"[{host}]" if ":" in host else host
    names = [*wanted.names, own_name, *filter(None, [public.hostname])]
    address = f"https://{public.netloc}" if public.hostname else f"http://{names[0]}:{listener.getsockname()[1]}"
    workspace.address_file.write_text(address)
    app, link = create_app(workspace, names, behind_proxy=bool(public.hostname)), first_link(workspace)
    say(f"Sign in with this link, which works once:\n\n    {link}\n" if link else f"Sign in at {address}")
    say("For another link, run `annotator link`. Stop with Ctrl-C.")
    workspace.database.close()  # Each process makes connections of its own.

    gunicorn = _Gunicorn(app, _SETTINGS | {"bind": f"fd://{listener.detach()}", "workers": wanted.processes})
    options = ["--workspace", str(workspace.root), "--parent", str(os.getpid())]
    with (workspace.home / _SERVING).open("a+") as sign:
        fcntl.flock(sign, fcntl.LOCK_SH)
        _Arbiter(gunicorn, [sys.executable, "-P", "-m", "annotator", "worker", *options] if with_worker else None).run()


def _is_served(workspace: Workspace) -> bool:
    with (workspace.home / _SERVING).open("a+") as sign:
        try:
            fcntl.flock(sign, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _listen(workspace: Workspace, host: str, port: int | None) -> socket.socket:
    """Goes back to the last port if it can: a browser keeps its unsent labels by address."""
    before = urlsplit(workspace.address_file.read_text() if workspace.address_file.exists() else "")
    last = before.port if before.scheme == "http" else None
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        try:
            return socket.create_server((host, last or DEFAULT_PORT if port is None else port), family=family)
        except OSError as error:
            if port is not None or error.errno != errno.EADDRINUSE:
                raise
            if _is_served(workspace):
                raise UserError(
                    f"This workspace is being served already, at {before.geturl()}. "
                    "For a sign-in link run `annotator link`; for a second server, give a --port."
                ) from None
            return socket.create_server((host, 0), family=family)
    except OSError as error:
        raise UserError(f"Cannot listen on {host}: {error.strerror}. Choose another --port or --host.") from error
