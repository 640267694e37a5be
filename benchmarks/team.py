"""Many people at once: eight who never pause, fifty at a label a second while a model trains, and a second worker."""

import os
import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from sqlalchemy import func, select

from annotator.db.tables import Frame
from annotator.workspace import Workspace
from benchmarks import services
from benchmarks.rig import (
    Client,
    Json,
    RefusedError,
    arguments,
    import_frames,
    served,
    show,
    spread,
    time_label_studio,
    timed,
    tokens,
    with_label_studio,
    workspace,
)
from benchmarks.services import Service, wait_for


def label_together(root: Path, owner: Client, people: int, pause: float, seconds: float) -> Json:
    """Have each person ask for a frame and accept its proposal, once in every `pause`."""
    done, errors, waits = list[int](), list[str](), list[float]()

    def work(token: str) -> None:
        client = Client(owner.address, token)
        due = start + random.Random(token).uniform(0, pause)
        while (due := max(due + pause, time.perf_counter())) < start + seconds:
            time.sleep(max(due - time.perf_counter(), 0))
            try:
                (frame,) = client.queue(1)
                sent = time.perf_counter()
                client.save(frame)
                waits.append(1000 * (time.perf_counter() - sent))
                done.append(frame["id"])
            except RefusedError as error:
                errors.append(str(error))

    keys = tokens(root, people)
    time.sleep(1)  # A connection stays with its web process, so all of those must have started.
    start = time.perf_counter()
    with ThreadPoolExecutor(people) as pool:
        list(pool.map(work, keys))
    rate = round(len(done) / (time.perf_counter() - start), 1)
    return {"labels_per_s": rate, "twice": len(done) - len(set(done)), "errors": len(errors), "save": spread(waits)}


def proposing_rate(root: Path, workers: int) -> int:
    """Return frames a second, from the first stored proposal to the last, with each worker on a core of its own."""
    with closing(Workspace(root).database) as database, ExitStack() as stack:

        def left() -> int:
            time.sleep(0.2)
            with database.reading() as session:
                return session.scalar(select(func.count()).where(Frame.proposed_by.is_(None))) or 0

        everything = left()
        for core in sorted(os.sched_getaffinity(0))[:workers]:
            stack.enter_context(Service(["taskset", "-c", core, "annotator", "worker", "--queue", "predict"], cwd=root))
        wait_for(lambda: left() < everything)
        at_first, start = left(), time.perf_counter()
        wait_for(lambda: not left())
        return round(at_first / (time.perf_counter() - start))


def main() -> None:
    options = with_label_studio(arguments(__doc__)).parse_args()
    data = options.data
    with workspace() as root:
        import_frames(root, data / "nir-22k.zip")
        with workspace() as other:
            shutil.copytree(root, other, dirs_exist_ok=True, copy_function=shutil.copy)
            show({"proposals_per_s": {"one_worker": proposing_rate(other, 1), "two": proposing_rate(root, 2)}})
        with served(root, "--no-worker") as owner:
            show({"eight_clients": label_together(root, owner, 8, 0, 30)})
        time_label_studio(options)
        with ExitStack() as stack:
            for database in ("sqlite", "postgresql"):
                if database == "postgresql":
                    server = stack.enter_context(services.postgresql())
                    os.environ["ANNOTATOR_DATABASE_URL"] = services.new_database(server.url)
                    show({"move_database": timed("annotator", "move-database", cwd=root)})
                with served(root) as owner:
                    wait_for(lambda: owner.status()["training"])
                    figures = label_together(root, owner, 50, 1, 20)
                    show({f"fifty_on_{database}": figures | {"still_training": owner.status()["training"]}})


if __name__ == "__main__":
    main()
