"""Regions: of `predict`, of a dataset, of its recordings and subjects, and of videos that were imported as crops."""

import json
import shutil

import pytest
from PIL import Image

from annotator.db.tables import Dataset, Frame
from annotator.versioning.snapshots.read import Snapshot
from ml.portable import open_model
from tests.lab import API, read_rows, save_of, send
from tests.rigs import HALVES, card, half_of, proposed_halves, pupil_in, set_regions, two_eyes, write_stills
from tests.videos import write_video

LEFT_HALF, RIGHT_HALF = HALVES


def predicted(lab, path, *options):
    """Return each row's eye, and the half that its pupil is in."""
    lab.run("predict", path, "--output", "out.csv", "--threads", 1, *options)
    return [(row.get("eye"), half_of(row["x"], row["y"])) for row in read_rows(lab.root / "out.csv")]


def refusal(lab, path, *options):
    return lab.run("predict", path, "--output", "refused.csv", *options, status=1)


def test_predict_looks_in_one_region_or_in_two_and_refuses_bad_ones(lab):
    folder = write_stills(lab.scratch / "stills", [""])
    for half, region in enumerate(HALVES):
        assert predicted(lab, folder, "--region", region) == [(None, half)]
    assert predicted(lab, folder, "--region", RIGHT_HALF, "--region", LEFT_HALF) == [("left", 1), ("right", 0)]
    for region in ("161,0,160,160", "-1,0,9,9"):
        assert f"0.png: the region {region} reaches outside the frame of 320 x 160" in refusal(
            lab, folder, "--region", region
        )
    assert "is no region" in refusal(lab, folder, "--region", "0,0,0,9")
    assert "in the same place" in refusal(lab, folder, *["--region", LEFT_HALF] * 2)
    assert "There are 3 regions" in refusal(lab, folder, *["--region", LEFT_HALF] * 3)
    assert not (lab.root / "refused.csv").exists()


def test_on_faces_one_region_holds_the_face_and_two_the_eyes(lab, faces):
    image = min(faces.rglob("*.png"))

    def centres(path, *regions):
        lab.run("predict", path, "--output", "out.csv", "--kind", "face", *(f"--region={each}" for each in regions))
        return [float(row[axis]) for row in read_rows(lab.root / "out.csv") for axis in "xy"]

    with Image.open(image) as face:
        (width, height), wide = face.size, Image.new(face.mode, (2 * face.width, face.height))
        wide.paste(face, (0, 0))
        wide.paste(face, (width, 0))
        wide.save(path := lab.scratch / "two.png")
    alone = centres(image)
    moved = [alone[0] + width, alone[1], alone[2] + width, alone[3]]
    assert centres(path, f"{width},0,{width},{height}") == pytest.approx(moved, abs=0.01)
    for truth in (alone, moved):
        boxes = (f"{round(x) - 8},{round(y) - 8},20,20" for x, y in (truth[:2], truth[2:]))
        assert centres(path, *boxes) == pytest.approx(truth, abs=2)


@pytest.mark.slow
def test_the_regions_of_a_dataset_a_subject_and_a_recording_reach_every_door(any_lab):
    lab = any_lab
    folder = write_stills(lab.scratch / "stills", ["ann", "ann", "bob"])
    clip = write_video(lab.scratch / "clip.mp4", [two_eyes()] * 3)
    lab.add(folder, "--kind", "eye")
    lab.add(clip, "--range", "0-1")
    client, frames = lab.client(), [1, 2, 3, 4, 5]
    for half, region in enumerate(HALVES):
        set_regions(client, region)
        assert proposed_halves(client, frames) == [half] * 5
    assert "in the 2 frames of this subject" in set_regions(client, LEFT_HALF, of="subject", frame=1)
    set_regions(client, LEFT_HALF, of="recording", frame=4)
    assert "0.png: the region 200,0,160,9 reaches outside" in set_regions(
        client, "200,0,160,9", of="subject", frame=2, status=400
    )
    assert "First give the whole dataset two" in set_regions(client, *HALVES, of="recording", frame=4, status=400)
    assert "has no subject" in set_regions(client, LEFT_HALF, of="subject", frame=4, status=400)
    lab.add(clip)  # Its third frame takes the recording's region.
    assert proposed_halves(client, [*frames, 6]) == [0, 0, 1, 0, 0, 0]
    for half in (0, 1):  # A click works outside the region too.
        fitted = client.post("/api/frames/1/fit", json={"point": pupil_in(half)["centre"]}).json["pupil"]
        assert half_of(*fitted["centre"]) == half

    assert [half for _, half in predicted(lab, folder, "--dataset", "set")] == [0, 0, 1]
    assert predicted(lab, clip, "--dataset", "set") == [(None, 0)] * 3
    assert predicted(lab, clip, "--dataset", "set", "--region", RIGHT_HALF) == [(None, 1)] * 3
    new = write_stills(lab.scratch / "new", ["", "", "", "ann"])
    (new / "0.png").write_bytes((new / "3.png").read_bytes())  # under a name that the dataset has for another picture
    assert [half for _, half in predicted(lab, new, "--dataset", "set")] == [1, 1, 1, 0]
    lab.run("export-model", "model", "--dataset", "set")
    assert predicted(lab, clip, "--model", "model") == [(None, 1)] * 3
    assert half_of(*open_model(lab.root / "model")([two_eyes()])[0]["only"].pupil.centre) == 1

    Image.fromarray(two_eyes()[:, :200]).save(small := lab.scratch / "small.png")
    lab.add(small)
    assert card(client, 7)["proposal"]["eyes"] == {}
    assert "reaches outside the frame of 200 x 160" in refusal(lab, small, "--dataset", "set")
    set_regions(client, of="recording", frame=4)
    assert proposed_halves(client, [4]) == [1]
    lab.run("erase", "ann", "--dataset", "set", "--yes")
    assert client.get(f"{API}/regions").json == {"dataset": [[160, 0, 160, 160]], "own": []}


def test_two_regions_give_a_dataset_of_close_ups_two_eyes(lab):
    lab.add(folder := write_stills(lab.scratch / "stills", ["ann"] * 3), "--kind", "eye")
    client = lab.client()
    send(client, first := save_of(card(client, 1)))
    assert "has labels for one eye" in set_regions(client, *HALVES, status=400)
    send(client, save_of(card(client, 1), {}, undoes=first["id"]))
    set_regions(client, *HALVES)
    assert proposed_halves(client, [1, 2], "left") == [1, 1]
    assert proposed_halves(client, [1, 2], "right") == [0, 0]
    send(client, save_of(card(client, 1)), save_of(card(client, 2), {"left": pupil_in(1)}))
    assert client.get(API).json["labelled"] == 1
    export = lab.export()
    rows = [(row["image"][-5:], row["eye"]) for row in read_rows(export / "labels.csv") if "rx" in row]
    assert rows == [("0.png", "left"), ("0.png", "right"), ("1.png", "left")]
    (folder / "labels.csv").write_text("image,eye,state\n2.png,left,closed\n2.png,right,closed")
    lab.add(folder)
    assert client.get(API).json["labelled"] == 2
    assert predicted(lab, folder / "0.png", "--dataset", "set") == [("left", 1), ("right", 0)]
    assert "has labels for two eyes" in set_regions(client, LEFT_HALF, status=400)
    lab.run("check")


def test_a_second_region_never_drops_other_regions_or_imported_predictions(any_lab):
    lab = any_lab
    for name in "ab":
        lab.add(write_stills(lab.scratch / name, ["ann"]), "--kind", "eye", "--prefix", name)
    client = lab.client()
    for scope in ("recording", "subject"):
        set_regions(client, LEFT_HALF, of=scope, frame=1)
        assert f'value="{scope}" checked' in client.get("/datasets/set/regions?frame=1").text
    assert "Clear those first" in set_regions(client, *HALVES, status=400)
    assert proposed_halves(client, [1, 2]) == [0, 0]
    set_regions(client, of="subject", frame=1)
    (lab.scratch / "a/labels.csv").write_text("image,state,x,y,source\n0.png,open,5,5,predicted")
    lab.add(lab.scratch / "a", "--prefix", "a")
    assert "drop the imported predictions" in set_regions(client, *HALVES, status=400)
    client.post("/datasets/set/predictions/replace", data={"confirmed": 1})
    set_regions(client, *HALVES)


def test_two_close_ups_are_measured_by_their_pupils_and_not_by_their_distance(any_lab):
    lab = any_lab
    lab.add(write_stills(lab.scratch / "stills", ["ann"]), "--kind", "eye")
    owner, ann, bob = lab.client(), lab.client("ann", "labeller"), lab.client("bob", "labeller")
    set_regions(owner, *HALVES)
    owner.post("/datasets/set/shares", data={"overlap": 100, "blind": 0})
    ellipse = pupil_in(1)["ellipse"]
    x, y = ellipse["cx"] + 7, ellipse["cy"]  # under a twentieth of the distance between the eyes
    shifted = {"state": "open", "centre": [x, y], "ellipse": ellipse | {"cx": x}}
    send(ann, save_of(card(ann, 1), {"left": shifted, "right": pupil_in(0)}))
    send(bob, save_of(card(bob, 1), second=True))
    assert card(owner, 1)["errand"] == "disputed"
    assert "of the diameter from the model's" in lab.run("suspects", "--dataset", "set")
    scores = json.loads(lab.run("score", "--dataset", "set", "--json"))["overall"]["values"]
    assert (scores["good"], "faces" in scores) == (50, False)


def test_an_export_gives_a_new_dataset_its_kind_and_its_regions(any_lab):
    lab, narrower = any_lab, ["10,0,140,160", "170,0,140,160"]
    lab.add(write_stills(lab.scratch / "stills", ["ann", "bob"]), "--kind", "eye")
    assert not (lab.export() / "regions.yaml").exists()
    client = lab.client()
    set_regions(client, *HALVES)
    set_regions(client, *narrower, of="subject", frame=2)
    assert 'value="subject" checked' in client.get("/datasets/set/regions?frame=2").text
    send(client, save_of(card(client, 1)), save_of(card(client, 2)))
    for name, options in {"table": (), "coco": ("--split", "50,50"), "yolo": ()}.items():
        export = lab.export("set", "--format", name, *options)
        assert "4 labels to a new dataset of kind eye" in lab.add(export, "--prefix", "copy", dataset=name)
        dataset = lab.records(Dataset)[-1]
        own = {frame.path[-5:]: frame.regions for frame in lab.records(Frame) if frame.dataset_id == dataset.id}
        assert (dataset.regions, own) == (" ".join(HALVES), {"0.png": None, "1.png": " ".join(narrower)})
    assert "of kind face" in lab.add(export, "--kind", "face", dataset="faces")

    set_regions(client, *narrower)
    assert "have different regions" in lab.add(export, lab.export(), dataset="both", status=1)
    file = export / "regions.yaml"
    file.write_text(file.read_text().replace(narrower[0], "10,0"))
    assert "regions.yaml: '10,0' is no region" in lab.add(export, dataset="damaged", status=1)


@pytest.mark.slow
def test_a_dataset_of_crops_is_never_predicted_on_whole_frames(lab):
    clip, other, third = (write_video(lab.scratch / f"{name}.mp4", [two_eyes()] * 2) for name in ("a", "b", "c"))
    lab.add(clip, "--region", RIGHT_HALF, "--kind", "eye")
    assert predicted(lab, other, "--dataset", "set") == [(None, 1)] * 2
    said = lab.run("predict", clip, "--output", "out.csv", "--dataset", "set")
    assert f"the region {RIGHT_HALF} in 2 frames" in said
    cut = write_video(lab.scratch / "cut.mp4", [two_eyes()[:, :160].copy()])
    assert predicted(lab, cut, "--dataset", "set") == [(None, 0)]
    lab.add(other, "--region", LEFT_HALF, "--region", RIGHT_HALF)
    assert predicted(lab, clip, "--dataset", "set") == [(None, 1)] * 2
    assert predicted(lab, other, "--dataset", "set") == [("left", 1), ("right", 0)] * 2
    lab.run("export-model", "model", "--dataset", "set")
    for model in (["--dataset", "set"], ["--model", "model"]):
        assert "Give this one's with --region" in refusal(lab, third, *model)
        assert predicted(lab, third, *model, "--region", LEFT_HALF) == [(None, 0)] * 2


@pytest.mark.slow
def test_regions_go_through_snapshots_into_another_copy_and_back(lab, blank):
    lab.add(write_stills(lab.scratch / "stills", ["ann", "bob"]), "--kind", "eye")
    client, copy = lab.client(), shutil.copytree(blank, lab.scratch / "copy")

    def hand_over(source, target):
        lab.run("--workspace", source, "stage", "snapshot", "set")
        shutil.rmtree(target / "snapshots", ignore_errors=True)
        shutil.copytree(source / "snapshots", target / "snapshots")
        shutil.copy(source / "datasets.yaml", target)
        lab.run("--workspace", target, "restore")
        lab.run("--workspace", target, "stage", "snapshot", "set")
        with Snapshot(target / "snapshots/set") as snapshot:
            return [" ".join(map(str, frame.regions)) for frame in snapshot.frames()]

    set_regions(client, RIGHT_HALF)
    set_regions(client, LEFT_HALF, of="subject", frame=1)
    assert hand_over(lab.root, copy) == [LEFT_HALF, RIGHT_HALF]
    set_regions(client)
    set_regions(client, of="subject", frame=1)
    set_regions(client, LEFT_HALF, of="subject", frame=2)
    assert hand_over(copy, lab.root) == ["", LEFT_HALF]  # The older snapshot takes nothing back.
    assert hand_over(lab.root, copy) == ["", LEFT_HALF]
