import re
import shutil
from pathlib import Path

import pytest
from PIL import Image

from annotator.db.tables import Frame
from benchmarks.services import wait_for
from tests.lab import API, edit, ids, queue, read_rows, relabel, save_of, send, undo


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
    assert "under several subjects: 1" in any_lab.run("duplicates", "--dataset", "set", "--output", "twins.csv")
    groups = [(row["image"], row["group"], row.get("across_subjects")) for row in read_rows(Path("twins.csv"))]
    assert groups == [("a.png", "1", None), ("small.jpg", "1", None), ("b.png", "2", "true"), ("same.png", "2", "true")]
    assert [row.get("same_as") for row in read_rows(Path("twins.csv"))] == [None, None, None, "b.png"]
    client = any_lab.client()
    edit(client, "offer", frames=[1])
    assert client.get(f"{API}/frames/5").json["proposal"]["eyes"]["only"]["pupil"]["centre"] == [49.5, 29.5]
    any_lab.start("worker")
    wait_for(lambda: all(frame.queue_rank < 1e29 for frame in any_lab.records(Frame)[1:]))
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


def test_an_attribute_sorts_by_its_number_and_then_by_its_text(any_lab, eyes):
    any_lab.add(eyes)
    client, values = any_lab.client(), ["10", "low", "-2.5", "9 mm", "high", "9.5"]
    for frame, value in enumerate(values, 1):
        client.post("/api/datasets/set/edits", json={"action": "attribute", "value": f"lux={value}", "frames": [frame]})
    for sort, order in (("attribute:lux", [3, 5, 2, 4, 6, 1, 7]), ("-attribute:lux", [1, 6, 4, 2, 5, 3, 7])):
        frames = client.get(f"/api/datasets/set/frames?count=7&sort={sort}").json["frames"]
        assert [frame["id"] for frame in frames] == order
