"""What the benchmarks share: scratch workspaces, timed commands, a server, and a client of it."""

import argparse
import http.client
import json
import os
import secrets
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from playwright.sync_api import Page

from annotator.accounts.grants import grant
from annotator.accounts.tokens import add_token
from annotator.accounts.users import add_user
from annotator.labelling.schemas import PUPIL_JSON
from annotator.workspace import Workspace
from ml.pupil import Pupil

os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
BROWSER_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-gpu",
    "--no-first-run",
]
Json = dict[str, Any]


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=lambda path: Path(path).resolve(), required=True, help="the data sets' folder")
    return parser


def with_label_studio(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument("--peer", type=shlex.split, help="a command that times Label Studio on a LABELS.csv")
    return parser


def time_label_studio(options: argparse.Namespace) -> None:
    if options.peer:
        with tempfile.TemporaryDirectory() as scratch:
            shutil.unpack_archive(options.data / "nir-22k.zip", scratch)
            timed(*options.peer, Path(scratch, "nir-22k/labels.csv"))


def show(figures: Json) -> None:
    print(json.dumps(figures), flush=True)


def spread(milliseconds: Sequence[float]) -> Json:
    return {f"p{p}_ms": round(sorted(milliseconds)[len(milliseconds) * p // 100], 1) for p in (50, 95)}


def proposed(card: Json) -> Pupil:
    return PUPIL_JSON.validate_python(card["proposal"]["eyes"]["only"]["pupil"])


def save_of(card: Json, pupil: Json | None = None, id_: str | None = None) -> Json:
    """It accepts the proposal, unless given a pupil."""
    eyes = {"only": pupil} if pupil else {eye: each["pupil"] for eye, each in card["proposal"]["eyes"].items()}
    return {
        "id": id_ or secrets.token_hex(8),
        "frame": card["id"],
        "base": card["version"],
        "eyes": eyes,
        "proposal": card["proposal"],
    }


def timed(*command: object, cwd: Path | None = None) -> Json:
    """Wall time, and the peak memory of the largest process."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), cwd=cwd, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        sys.exit(f"{command} failed")
    return {"seconds": round(time.perf_counter() - start, 2), "peak_mb": usage.ru_maxrss // 1024}


def on_cores(count: int) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:count]))]


@contextmanager
def workspace() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        timed("annotator", "init", folder)
        yield Path(folder)


def import_frames(root: Path, source: Path) -> None:
    timed("annotator", "import", source, "--dataset", "set", "--frames-only", *_kind(source), cwd=root)


def _kind(source: Path) -> list[str]:
    return ["--kind", "face"] if "bioid" in source.name else []


@contextmanager
def served(root: Path, *options: str) -> Iterator["Client"]:
    command = ["annotator", "serve", "--port", "0", *options]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield Client(next(line for line in server.stdout if "/sign-in/" in line).strip())
        finally:
            server.terminate()
            server.communicate()


def tokens(root: Path, count: int) -> list[str]:
    """Of as many new labellers."""
    with closing(Workspace(root).database) as database, database.writing() as session:
        users = [add_user(session, f"labeller-{secrets.token_hex(3)}") for _ in range(count)]
        for user in users:
            grant(session, user, ["set"], "labeller")
        return [add_token(session, user, "benchmark") for user in users]


class RefusedError(Exception):
    pass


class Client:
    """Signed in by a link, or given a token, over one connection."""

    def __init__(self, link: str, token: str | None = None) -> None:
        parts = urlsplit(link)
        self.address, self._connection = f"http://{parts.netloc}", http.client.HTTPConnection(parts.netloc)
        if token:
            self._headers = {"Authorization": f"Bearer {token}"}
            return
        self._connection.request("GET", parts.path)
        with self._connection.getresponse() as answer:
            answer.read()
            self.cookie = answer.headers["Set-Cookie"].partition(";")[0]
        self._headers = {"Cookie": self.cookie}
        self._headers["X-CSRFToken"] = self.call("/api/session")["csrf"]

    def fetch(self, path: str, body: Json | None = None) -> bytes:
        method, sent = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        self._connection.request(method, path, sent, self._headers)
        with self._connection.getresponse() as answer:
            content = answer.read()
        if answer.status != 200:
            raise RefusedError(f"{path}: {answer.status} {content!r}")
        return content

    def call(self, path: str, body: Json | None = None) -> Any:
        return json.loads(self.fetch(path, body))

    def open_screen(self, page: Page, screen: str = "label", until: str = "[data-frame]") -> None:
        name, _, value = self.cookie.partition("=")
        page.context.add_cookies([{"name": name, "value": value, "url": self.address}])
        page.goto(f"{self.address}/datasets/set/{screen}")
        page.wait_for_selector(until)

    def queue(self, count: int, after: int = 0) -> list[Json]:
        return list(self.call(f"/api/datasets/set/queue?count={count}&after={after}")["frames"])

    def whole_queue(self) -> list[Json]:
        cards: list[Json] = []
        while more := self.queue(100, cards[-1]["id"] if cards else 0):
            cards += more
        return cards

    def hang_up(self) -> None:
        self._connection.close()

    def status(self) -> Json:
        self.hang_up()  # It is asked after long pauses, in which the server does.
        return dict(self.call("/api/datasets/set"))

    def wait_for_worker(self) -> None:
        """Return when the page of jobs has shown none to cancel for longer than the worker takes to plan one."""
        idle_since = time.monotonic()
        while time.monotonic() - idle_since < 3:
            self.status()
            jobs = self.fetch("/jobs")
            if b"/cancel" in jobs or b'href="/jobs/' not in jobs:  # On a busy machine the first is slow to come.
                idle_since = time.monotonic()
            time.sleep(0.5)

    def save(self, card: Json, pupil: Json | None = None, id_: str | None = None) -> None:
        self.send([save_of(card, pupil, id_)])

    def send(self, saves: Sequence[Json]) -> None:
        for outcome in self.call("/api/saves", {"saves": saves})["outcomes"]:
            if outcome["status"] != "saved":
                raise RefusedError(outcome["message"])
