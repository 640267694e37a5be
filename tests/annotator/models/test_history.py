"""What is recorded of each model: where it came from, and what became of it."""

import html
import re
import shutil

from click.testing import CliRunner
from sqlalchemy import MetaData, Table, text

from annotator.cli import main
from annotator.db.tables import Model, ModelOrigin, ModelStatus, Record, now
from annotator.messages.models import describe_model
from ml.config import STARTERS

# As release 0.3.0 stored them: folder, passed, verdict.
STORED = [
    (None, True, ""),
    ("a", True, "Too few labels to compare on."),
    ("b", True, "On 1 unseen label it has 1 right, against 0 for the starter. Their errors are 0.0 and 100.0 of 100."),
    (
        "c",
        True,
        "On 1,200 unseen labels it has 1100 right, against 1101 for model 3. "
        "Their errors are 10.4 and 10.0 of 100, which is close enough.",
    ),
    ("d", False, "On 19 unseen labels it has 1 right, against 18 for model 4. Their errors are 89.4 and 10.3 of 100."),
    ("e", True, "The pipeline's final model."),
    ("d", True, "Model 5, chosen by hand."),
    ("c", True, "Model 4, put back to work."),
    ("f", False, "Deleted."),
]


def page_rows(client):
    """Return the text of each model's row on Models and jobs, by the model's id."""
    rows = re.findall(r"<tr>\s*<td>(\d+)</td>(.*?)</tr>", client.get("/jobs").text, re.DOTALL)
    return {int(number): " ".join(html.unescape(re.sub(r"<.*?>", " ", cells)).split()) for number, cells in rows}


def upgrade_from_0_3(lab, models):
    """Replace the lab's database by one of release 0.3.0 that has these models, and migrate it."""
    database = lab.workspace.database
    with database.engine.begin() as connection:
        Record.metadata.drop_all(connection)
        connection.execute(text("DROP TABLE alembic_version"))
    database.upgrade("0003")
    for marker in lab.workspace.home.glob("uses-postgresql"):
        marker.write_text("")
    common = {"dataset_id": 1, "architecture": "fast", "created_at": now()}
    common |= dict.fromkeys(["label_count", "last_revision_id", "steps", "seconds"], 0)
    rows = [dict(common, folder=folder, passed=passed, verdict=verdict) for folder, passed, verdict in models]
    with database.engine.begin() as connection:
        datasets, table = (Table(name, MetaData(), autoload_with=connection) for name in ("datasets", "models"))
        connection.execute(datasets.insert(), {"name": "set", "kind": "eye", "created_at": now()})
        connection.execute(table.insert(), rows)
    database.upgrade()


def test_the_sentences_that_release_0_3_stored_become_data_and_read_the_same(any_lab):
    upgrade_from_0_3(any_lab, STORED)
    models = any_lab.records(Model)
    assert list(map(describe_model, models)) == [verdict for _, _, verdict in STORED]
    not_promoted = {model.id: model.status for model in models if model.status != ModelStatus.PROMOTED}
    assert not_promoted == {5: ModelStatus.REJECTED, 9: ModelStatus.DELETED}
    assert (models[3].comparison["labels"], models[3].comparison["incumbent_id"]) == (1200, 3)
    assert (models[6].origin, models[6].copy_of) == (ModelOrigin.SELECTED, 5)

    client = any_lab.client()
    rows = page_rows(client)
    assert [number for number, row in rows.items() if "in use" in row] == [8]
    assert [number for number, row in rows.items() if "Set aside." in row] == [5]
    assert all(verdict in rows[number] for number, (_, _, verdict) in enumerate(STORED, 1))
    assert "Use" in rows[5] and "Use" not in rows[9]
    assert client.post("/datasets/set/models/9").status_code == 404


def test_a_comparison_in_its_earlier_wording_keeps_its_numbers(lab):
    earlier = "On 40 unseen labels: 30 right and an error of 12.5 in 100, against 20 and 25.0 for model 1."
    upgrade_from_0_3(lab, [("a", True, ""), ("b", True, earlier)])
    assert list(map(describe_model, lab.records(Model))) == [
        "",
        "On 40 unseen labels it has 30 right, against 20 for model 1. Their errors are 12.5 and 25.0 of 100.",
    ]


def test_deleting_the_model_in_use_deletes_its_copies_and_reactivates_the_newest_left(any_lab, few):
    lab = any_lab
    lab.add(few)
    with lab.workspace.database.writing() as session:
        for folder in ("a", "b"):  # models 2 and 3
            shutil.copytree(STARTERS / "eye", lab.workspace.models / folder)
            session.add(Model(dataset_id=1, architecture="fast", folder=folder, origin=ModelOrigin.TRAINING))
    client = lab.client()
    client.post("/datasets/set/models/2")
    assert "Model 2, chosen by hand." in page_rows(client)[4]
    assert lab.run("delete-model", 2, "--dataset", "set", "--yes") == "Model 2 of set is deleted.\n"
    rows = page_rows(client)
    assert [number for number, row in rows.items() if "Deleted." in row] == [4, 2]
    assert "Model 3, put back to work." in rows[5] and "in use" in rows[5]
    assert [folder.name for folder in lab.workspace.models.iterdir()] == ["b"]
    assert client.post("/datasets/set/models/4").status_code == 404
    assert "Nothing is wrong" in lab.run("check")
    for missing in (1, 99):
        assert f"no trained model {missing}" in lab.run("delete-model", missing, "--dataset", "set", status=1)


def test_deleting_a_model_asks_first(lab, few):
    lab.add(few)
    with lab.workspace.database.writing() as session:
        for folder in ("a", "b"):  # models 2 and 3
            shutil.copytree(STARTERS / "eye", lab.workspace.models / folder)
            session.add(Model(dataset_id=1, architecture="fast", folder=folder))
    client, command = lab.client(), ["delete-model", "3", "--dataset", "set"]
    assert "This deletes model 2 (fast" in client.post("/datasets/set/models/2/delete").text
    for answer in ("n\n", ""):  # A script without a terminal gives none.
        refused = CliRunner().invoke(main, command, input=answer)
        assert refused.exit_code == 1 and "It is in use" in refused.output and "add --yes" in refused.output
    assert len(list(lab.workspace.models.iterdir())) == 2
    assert client.post("/datasets/set/models/2/delete", data={"confirmed": "yes"}).status_code == 303
    assert CliRunner().invoke(main, command, input="y\n").exit_code == 0
    assert list(lab.workspace.models.iterdir()) == []
