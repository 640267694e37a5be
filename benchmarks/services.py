"""Real servers on loopback, which can be killed and started again."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

import psutil
import psycopg

T = TypeVar("T")
INITDB = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or shutil.which("initdb")
PGBOUNCER = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
_USER = "nobody" if os.geteuid() == 0 else None  # PostgreSQL and PgBouncer refuse to run as root.


def free_port() -> int:
    """Return a port below those of outgoing connections, one of which might take it before its server has started."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := 10_000 + secrets.randbelow(20_000))):
            return port


def wait_for(condition: Callable[[], T], seconds: float = 300) -> T:  # Training runs only on a core that is idle.
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError("waited in vain")
        time.sleep(0.05)
    return result


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Service:
    def __init__(
        self, command: list[object], url: str = "", is_ready: Callable[[], bool] = lambda: True, **options: Any
    ) -> None:
        self.url = url
        self._command = list(map(str, command))
        self._is_ready = is_ready
        self._options = options

    def __enter__(self) -> Self:
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL, **self._options)
        wait_for(lambda: self._is_ready() or self.has_ended(), 60)
        if self.has_ended():
            raise ChildProcessError(f"{self._command} ended as it started")
        return self

    def has_ended(self) -> bool:
        return is_dead(psutil.Process(self._process.pid))

    def __exit__(self, *_: object) -> None:
        """Kill it and everything that it started, with no chance to clean up."""
        with suppress(psutil.NoSuchProcess):
            psutil.Process(self._process.pid).suspend()  # Else it may start another meanwhile.
        for process in (family := self.processes()):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self._process.wait()
        wait_for(lambda: all(map(is_dead, family)))

    def kill_and_start(self) -> None:
        self.__exit__()
        self.__enter__()

    def processes(self) -> list[Any]:
        first = psutil.Process(self._process.pid)
        return [first, *first.children(recursive=True)]


def is_dead(process: Any) -> bool:
    try:
        return bool(process.status() == psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return True


@contextmanager
def postgresql(*options: str) -> Iterator[Service]:
    port = free_port()
    url = f"postgresql://lab@127.0.0.1:{port}"
    programs = Path(INITDB or "initdb").resolve().parent

    def answers() -> bool:
        with suppress(psycopg.OperationalError), psycopg.connect(f"{url}/postgres"):
            return True
        return False

    with tempfile.TemporaryDirectory() as folder:
        if _USER:
            shutil.chown(folder, _USER)
        initdb = [f"{programs}/initdb", "data", "-U", "lab", "--auth=trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(initdb, user=_USER, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        command = [programs / "postgres", "-D", "data", "-p", port, "-h", "127.0.0.1", "-k", folder, *options]
        with Service(command, url, answers, user=_USER, cwd=folder, stderr=subprocess.DEVNULL) as server:
            yield server


@contextmanager
def pgbouncer(database_url: str) -> Iterator[Service]:
    """Put a pooler before the database, which hands each transaction to the next of a few server processes."""
    port, database = free_port(), urlsplit(database_url)
    with tempfile.NamedTemporaryFile("w", suffix=".ini") as settings:
        settings.write(
            f"[databases]\n* = host=127.0.0.1 port={database.port} user=lab\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1\n"
        )
        settings.flush()
        Path(settings.name).chmod(0o644)
        command, url = [PGBOUNCER, "--quiet", settings.name], f"postgresql://lab@127.0.0.1:{port}{database.path}"
        with Service(list(command), url, lambda: is_listening(port), user=_USER) as pooler:
            yield pooler


def new_database(server: str) -> str:
    name = f"lab_{secrets.token_hex(4)}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server}/{name}"


def redis() -> Service:
    port = free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
    return Service(command, f"redis://127.0.0.1:{port}/0", lambda: is_listening(port))
