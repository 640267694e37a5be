"""What a video's page asks of the server."""

import base64
import io

import numpy as np
import pytest
from PIL import Image
from sqlalchemy import update

from annotator.db.tables import Dataset, Frame, TrackPart
from tests.lab import API, edit, save_of, send
from tests.videos import blinking, counting, drift, drifting, track_recordings, write_video

COUNT = 70


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("clip") / "eye.mkv", drifting(COUNT), codec="ffv1", layout="gray")


def get(client, route="", status=200, **query):
    answer = client.get(f"{API}/video{route}", query_string={"path": "eye.mkv"} | query)
    assert answer.status_code == status, answer.text
    return answer.json or answer


def post(client, route, index):
    return client.post(f"{API}/video{route}", json={"path": "eye.mkv", "index": index}).json


def pictures(client, **query):
    return get(client, "/pictures", **query)["pictures"]


def pixels(picture):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(picture["jpeg"]))))


def test_watching_tracks_what_is_asked_for_and_lists_nothing(any_lab, clip):
    any_lab.add(clip)
    client = any_lab.client()
    assert (get(client)["proposed"], any_lab.records(TrackPart)) == (0, [])
    summary = post(client, "/track", 30)
    assert (summary["proposed"], summary["waiting"], summary["rate"]) == (COUNT, [], pytest.approx(25))
    shown = pictures(client, index=4, step=3, count=60)
    assert [each["index"] for each in shown] == list(range(4, COUNT, 3))
    x = np.array([each["eyes"]["only"]["centre"][0] for each in shown])
    assert x - x[0] == pytest.approx(drift(np.arange(4, COUNT, 3)) - drift(4), abs=0.15)
    frame = get(client, "/frame", index=4)
    assert frame["id"] < 0
    assert frame["proposal"]["eyes"]["only"]["pupil"]["centre"][0] == pytest.approx(x[0], abs=0.01)
    assert np.array_equal(Image.open(io.BytesIO(get(client, "/image", index=4).data)), drifting(5)[4])
    whole, thinned = (get(client, "/curve", of="x", buckets=buckets) for buckets in (COUNT, 5))
    values, starts = np.array(whole["eyes"]["only"]["low"]), np.searchsorted(whole["time"], thinned["time"])
    assert thinned["eyes"]["only"] == {
        "low": np.minimum.reduceat(values, starts).tolist(),
        "high": np.maximum.reduceat(values, starts).tolist(),
    }
    assert len(get(client, "/curve", start=1.01, end=1.09)["time"]) == 4  # with a frame beyond either end
    assert len(any_lab.records(Frame)) == 24
    assert post(client, "/list", 4)["id"] == get(client, "/frame", index=4)["id"] == 25
    assert "45 more frames are not listed" in client.get("/datasets/set/frames").text
    for route in ("/frame", "/image"):
        get(client, route, 404, index=COUNT)
    get(client, "/pictures", 400, step=0)
    get(client, "", 404, path="other.mkv")


def test_an_accepted_proposal_settles_its_doubtful_stretch_until_it_is_undone(lab):
    opened, shut = blinking("oc")
    frames = [opened] * 60
    frames[20:22] = frames[40:42] = [np.kron(opened[60:180, 80:240], np.ones((2, 2), np.uint8))] * 2  # a leap in size
    lab.add(write_video(lab.scratch / "eye.mkv", [*frames, shut, shut], codec="ffv1", layout="gray"))
    track_recordings(lab)
    client = lab.client()
    count, first = get(client)["doubts"], get(client, "/doubt", index=0)["stretch"]["index"]
    second = get(client, "/doubt", index=first)["stretch"]["index"]
    assert (first // 2, second // 2) == (10, 20)
    assert get(client, "/doubt", index=second, way="previous")["stretch"]["index"] == first
    assert get(client, "/doubt", index=second, way="previous", accepted=1)["stretch"]["index"] == first
    marks = get(client, "/curve")["marks"]
    assert {20, 21, 40, 41} <= set(marks["doubt"])
    assert {60, 61} <= set(marks["blink"])
    send(client, save := save_of(post(client, "/list", first)))
    assert get(client, "/doubt", index=0)["stretch"]["index"] != first
    assert get(client, "/curve")["marks"]["label"] == [first]
    send(client, {"id": "undoing-it", "frame": save["frame"], "undoes": save["id"]})
    assert (get(client)["doubts"], get(client)["labelled"]) == (count, 0)


def test_a_labeller_sees_no_blind_proposal_and_no_first_opinion(lab, clip):
    lab.add(clip)
    track_recordings(lab)
    with lab.workspace.database.writing() as session:
        session.execute(update(Dataset).values(blind=0.5, overlap=1))
    owner, ann, bob = lab.client(), lab.client("ann"), lab.client("bob")
    shown = pictures(bob, count=60)
    blind = [each["index"] for each in shown if not each["eyes"]]
    assert 15 < len(blind) < 45
    assert [index for index in range(12) if get(bob, "/frame", index=index)["blind"]] == [n for n in blind if n < 12]
    assert post(bob, "/list", blind[-1])["proposal"]["eyes"] == {}
    first = next(index for index in range(COUNT) if index not in blind)
    send(ann, save_of(post(ann, "/list", first), {"only": {"state": "open", "centre": [50, 60]}}))

    def gaps(client):
        curve, trace = get(client, "/curve", of="x")["eyes"]["only"], client.get(f"{API}/trace?path=eye.mkv").json
        assert [x is None for x in curve["low"]] == [x is None for x in trace["x"]]
        return [index for index in range(60) if trace["x"][index] is None]

    assert (gaps(owner), gaps(ann), gaps(bob)) == ([], blind, sorted([first, *blind]))
    assert pictures(ann, index=first)[0]["eyes"]["only"]["centre"] == [50, 60]
    assert pictures(bob, index=first) == [shown[first]]
    assert (get(bob, "/frame", index=first)["labels"], get(bob, "/curve")["marks"]["label"]) == ({}, [])


@pytest.mark.parametrize(("options", "step"), [((), 1), (("--every", 2), 2)])
def test_a_frame_that_is_left_out_or_was_not_taken_is_skipped(lab, options, step):
    lab.add(write_video(lab.scratch / "eye.mkv", counting(12), codec="ffv1", layout="gray"), *options, "--kind", "eye")
    client = lab.client()
    edit(client, "leave out", frames=[post(client, "/list", 4)["id"]])
    shown = pictures(client, count=60)
    assert [each["index"] for each in shown] == [index for index in range(0, 12, step) if index != 4]
    assert [pixels(each).mean() for each in shown] == pytest.approx([20 + 10 * each["index"] for each in shown], abs=1)
    assert pictures(client, index=4, step=-1)[0]["index"] == 4 - step
    assert get(client, "/frame", index=4 + step, previous=1)["index"] == 4 - step
    assert pictures(client, time=0.241)[0]["index"] == 6
    for route in ("/frame", "/image"):
        get(client, route, 404, index=4)
    assert post(client, "/track", 0)["waiting"] == []
    edit(client, "leave out")
    get(client, "/pictures", 404)


def test_a_large_frame_of_16_bits_is_played_small_and_stretched(lab):
    ramp = np.tile(np.arange(30_000, 31_000, dtype=np.uint16), (64, 1))
    lab.add(write_video(lab.scratch / "eye.mkv", [ramp] * 2, codec="ffv1", layout="gray16le"), "--kind", "eye")
    [picture] = pictures(lab.client())
    assert (picture["stretched"], pixels(picture).shape) == (True, (32, 500))
    assert np.ptp(pixels(picture)) > 250
