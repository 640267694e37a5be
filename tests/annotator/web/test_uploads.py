import io

from annotator.db.tables import Job


def test_an_upload_that_is_sent_twice_starts_one_job_which_only_its_sender_can_look_up(any_lab, few):
    any_lab.add(few)
    client, other = any_lab.client(), any_lab.client("ann", "owner")
    assert client.get("/api/uploads?key=k").json == {"job": None}
    for _ in range(2):
        form = {"dataset": "set", "files": (io.BytesIO((few / "a.png").read_bytes()), "d.png")}
        assert client.post("/api/uploads?key=k", data=form).json == {"job": 1}
    assert len(any_lab.records(Job)) == len(list(any_lab.workspace.uploads.iterdir())) == 1
    assert [each.get("/api/uploads?key=k").json["job"] for each in (client, other)] == [1, None]


def test_upload_and_export_offer_only_what_the_role_may_do(lab, few):
    lab.add(few)
    assert "new or existing" in lab.client().get("/upload").text
    assert '<select name="dataset"><option>set</option></select>' in lab.client("ann", "owner").get("/upload").text
    reviewer = lab.client("bob", "reviewer")
    assert [reviewer.get(page).status_code for page in ("/upload", "/export")] == [403, 403]
