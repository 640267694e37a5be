"""`annotator serve`: the app on Gunicorn, with a worker beside it."""

import errno
import fcntl
import logging
import multiprocessing
import os
import signal
import socket
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from subprocess import DEVNULL, Popen
from typing import Any
from urllib.parse import urlsplit

from flask import Flask
from gunicorn.app.base import BaseApplication

from annotator.accounts.links import first_link
from annotator.durable import is_locked, locked
from annotator.errors import UserError
from annotator.jobs.broker import redis_url
from annotator.web.app import create_app
from annotator.worker.supervise import stop
from annotator.workspace import DEFAULT_PORT, Workspace
from ml.parallel import end_with_parent

_EVERY_ADDRESS = ("0.0.0.0", "::")
_SERVING = "serving.lock"  # by which a second `serve` knows of the first
_STOP_SECONDS = 10
_RESTART_SECONDS = 3  # at least, from one worker's start to the next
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
class ServerOptions:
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

    def run_as_child(self, parent: int) -> None:
        os.setpgid(0, 0)  # The terminal's signals reach it once, from its parent.
        end_with_parent(parent, signal.SIGTERM)
        self.run()


def serve(workspace: Workspace, options: ServerOptions, with_worker: bool, echo: Callable[[str], None]) -> None:
    redis_url()  # A wrong setting is reported here, not by a worker that dies over and over.
    public = urlsplit(options.public_url or "")
    if options.public_url and (public.scheme != "https" or not public.hostname or public.path.strip("/")):
        raise UserError("--public-url is the proxy's address, such as https://labels.example.org, with no path.")
    # A proxy would not find it on another port.
    port = DEFAULT_PORT if options.port is None and public.hostname else options.port
    listener = _listen(workspace, options.host, port)
    # Gunicorn sets it too late for a browser that connects at once, whose every answer would then wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    names = [*options.names, _name_of(options.host), *filter(None, [public.hostname])]
    address = f"https://{public.netloc}" if public.hostname else f"http://{names[0]}:{listener.getsockname()[1]}"
    workspace.address_file.write_text(address)
    app = create_app(workspace, names, behind_proxy=bool(public.hostname))
    link = first_link(workspace)
    echo(f"Sign in with this link, which works once:\n\n    {link}\n" if link else f"Sign in at {address}")
    echo("For another link, run `annotator link`. Stop with Ctrl-C.")
    workspace.database.close()  # Each process makes connections of its own.

    with locked(workspace.home / _SERVING, fcntl.LOCK_SH):
        with listener:
            gunicorn = _Gunicorn(app, _SETTINGS | {"bind": f"fd://{listener.fileno()}", "workers": options.processes})
            web = multiprocessing.get_context("fork").Process(target=gunicorn.run_as_child, args=[os.getpid()])
            web.start()
        _supervise(web, workspace, with_worker)
    sys.exit(web.exitcode)


def _supervise(web: BaseProcess, workspace: Workspace, with_worker: bool) -> None:
    """Keep a worker running for as long as Gunicorn runs, and pass on to Gunicorn a signal to stop."""

    def stop_web(number: int, _: object) -> None:
        if web.pid and web.is_alive():
            os.kill(web.pid, signal.SIGTERM if number == signal.SIGHUP else number)  # At SIGHUP it would reload.

    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
        signal.signal(number, stop_web)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # A server ends with its terminal, unless under nohup.
        signal.signal(signal.SIGHUP, stop_web)
    arguments = ["worker", "--workspace", str(workspace.root), "--parent", str(os.getpid())]
    while with_worker and web.is_alive():
        # In a group of its own, so that Ctrl-C reaches it once, from here.
        worker = Popen([sys.executable, "-P", "-m", "annotator", *arguments], stdin=DEVNULL, process_group=0)
        web.join(_RESTART_SECONDS)
        while web.is_alive() and worker.poll() is None:
            web.join(1)
        if web.is_alive():
            _log.error("The worker, process %d, has died. Another starts.", worker.pid)
        stop(worker, _STOP_SECONDS)
    web.join()


def _name_of(host: str) -> str:
    if host in _EVERY_ADDRESS:
        return socket.gethostname()
    return f"[{host}]" if ":" in host else host


def _listen(workspace: Workspace, host: str, port: int | None) -> socket.socket:
    """Listen on the port, or else on the last one if that is free: a browser keeps its unsent labels by address."""
    before = urlsplit(workspace.address_file.read_text() if workspace.address_file.exists() else "")
    last_port = before.port if before.scheme == "http" and before.port else DEFAULT_PORT
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, last_port if port is None else port), family=family)
    except OSError as error:
        if port is not None or error.errno != errno.EADDRINUSE:
            raise UserError(f"Cannot listen on {host}: {error.strerror}. Choose another --port or --host.") from error
    if is_locked(workspace.home / _SERVING):
        raise UserError(
            f"This workspace is being served already, at {before.geturl()}. "
            "For a sign-in link run `annotator link`; for a second server, give a --port."
        )
    return _listen(workspace, host, 0)
