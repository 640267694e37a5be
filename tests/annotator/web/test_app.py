import io
import re
import zipfile
from datetime import timedelta
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from sqlalchemy import update

from annotator.db.tables import Job, Revision, SignInLink, now
from tests.lab import queue, save_of


def routes(client, method):
    for rule in client.application.url_map.iter_rules():
        if method in rule.methods:
            yield re.sub(r"<[^>]+>", "1", rule.rule.replace("<name>", "set").replace("<path:filename>", "base.css"))


def test_every_post_needs_the_csrf_token(lab, few):
    lab.add(few)
    client = lab.client()
    save = save_of(queue(client)[0])
    del client.environ_base["HTTP_X_CSRFTOKEN"]
    for path in routes(client, "POST"):
        answer = client.post(path, json={"saves": [save]})
        assert (answer.status_code, "CSRF" in answer.text) == (400, True), path
    assert lab.records(Revision) == lab.records(Job) == []


def test_a_link_works_once_and_not_when_old(lab):
    first, second = lab.client(None), lab.client(None)
    link, old = (urlsplit(lab.run("link").strip()).path for _ in range(2))
    second.head(link)
    assert first.get(link, follow_redirects=True).status_code == 200
    assert second.get(link).status_code == 401
    with lab.workspace.database.writing() as session:
        session.execute(update(SignInLink).values(expires_at=now() - timedelta(seconds=1)))
    assert second.get(old).status_code == 401


def test_signing_out_ends_access(lab):
    client = lab.client()
    client.post("/sign-out")
    assert client.get("/").status_code == 401


def test_a_foreign_host_header_is_refused_even_with_a_link(lab):
    client = lab.client(None)
    link = urlsplit(lab.run("link").strip()).path
    assert client.get(link, headers={"Host": "rebound.example"}).status_code == 400
    assert client.get(link, headers={"Host": "127.0.0.1:1234"}).status_code == 302


def test_the_secret_is_private_and_the_workspaces_own(lab):
    assert len(lab.workspace.secret) == 64
    assert (lab.workspace.home / "secret").stat().st_mode & 0o077 == 0
    assert lab.workspace.home.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "path",
    ["/api/datasets/set/queue?count=0", "/api/datasets/set/queue?after=99999999999", "/api/datasets/set/sheet?state=x"],
)
def test_a_bad_query_is_a_400(lab, few, path):
    lab.add(few)
    assert lab.client().get(path).status_code == 400


def test_what_does_not_exist_is_a_404(any_lab):
    client = any_lab.client()
    for path in ("/datasets/x/label", "/api/frames/7/image", f"/api/frames/{2**70}/image", "/export.zip?dataset=%00"):
        assert client.get(path).status_code == 404


def test_the_download_is_the_export(any_lab, eyes):
    any_lab.add(eyes)
    out = any_lab.export()
    with zipfile.ZipFile(io.BytesIO(any_lab.client().get("/export.zip?dataset=set").data)) as archive:
        downloaded = {name: archive.read(name) for name in archive.namelist()}
    assert downloaded == {f"set/{file.relative_to(out)}": file.read_bytes() for file in out.rglob("*.*")}


def test_an_upload_cannot_name_a_place_outside_its_folder(lab):
    answer = lab.client().post("/api/uploads", data={"dataset": "set", "files": (io.BytesIO(b"x"), "../../x.png")})
    assert "leaves its folder" in answer.json["error"]
    assert list(lab.scratch.rglob("x.png")) == lab.records(Job) == []


def test_a_deep_frame_reaches_the_browser_without_loss(lab, tmp_path):
    deep = np.random.default_rng(0).integers(0, 65536, (9, 7)).astype(np.uint16)
    Image.fromarray(deep).save(tmp_path / "deep.png")
    lab.add(tmp_path / "deep.png")
    answer = lab.client().get("/api/frames/1/image")
    sent = np.asarray(Image.open(io.BytesIO(answer.data))).astype(int)
    assert answer.headers["X-Bits"] == "16"
    assert np.array_equal(sent[..., 0] * 256 + sent[..., 1], deep)


def test_only_the_owner_edits_the_guide_and_it_stays_text(lab, few):
    lab.add(few)
    assert lab.client("sam").post("/datasets/set/guide", data={"guide": "mine"}).status_code == 403
    lab.client().post("/datasets/set/guide", data={"guide": "<b>half shut</b> is open"})
    assert "&lt;b&gt;half shut&lt;/b&gt; is open" in lab.client("sam").get("/datasets/set/label").text
