from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from annotator.records.tables import Dataset, Record
from tests.services import new_database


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


def test_a_postgresql_workspace_does_not_open_empty_when_the_setting_is_forgotten(lab, few, postgresql, monkeypatch):
    monkeypatch.setenv("ANNOTATOR_DATABASE_URL", new_database(postgresql))
    lab.add(few)
    monkeypatch.delenv("ANNOTATOR_DATABASE_URL")
    assert "is in PostgreSQL" in lab.add(few, status=1)


def test_a_database_of_the_first_release_opens_whole(any_lab, eyes):
    any_lab.add(eyes)
    rows = any_lab.rows()
    with any_lab.workspace.database.writing() as session:
        session.execute(text("DROP INDEX ix_frames_dataset_id_labelled_wait_turn"))
        for column in (
            "datasets.architecture",
            "models.passed",
            "models.verdict",
            "frames.wait",
            "frames.time",
            "frames.left_out",
        ):
            session.execute(text("ALTER TABLE {} DROP COLUMN {}".format(*column.split("."))))
        session.execute(text("UPDATE alembic_version SET version_num = '0001'"))
    assert any_lab.rows() == rows
    assert [dataset.architecture for dataset in any_lab.records(Dataset)] == ["fast"]
    assert any_lab.client().get("/api/datasets/set").json["model"]["title"] == "starter"
