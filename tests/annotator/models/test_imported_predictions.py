"""Predictions that came from a file stay, whatever the dataset's own models do."""

import shutil

from sqlalchemy import text

from annotator.db.tables import Dataset, Model
from annotator.models.proposals import propose_all
from annotator.progress import silent
from ml.config import STARTERS
from tests.annotator.db.test_migrations import at_0003  # noqa: F401
from tests.lab import API, SPOT, relabel

HEADER = "image,subject,state,x,y,source,confidence"


def proposed_centres(client):
    cards = (client.get(f"{API}/frames/{frame}").json for frame in (1, 2))
    return [card["proposal"]["eyes"]["only"]["pupil"].get("centre") for card in cards]


def take_over(lab, folder):
    shutil.copytree(STARTERS / "eye", lab.workspace.models / folder)
    with lab.workspace.database.writing() as session:
        session.add(Model(dataset_id=1, architecture="fast", folder=folder))
    return propose_all(lab.workspace, lab.records(Dataset)[0], 1, silent)[0]


def test_they_outlast_suspects_offers_and_a_newer_model_until_the_owner_replaces_them(any_lab, few):
    lab, imported = any_lab, [[11, 12], [21, 22]]
    shutil.copy(few / "a.png", few / "b.png")
    rows = ["a.png,s1,open,11,12,predicted,0.25", "b.png,s2,open,21,22,predicted,0.5"]
    (few / "labels.csv").write_text("\n".join([HEADER, *rows]))
    lab.add(few)
    as_they_came = lab.rows("set", "--predictions")[:2]
    client = lab.client()
    relabel(client, 1, {"state": "open", "centre": [11, 12]})
    for _ in range(2):  # The label is judged by the starter, and not by the prediction that it agrees with.
        assert "a.png,the centre is" in lab.run("suspects", "--dataset", "set")
    lab.run("duplicates", "--dataset", "set")
    offered = client.post(f"{API}/edits", json={"action": "offer"}).json["message"]
    assert "to 0 unlabelled frames" in offered
    assert take_over(lab, "newer") == 1
    assert proposed_centres(client) == imported
    relabel(client, 1, {})
    assert lab.rows("set", "--predictions")[:2] == as_they_came

    assert "Predictions" not in lab.add(lab.export("set", "--predictions"))
    assert take_over(lab, "newest") == 1  # Its own proposal has come back, and is still replaced.
    assert "Replace imported predictions" in client.get("/jobs").text
    assert client.post("/datasets/set/predictions/replace").status_code == 200
    assert proposed_centres(client) == imported
    relabel(client, 1, SPOT)
    lab.run("erase", "s1", "--dataset", "set", "--yes")
    client.post("/datasets/set/predictions/replace", data={"confirmed": "yes"})
    assert client.get(f"{API}/frames/2").json["proposal"]["model"] == 3
    assert "Replace imported predictions" not in client.get("/jobs").text


def test_those_for_a_faces_two_eyes_may_come_in_two_files(lab, few):
    for eye in ("left", "right"):
        (few / "labels.csv").write_text(f"image,eye,x,y,source\na.png,{eye},10,20,predicted")
        assert "proposals: 1." in lab.add(few, "--kind", "face")
    assert [row.get("x") for row in lab.rows("set", "--predictions")[:2]] == ["10.0", "10.0"]


def test_those_that_an_earlier_release_imported_stay_too(mixed, at_0003):  # noqa: F811
    with at_0003[0].begin() as connection:
        connection.execute(text("INSERT INTO predictions (frame_id, eye, x, y) VALUES (1, 'only', 31, 32)"))
    mixed.run("suspects", "--dataset", "set")
    assert mixed.client().get(f"{API}/frames/1").json["proposal"]["eyes"]["only"]["pupil"]["centre"] == [31, 32]
