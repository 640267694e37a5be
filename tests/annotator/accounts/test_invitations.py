"""Whoever has held a link gains nothing by another's invitation, and an honest person can be in two teams."""

from datetime import timedelta

import pytest
from sqlalchemy import MetaData, text
from werkzeug.security import generate_password_hash

from annotator.accounts.tokens import hash_secret
from annotator.db.tables import Record, User, now
from tests.lab import send
from tests.people import Person, link_in

PASSWORD = "a long secret"


def two_teams(lab, few):
    """Return ann, who owns the dataset `a`, and bob, who owns `b`."""
    lab.add(few, dataset="a")
    lab.add(few, dataset="b")
    lab.client()
    return [Person.of(lab, name, "--dataset", name[0], "--role", "owner") for name in ("ann", "bob")]


def with_password(lab, name, password=PASSWORD):
    person = Person(lab)
    assert person.sign_in(name, password).status_code == 302
    return person


def test_a_kept_link_gains_nothing_by_what_others_give_and_opens_nothing_of_theirs(any_lab, few):
    lab = any_lab
    ann, bob = two_teams(lab, few)
    kept = Person(lab, ann.invite("user3", "a"))
    kept.set_password(PASSWORD)
    token = kept.make_token("kept")

    def anns():
        return [each.roles() for each in (kept, token, with_password(lab, "user3"))]

    bobs = Person(lab, bob.invite("User3", "b", "reviewer"))
    assert (anns(), bobs.roles()) == ([{"a": "labeller"}] * 3, {"b": "reviewer"})
    for address in ("/datasets/b", "/api/frames/4/image", "/api/datasets/b/queue"):
        assert (kept.get(address).status_code, bobs.get(address).status_code) == (404, 200)
    save = {"id": "12345678", "frame": 4, "eyes": {"only": {"state": "closed"}}}
    assert send(token.client, save)[0]["status"] == "refused"
    assert "kept" not in bobs.get("/account").text
    assert bobs.post("/account/tokens?revoke=kept").status_code == 404
    assert bobs.make_token("kept").roles() == {"b": "reviewer"}  # Nor does its name stand in the way.
    assert bobs.set_password("bob's own secret").status_code == 400

    lab.run("role", "ann", "labeller", "--dataset", "a")
    assert "Send them a link of their own" in lab.run("role", "user3", "owner")
    lab.run("role", "user3", "admin")
    assert (anns(), bobs.roles()) == ([{"a": "labeller"}] * 3, {"b": "owner"})
    assert [each.get("/users").status_code for each in (kept, bobs)] == [403, 403]

    real = Person.of(lab, "USER3")
    assert "These tokens have ended too: kept, kept." in real.set_password("my own secret").text
    assert [each.roles() for each in (kept, token, bobs)] == [None] * 3
    assert with_password(lab, "user3", "my own secret").get("/users").status_code == 200


def test_nothing_is_gained_through_a_user_in_between_nor_a_deleted_datasets_number(lab, few):
    ann, bob = two_teams(lab, few)
    as_deputy = Person(lab, ann.invite("deputy", "a", "owner"))
    kept = Person(lab, as_deputy.invite("user3", "a"))
    deputy = Person.of(lab, "deputy", "--dataset", "b", "--role", "owner")
    assert deputy.invite("user3", "b")
    assert (as_deputy.roles(), kept.roles()) == ({"a": "owner"}, {"a": "labeller"})

    bobs = Person(lab, bob.invite("user4", "b"))
    lab.run("delete-dataset", "b", "--yes")
    lab.add(few, dataset="c")
    lab.run("role", "user4", "labeller", "--dataset", "c")
    assert bobs.roles() == {}


def test_one_person_joins_two_teams_and_each_teams_owner_promotes_them_without_a_link(any_lab, few):
    lab = any_lab
    ann, bob = two_teams(lab, few)
    at_work = Person(lab, ann.invite("cat", "a"))
    at_work.set_password(PASSWORD)
    link = bob.invite("cat", "b")
    assert "Follow the link that came with it" in at_work.get("/").text
    assert "Set it again" in at_work.get(link).text
    assert at_work.roles() == {"a": "labeller", "b": "labeller"}
    at_work.set_password(PASSWORD, old=PASSWORD)
    assert (ann.invite("cat", "a", "reviewer"), bob.invite("cat", "b", "owner")) == (None, None)
    lab.run("remove-user", "ann")
    at_home = with_password(lab, "cat")
    assert at_home.roles() == {"a": "reviewer", "b": "owner"}
    assert 'class="problem"' not in at_home.get("/").text

    # An administrator's link stands in nobody's way, from the command line or from the page.
    admin = Person.of(lab, "owner")
    for name, person in {
        "dan": Person.of(lab, "dan", "--dataset=a"),
        "eve": Person(lab, admin.invite("eve", "a")),
    }.items():
        assert (bob.invite(name, "b"), person.roles()) == (None, {"a": "labeller", "b": "labeller"})
        assert lab.run("role", name, "admin") == f"{name} is an administrator.\n"
        assert person.get("/users").status_code == 200


def test_a_lost_link_is_replaced_and_a_member_is_removed_after_asking(any_lab, few):
    lab, team = any_lab, "/datasets/a/team"
    ann, bob = two_teams(lab, few)
    invited = ann.post(team, user="cat", role="owner")
    reloaded = ann.get(invited.request.path)
    assert (invited.request.method, link_in(reloaded), reloaded.text.count("has yet to sign in")) == ("GET", None, 1)
    bobs = bob.invite("cat", "b")
    second = link_in(ann.post(f"{team}/link?user=cat"))
    assert Person(lab, link_in(invited)).roles() is None
    cat = Person(lab, second)
    assert (cat.roles(), Person(lab, bobs).roles()) == ({"a": "owner"}, {"b": "labeller"})
    assert "has yet to sign in" not in ann.get(team).text
    refused = {name: ann.post(f"{team}/link?user={name}").status_code for name in ("cat", "ann", "owner", "bob")}
    assert refused == {"cat": 400, "ann": 400, "owner": 400, "bob": 404}

    unused, dan = cat.invite("eve", "a"), Person(lab, cat.invite("dan", "a"))
    assert "may have kept the links of dan," in ann.post(team, user="cat", role="").text
    assert cat.roles() == {"a": "owner"}
    assert "cat is no longer in the team" in ann.post(f"{team}/remove?user=cat").text
    assert (cat.roles(), dan.roles(), Person(lab, unused).roles()) == ({}, {"a": "labeller"}, None)
    assert (Person(lab, ann.invite("cat", "a")).roles(), cat.roles()) == ({"a": "labeller"}, {})

    admin = Person.of(lab, "owner")
    assert Person(lab, link_in(admin.post(f"{team}/link?user=dan"))).roles() == {"a": "labeller"}
    assert "Remove dan from this server?" in admin.get("/users/remove?user=dan").text
    assert "dan is removed." in admin.post("/users/remove?user=dan").text
    assert (dan.roles(), admin.post("/users/remove?user=owner").status_code) == (None, 400)
    assert "was removed from this server" in ann.post(team, user="Dan", role="labeller").text


def test_the_links_of_an_owner_who_leaves_can_be_revoked_and_honest_members_lose_nothing(any_lab, few):
    lab, team = any_lab, "/datasets/a/team"
    ann, bob = two_teams(lab, few)
    admin = Person.of(lab, "owner")
    kept = Person(lab, ann.invite("user3", "a", "owner")).make_token("kept")
    cat = Person(lab, ann.invite("cat", "a"))
    elsewhere = Person(lab, bob.invite("cat", "b"))
    assert "but for those that open a dataset which this one does not" in cat.set_password(PASSWORD).text
    admin.client.environ_base["HTTP_X_CSRFTOKEN"] = admin.get("/api/session").json["csrf"]
    admin.client.post("/api/datasets/a/edits", json={"action": "assign", "value": "cat"})
    assert "may have kept the links of cat, user3." in lab.run("role", "ann", "reviewer", "--dataset", "a")

    assert 'name="revoke"' in admin.get(f"{team}/remove?user=ann").text
    assert admin.post(f"{team}/remove?user=ann", revoke="").text.count("needs a link to sign in") == 2
    assert [each.roles() for each in (kept, cat, with_password(lab, "cat"))] == [{}] * 3
    assert elsewhere.roles() == {"b": "labeller"}
    cat.get(link_in(admin.post(f"{team}/link?user=cat")))
    assert "other browsers are signed out." in cat.set_password(PASSWORD).text
    assert with_password(lab, "cat").roles() == {"a": "labeller", "b": "labeller"}
    assert admin.get("/api/datasets/a/count?assignee=cat").json["count"] == 3

    bobs = Person(lab, bob.invite("user4", "b"))
    assert "need a new link, from the Team tab: user4." in admin.post("/users/remove?user=bob", revoke="").text
    assert (admin.invite("user4", "b") is not None, bobs.roles()) == (True, {})


def test_all_spellings_of_a_name_are_one_user(any_lab, few):
    ann, _ = two_teams(any_lab, few)
    ann.invite("Zoe\u0308 Strauß", "a")
    ann.invite("ZOË  STRAUSS", "a", "reviewer")
    any_lab.run("link", "--user", "\uff5aoë strauss")
    any_lab.run("token", "rig", "--user", "zoë strauß")
    assert [line for line in any_lab.run("users").splitlines() if "oë" in line.lower()] == [
        "Zoë Strauß: reviewer in a; token rig"
    ]


@pytest.mark.slow
def test_users_of_0_3_who_share_a_name_both_sign_in_and_a_link_kept_then_gains_nothing(any_lab, few):
    lab, database, old = any_lab, any_lab.workspace.database, MetaData()
    with database.engine.begin() as connection:
        Record.metadata.drop_all(connection)
        connection.execute(text("DROP TABLE alembic_version"))
    database.upgrade("0003")
    with database.engine.begin() as connection:
        old.reflect(connection)

        def add(table, **row):
            connection.execute(old.tables[table].insert(), row)

        add("homes", identity=lab.workspace.identity)
        add("datasets", name="a", kind="eye", created_at=now())
        for number, (name, role) in enumerate({"ann": "owner", "user3": "labeller", "User3": "reviewer"}.items(), 1):
            add("users", name=name, created_at=now(), password_hash=generate_password_hash(f"{name}'s secret"))
            add("members", user_id=number, dataset_id=1, role=role)
        add("tokens", user_id=2, name="kept", token_hash=hash_secret("pat_kept"), created_at=now())
        add("sign_in_links", user_id=2, token_hash=hash_secret("kept"), expires_at=now() + timedelta(hours=1))
    database.close()
    lab.add(few, dataset="b")
    assert [user.name for user in lab.records(User)] == ["ann", "user3", "User3"]
    for name in ("ann", "user3"):
        lab.run("role", name, "labeller", "--dataset", "b")
    token = Person(lab)
    token.client.environ_base["HTTP_AUTHORIZATION"] = "Bearer pat_kept"
    assert token.roles() == Person(lab, "/sign-in/kept").roles() == {"a": "labeller"}
    assert {name: with_password(lab, name, f"{name}'s secret").roles() for name in ("ann", "user3", "User3")} == {
        "ann": {"a": "owner", "b": "labeller"},
        "user3": {"a": "labeller"},
        "User3": {"a": "reviewer"},
    }
