import io
import os
import signal

import psutil
import pytest

from annotator.db.tables import StoredPrediction
from annotator.jobs.workers import count_workers
from benchmarks.services import is_dead, is_listening, wait_for


def wait_for_worker(server):
    return wait_for(lambda: [child for child in server.children() if "worker" in child.cmdline()])[0]


@pytest.mark.slow
def test_serve_listens_on_loopback_replaces_a_dead_worker_and_leaves_none_behind(lab, few):
    server = psutil.Process(lab.serve().pid)
    wait_for_worker(server).kill()
    lab.add(few)
    wait_for(lambda: len(lab.records(StoredPrediction)) == 3)
    assert f"being served already, at {lab.address}" in lab.run("serve", status=1)
    family = server.children(recursive=True)
    sockets = [socket for process in family if not is_dead(process) for socket in process.net_connections()]
    assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
    server.kill()
    wait_for(lambda: all(map(is_dead, family)), 60)
    assert not is_listening(lab.port)


@pytest.mark.slow
@pytest.mark.parametrize("at_hang_up", [signal.SIG_DFL, signal.SIG_IGN])
def test_serve_ends_with_its_terminal_unless_it_runs_under_nohup(lab, at_hang_up):
    before = signal.signal(signal.SIGHUP, at_hang_up)  # which the server inherits
    try:
        server = lab.serve()
    finally:
        signal.signal(signal.SIGHUP, before)
    wait_for(lambda: count_workers(lab.workspace))
    family = psutil.Process(server.pid).children(recursive=True)
    os.killpg(server.pid, signal.SIGHUP)
    if at_hang_up == signal.SIG_IGN:
        assert psutil.wait_procs(family, timeout=3)[0] == []
        os.killpg(server.pid, signal.SIGINT)
    assert server.wait(60) == 0
    assert all(map(is_dead, family))


def test_an_upload_of_many_files_keeps_one_open_at_a_time_and_a_refused_one_leaves_nothing(lab):
    client, process = lab.client(), psutil.Process()
    limits = process.rlimit(psutil.RLIMIT_NOFILE)
    for dataset, status in (("not a name", 400), ("set", 202)):
        files = [(io.BytesIO(bytes([number]) * 600_000), f"{number}.png") for number in range(40)]
        process.rlimit(psutil.RLIMIT_NOFILE, (max(map(int, os.listdir("/proc/self/fd"))) + 20, limits[1]))  # noqa: PTH208
        try:
            with client.post("/api/uploads", data={"dataset": dataset, "files": files}) as answer:
                answer.request.input_stream.close()
        finally:
            process.rlimit(psutil.RLIMIT_NOFILE, limits)
        stored = {path.name: path.read_bytes()[-1] for path in lab.workspace.uploads.rglob("*") if path.is_file()}
        assert answer.status_code == status
        assert stored == ({f"{number}.png": number for number in range(40)} if status == 202 else {})
