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

from annotator.db.tables import Job, Revision, WorkerHeartbeat
from annotator.importing.demo import write_rendered
from annotator.jobs.kinds import TrainJob
from annotator.workspace import Workspace
from benchmarks import services
from benchmarks.rig import Client, Json, RefusedError, import_frames, show, timed, tokens, workspace
from benchmarks.services import Service, wait_for
from ml.pupil import Kind

_CLIENTS = 4
_FULL_SECONDS = 60  # enough for a training to end in


def label(client: Client, frames: range, acknowledged: list[str], stopping: threading.Event) -> None:
    """Label the frames over and over. Like the screen, send a save again until it is acknowledged."""
    for frame in cycle(frames):
        save_id = secrets.token_hex(8)
        detail = None
        while not stopping.wait(0.02):
            try:
                detail = detail or client.call(f"/api/datasets/set/frames/{frame}")
                client.save(detail, id_=save_id)
            except (OSError, http.client.HTTPException, RefusedError):
                client.hang_up()
            else:
                acknowledged.append(save_id)
                break
        else:
            client.hang_up()
            return


@contextmanager
def without_room(*victims: Service) -> Iterator[None]:
    """Make every write to a file fail, as on a full disk."""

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
    """Label that many frames of the dataset `set` through the kills, and then through a while with a full disk."""
    rng = random.Random(0)
    acknowledged: list[str] = []
    stopping = threading.Event()
    port = services.free_port()
    options: Json = {"cwd": root, "stderr": None if disk else subprocess.DEVNULL}  # A limited process has no log.
    serving = ["annotator", "serve", "--no-worker", "--port", port]
    clients = [Client(f"http://127.0.0.1:{port}", token) for token in tokens(root, _CLIENTS)]
    workers: set[str] = set()

    def await_labels() -> None:
        enough = len(acknowledged) + rng.randrange(10, 60)
        wait_for(lambda: len(acknowledged) > enough, 60)

    def has_new_worker() -> bool:
        known = len(workers)
        with database.reading() as session:
            workers.update(session.scalars(select(WorkerHeartbeat.worker)))
        return len(workers) > known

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
            work = [pool.submit(label, *pair, acknowledged, stopping) for pair in zip(clients, shares, strict=True)]
            for victim in islice(cycle([web, worker, *others]), kills):
                await_labels()
                victim.kill_and_start()
            await_labels()
            with filled(disk, others) if disk else without_room(web):
                time.sleep(_FULL_SECONDS if disk else 1)
            await_labels()
        for future in work:
            future.result()
        wait_for(lambda: jobs() and not any(job.is_active for job in jobs()))
        with database.reading() as session:
            stored = Counter(session.scalars(select(Revision.save_id)))
        ends = Counter(f"{job.kind} {job.status}" for job in jobs())
    timed("annotator", "check", cwd=root)
    lost = sum(save_id not in stored for save_id in acknowledged)
    twice = sum(count > 1 for count in stored.values())
    return {"kills": kills, "acknowledged": len(acknowledged), "lost": lost, "twice": twice, "jobs": dict(ends)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--sqlite", action="store_true", help="without PostgreSQL and Redis")
    parser.add_argument("--disk", type=Path, help="a small file system of its own, which is then really filled")
    options = parser.parse_args()
    others = []
    if options.disk:
        tempfile.tempdir = str(options.disk)
    with ExitStack() as stack:
        if not options.sqlite:
            others = [stack.enter_context(services.redis()), stack.enter_context(services.postgresql())]
            os.environ["ANNOTATOR_DATABASE_URL"] = services.new_database(others[1].url)
            os.environ["ANNOTATOR_REDIS_URL"] = others[0].url
        root = stack.enter_context(workspace())
        (rendered := root / "rendered").mkdir()
        write_rendered(rendered, Kind.EYE, 200, 0)
        import_frames(root, rendered)
        show(survive(root, 200, options.kills, others, awaits_training=True, disk=options.disk))


if __name__ == "__main__":
    main()
