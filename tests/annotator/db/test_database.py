import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import MetaData, select, text

from annotator.db.tables import Dataset, Frame, Record
from benchmarks.services import new_database


def test_the_migrations_make_the_tables_that_the_models_describe(any_lab):
    with any_lab.workspace.database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Record.metadata) == []


def test_a_workspace_of_a_newer_release_is_refused(any_lab):
    with any_lab.workspace.database.writing() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    assert "newer pupil-annotator" in any_lab.run("export", "out", "--dataset", "set", status=1)


def test_a_wrong_database_setting_is_explained_without_its_password(lab, monkeypatch):
    for url, cause in (
        ("mysql://a:hunter2@b/c", "must look like"),
        (f"postgresql://a:hunter2@127.0.0.1:{lab.port}/c", "cannot be used"),
    ):
        monkeypatch.setenv("ANNOTATOR_DATABASE_URL", url)
        said = lab.run("export", "out", "--dataset", "set", status=1)
        assert cause in said
        assert "hunter2" not in said


@pytest.mark.sqlite
def test_a_postgresql_workspace_does_not_open_empty_when_the_setting_is_forgotten(lab, few, postgresql, monkeypatch):
    monkeypatch.setenv("ANNOTATOR_DATABASE_URL", new_database(postgresql))
    lab.add(few)
    monkeypatch.delenv("ANNOTATOR_DATABASE_URL")
    assert "is in PostgreSQL" in lab.add(few, status=1)


def test_a_database_of_the_first_release_opens_whole(any_lab, eyes, faces):
    any_lab.add(eyes)
    any_lab.add(faces, dataset="faces")
    database, rows, first = any_lab.workspace.database, any_lab.rows(), MetaData()
    copied = [(f.state, f.x, f.y, f.size, f.source, f.labelled) for f in any_lab.records(Frame)]
    with database.engine.begin() as connection:
        contents = {
            table.name: connection.execute(select(table)).mappings().all() for table in Record.metadata.sorted_tables
        }
        Record.metadata.drop_all(connection)
        connection.execute(text("DROP TABLE alembic_version"))
    database.upgrade("0001")
    for mark in any_lab.workspace.home.glob("uses-postgresql"):
        mark.write_text("")
    with database.engine.begin() as connection:
        first.reflect(connection)
        for table in first.sorted_tables:
            for row in contents.get(table.name, []):
                connection.execute(table.insert(), {name: row[name] for name in table.columns.keys()})  # noqa: SIM118
    assert any_lab.rows() == rows
    assert [(f.state, f.x, f.y, f.size, f.source, f.labelled) for f in any_lab.records(Frame)] == list(
        map(pytest.approx, copied)
    )
    assert [dataset.architecture for dataset in any_lab.records(Dataset)] == ["fast", "fast"]
    assert any_lab.client().get("/api/datasets/set").json["model"]["title"] == "starter"


@pytest.mark.sqlite
def test_a_postgresql_database_is_one_workspaces_alone(lab, few, postgresql, monkeypatch):
    monkeypatch.setenv("ANNOTATOR_DATABASE_URL", new_database(postgresql))
    lab.add(few)
    lab.invoke("init", other := lab.scratch / "other")
    assert "another workspace's" in lab.add(few, "--workspace", other, dataset="theirs", status=1)
    assert "Nothing is wrong" in lab.run("check")
    monkeypatch.setenv("ANNOTATOR_DATABASE_URL", new_database(postgresql))
    assert "data is in another database" in lab.run("users", status=1)
    (lab.workspace.home / "uses-postgresql").unlink()
    (lab.workspace.home / "annotator.db").unlink()
    assert "Added 3 frames" in lab.add(few)
