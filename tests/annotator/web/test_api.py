"""The HTTP API, held against its own description, and fuzzed."""

import io
import json
import re

import jsonschema
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from annotator.db.tables import Dataset, Job
from annotator.progress import silent
from annotator.worker.tasks import run_task
from tests.lab import save_of
from tests.videos import blinking, track_recordings, write_video

FIXED = settings(suppress_health_check=list(HealthCheck))


@pytest.fixture
def program(any_lab):
    any_lab.add(write_video(any_lab.scratch / "eye.mp4", blinking("ooco")))
    client = any_lab.client(None)
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {any_lab.run('token', 'script').strip()}"
    return client


def operations(program):
    description = program.get("/api/openapi.json").json
    for path, methods in description["paths"].items():
        for method, operation in methods.items():
            yield description, re.sub(r"\{(\w+_id|number)}", "1", path.replace("{name}", "set")), method, operation


@pytest.mark.slow
def test_every_route_is_described_and_answers_as_described(any_lab, program):
    card = program.get("/api/datasets/set/frames/1").json
    queries = {"way": "next", "to": 3, "path": "eye.mp4", "x": 5, "y": 5, "side": 50, "dataset": "set", "frames": "1,2"}
    queries |= {"key": "k", "index": 1}
    sheet = {"check": 1, "start": 0}
    bodies = {
        "regions.change": {"regions": [[0, 0, 40, 40]], "of": "recording", "frame": 1},
        "api.hold": {"frames": [1]},
        "api.fit": {"point": [160, 120]},
        "api.save": {"saves": [save_of(card)]},
        "api.snap": card["proposal"]["eyes"]["only"]["pupil"],
        "grid.edit": {"action": "queue", "frames": [4]},
        "spot_checks.start": {},
        "spot_checks.confirm": sheet | {"stop": 1, "right": [0], "wrong": []},
        "spot_checks.undo": sheet,
        "watching.list_frame": {"path": "eye.mp4", "index": 1},
        "watching.track": {"path": "eye.mp4", "index": 1},
    }
    uploads = {"transfer.upload": b"x", "previews.start": program.get("/api/frames/1/image").data}
    seen, program_routes = set(), program.application.url_map.iter_rules()
    program.post("/api/saves", json={"saves": [save_of(card | {"id": 2})]})
    track_recordings(any_lab)
    for description, path, method, operation in sorted(
        operations(program), key=lambda each: each[2] == "get" and "jobs" in each[1]
    ):
        name = operation["operationId"]

        def check(value, part, components=description["components"]):
            jsonschema.validate(value, part["content"]["application/json"]["schema"] | {"components": components})

        if name in bodies:
            check(bodies[name], operation["requestBody"])
        query = {
            each["name"]: queries[each["name"]]
            for each in operation["parameters"]
            if each["in"] == "query" and each["required"]
        }
        form = (
            {"data": {"dataset": "set", "files": (io.BytesIO(uploads[name]), "x.png")}}
            if name in uploads
            else {"json": bodies.get(name)}
        )
        with program.open(path, method=method, query_string=query, **form) as answer:
            assert answer.status_code in (200, 202), (name, answer.text)
            if answer.is_json:
                check(answer.json, operation["responses"]["2XX"])
            else:
                assert answer.data
                assert answer.mimetype.startswith(next(iter(operation["responses"]["2XX"]["content"])).rstrip("*"))
        if name == "previews.start":
            run_task(any_lab.workspace, any_lab.records(Job)[-1], silent)
        seen.add(name)
    assert seen == {rule.endpoint for rule in program_routes if rule.rule.startswith(("/api/", "/export.zip"))}


odd = st.sampled_from(
    [0, -1, 2**31, 2**70, 1e308, 1e-320, 1, 2, "", "\0", "\ud800", "nan", "inf", "..", "1..", "%", "'", "1,2"]
)
words = st.sampled_from(
    [
        "only",
        "left",
        "eyes",
        "id",
        "frame",
        "centre",
        "ellipse",
        "contour",
        "cx",
        "rx",
        "state",
        "point",
        "frames",
        "action",
        "value",
        "span",
        "flag",
    ]
)
junk = st.recursive(
    odd | st.none() | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
)


@pytest.mark.slow
def test_no_request_makes_the_server_fail(program):
    every = list(operations(program))
    card = program.get("/api/datasets/set/frames/1").json
    sound = [
        save_of(card),
        {"action": "subject", "value": "a", "filter": ""},
        {"point": [1, 1]},
        {"frames": [1]},
        card["proposal"]["eyes"]["only"]["pupil"],
    ]

    def spoilt(value, data):
        if isinstance(value, dict | list) and value and data.draw(st.integers(0, 4)):
            key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
            value = value.copy()
            value[key] = spoilt(value[key], data)
            return value
        return data.draw(junk)

    @settings(FIXED, max_examples=400)
    @given(st.sampled_from(every), st.data())
    def ask(route, data):
        _, path, method, operation = route
        names = [each["name"] for each in operation["parameters"] if each["in"] == "query"]
        query = data.draw(
            st.dictionaries(
                st.sampled_from(names or ["x"]), odd.map(lambda each: str(each).encode(errors="replace")), max_size=3
            )
        )
        body = spoilt(data.draw(st.sampled_from(sound)), data)
        text = json.dumps({"saves": [body]} if "saves" in path else body)
        with program.open(path, method=method, query_string={"dataset": "set"} | query, data=text) as answer:
            assert answer.status_code < 500

    ask()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["table", "coco", "cvat", "label-studio", "yolo-pose", "labelme", "deeplabcut"])
def test_no_damage_to_a_label_file_gives_a_traceback_or_half_a_dataset(lab, few, name):
    (few / "labels.csv").write_text("image,state,x,y,rx,ry,contour\na.png,open,50,60,7,8,45 55 55 55 50 66")
    lab.add(few)
    out = lab.export("set", "--format", name, "--labelled-only")
    files = {
        path: path.read_bytes()
        for path in out.rglob("*")
        if path.suffix in (".csv", ".json", ".xml", ".txt", ".yaml") and path.stem not in ("README", "config")
    }
    pieces = st.sampled_from(
        [
            b"",
            b"0",
            b"-1",
            b"1e999",
            b"9" * 30,
            b"nan",
            b"null",
            b"[]",
            b"{}",
            b'""',
            b"\0",
            b"\xff",
            b"\n",
            b",",
            b"../x",
            b"\\u0000",
            b"\\ud800",
        ]
    )

    @settings(FIXED, max_examples=40)
    @given(st.sampled_from(sorted(files)), st.data(), pieces)
    def read(path, data, piece):
        start, stop = data.draw(
            st.sampled_from([found.span() for found in re.finditer(rb"[\w.]+|\[[^][]*]", files[path])])
        )
        path.write_bytes(files[path][:start] + piece + files[path][stop:])
        before = len(lab.records(Dataset))
        result = lab.invoke("import", out, "--dataset", f"set-{before}")
        path.write_bytes(files[path])
        assert len(lab.records(Dataset)) == before + (result.exit_code == 0)

    read()
