"""Setting passwords, and signing in with them."""

import re
from concurrent.futures import ThreadPoolExecutor

from click.testing import CliRunner

from annotator.cli import main


def sign_in(client, name, password):
    token = re.search(r'token" value="(.+?)"', client.get("/account").text)[1]
    return client.post("/sign-in", data={"name": name, "password": password, "csrf_token": token}).status_code


def test_passwords_are_set_changed_and_reset_and_repeated_failures_are_slowed(any_lab):
    lab = any_lab
    invited, second = lab.client("sam"), lab.client(None)
    assert invited.post("/account/password", data={"new": "short", "again": "short"}).status_code == 400
    invited.post("/account/password", data={"new": "first secret", "again": "first secret"})
    assert sign_in(second, "sam", "first secret") == 302
    assert invited.post("/account/password", data={"old": "no", "new": "x" * 10, "again": "x" * 10}).status_code == 400
    assert CliRunner().invoke(main, ["password", "sam"], input="second secret\n" * 2).exit_code == 0
    assert invited.get("/").status_code == second.get("/").status_code == 401
    with ThreadPoolExecutor(4) as pool:
        statuses = list(pool.map(lambda client: sign_in(client, "sam", "wrong"), [lab.client(None) for _ in range(8)]))
    assert 5 <= statuses.count(401) < 8 == statuses.count(401) + statuses.count(429)
