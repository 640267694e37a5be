"""Every page, the queue and the grid's filters, on nir-22k and on ten times as much with a million revisions."""

import statistics
import time
from contextlib import closing
from pathlib import Path

import psutil
from sqlalchemy import Table, func, insert, null, select

from annotator.db.tables import Frame, Record, Revision
from annotator.workspace import Workspace
from benchmarks.rig import Client, Json, arguments, served, show, timed, workspace

_PAGES = (
    "/",
    "/datasets/set",
    *(f"/datasets/set/{page}" for page in ("label", "frames", "frames/7/history", "quality", "coverage", "team")),
    *(f"/api/datasets/set/queue?count=8&order={order}" for order in ("teaching", "shuffled", "imported")),
    "/api/datasets/set/review?count=8",
    "/api/datasets/set/leases?frames=1,2,3,4,5,6,7,8",
)
_FILTERS = (
    "",
    "state=closed",
    "state=hidden",
    "labeller=nobody",
    "suspect=1&sort=-suspicion",
    "twins=across",
    "attribute=glasses%3Dyes&sort=size",
    "path=nowhere",
    *(f"sort={key}" for key in ("confidence", "-disagreement", "subject", "state", "labeller", "attribute:gaze")),
)


def multiply(root: Path, times: int) -> None:
    """Copies of the frames' rows under other paths, with four or five revisions each. They share the images."""
    frames, revisions = (Record.metadata.tables[each.__tablename__] for each in (Frame, Revision))

    def copy(table: Table, last: int, **changed: object) -> None:
        columns = {each.key: each for each in table.columns if each.key != "id"} | changed
        rows = select(*columns.values()).where(table.c.id <= last).order_by(table.c.id)  # type: ignore[call-overload]
        session.execute(insert(table).from_select(list(columns), rows))

    with closing(Workspace(root).database) as database, database.writing() as session:
        last_frame, last_revision = (session.scalar(select(func.max(each.c.id))) or 0 for each in (frames, revisions))
        for number in range(times):
            if number:
                copy(frames, last_frame, path=f"{number}/" + frames.c.path)
            for _ in range(4 + number % 2 - (not number)):
                copy(revisions, last_revision, frame_id=revisions.c.frame_id + number * last_frame, save_id=null())


def milliseconds(client: Client, path: str) -> tuple[float, float]:
    """The first of five, and their median. On a large set, counts are remembered for some seconds."""
    times = []
    for _ in range(5):
        start = time.perf_counter()
        client.fetch(path)
        times.append(time.perf_counter() - start)
    return round(1000 * times[0], 1), round(1000 * statistics.median(times), 1)


def measure(root: Path) -> Json:
    with served(root, "--no-worker") as client:
        pages = {path: milliseconds(client, path) for path in _PAGES}
        grid = {query: milliseconds(client, f"/api/datasets/set/frames?count=30&{query}") for query in _FILTERS}
        memory = max(process.memory_info().rss for process in psutil.Process().children(recursive=True))
    return {"pages_ms": pages, "grid_ms": grid, "web_process_mb": memory // 2**20}


def main() -> None:
    data = arguments(__doc__).parse_args().data
    with workspace() as root:
        timed("annotator", "import", data / "nir-22k.zip", "--dataset", "set", cwd=root)
        timed("annotator", "import", data / "other-cameras.zip", "--dataset", "set", "--frames-only", cwd=root)
        for times in (1, 10):
            if times > 1:
                multiply(root, times)
            show({"times": times} | measure(root))
            show({"snapshot": timed("annotator", "stage", "snapshot", "set", cwd=root)})


if __name__ == "__main__":
    main()
