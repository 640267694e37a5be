import random
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from annotator.cli import main
from annotator.formats import table
from annotator.records.tables import Frame, Revision
from benchmarks.services import wait_for
from tests.lab import queue, read_rows, relabel, run, save_of, send

API = "/api/datasets/set"
SPOT = {"state": "open", "centre": [50, 60]}


def ids(client, query=""):
    answer = client.get(f"{API}/frames?{query}").json
    assert client.get(f"{API}/count?{query}").json["count"] == len(answer["frames"])
    return [frame["id"] for frame in answer["frames"]]


def edit(client, action, value="", **more):
    answer = client.post(f"{API}/edits", json={"action": action, "value": value} | more)
    assert answer.status_code == 200, answer.text
    return answer.json["edit"]


def undo(client, number):
    assert client.post(f"{API}/edits/{number}/undo").status_code == 200


@pytest.fixture
def mixed(any_lab, few):
    rows = ['a.png,ann,open,50,60,10,10,"say ""hi"""', "b.png,007,closed,,,,,Up", "c.png,,,,,,,up"]
    (few / "labels.csv").write_text("\n".join(["image,subject,state,x,y,rx,ry,gaze", *rows]))
    any_lab.add(few)
    return any_lab


def test_the_grid_filters_and_sorts(mixed):
    client = mixed.client()
    expected = {
        "subject=007&subject=(none)": [2, 3],
        "state=closed": [2],
        "source=(none)": [3],
        "labelled=1": [1, 2],
        "attribute=gaze=up": [3],
        'attribute=gaze=say "hi"&attribute=gaze=Up': [1, 2],
        "attribute=light=(none)": [1, 2, 3],
        "size=19.5..21": [1],
        "size=..20": [],
        "x=0.1..0.2": [1],
        "path=b.": [2],
        "path=%25": [],
        "review=waiting": [1, 2],
        "sort=-order": [3, 2, 1],
        "sort=subject": [2, 1, 3],
        "sort=-size": [1, 2, 3],
        "sort=attribute:gaze": [2, 1, 3],
    }
    assert {query: ids(client, query) for query in expected} == expected
    for query in ("size=big", "sort=x;drop", "state=ajar", "subjects=ann", "attribute=gaze"):
        assert client.get(f"{API}/frames?{query}").status_code == 400
    (tile,) = client.get(f"{API}/frames?subject=ann").json["frames"]
    assert (tile["view"], tile["shapes"][0]["centre"]) == ([50, 60, 50], [50, 50])


@pytest.mark.parametrize(
    ("action", "value", "query"),
    [
        ("subject", "=new", "subject==new"),
        ("attribute", "gaze=down", "attribute=gaze=down"),
        ("leave out", "", "left_out=1"),
    ],
)
def test_a_change_to_a_selection_can_be_undone(mixed, action, value, query):
    client, before = mixed.client(), mixed.rows()
    number = edit(client, action, value, filter="", but=[2])
    assert ids(client, query) == [1, 3]
    assert mixed.rows() != before
    undo(client, number)
    assert mixed.rows() == before


def test_what_is_left_out_is_in_no_queue_and_what_is_sent_there_comes_first_and_once(mixed):
    client = mixed.client()
    edit(client, "queue", frames=[2])
    assert [card["id"] for card in queue(client, 5)] == [2, 3]
    edit(client, "leave out", filter="source=(none)")
    (card,) = queue(client, 5)
    send(client, save_of(card, {}, checked=True))
    assert (queue(client, 5), client.get(API).json["frames"]) == ([], 2)


def test_one_persons_work_is_taken_back_with_its_approvals_and_any_revision_can_return(mixed):
    owner, ann, before = mixed.client(), mixed.client("ann"), mixed.rows()
    for frame in (1, 2, 3):
        relabel(ann, frame, SPOT | {"centre": [frame, 9]})
    edit(owner, "approve", frames=[1])
    relabel(owner, 2, {"state": "hidden"})
    labelled = mixed.rows()
    number = edit(owner, "take back", "ann", span=["2000-01-01T00:00", "2100-01-01T00:00"])
    assert mixed.rows() == [before[0], labelled[1], before[2]]
    undo(owner, number)
    assert mixed.rows() == labelled
    assert owner.get("/datasets/set/frames/1/history").text.count("Go back to this") == 4
    owner.post("/datasets/set/frames/1/history/1")
    assert mixed.rows()[0] == before[0]


def test_work_that_was_taken_back_stays_so_and_changes_are_undone_one_after_the_other(mixed):
    owner, before, ever = mixed.client(), mixed.rows(), ["2000-01-01T00:00", "2100-01-01T00:00"]
    for x, name in enumerate(("ann", "bob")):
        relabel(mixed.client(name), 1, SPOT | {"centre": [x, 9]})
    labelled = mixed.rows()
    numbers = [edit(owner, "approve"), *(edit(owner, "take back", name, span=ever) for name in ("bob", "ann"))]
    assert mixed.rows()[0] == before[0]
    for number in reversed(numbers):
        undo(owner, number)
    assert mixed.rows() == labelled


def test_a_second_opinion_can_be_withdrawn_and_becomes_the_label_if_the_first_is_gone(mixed):
    owner, ann, bob = mixed.client(), mixed.client("ann"), mixed.client("bob")
    owner.post("/datasets/set/shares", data={"overlap": 100, "blind": 0})
    relabel(ann, 3, SPOT)
    (card,) = queue(bob)
    send(bob, second := save_of(card, {"only": {"state": "closed"}}, second=True))
    disputed = owner.get(f"{API}/frames/3").json
    send(owner, settling := save_of(disputed, {}, approve=True))
    assert ids(owner, "review=disputed") == []
    send(owner, save_of(disputed, {}, undoes=settling["id"]))
    assert ids(owner, "review=disputed") == [3]
    undo(owner, edit(owner, "approve", frames=[3]))
    assert ids(owner, "review=disputed") == [3]
    send(bob, save_of(card, {}, undoes=second["id"]))
    assert (ids(owner, "review=disputed"), queue(bob)[0]["second"]) == ([], True)
    edit(owner, "take back", "ann", span=["2000-01-01T00:00", "2100-01-01T00:00"])
    send(bob, save_of(card, {"only": {"state": "closed"}}, second=True))
    assert mixed.rows()[2]["labeller"] == "bob"


def test_a_reviewer_approves_corrects_and_sends_back(mixed):
    ann, bob, rev = mixed.client("ann"), mixed.client("bob"), mixed.client("rev", "reviewer")
    for frame in (1, 2, 3):
        relabel(ann, frame, SPOT)
    first, second, _ = rev.get(f"{API}/review?count=9&filter=labeller%3Dann").json["frames"]
    assert send(ann, save_of(first, {}, approve=True))[0]["status"] == "refused"
    send(rev, save_of(first, {}, approve=True), save_of(second, {"only": {"state": "closed"}}, approve=True))
    edit(rev, "approve", frames=[3])
    send(rev, save_of(rev.get(f"{API}/frames/3").json, {}, flag="too far left", send_back=True))
    assert [(row["labeller"], row.get("reviewed")) for row in mixed.rows()] == [
        ("ann", "true"),
        ("rev", "true"),
        ("ann", None),
    ]
    assert rev.get(f"{API}/review?count=9").json["frames"] == queue(bob) == []
    rev.post(f"{API}/leases", json={"frames": []})
    (card,) = queue(ann)
    assert card["flags"] == [{"by": "rev", "comment": "too far left"}]
    send(ann, save_of(card, {"only": SPOT | {"centre": [55, 60]}}))
    assert ids(rev, "review=waiting") == [3]
    assert ids(rev, "review=flagged") == []


def test_a_labellers_bias_is_found_from_shared_frames_and_disputes_go_to_review(lab, eyes):
    lab.add(eyes, "--frames-only")
    owner, rng = lab.client(), random.Random(0)
    truth = {image: each["only"].label.pupil for (image, _), each in table.read_table(eyes / "labels.csv").items()}
    owner.post("/datasets/set/shares", data={"overlap": 100, "blind": 50})
    for name, bias in (("ann", 0), ("bob", 1)):
        client = lab.client(name)
        cards = queue(client, 100)
        assert (len(cards), [card for card in cards if card["labels"]]) == (60, [])
        assert 15 < sum(not card["proposal"]["eyes"] for card in cards) < 45
        for card in cards:
            pupil = truth[card["path"]]
            centre = pupil.centre and [pupil.centre.x + bias + rng.gauss(0, 0.3), pupil.centre.y + rng.gauss(0, 0.3)]
            label = (
                {"state": "hidden"} if (name, card["id"]) == ("bob", 1) else {"state": pupil.state, "centre": centre}
            )
            assert send(client, save_of(card, {"only": label}, second=name == "bob"))[0]["status"] == "saved"
        assert queue(client) == []
        client.post(f"{API}/leases", json={"frames": []})
    assert {row["labeller"] for row in lab.rows()} == {"ann"}
    lab.run("statistics", "agreement", "--dataset", "set", "--output", "agreement.csv")
    found = [[float(row[name]) for name in ("bias_x", "bias_y", "error")] for row in read_rows(Path("agreement.csv"))]
    assert np.allclose(found, [[0, 0, 0.35], [1, 0, 0.35]], atol=0.2)
    assert "Proposals pull labels" in owner.get("/datasets/set/quality").text
    card = owner.get(f"{API}/review?filter=review%3Ddisputed").json["frames"][0]
    assert (card["id"], card["other"]["eyes"]["only"]["state"]) == (1, "hidden")
    send(owner, save_of(card, {}, approve=True))
    assert 1 not in ids(owner, "review=disputed")


def test_planted_faults_are_the_first_suspects_and_a_confirmed_one_does_not_return(lab, eyes):
    lab.add(eyes)
    client, rows = lab.client(), lab.rows()
    good = [number for number, row in enumerate(rows, 1) if row["state"] == "open" and float(row["rx"]) > 12]

    def ellipse(frame, shift=0, scale=1):
        x, y, rx, ry, angle = (float(rows[frame - 1][name]) for name in ("x", "y", "rx", "ry", "angle"))
        return {
            "state": "open",
            "ellipse": {"cx": x + shift * rx, "cy": y, "rx": scale * rx, "ry": scale * ry, "angle": angle},
        }

    stray = ellipse(good[3]) | {"contour": [[0, 0], [9, 0], [0, 9]], "centre": [300, 200]}
    faults = {
        good[0]: ellipse(good[0], 0.8),
        good[1]: ellipse(good[1], 0, 1.5),
        good[2]: {"state": "closed"},
        good[3]: stray,
    }
    for frame, pupil in faults.items():
        relabel(client, frame, pupil)
    lab.run("suspects", "--dataset", "set", "--output", "suspects.csv")
    reasons = {row["image"]: row["reason"] for row in read_rows(Path("suspects.csv"))[:8]}
    for frame, words in zip(faults, ("centre is", "larger", "says closed", "outside its contour"), strict=True):
        assert words in reasons[rows[frame - 1]["image"]]
    edit(client, "approve", frames=[good[0]])
    lab.run("suspects", "--dataset", "set", "--output", "suspects.csv")
    assert set(faults) - set(ids(client, "suspect=1")) == {good[0]}
    assert "is no table of this sort" in lab.run("suspects", "--dataset", "set", "--output", "params.yaml", status=1)


def test_swapped_eyes_are_suspect(lab, faces):
    lab.add(faces)
    card = lab.client().get(f"{API}/frames/3").json
    send(
        lab.client(),
        save_of(card, {"left": card["labels"]["right"]["pupil"], "right": card["labels"]["left"]["pupil"]}),
    )
    assert (
        lab.run("suspects", "--dataset", "set")
        .splitlines()[1]
        .startswith(f"{card['path']},left and right seem swapped")
    )


def test_twins_are_grouped_reported_across_subjects_queued_last_and_offered_a_label(any_lab, few):
    with Image.open(few / "a.png") as image:
        image.resize((160, 120)).point(lambda grey: grey * 0.8 + 10).save(few / "small.jpg", quality=60)
    shutil.copy(few / "b.png", few / "same.png")
    (few / "labels.csv").write_text(
        "image,subject,x,y\na.png,one,99.5,59.5\nb.png,one\nc.png,one\nsame.png,two\nsmall.jpg,one"
    )
    any_lab.add(few)
    assert "leak across folds: 1" in any_lab.run("duplicates", "--dataset", "set", "--output", "twins.csv")
    groups = [(row["image"], row["group"], row.get("across_subjects")) for row in read_rows(Path("twins.csv"))]
    assert groups == [("a.png", "1", None), ("small.jpg", "1", None), ("b.png", "2", "true"), ("same.png", "2", "true")]
    assert [row.get("same_as") for row in read_rows(Path("twins.csv"))] == [None, None, None, "b.png"]
    client = any_lab.client()
    edit(client, "offer", frames=[1])
    assert client.get(f"{API}/frames/5").json["proposal"]["eyes"]["only"]["pupil"]["centre"] == [49.5, 29.5]
    any_lab.start("worker")
    wait_for(lambda: all(frame.wait < 1e29 for frame in any_lab.records(Frame)[1:]))
    assert {card["id"] for card in client.get(f"{API}/queue?order=teaching&count=2").json["frames"]} == {2, 3}


def test_each_bar_of_the_coverage_leads_to_its_frames(lab, eyes):
    lab.add(eyes)
    assert "Brightness" in lab.run("statistics", "--dataset", "set")
    client = lab.client()
    bars = re.findall(
        r'frames\?([^"]+)">.*?<span>\d+ of (\d+)</span>', client.get("/datasets/set/coverage").text, re.DOTALL
    )
    assert len(bars) > 40
    assert [client.get(f"{API}/count?{query}").json["count"] for query, _ in bars] == [int(count) for _, count in bars]


def add_secret_person(lab, few):
    (few / "c.png").rename(few / "secret-name.png")
    (few / "labels.csv").write_text(
        "image,subject,state\na.png,stays,open\nb.png,stays\nsecret-name.png,secret-person,open"
    )
    lab.add(few)


def test_an_erasure_takes_one_subject_and_leaves_other_changes_to_be_undone(any_lab, few):
    add_secret_person(lab := any_lab, few)
    client = lab.client()
    unrelated, related = edit(client, "leave out", frames=[2]), edit(client, "attribute", "age=7", frames=[3])
    assert "Erased 1 frame" in lab.run("erase", "secret-person", "--dataset", "set", "--yes")
    undo(client, unrelated)
    assert client.post(f"{API}/edits/{related}/undo").status_code == 404
    assert ([row["image"] for row in lab.rows()], len(lab.records(Revision))) == (["a.png", "b.png"], 1)


def test_an_erased_subject_is_gone_for_good_and_no_restore_brings_them_back(lab, few):
    add_secret_person(lab, few)
    # States alone cannot teach this model, so nothing is trained.
    (lab.root / "params.yaml").write_text("models: [deeppupil]\nfolds: {count: 2}\ntrain: {steps: 2, seed: 0}\n")
    lab.run("version", "v1")
    digest = lab.records(Frame)[2].digest
    edit(lab.client(), "attribute", "note=secret-note", frames=[3])
    assert (
        "nothing is erased"
        in lab.client().post("/datasets/set/erase", data={"subject": "secret-person", "confirmation": "y"}).text
    )
    said = lab.run("erase", "secret-person", "--dataset", "set", "--yes")
    assert "Erased 1 frame" in said
    assert "git tag -d v1" in said
    lab.run("restore", "--version", "v1")
    assert ([row["image"] for row in lab.rows()], len(lab.records(Revision))) == (["a.png", "b.png"], 1)
    run("git", "tag", "-d", "v1")
    (lab.root / "results/set/dealt.json").unlink()
    lab.run("version", "v2")
    run("dvc", "gc", "--workspace", "--all-tags", "--force")
    files = [path for path in lab.root.rglob("*") if path.is_file()]
    assert [path for path in files if any(each in path.read_bytes() for each in (b"secret-", digest.encode()))] == []
    lab.add(few / "a.png", "--prefix", "new")
    assert lab.records(Frame)[-1].id > 3


def test_an_attribute_sorts_by_its_number_and_then_by_its_text(any_lab, eyes):
    any_lab.add(eyes)
    client, values = any_lab.client(), ["10", "low", "-2.5", "9 mm", "high", "9.5"]
    for frame, value in enumerate(values, 1):
        client.post("/api/datasets/set/edits", json={"action": "attribute", "value": f"lux={value}", "frames": [frame]})
    for sort, order in (("attribute:lux", [3, 5, 2, 4, 6, 1, 7]), ("-attribute:lux", [1, 6, 4, 2, 5, 3, 7])):
        frames = client.get(f"/api/datasets/set/frames?count=7&sort={sort}").json["frames"]
        assert [frame["id"] for frame in frames] == order


def test_a_dataset_made_by_mistake_is_deleted_and_takes_nothing_of_another_along(any_lab, few, faces):
    lab = any_lab
    lab.add(few / "a.png", dataset="other")
    lab.add(few)
    client, backup = lab.client("ann", "owner"), lab.scratch / "backup"
    relabel(client, 2, {"state": "closed"})
    lab.run("stage", "snapshot", "set")
    lab.run("backup", backup)
    assert "nothing is erased" in CliRunner().invoke(main, ["delete-dataset", "set"], input="other\n").output
    assert len(lab.rows()) == 3
    lab.run("delete-dataset", "set", "--yes")
    assert [each["name"] for each in client.get("/api/datasets").json["datasets"]] == ["other"]
    assert (lab.root / "datasets.yaml").read_text().endswith('["other"]\n')
    assert list(lab.root.glob("snapshots/*")) == []
    assert "Nothing is wrong" in lab.run("check")
    assert "Backed up 1 image," in lab.run("backup", backup)
    assert "of kind face" in lab.add(faces, "--frames-only")
    assert client.get("/api/datasets/set").status_code == 404
    assert send(lab.client(), {"id": "on-its-way", "frame": 2, "flag": ""})[0]["status"] == "refused"
