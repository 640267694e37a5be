import pytest

from benchmarks.services import new_database
from tests.lab import save_of


@pytest.mark.sqlite
def test_a_workspace_moves_to_postgresql_and_a_server_left_behind_accepts_nothing(
    lab, eyes, few, postgresql, monkeypatch
):
    lab.add(eyes)
    old, rows = lab.client(), lab.rows()
    monkeypatch.setenv("ANNOTATOR_DATABASE_URL", new_database(postgresql))
    assert "move-database" in lab.add(few, status=1)
    lab.run("move-database")
    detail = old.get("/api/datasets/set/frames/1").json
    assert old.post("/api/saves", json={"saves": [save_of(detail, {"only": {"state": "closed"}})]}).status_code == 503
    assert old.get("/health").json["database"] is False
    assert lab.rows() == rows
    assert "Added 3 frames" in lab.add(few)
    assert "already" in lab.run("move-database", status=1)
