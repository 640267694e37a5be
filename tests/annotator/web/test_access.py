"""Every route, as every role and as nobody."""

import io
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner
from sqlalchemy import update

from annotator.cli import main
from annotator.db.tables import Lease, Revision
from annotator.jobs import queue as job_queue
from annotator.jobs.kinds import (
    ExportJob,
)
from tests.lab import queue, relabel, save_of, send

RANKS = ["nobody", "outsider", "labeller", "reviewer", "owner", "admin"]
# The least rank that each route lets in. A new route fails the test until it is given its place here.
LEAST = {
    "nobody": "auth.by_link auth.by_password pages.health",
    "outsider": """static auth.sign_out auth.describe_session auth.account auth.change_password auth.change_tokens
        api.datasets api.save jobs.overview openapi.description pages.datasets transfer.upload_page
        transfer.export_page transfer.export_picked versions.overview""",
    "labeller": """api.status api.queue api.hold api.card api.fit api.snap api.image pages.dataset pages.label
        sheets.page sheets.frames recordings.page recordings.trace recordings.step recordings.between""",
    "reviewer": """api.review grid.page grid.frames grid.count grid.thumbnail grid.edit grid.undo grid.revisions
        grid.go_back curation.quality curation.coverage curation.survey pages.resolve team.page versions.report""",
    "owner": """curation.set_shares curation.erase models.train models.choose models.use models.delete
        jobs.cancel jobs.page
        jobs.status jobs.result pages.edit_guide team.change transfer.upload transfer.export transfer.export_later
        transfer.labels versions.card versions.changes versions.adopt""",
    "admin": "versions.create",
}
REFUSED = re.compile(r"not signed in|takes the role|Only a|among yours|There is no (frame|job) 1\.")


def test_every_route_lets_in_its_roles_and_no_other(lab, few):
    lab.add(few, dataset="mine")
    lab.add(few, dataset="theirs")
    job_queue.request(lab.workspace, ExportJob(dataset="mine", user="owner", selection={}))
    clients = {"nobody": lab.client(None), "admin": lab.client()}
    for rank in RANKS[1:-1]:
        where = ["theirs", "--role", "owner"] if rank == "outsider" else ["mine", "--role", rank]
        lab.run("link", "--user", f"an-{rank}", "--dataset", *where)
        clients[rank] = lab.client(f"an-{rank}")
    clients["nobody"].environ_base["HTTP_X_CSRFTOKEN"] = re.search(
        r'token" value="(.+?)"', clients["nobody"].get("/").text
    )[1]
    admitted = {}
    for rule in sorted(clients["admin"].application.url_map.iter_rules(), key=lambda rule: "sign-out" in rule.rule):
        path = re.sub(r"<[^>]+>", "1", rule.rule.replace("<name>", "mine").replace("<path:filename>", "base.css"))
        for rank in RANKS:
            method = "POST" if "POST" in rule.methods else "GET"
            with clients[rank].open(f"{path}?dataset=mine", method=method, data={"dataset": "mine"}) as answer:
                text = answer.data.decode(errors="replace")
            assert answer.status_code < 500, (path, rank)
            if not (answer.status_code in (401, 403, 404) and REFUSED.search(text)):
                admitted.setdefault(rule.endpoint, []).append(rank)
                assert "mine" not in text or RANKS.index(rank) > 1, (path, rank)
    assert admitted == {name: RANKS[RANKS.index(rank) :] for rank, names in LEAST.items() for name in names.split()}


def test_a_frame_of_another_dataset_is_out_of_reach_by_any_door(any_lab, few):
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


def test_an_owner_invites_new_people_but_gets_no_link_for_others(lab, few):
    lab.add(few)
    sam = lab.client("sam", "owner")
    link = re.search(r"/sign-in/[\w-]+", sam.post("/datasets/set/team", data={"user": "new", "role": "reviewer"}).text)[
        0
    ]
    assert (
        "sign-in"
        not in sam.post("/datasets/set/team", data={"user": "new", "role": "labeller"}, follow_redirects=True).text
    )
    (new := lab.client(None)).get(link)
    assert new.get("/api/datasets").json == {"datasets": [{"name": "set", "kind": "eye", "role": "labeller"}]}


def sign_in(client, name, password):
    token = re.search(r'token" value="(.+?)"', client.get("/account").text)[1]
    return client.post("/sign-in", data={"name": name, "password": password, "csrf_token": token}).status_code


def test_passwords_are_set_changed_and_reset_and_guessing_is_slowed(any_lab):
    lab = any_lab
    invited, second = lab.client("sam"), lab.client(None)
    assert invited.post("/account/password", data={"new": "short", "again": "short"}).status_code == 400
    invited.post("/account/password", data={"new": "first secret", "again": "first secret"})
    assert sign_in(second, "sam", "first secret") == 302
    assert invited.post("/account/password", data={"old": "no", "new": "x" * 10, "again": "x" * 10}).status_code == 400
    assert CliRunner().invoke(main, ["password", "sam"], input="second secret\n" * 2).exit_code == 0
    assert invited.get("/").status_code == second.get("/").status_code == 401
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda client: sign_in(client, "sam", "guess"), [lab.client(None) for _ in range(8)]))
    assert 5 <= answers.count(401) < 8 == answers.count(401) + answers.count(429)


def test_a_removed_users_session_token_and_links_end_at_once_and_their_labels_stay(any_lab, few):
    lab = any_lab
    lab.add(few)
    sam, link, program = lab.client("sam"), lab.link("sam"), lab.client(None)
    relabel(sam, 1, {"state": "closed"})
    for name in ("old", "rig"):
        program.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {lab.run('token', name, '--user', 'sam').strip()}"
        relabel(program, 2, {"state": "closed"})
        assert program.get("/account").status_code == 403
        lab.run("token", name, "--user", "sam", "--revoke") if name == "old" else lab.run("remove-user", "sam")
        assert program.get("/api/datasets").status_code == 401
    assert sam.get("/").status_code == lab.client(None).get(link).status_code == 401
    lab.link("sam")
    assert (sam.get("/").status_code, lab.rows()[0]["labeller"]) == (401, "sam")


def test_no_frame_is_handed_to_two_until_its_lease_lapses(any_lab, eyes):
    any_lab.add(eyes, "--frames-only")
    clients = [any_lab.client(name) for name in ("ann", "bob", "ann", "cat")]

    def take(tab):
        address = f"/api/datasets/set/queue?order=imported&count=10&tab={tab}"
        return [card["id"] for card in clients[tab].get(address).json["frames"]]

    with ThreadPoolExecutor(4) as pool:
        held = list(pool.map(take, range(4)))
    assert len({id_ for own in held for id_ in own}) == 40
    with any_lab.workspace.database.writing() as session:
        session.execute(update(Lease).values(until=Lease.until - 61))
    other = next(tab for tab in range(4) if 1 not in held[tab])
    taken, first = take(other), next(tab for tab in range(4) if 1 in held[tab])
    lost = clients[first].post("/api/datasets/set/leases", json={"tab": str(first), "frames": held[first]}).json["lost"]
    assert lost == sorted(set(taken) & set(held[first])) != []


def test_assigned_frames_come_first_and_go_to_nobody_else(lab, eyes):
    lab.add(eyes, "--frames-only")
    owner, ann, bob = lab.client(), lab.client("ann"), lab.client("bob")
    owner.post("/api/datasets/set/edits", json={"action": "assign", "value": "ann", "filter": "subject=rendered-2"})
    assert "rendered-2" not in {card["subject"] for card in queue(bob, 100)}
    cards = queue(ann, 100)
    assert [card["subject"] for card in cards] == ["rendered-2"] * 10
    send(ann, *map(save_of, cards[:4]))
    assert "ann,labeller,4,0,4,6,1.5" in lab.run("statistics", "progress", "--dataset", "set")


@pytest.mark.parametrize(("size", "count", "status"), [(10_000, 1, 413), (10, 400, 429)])
def test_a_stranger_can_send_neither_much_nor_often(lab, size, count, status):
    stranger = lab.client(None)
    assert [stranger.post("/sign-in", data={"name": "x" * size}).status_code for _ in range(count)].count(status)


def test_a_link_opens_no_dataset_by_default_and_lowers_no_role(lab, few):
    lab.add(few)
    lab.add(few, dataset="other")
    lab.client()
    assert "Say with --dataset" in lab.run("link", "--user", "ann", status=1)
    lab.run("link", "--user", "ann", "--dataset", "set", "--role", "owner")
    lab.run("link", "--user", "ann", "--dataset", "set")
    assert "ann: owner in set\n" in lab.run("users")
    assert "only administrator" in lab.run("remove-user", "owner", status=1)


def test_a_copied_cookie_ends_with_its_browsers_sign_out_and_no_other_browser_does(any_lab):
    first, second, copy = any_lab.client("sam"), any_lab.client("sam"), any_lab.client(None)
    name = first.application.config["SESSION_COOKIE_NAME"]
    copy.set_cookie(name, first.get_cookie(name).value)
    assert copy.get("/account").status_code == 200
    first.post("/sign-out")
    assert [each.get("/account").status_code for each in (first, copy, second)] == [401, 401, 200]
    assert "token" not in any_lab.run("users")


def test_a_labeller_is_not_shown_the_first_opinion_before_giving_the_second(lab, few):
    lab.add(few)
    owner, ann, bob = lab.client(), lab.client("ann"), lab.client("bob")
    owner.post("/datasets/set/shares", data={"overlap": 100, "blind": 0})
    relabel(ann, 2, {"state": "closed"})
    for path in ("2", "1/neighbour?way=next"):
        shown = [bool(each.get(f"/api/datasets/set/frames/{path}").json["labels"]) for each in (owner, ann, bob)]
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
