"""What revision 0003 stored about review and edits."""

import json
from contextlib import closing

import pytest
from sqlalchemy import MetaData, select, text

from annotator.db.tables import Frame, Record
from tests.lab import API, ids

SUMMARIES = [
    "Sent 2 frames to the queue.",
    "Left out 1 frame.",
    "Brought back 12,345 frames.",
    "Gave 3 frames the subject a=b.",
    "Gave 3 frames no subject.",
    "Gave 3 frames gaze=up. or down.",
    "Gave 3 frames no gaze.",
    "Assigned 3 frames to ann.",
    "Assigned 3 frames to nobody.",
    "Approved the labels among 3 frames.",
    "Took back ann&#39;s work on 3 frames, from 2026-01-02 03:04 to 2026-05-06 07:08 UTC.",
    "A change from before an erasure.",
]


@pytest.fixture
def at_0003(mixed):
    """Puts the rows of `mixed` into a database of revision 0003, and returns its engine and tables."""
    mixed.client()
    database, old = mixed.workspace.database, MetaData()
    with database.engine.begin() as connection:
        new = MetaData()
        new.reflect(connection)
        rows = {name: connection.execute(select(table)).mappings().all() for name, table in new.tables.items()}
        Record.metadata.drop_all(connection)
        connection.execute(text("DROP TABLE alembic_version"))
    database.upgrade("0003")
    with database.engine.begin() as connection:
        old.reflect(connection, only=lambda name, _: name != "alembic_version")
        for table in old.sorted_tables:
            for row in rows.get(table.name, []) if table.name != "tokens" else []:
                connection.execute(table.insert(), {name: row[name] for name in row if name in table.columns})
    with closing(database):
        yield database.engine, old.tables


def test_review_states_and_edits_come_through_and_can_be_undone(mixed, at_0003):
    engine, tables = at_0003
    requeued = {"name": "errand", "value": "again", "before": {json.dumps("disputed"): [1], "null": [3]}}
    with engine.begin() as connection:
        for frame, errand in enumerate(("again", "disputed", "again"), 1):
            connection.execute(tables["frames"].update().where(text(f"id = {frame}")).values(errand=errand))
        for summary in SUMMARIES:
            changes = {"count": 2, "columns": [requeued], "frames": [], "save": "edit-0123456789"}
            row = {"dataset_id": 1, "user_id": 1, "summary": summary.replace("&#39;", "'"), "changes": changes}
            connection.execute(tables["edits"].insert().values(created_at=text("CURRENT_TIMESTAMP"), **row))
    mixed.workspace.database.upgrade()
    client = mixed.client()
    page = client.get("/datasets/set/quality").text
    assert [summary for summary in SUMMARIES if f">{summary.replace('among', 'of')}<" not in page] == []
    assert (ids(client, "review=sent back"), ids(client, "review=disputed")) == ([1], [1, 2])
    assert client.post(f"{API}/edits/1/undo").json["message"] == "Undone: Sent 2 frames to the queue."
    assert (ids(client, "review=sent back"), ids(client, "review=disputed")) == ([], [1, 2])


def test_a_dispute_keeps_its_second_opinion_and_a_send_back_its_comment(mixed, at_0003):
    engine, tables = at_0003
    common = {"user_id": 1, "created_at": text("CURRENT_TIMESTAMP")}
    opinion = {
        "dataset_id": 1,
        "eye": "only",
        "state": "hidden",
        "source": "drawn",
        "labeller": "bob",
        "reviewed": False,
    }
    with engine.begin() as connection:
        for frame, errand in ((1, "disputed"), (2, "again")):
            connection.execute(tables["frames"].update().where(text(f"id = {frame}")).values(errand=errand))
        connection.execute(tables["revisions"].insert().values(id=9, frame_id=1, in_conflict=True, **opinion, **common))
        connection.execute(tables["flags"].insert().values(id=1, frame_id=2, save_id="a-save-id", comment="", **common))
    mixed.workspace.database.upgrade()
    client = mixed.client()
    assert client.get(f"{API}/frames/1").json["other"]["by"] == "bob"
    client.post("/datasets/set/flags/1/resolve")
    assert ids(client, "review=sent back") == []


def test_the_labels_that_place_a_pupil_teach(mixed, at_0003):
    mixed.workspace.database.upgrade()
    assert [frame.teacher_rank for frame in mixed.records(Frame)] == [0, None, None]
