"""Every route, as every role and as nobody."""

import io
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import update

from annotator.db.tables import Lease, Revision
from annotator.jobs import queue as job_queue
from annotator.jobs.kinds import ExportJob
from tests.lab import queue, relabel, save_of, send
from tests.people import link_in

# `kept` is the outsider again, with a link that they made for somebody who has since become an administrator.
RANKS = ["nobody", "outsider", "kept", "labeller", "reviewer", "owner", "admin"]
# The lowest rank that each route lets in. A new route fails the test until it is listed here.
LOWEST_RANK = {
    "nobody": "auth.by_link auth.by_password pages.health",
    "outsider": """static auth.sign_out auth.describe_session auth.account auth.change_password auth.change_tokens
        api.datasets api.save jobs.overview openapi.description pages.datasets transfer.upload_status
        versions.overview previews.status previews.start_import previews.discard""",
    "labeller": """api.status api.queue api.hold api.card api.fit api.snap api.image pages.dataset pages.label
        api.changes sheets.page sheets.frames watching.page recordings.trace recordings.step recordings.between
        watching.summary watching.curve watching.doubt watching.pictures watching.detail watching.image
        watching.list_frame watching.track api.proposals regions.listed spot_checks.page spot_checks.status
        spot_checks.start spot_checks.confirm spot_checks.undo spot_checks.corrections""",
    "reviewer": """api.review grid.page grid.frames grid.count grid.thumbnail grid.edit grid.undo grid.revisions
        grid.go_back curation.quality curation.coverage curation.scan pages.resolve team.page versions.report""",
    "owner": """curation.set_shares curation.erase models.train models.choose models.use models.delete
        models.replace_imported models.start_from regions.page regions.change
        jobs.cancel jobs.page jobs.status jobs.result pages.edit_guide team.change transfer.upload transfer.export
        team.new_link team.confirm_removal team.remove
        transfer.export_later transfer.labels versions.card versions.changes versions.adopt
        scores.score_model scores.score_table curation.finish_erasure versions.purge_page versions.purge
        previews.start imports.page imports.listed imports.undo imports.undo_from_page""",
    "admin": "users.page users.confirm_removal users.remove versions.create",
}
FOR_ANY_OWNER = ("transfer.upload_page", "transfer.export_page", "transfer.export_picked", "previews.page")
REFUSED = re.compile(r"not signed in|takes the role|Only a|among yours|There is no (frame|job) 1\.")


@pytest.mark.slow
def test_every_route_lets_in_its_roles_and_no_other(lab, few):
    lab.add(few, dataset="mine")
    lab.add(few, dataset="theirs")
    job_queue.request(lab.workspace, ExportJob(dataset="mine", user="user3", selection={}))
    clients = {"nobody": lab.client(None), "admin": lab.client()}
    for rank in ("outsider", "labeller", "reviewer", "owner"):
        where = ["theirs", "--role", "owner"] if rank == "outsider" else ["mine", "--role", rank]
        lab.run("link", "--user", f"an-{rank}", "--dataset", *where)
        clients[rank] = lab.client(f"an-{rank}")
    invitation = {"user": "user3", "role": "owner"}
    link = link_in(clients["outsider"].post("/datasets/theirs/team", data=invitation, follow_redirects=True))
    kept = clients["kept"] = lab.client(None)
    kept.get(link)
    kept.environ_base["HTTP_X_CSRFTOKEN"] = kept.get("/api/session").json["csrf"]
    lab.run("role", "user3", "owner", "--dataset", "mine")
    lab.run("role", "user3", "admin")
    sign_in_page = clients["nobody"].get("/").text
    clients["nobody"].environ_base["HTTP_X_CSRFTOKEN"] = re.search(r'token" value="(.+?)"', sign_in_page)[1]
    admitted = {}
    for rule in sorted(clients["admin"].application.url_map.iter_rules(), key=lambda rule: "sign-out" in rule.rule):
        path = re.sub(r"<[^>]+>", "1", rule.rule.replace("<name>", "mine").replace("<path:filename>", "base.css"))
        for rank in RANKS:
            method = "POST" if "POST" in rule.methods else "GET"
            with clients[rank].open(f"{path}?dataset=mine&key=k", method=method, data={"dataset": "mine"}) as response:
                text = re.sub("data-posted='.*'", "", response.data.decode(errors="replace"))  # what they sent
            assert response.status_code < 500, (path, rank)
            if not (response.status_code in (401, 403, 404) and REFUSED.search(text)):
                admitted.setdefault(rule.endpoint, []).append(rank)
                assert "mine" not in text or RANKS.index(rank) > RANKS.index("kept"), (path, rank)
    expected = {name: RANKS[RANKS.index(rank) :] for rank, names in LOWEST_RANK.items() for name in names.split()}
    assert admitted == expected | {name: ["outsider", "kept", "owner", "admin"] for name in FOR_ANY_OWNER}


def test_a_frame_of_another_dataset_is_out_of_reach_by_any_route(any_lab, few):
    lab = any_lab
    lab.add(few, dataset="theirs")
    lab.add(few)
    lab.client()
    lab.run("link", "--user", "sam", "--dataset", "set", "--role", "owner")
    sam = lab.client("sam")
    assert send(sam, {"id": "12345678", "frame": 1, "eyes": {"only": {"state": "closed"}}})[0]["status"] == "refused"
    for path in (
        "/api/datasets/set/frames/1",
        "/api/datasets/set/frames/4/range?to=1",
        "/datasets/set/frames/1/history",
    ):
        assert sam.get(path).status_code == 404
    assert sam.post("/api/datasets/set/edits", json={"action": "leave out", "frames": [1]}).status_code == 400
    assert sam.post("/api/uploads", data={"dataset": "new", "files": (io.BytesIO(b"x"), "x.png")}).status_code == 404
    sam.post("/api/datasets/set/leases", json={"frames": [1]})
    assert lab.records(Revision) == lab.records(Lease) == []
    reviewer = lab.client("rev", "reviewer")
    assert reviewer.post("/api/datasets/set/edits", json={"action": "leave out"}).status_code == 403


def test_no_frame_is_handed_to_two_until_its_lease_lapses(any_lab, eyes):
    any_lab.add(eyes, "--frames-only")
    clients = [any_lab.client(name) for name in ("ann", "bob", "ann", "cat")]

    def take(tab):
        address = f"/api/datasets/set/queue?order=imported&count=10&tab={tab}"
        return [frame["id"] for frame in clients[tab].get(address).json["frames"]]

    with ThreadPoolExecutor(4) as pool:
        held = list(pool.map(take, range(4)))
    assert len({frame_id for frame_ids in held for frame_id in frame_ids}) == 40
    with any_lab.workspace.database.writing() as session:
        session.execute(update(Lease).values(until=Lease.until - 61))
    other = next(tab for tab in range(4) if 1 not in held[tab])
    first = next(tab for tab in range(4) if 1 in held[tab])
    taken = take(other)
    lost = clients[first].post("/api/datasets/set/leases", json={"tab": str(first), "frames": held[first]}).json["lost"]
    assert lost == sorted(set(taken) & set(held[first])) != []


def test_assigned_frames_come_first_and_go_to_nobody_else(lab, eyes):
    lab.add(eyes, "--frames-only")
    owner, ann, bob = lab.client(), lab.client("ann"), lab.client("bob")
    owner.post("/api/datasets/set/edits", json={"action": "assign", "value": "ann", "filter": "subject=rendered-2"})
    assert "rendered-2" not in {frame["subject"] for frame in queue(bob, 100)}
    frames = queue(ann, 100)
    assert [frame["subject"] for frame in frames] == ["rendered-2"] * 10
    send(ann, *map(save_of, frames[:4]))
    assert "ann,labeller,4,0,4,6,1.5" in lab.run("statistics", "progress", "--dataset", "set")


@pytest.mark.parametrize(("size", "count", "status"), [(10_000, 1, 413), (10, 400, 429)])
def test_a_stranger_can_send_neither_much_nor_often(lab, size, count, status):
    stranger = lab.client(None)
    assert [stranger.post("/sign-in", data={"name": "x" * size}).status_code for _ in range(count)].count(status)


def test_a_labeller_is_not_shown_the_first_opinion_before_giving_the_second(lab, few):
    lab.add(few)
    owner, ann, bob = lab.client(), lab.client("ann"), lab.client("bob")
    owner.post("/datasets/set/shares", data={"overlap": 100, "blind": 0})
    relabel(ann, 2, {"state": "closed"})
    for path in ("2", "1/neighbour?way=next"):
        shown = [bool(client.get(f"/api/datasets/set/frames/{path}").json["labels"]) for client in (owner, ann, bob)]
        assert shown == [True, True, False]
    first, second = bob.get("/api/datasets/set/frames/1/range?to=2").json["frames"]
    assert (second["labels"], second["second"], "second" in first) == ({}, True, False)

    send(bob, save_of(second, {"only": {"state": "hidden"}}, second=True))
    for person in (lab.client("cat"), ann):
        send(person, save_of(second, {"only": {"state": "closed"}}, second=True))
        assert owner.get("/api/datasets/set/frames/2").json["errand"] == "disputed"


def test_undoing_an_assignment_gives_no_frame_to_somebody_who_has_left(lab, few):
    lab.add(few)
    owner, _, _ = (lab.client(name) for name in ("owner", "ann", "bob"))
    for name in ("ann", "bob"):
        edit = owner.post("/api/datasets/set/edits", json={"action": "assign", "value": name}).json["edit"]
    lab.run("remove-user", "ann")
    owner.post(f"/api/datasets/set/edits/{edit}/undo")
    assert len(queue(owner, 10)) == 3
