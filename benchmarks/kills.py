"""Four clients label while the web server, the worker, Redis and PostgreSQL are killed in turn."""

import argparse
import http.client
import os
import random
import resource
import secrets
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import cycle, islice
from pathlib import Path

import psutil
from sqlalchemy import select

from annotator.db.tables import Job, Revision
from annotator.importing.demo import write_rendered
from annotator.jobs.kinds import (
    TrainJob,
)
from annotator.workspace import Workspace
from benchmarks import services
from benchmarks.rig import Client, Json, RefusedError, import_frames, show, timed, tokens, workspace
from benchmarks.services import Service, wait_for
from ml.pupil import Kind

_CLIENTS = 4
_FULL_SECONDS = 60  # enough for a training to end in


def label(client: Client, frames: range, acknowledged: list[str], stopping: threading.Event) -> None:
    """Sends a save again until it is acknowledged, as the screen does."""
    for frame in cycle(frames):
        id_, card = secrets.token_hex(8), None
        while not stopping.wait(0.02):
            try:
                card = card or client.call(f"/api/datasets/set/frames/{frame}")
                client.save(card, id_=id_)
            except (OSError, http.client.HTTPException, RefusedError):
                client.hang_up()
            else:
                acknowledged.append(id_)
                break
        else:
            client.hang_up()
            return


@contextmanager
def without_room(*victims: Service) -> Iterator[None]:
    """No write to a file succeeds, as on a full disk."""

    def limit(size: int) -> None:
        for process in (process for victim in victims for process in victim.processes()):
            with suppress(psutil.NoSuchProcess):
                process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    limit(0)
    yield
    limit(resource.RLIM_INFINITY)


@contextmanager
def filled(disk: Path, others: list[Service]) -> Iterator[None]:
    with (disk / "filler").open("wb", buffering=0) as filler, suppress(OSError):
        while True:
            filler.write(bytes(2**16))
    yield
    (disk / "filler").unlink()
    for server in filter(Service.has_ended, others):  # PostgreSQL stops if it cannot write its log.
        server.kill_and_start()


def survive(
    root: Path, frames: int, kills: int, others: list[Service], awaits_training: bool, disk: Path | None = None
) -> Json:
    """In a workspace whose dataset `set` has that many frames. Ends with a while in which nothing can be written."""
    rng, acknowledged, stopping, port = random.Random(0), list[str](), threading.Event(), services.free_port()
    options: Json = {"cwd": root, "stderr": None if disk else subprocess.DEVNULL}  # A limited process has no log.
    serving = ["annotator", "serve", "--no-worker", "--port", port]
    clients = [Client(f"http://127.0.0.1:{port}", token) for token in tokens(root, _CLIENTS)]
    signs: set[Path] = set()

    def await_labels() -> None:
        enough = len(acknowledged) + rng.randrange(10, 60)
        wait_for(lambda: len(acknowledged) > enough, 60)

    def has_new_worker() -> bool:
        known = len(signs)
        signs.update(root.glob(".annotator/workers/train.*"))
        return len(signs) > known

    def jobs() -> list[Job]:
        with database.reading() as session:
            return [job for job in session.scalars(select(Job)) if awaits_training or job.kind != TrainJob.kind]

    with (
        closing(Workspace(root).database) as database,
        Service(serving, is_ready=lambda: services.is_listening(port), **options) as web,
        Service(["annotator", "worker"], is_ready=has_new_worker, **options) as worker,
    ):
        with ThreadPoolExecutor(_CLIENTS) as pool, ExitStack() as leaving:
            leaving.callback(stopping.set)
            shares = [range(1 + number, frames + 1, _CLIENTS) for number in range(_CLIENTS)]
            work = [pool.submit(label, *each, acknowledged, stopping) for each in zip(clients, shares, strict=True)]
            for victim in islice(cycle([web, worker, *others]), kills):
                await_labels()
                victim.kill_and_start()
            await_labels()
            with filled(disk, others) if disk else without_room(web):
                time.sleep(_FULL_SECONDS if disk else 1)
            await_labels()
        for each in work:
            each.result()
        wait_for(lambda: jobs() and not any(job.is_active for job in jobs()))
        with database.reading() as session:
            stored = Counter(session.scalars(select(Revision.save_id)))
        ends = Counter(f"{job.kind} {job.status}" for job in jobs())
    timed("annotator", "check", cwd=root)
    counts = {"lost": sum(id_ not in stored for id_ in acknowledged), "twice": sum(n > 1 for n in stored.values())}
    return {"kills": kills, "acknowledged": len(acknowledged), **counts, "jobs": dict(ends)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--sqlite", action="store_true", help="without PostgreSQL and Redis")
    parser.add_argument("--disk", type=Path, help="a small file system of its own, which is then really filled")
    wanted, others = parser.parse_args(), []
    tempfile.tempdir = wanted.disk and str(wanted.disk)
    with ExitStack() as stack:
        if not wanted.sqlite:
            others = [stack.enter_context(services.redis()), stack.enter_context(services.postgresql())]
            os.environ["ANNOTATOR_DATABASE_URL"] = services.new_database(others[1].url)
            os.environ["ANNOTATOR_REDIS_URL"] = others[0].url
        root = stack.enter_context(workspace())
        (rendered := root / "rendered").mkdir()
        write_rendered(rendered, Kind.EYE, 200, 0)
        import_frames(root, rendered)
        show(survive(root, 200, wanted.kills, others, awaits_training=True, disk=wanted.disk))


if __name__ == "__main__":
    main()
