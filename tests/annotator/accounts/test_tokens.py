"""The tokens of programs and of signed-in browsers."""


def test_a_copied_cookie_ends_with_its_browsers_sign_out_and_no_other_browser_does(any_lab):
    first, second, copy = any_lab.client("sam"), any_lab.client("sam"), any_lab.client(None)
    name = first.application.config["SESSION_COOKIE_NAME"]
    copy.set_cookie(name, first.get_cookie(name).value)
    assert copy.get("/account").status_code == 200
    first.post("/sign-out")
    assert [client.get("/account").status_code for client in (first, copy, second)] == [401, 401, 200]
    assert "token" not in any_lab.run("users")


def test_a_token_needs_a_name_of_its_own_and_is_listed_until_it_is_revoked(lab):
    owner = lab.client()
    shown = owner.post("/account/tokens", data={"name": "my rig"}, follow_redirects=True)
    reloaded = owner.get(shown.request.path).text
    assert ("pat_" in shown.text, "pat_" in reloaded, "my rig" in reloaded) == (True, False, True)
    assert lab.run("users") == "owner: administrator; token my rig\n"
    assert "a name of its own, of up to 64 characters, and a user has 50" in lab.run("token", "my rig", status=1)
    assert lab.run("token", "my rig", "--revoke") == "my rig is revoked.\n"
    assert lab.run("users") == "owner: administrator\n"
