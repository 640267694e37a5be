"""`annotator serve`: the app on Waitress, with a worker beside it."""

import errno
import logging
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from urllib.parse import urlsplit

from waitress import create_server

from annotator.accounts import sign_in_link
from annotator.errors import UserError
from annotator.jobs.broker import broker_settings
from annotator.jobs.supervise import stop
from annotator.web.app import create_app
from annotator.web.transfer import MAX_UPLOAD_BYTES
from annotator.workspace import DEFAULT_PORT, Workspace

_EVERY_ADDRESS = ("0.0.0.0", "::")
_STOP_SECONDS = 10


def serve(
    workspace: Workspace,
    host: str,
    port: int | None,
    names: Sequence[str],
    with_worker: bool,
    say: Callable[[str], None],
) -> None:
    broker_settings(workspace)  # A wrong setting is reported here, not by a worker that dies over and over.
    listener = _listen(workspace, host, port)
    own_name = socket.gethostname() if host in _EVERY_ADDRESS else f"[{host}]" if ":" in host else host
    names = [*names, own_name]
    workspace.address_file.write_text(f"http://{names[0]}:{listener.getsockname()[1]}")
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    server = create_server(
        create_app(workspace, names),
        sockets=[listener],
        threads=8,
        max_request_body_size=MAX_UPLOAD_BYTES,
        asyncore_use_poll=True,
        ident="annotator",
    )
    say(f"Sign in with this link, which works once:\n\n    {sign_in_link(workspace)}\n")
    say("For another, run `annotator link`. Stop with Ctrl-C.")
    with _worker_beside(workspace) if with_worker else nullcontext():
        server.run()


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


@contextmanager
def _worker_beside(workspace: Workspace) -> Iterator[None]:
    """Starts a worker, and another whenever that one dies."""
    command = [sys.executable, "-P", "-m", "annotator", "worker", "--workspace", str(workspace.root)]
    stopping = threading.Event()

    def keep_running() -> None:
        while not stopping.is_set():
            worker = subprocess.Popen([*command, "--parent", str(os.getpid())], stdin=subprocess.DEVNULL)
            while worker.poll() is None and not stopping.wait(0.2):
                pass
            stop(worker, _STOP_SECONDS)
            stopping.wait(2)

    keeper = threading.Thread(target=keep_running)
    keeper.start()
    try:
        yield
    finally:
        stopping.set()
        keeper.join()
