"""The short run of benchmarks/kills.py, on the whole stack and on a laptop's."""

import shutil
from contextlib import ExitStack

import pytest

from benchmarks import services
from benchmarks.kills import survive


@pytest.fixture(params=["laptop", "server"])
def stack(request, monkeypatch):
    if request.param == "server" and not (services.INITDB and shutil.which("redis-server")):
        pytest.skip("PostgreSQL or Redis is not installed")
    with ExitStack() as running:
        others = []
        if request.param == "server":
            others = [running.enter_context(services.redis()), running.enter_context(services.postgresql("-F"))]
            monkeypatch.setenv("ANNOTATOR_REDIS_URL", others[0].url)
            monkeypatch.setenv("ANNOTATOR_DATABASE_URL", services.new_database(others[1].url))
        yield others


@pytest.mark.slow
def test_no_acknowledged_label_is_lost_or_doubled_by_kills_or_a_full_disk(stack, lab, eyes):
    lab.add(eyes, "--frames-only")
    found = survive(lab.root, 60, 2 + len(stack), stack, awaits_training=False)
    assert (found["lost"], found["twice"]) == (0, 0)
    assert found["acknowledged"] > 40
    assert found["jobs"]
