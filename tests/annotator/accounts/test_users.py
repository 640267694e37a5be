"""Inviting users, giving them roles and removing them."""

from tests.lab import relabel


def test_a_link_opens_no_dataset_by_default_and_lowers_no_role(lab, few):
    lab.add(few)
    lab.add(few, dataset="other")
    lab.client()
    assert "Say with --dataset" in lab.run("link", "--user", "ann", status=1)
    lab.run("link", "--user", "ann", "--dataset", "set", "--role", "owner")
    lab.run("link", "--user", "ann", "--dataset", "set")
    assert "ann: owner in set\n" in lab.run("users")
    assert "only administrator" in lab.run("remove-user", "owner", status=1)


def test_a_removed_users_session_token_and_links_end_at_once_and_their_labels_stay(any_lab, few):
    lab = any_lab
    lab.add(few)
    sam = lab.client("sam")
    link = lab.link("sam")
    program = lab.client(None)
    relabel(sam, 1, {"state": "closed"})
    for name in ("old", "rig"):
        program.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {lab.run('token', name, '--user', 'sam').strip()}"
        relabel(program, 2, {"state": "closed"})
        assert program.get("/account").status_code == 403
        if name == "old":
            lab.run("token", name, "--user", "sam", "--revoke")
        else:
            lab.run("remove-user", "sam")
        assert program.get("/api/datasets").status_code == 401
    assert sam.get("/").status_code == lab.client(None).get(link).status_code == 401
    lab.link("sam")
    assert (sam.get("/").status_code, lab.rows()[0]["labeller"]) == (401, "sam")


def test_the_commands_say_which_roles_they_gave(lab, few):
    def invite(*options):
        return lab.invoke("link", "--user", "ann", *options).stderr.strip()

    lab.client()
    assert invite() == "ann has the role labeller in no dataset, since there is none yet."
    lab.add(few)
    lab.add(few, dataset="other")
    assert invite("--dataset", "set", "--role", "owner") == "ann has the role owner in set."
    assert invite("--dataset", "set") == "ann keeps their role."
    assert invite("--dataset", "other") == (
        "ann has the role labeller in other. This is not a new user, but the one in set."
    )
    assert lab.run("role", "ann", "none", "--dataset", "set") == "ann has no role in set.\n"
    assert lab.run("role", "ann", "admin") == "ann is an administrator.\n"
    assert "Leave out --dataset" in lab.run("role", "ann", "owner", "--dataset", "set", status=1)
    assert lab.run("role", "ann", "reviewer") == "ann has the role reviewer in other, set.\n"
